"""The private folder of a build, and the version of its layout."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from hearbuild.errors import InputError
from hearbuild.files import MEBIBYTE, expand_home, read_text, write_json

WORK_FORMAT_VERSION = 1


@dataclass(frozen=True)
class WorkFolder:
    root: Path

    @classmethod
    def open(cls, root: Path) -> "WorkFolder":
        """Create the folder, or check that an existing one is ours to write in."""
        work = cls(expand_home(root).resolve())
        if work.marker.is_file():
            work.check_version()
            return work
        if work.root.exists() and not work.root.is_dir():
            raise InputError(f"--out {root}: is a file. Name a folder.")
        for path in work._owned():
            if path.exists():
                raise InputError(
                    f"--out {root}: is not a hearbuild folder, and a build would overwrite its "
                    f"{path.name}. Name a new folder."
                )
        try:
            write_json(work.marker, {"format_version": WORK_FORMAT_VERSION})
        except OSError as error:
            raise InputError(f"--out {root}: cannot be written ({error.strerror}).") from error
        return work

    def check_version(self) -> None:
        try:
            version = json.loads(read_text(self.marker, MEBIBYTE))["format_version"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.marker}: is damaged. Name a new --out folder.") from error
        if version != WORK_FORMAT_VERSION:
            raise InputError(
                f"{self.root}: has work format {version}, and this hearbuild reads format "
                f"{WORK_FORMAT_VERSION}. Upgrade hearbuild, or name a new --out folder."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when the process ends, however it ends."""
        lock = filelock.FileLock(self.root / ".hearbuild.lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout as error:
            raise InputError(
                f"{self.root}: another build is running here. Wait for it, or name another --out."
            ) from error
        try:
            yield
        finally:
            lock.release()

    def _owned(self) -> tuple[Path, ...]:
        return (
            *(self.plan, self.settings, self.speakers, self.drops, self.takes, self.funnel),
            *(self.cache, self.release),
        )

    @property
    def marker(self) -> Path:
        return self.root / "hearbuild.json"

    @property
    def plan(self) -> Path:
        return self.root / "plan.jsonl"

    @property
    def settings(self) -> Path:
        return self.root / "settings.used.json"

    @property
    def released_settings(self) -> Path:
        return self.root / "settings.released.json"

    @property
    def analysis(self) -> Path:
        return self.root / "analysis"

    @property
    def speakers(self) -> Path:
        return self.root / "speakers.jsonl"

    @property
    def drops(self) -> Path:
        return self.root / "drops.jsonl"

    @property
    def takes(self) -> Path:
        return self.root / "takes.jsonl"

    @property
    def funnel(self) -> Path:
        return self.root / "funnel.json"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def release(self) -> Path:
        return self.root / "release"
