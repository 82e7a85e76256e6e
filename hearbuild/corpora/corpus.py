"""What hearbuild needs to know of a corpus: its credit, recordings, splits and downloads."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hearbuild.corpora.documents import MAX_TRANSCRIPT_BYTES, quoted
from hearbuild.corpora.draft import Draft
from hearbuild.corpora.folders import AUDIO_SUFFIXES, FileIndex, plain_name
from hearbuild.errors import HearbuildError, InputError
from hearbuild.plugins import Extension
from hearbuild.settings.reading import ReadingSettings
from hearbuild.storage.files import read_text
from hearbuild.timeline import Track

SPLITS = ("train", "dev", "test")


class MissingError(InputError):
    """A recording's file is not there. Unlike a broken one, that is usual in a partial copy."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Credit(NamedTuple):
    """Whom a dataset card thanks for a corpus, and under which licence it is used."""

    title: str
    citation: str
    licence: str


@dataclass(frozen=True)
class Source:
    """A recording that has been found. `read` parses it, and is called only if it is wanted."""

    id: str
    split: str | None
    read: Callable[[], Draft]


@dataclass(frozen=True)
class Catalogue:
    """The recordings in a folder. Without `has_splits`, a preset takes all of them."""

    sources: list[Source]
    has_splits: bool = True
    warnings: list[str] = field(default_factory=list)


class RemoteFile(NamedTuple):
    """A file to download."""

    address: str  # below the site
    place: str  # below the user's folder


RemoteAudio = dict[str, tuple[str | None, list[RemoteFile]]]
"""By meeting: its split, and its audio files."""


@dataclass(frozen=True)
class Site:
    """Where a corpus's owners offer it."""

    address: str
    licence_address: str
    archives: tuple[str, ...]  # zip files of annotations, below the address
    list_audio: Callable[[FileIndex, ReadingSettings], RemoteAudio]  # from those annotations


@dataclass(frozen=True)
class Corpus(Extension):
    """All that is particular to one corpus. A plug-in makes one with `define_corpus`."""

    kind = "corpus"

    name: str
    credit: Credit
    catalogue: Callable[[Path, ReadingSettings], Catalogue]
    hear_splits: tuple[str, ...] = ("test",)  # what each preset reads, unless a split is chosen
    cash_splits: tuple[str, ...] = ("train",)
    train_warning: str = ""  # given when cash reads the train split
    has_word_times: bool = False  # throughout, so that no model has anything to add
    may_lack_labels: bool = False  # so that a model may have to transcribe or diarize
    site: Site | None = None
    download_advice: str = ""  # how to get a corpus that has no site


def tracks_of(*found: Track | None) -> tuple[Track, ...]:
    """All of the tracks or none: a sum that lacks one would lack a speaker."""
    tracks = tuple(dict.fromkeys(track for track in found if track))
    return tracks if all(found) else ()


def listed_splits(files: FileIndex) -> dict[str, tuple[str, str]]:
    """From split/train.txt and its like: each name as it is compared, to (name, split)."""
    listed: dict[str, tuple[str, str]] = {}
    for split in SPLITS:
        path = files.named(f"{split}.txt", inside="split")
        lines = read_text(path, MAX_TRANSCRIPT_BYTES).split("\n") if path else []
        for number, line in enumerate(lines, start=1):
            name = re.sub(r'^"(.*)"$', r"\1", line.strip())
            suffix = PurePosixPath(name).suffix
            name = name.removesuffix(suffix) if suffix in (*AUDIO_SUFFIXES, ".json") else name
            if not name or name.startswith("#"):
                continue
            _, first = listed.setdefault(plain_name(name), (name, split))
            if first != split:
                raise InputError(
                    f"{path}, line {number}: {name} is in {first}.txt too. Keep it in one split."
                )
    return listed


def chosen_split(given: str | None) -> str | None:
    """The `split` setting, checked and in lower case."""
    if given is not None and given.lower() not in ("all", *SPLITS):
        raise InputError(f"--split {given}: choose train, dev, test or all.")
    return given and given.lower()


def safe_name(name: str | None) -> str:
    """Names from a downloaded file become paths, so they may hold nothing that leaves a folder."""
    if not name or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]{0,30}", name):
        raise HearbuildError(
            f"The annotations hold the unsafe name {quoted(name)}. Check --mirror."
        )
    return name
