"""Finding a corpus's files, whichever nearby folder the user names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from hearbuild.corpora.documents import MAX_TRANSCRIPT_BYTES
from hearbuild.errors import InputError
from hearbuild.storage.files import read_text
from hearbuild.timeline import Track

SPLITS = ("train", "dev", "test")
AUDIO_SUFFIXES = (".wav", ".flac", ".sph", ".ogg", ".opus", ".mp3")
"""In order of preference, where one recording is there in several."""

MAX_FOLDER_DEPTH = 8
MAX_FILES = 500_000


def plain_name(name: str) -> str:
    """A name as it is compared: macOS and Windows disagree on accents and on letter case."""
    return unicodedata.normalize("NFC", name).casefold()


def walk(folder: Path) -> Iterator[Path]:
    """Every visible file below the folder, shallowest first, and by name within a folder."""
    level, seen, count = [folder], {folder.resolve()}, 0
    for _ in range(MAX_FOLDER_DEPTH + 1):
        below = []
        for parent in level:
            for entry in _entries(parent):
                count += 1
                if count > MAX_FILES:
                    raise InputError(
                        f"{folder}: holds more than {MAX_FILES:,} files. Name the corpus's folder."
                    )
                path = parent / entry.name
                if os.path.isfile(entry):  # noqa: PTH113  Never raises, unlike the entry's own.
                    yield path
                elif os.path.isdir(entry) and path.resolve() not in seen:  # noqa: PTH112
                    seen.add(path.resolve())
                    below.append(path)
        level = below


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            # Hidden files, Office's lock files and macOS's shadow copies in a zip.
            visible = [e for e in entries if not e.name.startswith((".", "~$", "__MACOSX"))]
    except PermissionError:
        return []
    return sorted(visible, key=lambda entry: entry.name)


class FileIndex:
    """The files below a folder, by name in any letter case."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.paths = list(walk(folder))
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in self.paths:
            self._by_name[plain_name(path.name)].append(path)

    def all_named(self, name: str) -> list[Path]:
        return self._by_name.get(plain_name(name), [])

    def named(self, name: str, inside: str | None = None) -> Path | None:
        for path in self.all_named(name):
            if inside is None or plain_name(inside) == plain_name(path.parent.name):
                return path
        return None

    def ending(self, suffix: str) -> list[Path]:
        """One file of each name that ends so."""
        return [paths[0] for name, paths in self._by_name.items() if name.endswith(suffix)]

    def track(self, stem: str, inside: str | None = None) -> Track | None:
        found = (self.named(stem + suffix, inside) for suffix in AUDIO_SUFFIXES)
        return next((Track(path) for path in found if path), None)


def corpus_root(folder: Path, own_folders: re.Pattern[str] | None = None) -> Path:
    """Climbs out of the corpus's own subfolders, so that audio beside the transcripts is found."""
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder}: {problem}. Name the folder that holds the unpacked corpus.")
    folder = Path(os.path.abspath(folder))  # noqa: PTH100  Links stay as the user laid them out.
    while own_folders and own_folders.fullmatch(plain_name(folder.name)):
        folder = folder.parent
    return folder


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
