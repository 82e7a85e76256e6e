"""The private folder of a build, and the version of its layout."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hearbuild.errors import InputError, NewerFormatError
from hearbuild.storage.files import (
    MEBIBYTE,
    TEMPORARY_NAMES,
    expand_home,
    private_folder,
    read_text,
    user_state,
    write_json,
    write_once,
)
from hearbuild.storage.hashing import digest
from hearbuild.storage.leases import lease

WORK_FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"  # of a release

_MARKER = {"format_version": WORK_FORMAT_VERSION}
WHOLE_FOLDER = "the whole folder"  # the scope of a lock that excludes every other


@dataclass(unsafe_hash=True)
class WorkFolder:
    """The paths in a build's `--out` folder. `open` makes or checks the folder."""

    root: Path

    def __post_init__(self) -> None:
        self.marker = self.root / "hearbuild.json"
        self.plan = self.root / "plan.jsonl"
        self.settings = self.root / "settings.used.json"
        self.released_settings = self.root / "settings.released.json"
        self.calibrated_settings = self.root / "settings.calibrated.json"
        self.price = self.root / "price.json"
        self.pilot = self.root / "pilot.json"
        self.analysis = self.root / "analysis"
        self.speakers = self.root / "speakers.jsonl"
        self.drops = self.root / "drops.jsonl"
        self.checks = self.root / "checks.jsonl"
        self.takes = self.root / "takes.jsonl"
        self.funnel = self.root / "funnel.json"
        self.timing = self.root / "timing.json"
        self.listening = self.root / "listener.json"
        self.splices = self.root / "splices.json"
        self.shards = self.root / "shards"
        self.review = self.root / "review"
        self.rights = self.root / "rights"
        self.report = self.root / "report.html"
        self.example = self.root / "listen"
        self.cache = self.root / "cache"
        self.packing = self.root / ".packing"  # finished shards, until the release is whole
        self.release = self.root / "release"

    @classmethod
    def open(cls, root: Path) -> "WorkFolder":
        """Create the folder, or check that an existing one is ours to write in."""
        work = cls(expand_home(root).resolve())
        if work.exists():
            work.check_version()
            return work._register()
        if work.root.exists() and not work.root.is_dir():
            raise InputError(f"--out {root}: is a file. Name a folder.")
        if work.root.exists() and work.root.stat().st_mode & stat.S_ISVTX:
            raise InputError(f"--out {root}: is shared by all users. Name a new folder in it.")
        for path in vars(work).values():
            if path == work.root:
                continue
            if path.exists() and not work.marker.is_file():  # a shard may have just begun
                raise InputError(
                    f"--out {root}: is not a hearbuild folder, and a build would overwrite its "
                    f"{path.name}. Name a new folder."
                )
        try:
            private_folder(work.root)
            write_json(work.marker, _MARKER)
        except OSError as error:
            raise InputError(f"--out {root}: cannot be written ({error.strerror}).") from error
        return work._register()

    def _register(self) -> "WorkFolder":
        """Closes the folder to other users, and adds it to the list that `others` reads."""
        private_folder(self.root)
        with suppress(OSError, RuntimeError):  # A cluster's home may be read-only or missing.
            write_once(user_state() / "folders" / digest(str(self.root)), os.fsencode(self.root))
        return self

    def others(self) -> list["WorkFolder"]:
        """This user's other work folders, and anyone's that lie beside it."""
        roots = set[Path]()
        with suppress(OSError, RuntimeError):
            roots.update(
                file.parent.resolve() for file in self.root.parent.glob(f"*/{self.marker.name}")
            )
        with suppress(OSError, RuntimeError):
            listed = (user_state() / "folders").glob("[!.]*")
            roots.update(Path(os.fsdecode(file.read_bytes())) for file in listed)
        return [
            WorkFolder(root) for root in sorted(roots - {self.root}) if os.access(root, os.R_OK)
        ]

    def exists(self) -> bool:
        """Whether a build has used the folder.

        One that has lost its marker file still counts, since it holds takedowns and reviews.
        """
        return self.marker.is_file() or self.released_settings.is_file()

    def check_version(self) -> None:
        """Raises `InputError` unless the folder's layout is the one that this version reads."""
        version = None
        with suppress(InputError, ValueError, LookupError, TypeError, RecursionError):
            version = json.loads(read_text(self.marker, MEBIBYTE))["format_version"]
        if isinstance(version, int) and version > WORK_FORMAT_VERSION:
            raise NewerFormatError(
                f"{self.root}: has work format {version}, and this hearbuild reads format "
                f"{WORK_FORMAT_VERSION}. Upgrade hearbuild."
            )
        if version != WORK_FORMAT_VERSION:
            raise InputError(
                f"{self.marker}: is damaged or missing. Keep the folder, which remembers "
                f"takedowns and reviews, and write just this in that file: {json.dumps(_MARKER)}"
            )

    @staticmethod
    def read_figures(path: Path) -> dict[str, Any] | None:
        """Reads the `funnel` or the `timing` file. None if no build has written it."""
        try:
            return dict(json.loads(read_text(path, MEBIBYTE))) if path.is_file() else None
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: is damaged. Run the build again.") from error

    @contextmanager
    def locked(self, scope: str = WHOLE_FOLDER) -> Iterator[None]:
        """Locks the folder, or one `scope` of it such as a shard, for the length of the block.

        Holders of different scopes work side by side, and the default scope excludes all others.
        Raises `InputError` if a running build conflicts. A killed build's lock is taken over.
        """

        def is_rival(other: str) -> bool:
            return WHOLE_FOLDER in (scope, other) or scope == other

        self._register()
        with lease(self.root, scope, is_rival) as after_crash:
            if after_crash and scope == WHOLE_FOLDER:
                self._remove_half_written_files()
            yield

    def _remove_half_written_files(self) -> None:
        for file in (*self.root.glob(TEMPORARY_NAMES), *self.cache.rglob(TEMPORARY_NAMES)):
            file.unlink(missing_ok=True)
