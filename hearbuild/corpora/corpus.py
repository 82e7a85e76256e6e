"""What a corpus's reader is made of, and how it finds its files.

`Corpus` describes a reader, and `define_corpus` makes one from a user's few functions.
`corpus_root` and `FileIndex` find a corpus's files, whichever nearby folder the user names.
"""

import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hearbuild.corpora.documents import MAX_TRANSCRIPT_BYTES, checked, quoted, seconds_at, span_at
from hearbuild.corpora.draft import Draft, Segment
from hearbuild.corpora.segments import add_segments
from hearbuild.errors import HearbuildError, InputError, abridged
from hearbuild.plugins import Extension, running
from hearbuild.settings.groups import ReadingSettings
from hearbuild.storage.files import read_text
from hearbuild.timeline import UNINTELLIGIBLE, Track

SPLITS = ("train", "dev", "test")
AUDIO_SUFFIXES = (".wav", ".flac", ".sph", ".ogg", ".opus", ".mp3", ".m4a", ".mp4", ".webm")
"""In order of preference. A file of such a name counts as audio even if it is damaged."""

# These stop a search soon if the user names a home folder or a whole disk by mistake.
_MAX_FOLDER_DEPTH = 8
_MAX_FILES = 500_000
_NOT_UTF8 = "its name is not UTF-8, as after unpacking a zip from Windows."


RemoteAudio = dict[str, tuple[str | None, list[str]]]
"""By meeting: its split, and the paths of its audio files."""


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


class FileIndex:
    """The files below a folder, by name in any letter case."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.passed_over: dict[Path, str] = {}
        self.paths = list(walk(folder, self.passed_over))
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in self.paths:
            self._by_name[plain_name(path.name)].append(path)

    def all_named(self, name: str) -> list[Path]:
        """Every file of this name, shallowest first."""
        return self._by_name.get(plain_name(name), [])

    def named(self, name: str, inside: str | None = None) -> Path | None:
        """The shallowest file of this name. With `inside`, its folder must have that name."""
        for path in self.all_named(name):
            if inside is None or plain_name(inside) == plain_name(path.parent.name):
                return path
        return None

    def ending(self, suffix: str) -> list[Path]:
        """The files whose names end in `suffix`, with one file for each name."""
        return [paths[0] for name, paths in self._by_name.items() if name.endswith(suffix)]

    def track(self, stem: str, inside: str | None = None) -> Track | None:
        """The audio file called `stem`, in the most preferred format that there is."""
        found = (self.named(stem + suffix, inside) for suffix in AUDIO_SUFFIXES)
        return next((Track(path) for path in found if path), None)


@dataclass(frozen=True)
class Site:
    """Where a corpus's owners offer it. AMI and ICSI share one address and one licence."""

    archives: tuple[str, ...]  # zip files of annotations, below the address
    list_audio: Callable[[FileIndex, ReadingSettings], RemoteAudio]  # from those annotations
    audio_prefix: str = ""  # between the address and the path of an audio file
    address: str = "https://groups.inf.ed.ac.uk/ami"
    licence_address: str = "creativecommons.org/licenses/by/4.0"


@dataclass(frozen=True)
class Corpus(Extension):
    """All that is particular to one corpus. A plug-in makes one with `define_corpus`."""

    kind = "corpus"

    name: str
    credit: Credit
    catalogue: Callable[[Path, ReadingSettings], Catalogue]
    hear_splits: tuple[str, ...] = ("test",)  # what each preset reads, unless a split is chosen
    cash_splits: tuple[str, ...] = ("train",)
    has_word_times: bool = False  # throughout, so that no model has anything to add
    may_lack_labels: bool = False  # so that a model may have to transcribe or diarize
    site: Site | None = None
    download_advice: str = ""  # how to get a corpus that has no site


def define_corpus(
    name: str,
    credit: Credit,
    find_audio: Callable[[Path], Mapping[str, Path]],
    read_segments: Callable[[Path], Iterable[Segment]],
    split_of: Callable[[Path], str | None] | None = None,
) -> Corpus:
    """A corpus for `--corpus NAME=DIR`. Assign it to a name at a plug-in's top level.

    `find_audio` is given DIR, and returns each recording's audio file by the recording's id. The
    other two are given one such file, which need not exist. `split_of` returns `train`, `dev`,
    `test` or None; without it, a preset takes every recording.
    """
    if not isinstance(name, str) or name != name.lower():
        raise InputError(f"The corpus name {name!r}: write it in lower case, as --corpus reads it.")
    credit = checked(Credit, credit, f"The credit of the corpus {name}")

    def catalogue(folder: Path, settings: ReadingSettings) -> Catalogue:
        folder = corpus_root(folder)
        with running(where := f"{folder}: the {name} reader's find_audio"):
            found = checked(dict[str, Path], find_audio(folder), where)
        if not found or not all(map(str.strip, found)):
            raise InputError(f"{where} gave {'an empty id' if found else 'no recordings'}.")
        sources = []
        for recording, audio in found.items():
            with running(where := f"{audio}: the {name} reader's split_of"):
                split = split_of(audio) if split_of else None
                if split not in (*SPLITS, None):
                    raise InputError(f"{where} gave {quoted(split)}, not train, dev, test or None.")
            sources.append(Source(recording, split, partial(read, audio, settings)))
        return Catalogue(sources, has_splits=split_of is not None)

    def read(audio: Path, settings: ReadingSettings) -> Draft:
        draft = Draft(global_speakers=settings.global_speakers, audio_hint=f"{audio}: is not there")
        draft.audio = (Track(audio),) if audio.is_file() else ()
        with running(where := f"{audio}: the {name} reader's read_segments"):
            numbered = enumerate(read_segments(audio), start=1)
            segments = [
                _checked_segment(segment, f"{where}, segment {n}") for n, segment in numbered
            ]
        if not segments:
            raise InputError(f"{where} gave no segments.")
        add_segments(draft, segments)
        return draft

    return Corpus(name=name, credit=credit, catalogue=catalogue)


def _checked_segment(segment: object, where: str) -> Segment:
    """A segment from a user's reader, with its types and times checked."""
    if not isinstance(segment, Segment):
        raise InputError(f"{where}: {quoted(segment)} is not a Segment.")
    start, end = segment.span
    segment = checked(Segment, segment._replace(span=span_at(start, end, where))._asdict(), where)
    if not (segment.speaker or "").strip():
        raise InputError(f'{where}: has no speaker. If nobody knows who it is, give "unknown".')
    words = tuple(
        word._replace(start=_word_time(word.start, where), end=_word_time(word.end, where))
        for word in segment.words
    )
    return segment._replace(text=segment.text or UNINTELLIGIBLE, words=words)


def _word_time(time: float, where: str) -> float:
    return time if math.isnan(time) else seconds_at(time, where)


def chosen_split(given: str | None) -> str | None:
    """The `split` setting in lower case. Raises `InputError` if there is no such split."""
    if given is not None and given.lower() not in ("all", *SPLITS):
        raise InputError(f"--split {abridged(given, 60)}: choose train, dev, test or all.")
    return given and given.lower()


def safe_name(name: str | None) -> str:
    """Returns a name from a downloaded file, or raises if it is unsafe as part of a path."""
    if not name or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]{0,30}", name):
        raise HearbuildError(
            f"The annotations hold the unsafe name {quoted(name)}. Check --mirror."
        )
    return name


def corpus_root(folder: Path, own_folders: re.Pattern[str] | None = None) -> Path:
    """The top folder of a corpus, given any of its folders. Raises `InputError` if there is none.

    It climbs out of the folders whose names match `own_folders`, so that a user who names the
    transcripts' folder still gets the audio beside it.
    """
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder}: {problem}. Name the folder that holds the unpacked corpus.")
    folder = Path(os.path.abspath(folder))  # noqa: PTH100  Links stay as the user laid them out.
    if not _is_utf8(folder):
        raise InputError(f"{_printable(folder)}: {_NOT_UTF8} Rename it.")
    while own_folders and own_folders.fullmatch(plain_name(folder.name)):
        folder = folder.parent
    return folder


def _is_utf8(path: Path) -> bool:
    return _printable(path) == str(path)


def _printable(path: Path) -> str:
    """The path for a message, with each byte that is not UTF-8 in hex."""
    return str(path).encode(errors="surrogateescape").decode(errors="backslashreplace")


def walk(folder: Path, passed_over: dict[Path, str] | None = None) -> Iterator[Path]:
    """Every visible file below the folder, shallowest first, and by name within a folder.

    `passed_over` gets a message for each file or folder that cannot be taken.
    """
    level, seen, count = [folder], {folder.resolve()}, 0
    messages = {} if passed_over is None else passed_over

    def pass_over(path: Path, cause: str) -> None:
        messages[path] = f"{_printable(path)}: {cause}"

    for _ in range(_MAX_FOLDER_DEPTH + 1):
        below = []
        for parent in level:
            try:
                entries = _entries(parent)
            except PermissionError:
                pass_over(parent, "you may not read this folder. Change its permissions.")
                continue
            for entry in entries:
                count += 1
                if count > _MAX_FILES:
                    raise InputError(
                        f"{folder}: holds more than {_MAX_FILES:,} files. Name the corpus's folder."
                    )
                path = parent / entry.name
                if not entry.name.isascii() and not _is_utf8(Path(entry.name)):
                    pass_over(path, f"{_NOT_UTF8} Rename it.")
                elif os.path.isfile(entry):  # noqa: PTH113  Never raises, unlike the entry's own.
                    yield path
                elif not os.path.isdir(entry):  # noqa: PTH112
                    pass_over(path, "is a broken link, or not a plain file. Copy the file here.")
                elif path.resolve() not in seen:
                    seen.add(path.resolve())
                    below.append(path)
        level = below
    for path in level:
        pass_over(path, f"lies past the limit of {_MAX_FOLDER_DEPTH} folders deep. Move it up.")


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        # Hidden files, Office's lock files and macOS's shadow copies in a zip.
        visible = [e for e in entries if not e.name.startswith((".", "~$", "__MACOSX"))]
    return sorted(visible, key=lambda entry: entry.name)


def plain_name(name: str) -> str:
    """A file's name as it is compared, since macOS and Windows disagree on accents and case."""
    return unicodedata.normalize("NFC", name).casefold()


def tracks_of(*found: Track | None) -> tuple[Track, ...]:
    """The tracks if all were found, and otherwise none: a sum without one would lack a speaker."""
    tracks = tuple(dict.fromkeys(track for track in found if track))
    return tracks if all(found) else ()


def listed_splits(files: FileIndex) -> dict[str, tuple[str, str]]:
    """Reads split/train.txt, dev.txt and test.txt, which list the recordings of each split.

    Returns each recording's name and split, by its `plain_name`.
    """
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
