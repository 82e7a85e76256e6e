"""The Prefect server's own process, and its entry in the user's Prefect profile.

The process ends when its standard input closes. The server of `hearbuild serve` is named in the
profile for as long as it runs: otherwise `prefect deployment run` would start a server of its own,
and watch that one for ever. That entry is handled here, since this process must remove it if its
parent is killed.
"""

import fcntl
import json
import os
import shutil
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from prefect.context import get_settings_context
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    load_profiles,
    save_profiles,
)

from hearbuild.storage.files import write_json


def main() -> None:
    """Serves Prefect's API on the listening socket whose descriptor is the first argument."""
    listener = socket.socket(fileno=int(sys.argv[1]))
    port, is_temporary = listener.getsockname()[1], "--temporary" in sys.argv
    threading.Thread(target=_end_with_parent, args=(port, is_temporary), daemon=True).start()

    # These take seconds to load, and only this process needs them.
    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(final=True, webserver_only=is_temporary), log_level="error")
    uvicorn.Server(config).run([listener])


def _end_with_parent(port: int, is_temporary: bool) -> None:
    """Clears up after a parent that was killed."""
    os.read(sys.stdin.fileno(), 1)
    try:
        if is_temporary:
            shutil.rmtree(os.environ["PREFECT_HOME"], ignore_errors=True)
        else:
            withdraw_once_unused(api_url(port))
    finally:
        os._exit(0)


def api_url(port: int) -> str:
    """The API's URL, for a server on this machine."""
    return f"http://127.0.0.1:{port}/api"


def announce(url: str, password: str) -> None:
    """Sets the URL and its password in the active profile, and notes that hearbuild did."""
    name, profiles = get_settings_context().profile.name, load_profiles()
    has_own_password = name in profiles and PREFECT_API_AUTH_STRING in profiles[name].settings
    if _announcement().get("password"):  # It is that of a server which was killed.
        has_own_password = False
    # The note comes first, so that the settings are never there without it.
    note = {"profile": name, "url": url, "password": "" if has_own_password else "set"}
    write_json(_note(), note)
    values: dict[Any, str] = {PREFECT_API_URL: url}
    if not has_own_password:
        values[PREFECT_API_AUTH_STRING] = password
    path = get_current_settings().profiles_path
    if path and path.exists():  # Prefect makes a new file private, but not an old one.
        path.chmod(0o600)
    profiles.update_profile(name, values, path)
    save_profiles(profiles)


def is_announced(url: str) -> bool:
    """Whether `hearbuild serve`, and not the user, put this URL in the profile."""
    return _announcement().get("url") == url


@contextmanager
def in_use() -> Iterator[None]:
    """Keeps the announced server from ending, since a build without it hangs and then fails."""
    with _users() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def withdraw_once_unused(url: str) -> None:
    """Waits until no command uses the server, and then takes it out of the profile."""
    with _users() as lock:
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print("Waiting for the commands that use this server to end.", file=sys.stderr)
                fcntl.flock(lock, fcntl.LOCK_EX)
        finally:  # also on a second Ctrl-C
            withdraw(url)


def withdraw(url: str) -> None:
    """Undoes `announce`. A URL that the user has set since stays."""
    if not is_announced(url):
        return
    profiles, name = load_profiles(), _announcement()["profile"]
    if name in profiles and profiles[name].settings.get(PREFECT_API_URL) == url:
        profiles.update_profile(name, {PREFECT_API_URL: None})
        if _announcement().get("password"):
            profiles.update_profile(name, {PREFECT_API_AUTH_STRING: None})
        save_profiles(profiles)
    _note().unlink(missing_ok=True)


def _announcement() -> dict[str, str]:
    try:
        return dict(json.loads(_note().read_bytes()))
    except (OSError, ValueError):
        return {}


def _users() -> IO[str]:
    return _note().with_suffix(".lock").open("a")


def _note() -> Path:
    return get_current_settings().home / "hearbuild-serve.json"


if __name__ == "__main__":
    main()
