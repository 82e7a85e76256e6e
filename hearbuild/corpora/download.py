"""Fetching a corpus from its owners: the annotations first, then the audio that they list."""

import re
import shutil
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import filelock
import httpx

from hearbuild import __version__
from hearbuild.corpora.corpus import FileIndex, Site, chosen_split
from hearbuild.errors import HearbuildError, InputError
from hearbuild.settings.groups import ReadingSettings

Progress = Callable[[int, int | None], None]
"""Called with the bytes so far, and the total if it is known."""
Watch = Callable[[str], AbstractContextManager[Progress]]
"""Opens a progress display with the given title."""


_MAX_FRUITLESS_TRIES = 5  # in a row that add no byte to a file
FIRST_WAIT_SECONDS = 1.0  # before another try; it doubles each time
MAX_UNPACKED_BYTES = 4 * 2**30
_MAX_MEMBERS = 100_000
# How each kind of file starts. A proxy's login page does not.
_SIGNATURES = {".zip": b"PK", ".wav": b"RIFF", ".sph": b"NIST_1A"}
_WORTH_RETRYING = (408, 425, 429, 500, 502, 503, 504)


class RemoteFile(NamedTuple):
    """A file to download."""

    address: str  # below the site
    place: str  # below the user's folder


Get = Callable[[RemoteFile, str], None]
"""Fetches a file unless it is there, and shows its progress under the given title."""


class _NotOnServerError(HearbuildError):
    """The server says that it has no such file."""


class _BrokeOffError(Exception):
    """A failure that another try may mend."""


@contextmanager
def downloading(address: str, folder: Path, watch: Watch) -> Iterator[Get]:
    """Locks the folder, and yields the way to fetch into it from the site at `address`."""
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"--mirror {address}: write an address that starts with https://.")
    lock = filelock.FileLock(folder / ".download.lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = lock.acquire()
    except filelock.Timeout as error:
        raise InputError(f"{folder}: another download is running here. Wait.") from error
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be written ({error.strerror}). Name another folder."
        ) from error
    headers = {"User-Agent": f"hearbuild/{__version__}"}
    with held, httpx.Client(follow_redirects=True, timeout=60, headers=headers) as client:

        def get(remote: RemoteFile, title: str) -> None:
            if not (target := folder / remote.place).is_file():
                with watch(title) as progress:
                    fetch(client, f"{address.rstrip('/')}/{remote.address}", target, progress)

        yield get


def fetch_annotations(get: Get, site: Site, folder: Path) -> None:
    """Downloads the site's archives, and unpacks each into a folder of its name under `folder`."""
    for address in site.archives:
        archive = folder / PurePosixPath(address).name
        if not archive.with_suffix("").is_dir():
            get(RemoteFile(address, archive.name), archive.name)
            unpack(archive, archive.with_suffix(""))


def choose_audio(
    corpus: str,
    site: Site,
    folder: Path,
    reading: ReadingSettings,
    split: str | None,
    meetings: Sequence[str],
) -> list[RemoteFile]:
    """The audio files to download: those of the named `meetings`, or of all, within `split`.

    The annotations list the files, so they must already be in `folder`.
    """
    offered = site.list_audio(FileIndex(folder), reading)
    if not offered:
        raise HearbuildError(f"{folder}: the annotations list no meeting. Check --mirror.")
    known = {name.lower(): name for name in offered}
    for name in meetings:
        if name.lower() not in known:
            raise InputError(
                f"--meetings {name}: {corpus} has none such. Its meetings have names like "
                f"{min(offered)}."
            )
    names = sorted({known[name.lower()] for name in meetings} or offered)
    names = [name for name in names if chosen_split(split) in (None, "all", offered[name][0])]
    if not names:
        raise InputError(f"--split {split}: none of these meetings is in it. Leave it out.")
    return [RemoteFile(site.audio_prefix + path, path) for n in names for path in offered[n][1]]


def fetch_audio(get: Get, remotes: Sequence[RemoteFile]) -> list[RemoteFile]:
    """Downloads audio files, and returns those that the server lacks.

    That is no error, since a few meetings were released without some of theirs.
    """
    absent = []
    for number, remote in enumerate(remotes, start=1):
        try:
            get(remote, f"{number}/{len(remotes)} {remote.place}")
        except _NotOnServerError:
            absent.append(remote)
    return absent


def fetch(client: httpx.Client, url: str, target: Path, progress: Progress) -> None:
    """Downloads one file. It resumes after a break, and gets its name only when it is whole."""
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
            if fruitless >= _MAX_FRUITLESS_TRIES:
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
    """One try at the rest of a file. The file `version` says which version was begun."""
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


def _check_status(url: str, status: int) -> None:
    if status in _WORTH_RETRYING:
        raise _BrokeOffError(f"HTTP {status}")
    if status in (404, 410):
        raise _NotOnServerError(f"{url}: is not on the server. If it has moved, pass --mirror.")
    if status not in (200, 206):
        raise HearbuildError(f"{url}: the server refused (HTTP {status}). Try later, or --mirror.")


def _version_of(response: httpx.Response) -> str:
    tag: str = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else str(response.headers.get("Last-Modified", ""))


def unpack(archive: Path, folder: Path) -> None:
    """Unpacks a zip file into a folder, which appears whole or not at all.

    `extractall` keeps every member inside the folder. A damaged archive is deleted.
    """
    unfinished = folder.with_name(f".{folder.name}.unpacking")
    shutil.rmtree(unfinished, ignore_errors=True)
    try:
        with zipfile.ZipFile(archive) as opened:
            members = opened.infolist()
            if (
                len(members) > _MAX_MEMBERS
                or sum(m.file_size for m in members) > MAX_UNPACKED_BYTES
            ):
                raise HearbuildError(
                    f"{archive}: holds more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB or "
                    f"{_MAX_MEMBERS:,} files, so it is not the corpus's archive. Delete it."
                )
            unfinished.mkdir()
            opened.extractall(unfinished)
        unfinished.replace(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        archive.unlink()
        raise HearbuildError(f"{archive}: was damaged. Run the command again.") from error
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
