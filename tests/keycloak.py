"""As much of a Keycloak server as Airflow's Keycloak auth manager and a client's credentials need."""

import json
from base64 import b64decode
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, unquote_plus
from uuid import uuid4

import jwt

from tests.support import JsonHandler

CLIENT, SECRET = "airflow", "s3cret:+/"


class Handler(JsonHandler):
    def do_GET(self):
        user = self.server.tokens[self.credential]
        self.answer(200, {"sub": user, "preferred_username": user})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if form["grant_type"] == "password":
            self.issue(form["username"])
        elif form["grant_type"] == "client_credentials":
            secret = form.get("client_secret") or unquote_plus(b64decode(self.credential).decode().partition(":")[2])
            self.server.scope = form.get("scope")
            self.issue("service") if secret == SECRET else self.answer(401, {"error": "unauthorized_client"})
        elif user := self.server.tokens.get(self.credential):
            dags = json.loads(b64decode(form.get("claim_token", "e30="))).get("resource_id", [])
            denied = self.server.denied.get(user, {}).get(dags[0] if dags else None, ())
            self.answer(403 if form["permission"].partition("#")[2] in denied else 200, {})
        else:
            self.answer(401, {"error": "invalid_token"})

    @property
    def credential(self):
        return self.headers["Authorization"].partition(" ")[2]

    def issue(self, user):
        token = jwt.encode({"sub": user, "exp": 2**32, "jti": uuid4().hex}, "k" * 32)
        self.server.tokens[token] = user
        self.answer(200, {"access_token": token, "refresh_token": "unused"})


@contextmanager
def keycloak():
    """Clearing its `tokens` expires them all. `denied` holds, by user and DAG, the methods that are refused."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        server.tokens, server.denied, server.url = {}, {}, f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
