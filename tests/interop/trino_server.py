"""A real Trino, the engine under Athena, on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import loopback

VERSION = "434"
HEADERS = {
    "X-Trino-User": "owlet",
    "X-Trino-Catalog": "hive",
    "X-Trino-Schema": "default",
    "X-Trino-Time-Zone": "UTC",
    "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME",
}


class TrinoError(Exception):
    """A statement failed. `kind` is the error's name, such as TYPE_MISMATCH."""

    def __init__(self, kind, message):
        super().__init__(f"{kind}: {message}")
        self.kind = kind


class Trino:
    """A client. Its `hive` catalog reads and writes `file://` locations."""

    def __init__(self, url, session=None):
        self.url = url
        self.headers = HEADERS | ({"X-Trino-Session": session} if session else {})
        self.direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def result(self, sql, parse_float=float):
        """The columns, as the protocol describes them, and the rows."""
        request, columns, rows = urllib.request.Request(f"{self.url}/v1/statement", sql.encode(), self.headers), [], []
        while True:
            with self.direct.open(request, timeout=300) as response:
                page = json.load(response, parse_float=parse_float)
            if error := page.get("error"):
                raise TrinoError(error["errorName"], error.get("message"))
            columns = page.get("columns", columns)
            rows += page.get("data", [])
            if "nextUri" not in page:
                return columns, rows
            request = urllib.request.Request(page["nextUri"], headers=self.headers)

    def rows(self, sql):
        return [tuple(row) for row in self.result(sql)[1]]


def install(prefix):
    if not (prefix / "opt/trino-server").is_dir():
        create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix", prefix]
        subprocess.run([*create, f"trino-server={VERSION}"], check=True)


def configure(folder, server, port, metastore):
    in_files = {"hive.metastore": "file", "hive.metastore.catalog.dir": (folder / "metastore").as_uri()}
    settings = {
        "config.properties": {"http-server.http.port": port, "discovery.uri": f"http://127.0.0.1:{port}"},
        "node.properties": {
            "node.environment": "test",
            "node.data-dir": folder / "data",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "plugin.dir": folder / "plugin",
        },
        "catalog/hive.properties": {
            "connector.name": "hive",
            **(metastore or in_files),
            "hive.security": "allow-all",
            "hive.non-managed-table-writes-enabled": "true",
            "hive.recursive-directories": "true",
        },
    }
    (folder / "etc/catalog").mkdir(parents=True)
    for name, properties in settings.items():
        (folder / "etc" / name).write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    (folder / "etc/jvm.config").write_text("-Xmx2G\n-Duser.timezone=UTC\n-Djdk.attach.allowAttachSelf=true\n")
    # Loading all its connectors would take most of the start.
    (folder / "plugin").mkdir()
    (folder / "plugin/hive").symlink_to(server / "plugin/hive")


@contextlib.contextmanager
def running(prefix: Path, folder: Path, metastore=None):
    """Installs conda-forge's Trino under `prefix`, once, and runs it with its state in `folder`.

    `metastore` holds the settings for another metastore than one in files.
    """
    install(prefix)
    server, port = prefix / "opt/trino-server", loopback.free_port()
    configure(folder, server, port, metastore)
    trino = Trino(f"http://127.0.0.1:{port}")
    java = {"JAVA_HOME": f"{prefix}/lib/jvm", "PATH": f"{prefix}/bin{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, server / "bin/launcher.py", "--etc-dir", folder / "etc", "run"]
    with (
        open(folder / "server.log", "w") as log,
        subprocess.Popen(command, env=loopback.aws_environment(trino.url) | java, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 600
            while process.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(OSError, TrinoError):
                    trino.rows("CREATE SCHEMA IF NOT EXISTS hive.default")
                    break
                time.sleep(1)
            else:
                raise RuntimeError(f"Trino did not start: see {log.name}")
            yield trino
        finally:
            process.kill()
