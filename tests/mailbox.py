"""A mail server on 127.0.0.1 that keeps what it is sent."""

import contextlib
import email
import email.policy
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread

SMTP_NOTIFIER = "airflow.providers.smtp.notifications.smtp.SmtpNotifier"


@contextlib.contextmanager
def mailbox():
    """Yields an Airflow connection to it, and the list of its mails, each as its recipient, subject and body."""
    mails = []

    class Handler(StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(lambda: self.rfile.readline() or b".\r\n", b".\r\n"))
                    mail = email.message_from_bytes(text, policy=email.policy.default)
                    mails.append((str(mail["To"]), str(mail["Subject"]), mail.get_body().get_content()))
                self.wfile.write(b"250 ok\r\n")

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        extra = {"disable_ssl": True, "disable_tls": True, "from_email": "airflow@example.com"}
        try:
            yield {"conn_type": "smtp", "host": "127.0.0.1", "port": server.server_address[1], "extra": extra}, mails
        finally:
            server.shutdown()
