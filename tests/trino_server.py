"""A real Trino with an Iceberg catalog in a local folder, on 127.0.0.1."""

import atexit
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from tests.support import ROOT, unavailable, write

TPCH = ROOT / "examples/tpch"
#: For many small queries, where optimising the code costs more than it saves.
_QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256M", "-XX:+UseParallelGC"]


@cache
def trino_port(quick=True):
    """Starts one for the rest of this process, from the unpacked server that JM_TRINO_HOME names."""
    if port := os.environ.get("JM_TRINO_PORT"):
        return int(port)
    if not (home := os.environ.get("JM_TRINO_HOME")) or not shutil.which("java"):
        unavailable("Trino needs Java, and JM_TRINO_HOME set to the folder of its server")
    from trino.dbapi import connect
    from trino.exceptions import Error, HttpError

    root, home = Path(tempfile.mkdtemp(prefix="jm-trino-")), Path(home).absolute()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = f"""
        coordinator=true
        http-server.http.port={port}
        http-server.log.enabled=false
        discovery.uri=http://127.0.0.1:{port}
        node.environment=test
        node.bind-ip=127.0.0.1
        node.internal-address=127.0.0.1
        plugin.dir=plugin"""
    write(root, {"etc/config.properties": settings})
    shutil.copytree(TPCH / "trino", root / "etc/catalog")
    (root / "plugin").mkdir()
    for name in ("iceberg", "tpch"):
        (root / "plugin" / name).symlink_to(home / "plugin" / name)
    java = [
        "java",
        "-Xmx3G",
        *_QUICK_START * quick,
        "-Djdk.attach.allowAttachSelf=true",
        "-Dconfig=etc/config.properties",
        "-cp",
        f"{home}/lib/*",
    ]
    with (root / "log").open("w") as log:
        server = subprocess.Popen(
            [*java, "io.trino.server.TrinoServer"],
            cwd=root,
            env={**os.environ, "JM_LAKE": str(root / "lake")},
            stdout=log,
            stderr=log,
        )
    atexit.register(lambda: (server.kill(), server.wait(), shutil.rmtree(root)))
    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        # It says that it has started a moment before it has a worker for its catalogs.
        with suppress(Error, HttpError):
            connect("127.0.0.1", port, user="jm").cursor().execute("SELECT count(*) FROM tpch.tiny.orders").fetchall()
            return port
        time.sleep(0.5)
    raise RuntimeError(f"Trino did not start:\n{(root / 'log').read_text()[-3000:]}")
