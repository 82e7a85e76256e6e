"""One file over HTTP, resumed after a break and named only when it is whole."""

import re
import time
from collections.abc import Callable
from pathlib import Path

import httpx

from hearbuild.errors import HearbuildError

Progress = Callable[[int, int | None], None]
"""Called with the bytes so far, and the total if it is known."""

MAX_FRUITLESS_TRIES = 5
FIRST_WAIT_SECONDS = 1.0

_SIGNATURES = {".zip": b"PK", ".wav": b"RIFF", ".sph": b"NIST_1A"}
_WORTH_RETRYING = (408, 425, 429, 500, 502, 503, 504)


class NotOnServerError(HearbuildError):
    pass


class _BrokeOffError(Exception):
    pass


def fetch(client: httpx.Client, url: str, target: Path, progress: Progress) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.part")
    version = target.with_name(f"{target.name}.part.version")
    fruitless, most = 0, _size(partial)
    while True:
        try:
            _continue(client, url, partial, version, progress)
            break
        except (httpx.RequestError, _BrokeOffError) as error:
            fruitless = 0 if _size(partial) > most else fruitless + 1
            most = max(most, _size(partial))
            if fruitless >= MAX_FRUITLESS_TRIES:
                raise HearbuildError(
                    f"{url}: failed {fruitless} times in a row ({error or type(error).__name__}). "
                    "Check the connection and run the command again; it resumes."
                ) from error
            time.sleep(FIRST_WAIT_SECONDS * 2 ** max(0, fruitless - 1))
    version.unlink(missing_ok=True)
    with partial.open("rb") as file:
        is_right_kind = file.read(16).startswith(_SIGNATURES[target.suffix])
    if not is_right_kind:
        partial.unlink()
        raise HearbuildError(
            f"{url}: the answer is not a {target.suffix[1:].upper()} file. Check the address, and "
            "that no login page is in the way."
        )
    partial.replace(target)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _continue(
    client: httpx.Client, url: str, partial: Path, version: Path, progress: Progress
) -> None:
    have = _size(partial)
    headers = {"Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
        # If the file has changed since, the server then sends all of the new one.
        if version.exists() and (known := version.read_text("ascii", "ignore").strip()):
            headers["If-Range"] = known
    with client.stream("GET", url, headers=headers) as response:
        status, stated = response.status_code, response.headers.get("Content-Range", "")
        if status == 416 and stated == f"bytes */{have}":
            return
        resumed = re.fullmatch(rf"bytes {have}-\d+/(\d+)", stated)
        if status == 416 or (status == 206 and not resumed):
            partial.unlink(missing_ok=True)
            raise _BrokeOffError("the server could not resume")
        _check_status(url, status)
        length = response.headers.get("Content-Length", "")
        total = int(length) if length.isdecimal() else None
        if status == 206 and resumed:
            total = int(resumed[1])
        else:
            have = 0
        with partial.open("ab" if have else "wb") as file:
            version.write_text(_version_of(response), "ascii", "ignore")
            for chunk in response.iter_bytes():
                have += file.write(chunk)
                progress(have, total)
        if total is not None and have < total:
            raise _BrokeOffError("the connection closed early")


def _version_of(response: httpx.Response) -> str:
    tag: str = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else str(response.headers.get("Last-Modified", ""))


def _check_status(url: str, status: int) -> None:
    if status in _WORTH_RETRYING:
        raise _BrokeOffError(f"HTTP {status}")
    if status in (404, 410):
        raise NotOnServerError(f"{url}: is not on the server. If it has moved, pass --mirror.")
    if status not in (200, 206):
        raise HearbuildError(f"{url}: the server refused (HTTP {status}). Try later, or --mirror.")
