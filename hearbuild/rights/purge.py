"""What a takedown is after, and the copies of it that a work folder holds outside its release."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from hearbuild.audio import io
from hearbuild.cache import SOURCES, read_entry
from hearbuild.errors import InputError
from hearbuild.planning.rows import group_ids
from hearbuild.rights.lists import Names, suggestion
from hearbuild.rights.provenance import Aliases, Provenance, speaker_lines, voices_of_clip
from hearbuild.storage.files import TEMPORARY_NAMES, JsonLine, drop_lines
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.table import Mask, columns

TAKEN_DOWN = "taken down"

# Each result of these stages is made from just the voices that its labels name. Any other, such
# as a fitted take with its room tone and crosstalk, may hold anyone in its recordings.
_FULLY_LABELLED = frozenset({"voices", "takes", "embeddings", "transcripts", "screens"})
# Made again from the release or by the next build.
_DERIVED = (
    "listen/original.flac",
    "listen/hallucinated.flac",
    "report.html",
    "review/queue.jsonl",
    "shards/*-of-*.takes.jsonl",
    ".release.old/**/*",
    ".release.new/**/*",
    ".packing/**/*",
    "price.json",
    "listener.json",
    "splices.json",
    TEMPORARY_NAMES,
    f"*/{TEMPORARY_NAMES}",
    f"analysis/*/{TEMPORARY_NAMES}",
)
_OWN_FILE = re.compile(r"[0-9a-f]{12,}\.(npz|json)|\.[0-9a-f]{32}\.tmp")  # a hash, or half written


@dataclass(frozen=True)
class TakedownTarget:
    """The speakers and recordings that a takedown removes."""

    speakers: Names
    recordings: Names

    def is_among(self, voices: Iterable[str] = (), recordings: Iterable[str] = ()) -> bool:
        """Whether it covers any of these voice ids or recording keys."""
        return any(voice in self.speakers for voice in voices) or any(
            key in self.recordings for key in recordings
        )

    def in_rows(self, rows: pa.Table, provenance: Provenance, corpora: Collection[str]) -> Mask:
        """The rows that hold it, with their twins. `corpora` are those in which it was found."""
        hits = [
            self.is_among(provenance.voices_in(clip, name), provenance.recordings_in(clip, name))
            or (provenance.rows[name].unknown and corpus in corpora)
            for clip, name, corpus in columns(rows, "clip_id", "question_id", "source_corpus")
        ]
        groups = group_ids(rows)
        hit = set(compress(groups, hits))
        return Mask([group in hit for group in groups], TAKEN_DOWN)

    def may_be_in(self, key: str, provenance: Provenance) -> bool:
        """Whether a recording may hold it, as any may whose transcript was not read."""
        known = provenance.recordings.get(key)
        if key in self.recordings or (known is None and self.speakers):
            return True
        return known is not None and self.is_among(known.voices)


class CacheSources(NamedTuple):
    """The voices and recordings that a cache entry was made from."""

    voices: list[str]
    recordings: list[str]


def private_names(typed: Sequence[str], keys: Collection[str], known: Aliases) -> list[str]:
    """The names in a request, with each alias replaced by its recording's private key.

    A request may name a recording as the release does. `keys` are all that the folder knows.
    """
    names = Names(typed)
    unnamed = (key for key in sorted(keys) if key not in names)
    aliased = [key for key in unnamed if any(alias in names for alias in known.public_keys(key))]
    aliases = {alias for key in aliased for alias in known.public_keys(key)}
    return [*names.unmatched(aliases), *aliased]


def check_found(
    flag: str, typed: Sequence[str], ids: Collection[str], unread: Collection[str]
) -> None:
    """Refuses a name that matches none of `ids`, since it may be a typo.

    `unread` are the corpora whose voices are not all known, in which any full id may be right.
    """
    for name in Names(typed).unmatched(ids):
        if name.partition("/")[0] not in unread:
            advice = f" To go on all the same, write {min(unread)}/{name}." if unread else ""
            raise InputError(
                f"{flag} {name}: this folder knows of no such {flag.lstrip('-')}."
                f"{suggestion(name, ids)}{advice}"
            )


def cache_labels(work: WorkFolder) -> dict[str, CacheSources | None]:
    """What each file in the cache was made from, or None if it does not say.

    The paths are text, to spare memory.
    """
    own = (file for file in _files_in(work.cache) if _OWN_FILE.fullmatch(file.name))
    return {str(file): _labels_of(file) for file in own if file.is_file()}


def cached_copies(
    work: WorkFolder,
    target: TakedownTarget,
    provenance: Provenance,
    labelled: dict[str, CacheSources | None],
) -> Iterator[Path]:
    """The cache's files that may hold the target. `labelled` is from `cache_labels`."""
    for file, labels in zip(map(Path, labelled), labelled.values(), strict=True):
        if labels is None or target.is_among(labels.voices, labels.recordings):
            yield file
        elif file.relative_to(work.cache).parts[0] in _FULLY_LABELLED:
            continue
        elif any(target.may_be_in(key, provenance) for key in labels.recordings):
            yield file


def other_copies(
    work: WorkFolder, target: TakedownTarget, provenance: Provenance, keys: set[str]
) -> Iterator[Path]:
    """The files outside the cache that may hold the target: reports, analyses, decoded audio.

    `keys` are all the recordings that the folder knows of.
    """
    yield from (file for pattern in _DERIVED for file in work.root.glob(pattern) if file.is_file())
    for file in (each for each in work.analysis.glob("*/*") if _OWN_FILE.fullmatch(each.name)):
        key = _analysed_recording(file)
        # Turn times hold no voice, and a second diarization could give the speaker another name.
        has_words = file.parent.name == "words"
        if (
            key is None
            or key in target.recordings
            or (has_words and target.may_be_in(key, provenance))
        ):
            yield file
    in_place = {key for key, known in provenance.recordings.items() if known.in_place}
    if any(target.may_be_in(key, provenance) for key in keys - in_place):
        # Its files are named by their source's path, which may have changed since.
        decoded = io.cache_folder()
        for folder in (decoded, decoded.with_name("sphere")):  # where earlier versions put them
            yield from (file for file in folder.glob("*") if file.is_file())


def prune_logs(work: WorkFolder, target: TakedownTarget) -> None:
    """Deletes the target's lines from the folder's logs and plan.

    The map of speakers goes last, since a second run finds the clips by it.
    """
    clips = {
        line["clip_id"]
        for line in speaker_lines(work)
        if target.is_among(voices_of_clip(line), [line["recording"]])
    }

    def is_of_target(take: JsonLine) -> bool:
        recordings = [speech["recording"] for speech in _speech_compared(take)]
        voices = [
            take["from_voice"],
            take["to_voice"],
            *(s["voice"] for s in _speech_compared(take)),
        ]
        return take["clip_id"] in clips or target.is_among(voices, recordings)

    drop_lines(work.takes, is_of_target)
    drop_lines(work.checks, lambda line: target.is_among(line["voices"], [line["recording"]]))
    sound = {line["clip_id"] for line in speaker_lines(work)} - clips
    for path in (work.plan, work.speakers):
        drop_lines(path, lambda line: line["clip_id"] not in sound)


def _speech_compared(line: JsonLine) -> list[JsonLine]:
    """The real speech that a line of `takes.jsonl` names, each with `recording` and `voice`."""
    compared = line.get("compared") or {}
    return [s for s in (*compared.values(), *compared.get("rivals", ())) if isinstance(s, dict)]


def _files_in(cache: Path) -> Iterator[Path]:
    for stage in cache.glob("*"):  # It may be a link to another disk, which a walk would pass by.
        yield stage
        yield from (Path(folder, name) for folder, _, names in os.walk(stage) for name in names)


def _labels_of(file: Path) -> CacheSources | None:
    stored = read_entry(file, only=SOURCES)
    return None if stored is None else _parsed_labels(*stored[SOURCES].tolist())


@cache
def _parsed_labels(*stored: str) -> CacheSources:
    labels = [label.partition(":") for label in stored]
    return CacheSources(
        voices=[name for kind, _, name in labels if kind == "voice"],
        recordings=[name for kind, _, name in labels if kind == "recording"],
    )


def _analysed_recording(file: Path) -> str | None:
    try:
        return str(json.loads(file.read_bytes())["recording"])
    except (ValueError, KeyError, TypeError):
        return None
