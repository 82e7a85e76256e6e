"""The Prefect server of a build: the user's, or else one that is started here.

Prefect's own fallback starts a server in each worker, and a killed build leaves them running.
"""

import os
import secrets
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import certifi
import httpx
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_SSL_CERT_FILE,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from hearbuild.errors import BuildError, InputError
from hearbuild.pipeline.server_process import (
    announce,
    api_url,
    in_use,
    is_announced,
    withdraw_once_unused,
)
from hearbuild.settings.base import host_of, is_loopback
from hearbuild.storage.files import private_folder, user_cache, write_bytes

_START_SECONDS = 180
_EMBEDDED_USER = "hearbuild-embedded:"
# Nothing depends on the blank database, and a cluster's home folders may be read-only or missing.
_CACHE_ERRORS = (OSError, RuntimeError, sqlite3.Error)


@contextmanager
def prefect_server(meanwhile: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Runs the block with the configured server, or else a temporary one.

    `meanwhile` is called while the server starts, which takes seconds.
    """
    with joined_server() as url:
        if url:
            meanwhile()
            yield
            return
    # SQLite needs a local disk, which the work folder may not be.
    with (
        tempfile.TemporaryDirectory(prefix="hearbuild-prefect-") as home,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        # Other users of a shared node can reach loopback too.
        password = f"{_EMBEDDED_USER}{secrets.token_hex(16)}"
        database = Path(home, "prefect.db")
        had_blank = restore_blank(database)
        environment = {
            "PREFECT_HOME": home,
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}",
            "PREFECT_SERVER_API_AUTH_STRING": password,
            "PREFECT_SERVER_UI_ENABLED": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        }
        with (
            _server(listener, environment, "--temporary", meanwhile=meanwhile) as url,
            _as_configured(url, password, _one_certificate(Path(home))),
        ):
            if not had_blank:
                keep_blank(database)
            yield


@contextmanager
def lasting_server(port: int) -> Iterator[str]:
    """Runs the server of `hearbuild serve`, and yields its API's URL.

    Unlike a build's temporary one it has Prefect's UI, and uses the database in PREFECT_HOME.
    """
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"--port {port}: cannot be used ({os.strerror(error.errno or 0)}). If a Prefect server "
            f"is there, set PREFECT_API_URL={api_url(port)}; else name another port."
        ) from error
    current = get_current_settings()
    private_folder(current.home)  # Its database has every run's parameters and logs.
    # Whoever can start a run can run code as this user.
    own = current.server.api.auth_string or current.api.auth_string
    password = own.get_secret_value() if own else f"admin:{secrets.token_urlsafe(24)}"
    origins = (f"http://{host}:{listener.getsockname()[1]}" for host in ("127.0.0.1", "localhost"))
    environment = {
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_API_AUTH_STRING": password,
        # Without both, `prefect deployment run --watch` shows no log line, and so no reason.
        "PREFECT_SERVER_LOGS_STREAM_OUT_ENABLED": "true",
        "PREFECT_SERVER_LOGS_STREAM_PUBLISHING_ENABLED": "true",
    }
    if current.server.api.cors_allowed_origins == "*":
        environment["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = ",".join(origins)
    with listener, _server(listener, environment) as url, _as_configured(url, password):
        try:
            announce(url, password)
            yield url
        finally:
            withdraw_once_unused(url)


@contextmanager
def joined_server() -> Iterator[str | None]:
    """Yields the configured server's URL, or None.

    If that is the server of `hearbuild serve`, it is kept from ending during the block.
    """
    api = get_current_settings().api
    if not (api.url and is_announced(api.url)):
        yield configured_server()
        return
    with in_use():
        if configured_server():
            password = api.auth_string.get_secret_value() if api.auth_string else None
            with _as_configured(api.url, password):
                yield api.url
            return
    yield None


def configured_server() -> str | None:
    """The URL in the environment or the profile, if any. It must answer.

    One that `hearbuild serve` left in the profile, as when the machine went down, is passed over.
    """
    if not (url := get_current_settings().api.url):
        return None
    if is_announced(url) and os.environ.get("PREFECT_API_URL") != url:
        with httpx.Client(timeout=10, trust_env=False) as loopback:  # past any web proxy
            return url if _answers(loopback, url) else None
    with get_client(sync_client=True) as client:
        if (error := client.api_healthcheck()) is not None:
            raise InputError(
                f"The Prefect server at {url} does not answer ({type(error).__name__}). "
                "Start it, or unset PREFECT_API_URL to use an embedded one."
            )
    return url


def is_reachable_from(cluster_address: str) -> bool:
    """Whether that cluster's workers can report to this run's server, and will not outlive it."""
    api = get_current_settings().api
    password = api.auth_string.get_secret_value() if api.auth_string else ""
    if not api.url or password.startswith(_EMBEDDED_USER):
        return False
    server_is_local = is_loopback(host_of(api.url))
    return not server_is_local or is_loopback(host_of(cluster_address))


@contextmanager
def _server(
    listener: socket.socket,
    environment: dict[str, str],
    *flags: str,
    meanwhile: Callable[[], None] = lambda: None,
) -> Iterator[str]:
    """Runs `server_process` on the listening socket, and yields its URL once it answers."""
    url = api_url(listener.getsockname()[1])
    command = [sys.executable, "-m", f"{__package__}.server_process", str(listener.fileno())]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [*command, *flags],
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # it must outlive Ctrl-C, to record how the flow ended
        ) as process,
    ):
        try:
            meanwhile()
            _wait_until_ready(url, process, log)
            yield url
        finally:
            process.kill()


def _wait_until_ready(url: str, process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(timeout=1, trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            if _answers(client, url):
                return
            time.sleep(0.1)
    log.seek(0)
    last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    raise BuildError(
        f"The Prefect server did not start ({last_line or 'it timed out'}). "
        "Start one with `prefect server start`, and set PREFECT_API_URL."
    )


def _answers(client: httpx.Client, url: str) -> bool:
    with suppress(httpx.TransportError):
        return client.get(f"{url}/health").is_success
    return False


@contextmanager
def _as_configured(
    url: str, password: str | None, certificates: Path | None = None
) -> Iterator[None]:
    """Points Prefect at this server during the block, in this process and in its children."""
    # Workers read the environment as they start; without it each would start a server.
    exported = {"PREFECT_API_URL": url}
    if password:
        exported["PREFECT_API_AUTH_STRING"] = password
    settings: dict[Any, str | None] = {PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: password}
    if certificates:
        settings[PREFECT_API_SSL_CERT_FILE] = str(certificates)
    bypass = [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]
    exported["no_proxy"] = ",".join(filter(None, bypass))  # clusters often set a web proxy
    before = {name: os.environ[name] for name in exported if name in os.environ}
    os.environ.update(exported)
    try:
        with temporary_settings(settings):
            try:
                yield
            finally:
                _flush_clients()
    finally:
        for name in exported:
            del os.environ[name]
        os.environ.update(before)


def _flush_clients() -> None:
    """Sends the last logs and events, which would be retried at exit against no server."""
    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)


def _one_certificate(folder: Path) -> Path:
    """Writes a file with one certificate, for Prefect to load in place of them all.

    It would parse every authority's twice for each task, though this server has no TLS.
    """
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----")
    write_bytes(file := folder / "unused.pem", f"{first}{end}\n".encode())
    return file


def restore_blank(database: Path) -> bool:
    """Copies in the empty database of an earlier start, since making one takes 6 s.

    False, with no file left, if there is no intact copy.
    """
    with suppress(*_CACHE_ERRORS):
        database.write_bytes(_blank_path().read_bytes())
        with closing(sqlite3.connect(database)) as connection:
            is_intact = connection.execute("PRAGMA quick_check").fetchall() == [("ok",)]
            if is_intact and connection.execute("SELECT * FROM alembic_version").fetchall():
                return True
    database.unlink(missing_ok=True)
    return False


def keep_blank(database: Path) -> None:
    """Caches the database for `restore_blank`. Call it before any flow has run."""
    with suppress(*_CACHE_ERRORS), closing(sqlite3.connect(database)) as connection:
        write_bytes(_blank_path(), connection.serialize())


def _blank_path() -> Path:
    return user_cache() / f"prefect-{version('prefect')}.db"
