"""A place that holds a published release, and the ledger of the files that hearbuild put there."""

import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from hearbuild.errors import HearbuildError, abridged
from hearbuild.release.manifest import Version
from hearbuild.storage.workfolder import MANIFEST_FILE
from hearbuild.synthesis.scheduler import Report

OWN_FOLDER = ".hearbuild"
LEDGER_FILE = f"{OWN_FOLDER}/published.json"
SHARD = re.compile(r"data/[^./\\][^/\\]*\.parquet")
UNFINISHED = "-00000-being-published.parquet"
"""Ends the name of a file that is no parquet, so that a loader fails while shards are replaced."""
WHY_UNFINISHED = b"hearbuild is replacing these files. If this stays, publish again.\n"

_QUERY = re.compile(r"(https?://[^\s?]+)\?[^\s'\"]+")  # which may hold a signature
_MOST_QUOTED = 800  # characters of a client's error


class Content(NamedTuple):
    """What a file holds, by which it is known under any name."""

    sha256: str
    size: int


class Ledger(BaseModel):
    """The files that hearbuild has put at an address. It replaces or deletes no others."""

    format_version: Literal[1] = 1
    version: Version
    files: dict[str, Content | None]  # None while a file is being replaced or removed
    preset: str | None = None

    def as_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


@dataclass(frozen=True)
class Change:
    """The files to write and remove, for a store to hold a version."""

    release: Path
    ledger: Ledger  # as it is afterwards
    intact: dict[str, Content]  # hearbuild's files that are there now, whether they stay or not
    written: dict[str, Content]
    removed: list[str]
    published: Version | None = None  # the one that is there now
    broke_off: bool = False  # whether an earlier run stopped while it put that version in place

    @property
    def signs(self) -> list[str]:
        """The `UNFINISHED` files that keep loaders off while the change is made in steps."""
        shards = filter(SHARD.fullmatch, (*self.written, *self.removed))
        return sorted({name.partition("-")[0] + UNFINISHED for name in shards})

    @property
    def unfinished_ledger(self) -> Ledger:
        """The ledger while the change is under way.

        It claims both versions' files, so that the next run can finish if this one is killed.
        """
        touched = dict.fromkeys([*self.written, *self.removed, *self.signs])
        return self.ledger.model_copy(update={"files": self.ledger.files | touched})

    @property
    def outdated(self) -> list[str]:
        """The files in `removed`, less those that mark the first step and the last."""
        return sorted(set(self.removed) - {MANIFEST_FILE, *self.signs})


class Store(ABC):
    """A place that can hold a published release."""

    address: str

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """Each file's size by name, at least at the top and in the folders that a release has."""

    @abstractmethod
    def download(self, name: str, folder: Path) -> None:
        """Copies a file to the same name under a local folder."""

    @abstractmethod
    def apply(self, change: Change, report: Report) -> int:
        """Makes the change, and returns the bytes sent.

        No reader may get half of it, and a run that was killed must be able to resume.
        """

    @abstractmethod
    def finish(self, has_had_takedown: bool) -> list[str]:
        """Tidies up, and returns notes for the user. It is called even if nothing changed."""

    def read(self, name: str) -> bytes:
        """The bytes of one small file."""
        with tempfile.TemporaryDirectory(prefix="hearbuild-") as scratch:
            self.download(name, Path(scratch))
            return Path(scratch, name).read_bytes()


@contextmanager
def explaining_failures(address: str, advice: str) -> Iterator[None]:
    """Turns any error of a service's client into one line, with the address and `advice`."""
    try:
        yield
    except HearbuildError:
        raise
    except Exception as error:  # Each service's client has errors of its own.
        # All its lines: the first of the Hub's may hold no more than a request's id.
        cause = abridged(_QUERY.sub(r"\1", " ".join(str(error).split())), _MOST_QUOTED)
        raise HearbuildError(
            f"{address}: {type(error).__name__}: {cause.rstrip('.')}. {advice}"
        ) from error
