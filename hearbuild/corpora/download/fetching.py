"""A whole download: the annotations first, then the audio that they list."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

import filelock
import httpx

from hearbuild import __version__
from hearbuild.corpora.download.archive import unpack
from hearbuild.corpora.download.sites import ARCHIVES, Downloadable, Remote
from hearbuild.corpora.download.transfer import NotOnServerError, Progress, fetch
from hearbuild.errors import InputError

Watch = Callable[[str], AbstractContextManager[Progress]]
"""Opens a progress display with the given title."""


class Download:
    def __init__(self, site: str, folder: Path, watch: Watch) -> None:
        try:
            address = httpx.URL(site)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise InputError(f"--mirror {site}: write an address that starts with https://.")
        self._site, self._folder, self._watch = site.rstrip("/"), folder, watch

    def __enter__(self) -> "Download":
        self._lock = filelock.FileLock(self._folder / ".download.lock", blocking=False)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except filelock.Timeout as error:
            raise InputError(f"{self._folder}: another download is running here. Wait.") from error
        except OSError as error:
            raise InputError(
                f"{self._folder}: cannot be written ({error.strerror}). Name another folder."
            ) from error
        self._client = httpx.Client(
            follow_redirects=True, timeout=60, headers={"User-Agent": f"hearbuild/{__version__}"}
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()
        self._lock.release()

    def annotations(self, corpus: Downloadable) -> None:
        for address in ARCHIVES[corpus]:
            archive = self._folder / PurePosixPath(address).name
            if not archive.with_suffix("").is_dir():
                self._get(Remote(address, archive.name), archive.name)
                unpack(archive, archive.with_suffix(""))

    def audio(self, remotes: Sequence[Remote]) -> list[Remote]:
        """Returns those that the server lacks: a few meetings were released without some."""
        absent = []
        for number, remote in enumerate(remotes, start=1):
            try:
                self._get(remote, f"{number}/{len(remotes)} {remote.place}")
            except NotOnServerError:
                absent.append(remote)
        return absent

    def _get(self, remote: Remote, title: str) -> None:
        target = self._folder / remote.place
        if not target.is_file():
            with self._watch(title) as progress:
                fetch(self._client, f"{self._site}/{remote.address}", target, progress)
