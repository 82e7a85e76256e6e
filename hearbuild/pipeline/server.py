"""A Prefect server for one build, where the user has configured none.

Prefect's own fallback starts a server in each worker, and a killed build leaves them running.
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from hearbuild.errors import BuildError, InputError

_START_SECONDS = 180


@contextmanager
def prefect_server() -> Iterator[None]:
    if url := get_current_settings().api.url:
        _check_reachable(url)
        yield
        return
    # SQLite needs a local disk, which the work folder may not be.
    with (
        tempfile.TemporaryDirectory(prefix="hearbuild-prefect-") as home,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        # Other users of a shared node can reach loopback too.
        password = f"hearbuild:{secrets.token_hex(16)}"
        with _server_process(Path(home), listener, password) as process:
            _wait_until_ready(url, process, Path(home))
            with _as_configured(url, password):
                yield


@contextmanager
def _as_configured(url: str, password: str) -> Iterator[None]:
    # Workers read the environment as they start; without it each would start a server.
    exported = {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": password}
    bypass = [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]
    exported["no_proxy"] = ",".join(filter(None, bypass))  # clusters often set a web proxy
    before = {name: os.environ[name] for name in exported if name in os.environ}
    os.environ.update(exported)
    try:
        with temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: password}):
            try:
                yield
            finally:
                _flush_clients()
    finally:
        for name in exported:
            del os.environ[name]
        os.environ.update(before)


def _check_reachable(url: str) -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if (error := client.api_healthcheck()) is not None:
            raise InputError(
                f"The Prefect server at {url} does not answer ({type(error).__name__}). Start it, "
                "or unset PREFECT_API_URL to use an embedded one."
            )


@contextmanager
def _server_process(
    home: Path, listener: socket.socket, password: str
) -> Iterator[subprocess.Popen[bytes]]:
    environment = os.environ | {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home / 'prefect.db'}",
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    }
    command = [sys.executable, "-m", f"{__package__}.server_process", str(listener.fileno())]
    with (
        (home / "server.log").open("wb") as log,
        subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # it must outlive Ctrl-C, to record how the flow ended
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def _wait_until_ready(url: str, process: subprocess.Popen[bytes], home: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            if httpx.get(f"{url}/health", timeout=1, trust_env=False).is_success:
                return
        except httpx.TransportError:
            pass
        time.sleep(0.1)
    log = (home / "server.log").read_text(errors="replace").strip().rpartition("\n")[2]
    raise BuildError(
        f"The embedded Prefect server did not start ({log or 'it timed out'}). "
        "Start one with `prefect server start`, and set PREFECT_API_URL."
    )


def _flush_clients() -> None:
    """Otherwise they would retry at exit, against a server that is gone."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)
