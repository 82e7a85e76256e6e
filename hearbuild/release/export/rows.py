"""A release's rows as a model gets them: which side of the split, with what text and audio.

The exports and the PyTorch dataset share all of it, so that they choose and word rows alike.
`Splitting` chooses the rows, `ReplyFormat` words them, and `Rows` is what a format's writer gets.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from hearbuild.audio.io import stated_md5
from hearbuild.errors import InputError
from hearbuild.languages import recorded_language
from hearbuild.languages.language import Instructions
from hearbuild.planning.rows import RowRecord, answer_text, are_twins, group_ids, task_names
from hearbuild.questions.question import LETTERS
from hearbuild.release.layout import AUDIO_MD5
from hearbuild.release.manifest import SpeakerGroup
from hearbuild.release.packing import speaker_groups_in
from hearbuild.release.reading import Release
from hearbuild.rewards import gold_reply
from hearbuild.storage.files import link_or_copy, write_bytes
from hearbuild.storage.hashing import digest
from hearbuild.table import column, columns, places_by, where

_OR_BY_RECORDINGS = "`--validation-by recordings` holds out recordings, whoever speaks in them."

# In a transcript's words, these would pass for a part of the reply, or for ms-swift's media.
_TAG_START = re.compile(r"<(?=/?(?:reasoning|think|transcript|answer)>)")
_MEDIA_START = re.compile(r"<(?=/?(?:audio|image|img|video)>)")

AUDIO_FOLDER = "audio"


@dataclass(frozen=True)
class Split:
    """The question ids on each side, and what the user should know of them."""

    training: set[str]
    validation: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Splitting:
    """The flags that choose which rows are trained on. See docs/evaluate-and-train.md."""

    validation_share: float = 0
    validation_by: str = "speakers"
    without_hard_negatives: bool = False
    equal_arms: bool = False

    def __post_init__(self) -> None:
        if not 0 <= (share := self.validation_share) < 1:
            raise InputError(
                f"--validation-share {share:g}: must be from 0 to below 1, such as 0.1."
            )
        if self.validation_by not in ("speakers", "recordings"):
            raise InputError(
                f"--validation-by {self.validation_by}: choose speakers or recordings."
            )

    def split(self, release: Release) -> Split:
        """Divides a release's rows between training and validation.

        The same rows are held out with and without hard negatives, twins included, so that the two
        runs can be compared.
        """
        rows = release.whole_rows
        split = self._held_out(release)
        if self.without_hard_negatives:
            kept = split.training - set(compress(column(rows, "question_id"), are_twins(rows)))
            note = f"Hard negatives left out of training: {len(split.training) - len(kept):,}."
            if split.validation:
                note += " Validation keeps its own."
        elif self.equal_arms:
            kept = _as_many_as_originals(rows, split.training)
            note = (
                f"Training is cut from {len(split.training):,} rows to {len(kept):,}: in each "
                "task, as many as there are without hard negatives."
            )
        else:
            return split
        return Split(kept, split.validation, [*split.notes, note])

    def _held_out(self, release: Release) -> Split:
        rows = release.rows
        if not self.validation_share:
            return Split(set(column(rows, "question_id")))
        if len(recordings := set(_recordings(rows))) < 2:
            return _none_held_out(rows, "all rows are of one recording.")
        if self.validation_by == "recordings":
            alone = [SpeakerGroup(recordings=[name], lent_to=[]) for name in recordings]
            return hold_out(rows, alone, self.validation_share, "Speakers may be on both sides.")
        groups = release.manifest.speaker_groups
        if not groups and release.work:  # An earlier hearbuild wrote the manifest.
            groups = speaker_groups_in(release.work, rows)
        if not recordings <= {name for group in groups for name in group.recordings}:
            return _none_held_out(
                rows,
                "the release does not say which recordings share speakers. It will once its work "
                f"folder is built again. {_OR_BY_RECORDINGS}",
            )
        if sum(bool(group.recordings) for group in groups) < 2:
            return _none_held_out(
                rows,
                "shared speakers link all the recordings, or may do so where speaker ids hold "
                f"only within a recording (reading.global_speakers). {_OR_BY_RECORDINGS}",
            )
        return hold_out(rows, groups, self.validation_share, "No speaker is on both sides.")


class ReplyFormat(NamedTuple):
    """How a row is put to a model, and what the model should say."""

    ask: Callable[[str, Instructions], str]  # adds the request to a question with its options
    reply: Callable[[RowRecord], str]

    def prompt(self, record: RowRecord) -> str:
        """The whole text that goes with a row's audio."""
        return self.ask(question_text(record), instructions_in(record.language))


@dataclass(frozen=True)
class Rows:
    """A release, and how it is to be written."""

    release: Release
    relative_paths: bool
    reply_format: ReplyFormat
    split: Split

    def training(self) -> Iterator[RowRecord]:
        """The records to train on, in the release's order."""
        return (each for each in self.release.records() if each.question_id in self.split.training)

    def validation(self) -> Iterator[RowRecord]:
        """The records that are held out, in the release's order."""
        held_out = self.split.validation
        return (each for each in self.release.records() if each.question_id in held_out)

    def write_audio(
        self, out: Path, suffix: str = "flac", convert: Callable[[bytes], bytes] = bytes
    ) -> dict[str, str]:
        """Writes a file for each row, and returns each path as the export states it, by id.

        Most questions about a clip share their audio, which is then stored once.
        """
        wanted, rows = self.split.training | self.split.validation, self.release.rows
        rows = where(
            rows.select(["question_id", AUDIO_MD5]),
            (name in wanted for name in column(rows, "question_id")),
        )
        paths: dict[str, str] = {}
        written: dict[bytes, Path] = {}
        for question_id, flac in own_audio(self.release, rows):
            name = f"{AUDIO_FOLDER}/{question_id}.{suffix}"
            path = out / name
            if (first := written.setdefault(hashlib.sha256(flac).digest(), path)) != path:
                link_or_copy(first, path)
            else:
                write_bytes(path, convert(flac))
            paths[question_id] = name if self.relative_paths else str(path)
        if missing := len(wanted) - len(paths):
            raise InputError(
                f"{self.release.folder}: {missing} rows are in no shard. Copy it again."
            )
        return paths


def own_audio(release: Release, rows: pa.Table) -> Iterator[tuple[str, bytes]]:
    """`Release.audio` of these rows, each checked against its record."""
    md5s = dict(columns(rows, "question_id", AUDIO_MD5))
    for question_id, flac in release.audio(md5s):
        if md5s[question_id] not in (None, stated_md5(flac)):
            raise InputError(f"{release.folder}: the audio of {question_id} is not its own.")
        yield question_id, flac


def hold_out(rows: pa.Table, groups: Sequence[SpeakerGroup], share: float, promise: str) -> Split:
    """Holds out whole groups, with up to `share` of the recordings. `promise` ends the note.

    A question that holds a voice of the other side goes to neither, and nor do its twins.
    """
    names, recordings = column(rows, "question_id"), _recordings(rows)
    chosen = _chosen(groups, Counter(recordings), share)
    held = {name for group in chosen for name in group.recordings}
    lent_by_validation = _lent(chosen)
    lent_by_training = _lent(group for group in groups if group not in chosen)
    training, validation, dropped = set[str](), set[str](), Counter[str]()
    for name, recording, pair, task in zip(
        names, recordings, group_ids(rows), task_names(rows), strict=True
    ):
        if pair in (lent_by_training if recording in held else lent_by_validation):
            dropped[task] += 1
        else:
            (validation if recording in held else training).add(name)
    if not (training and validation):
        cause = "every question on one side would hold a voice of the other."
        return _none_held_out(rows, f"{cause} {_OR_BY_RECORDINGS}")
    notes = [
        f"Held out for validation: {len(validation):,} of {len(rows):,} rows, "
        f"from {len(held):,} of {len(set(recordings)):,} recordings. {promise}"
    ]
    if dropped:
        tasks = ", ".join(f"{task} {count:,}" for task, count in dropped.most_common())
        notes.append(
            f"Left out of both, since they hold a voice sample or a clone from the other side: "
            f"{dropped.total():,} rows ({tasks})."
        )
    return Split(training, validation, notes)


def _chosen(groups: Sequence[SpeakerGroup], rows: Counter[str], share: float) -> list[SpeakerGroup]:
    """The groups to hold out, and at least one. `rows` counts the rows of each recording.

    They are drawn by a hash of their names, so that releases of the same recordings can be
    compared.
    """

    def size(group: SpeakerGroup) -> int:
        return sum(rows[name] for name in group.recordings)

    # A group with most of the rows is needed for training.
    half = rows.total() / 2
    spare = [group for group in groups if 0 < size(group) <= half]
    spare.sort(key=lambda group: digest(*group.recordings[0].split("/", 1)))
    chosen, room = [], min(max(1, round(share * len(rows))), len(rows) - 1)
    for group in spare:
        if len(group.recordings) <= room:
            chosen.append(group)
            room -= len(group.recordings)
    return chosen or [min(spare, key=size)]


def _as_many_as_originals(rows: pa.Table, among: set[str]) -> set[str]:
    """As many of these rows in each task as it has originals, in whole pairs but for the last."""
    names, pairs, twins = column(rows, "question_id"), group_ids(rows), are_twins(rows)
    kept = set[str]()
    for places in places_by(task_names(rows)).values():
        own = [place for place in places if names[place] in among]
        own.sort(key=lambda place: (digest(pairs[place]), twins[place], names[place]))
        kept.update(names[place] for place in own[: sum(not twins[place] for place in own)])
    return kept


def _none_held_out(rows: pa.Table, cause: str) -> Split:
    note = f"Nothing is held out for validation: {cause}"
    return Split(set(column(rows, "question_id")), notes=[note])


def _recordings(rows: pa.Table) -> list[str]:
    return [f"{corpus}/{name}" for corpus, name in columns(rows, "source_corpus", "recording_id")]


def _lent(groups: Iterable[SpeakerGroup]) -> set[str]:
    return {pair for group in groups for pair in group.lent_to}


def reply_format_named(name: str) -> ReplyFormat:
    """The format that `--reply-format` names."""
    if name not in REPLY_FORMATS:
        raise InputError(f"--reply-format {name}: choose {' or '.join(REPLY_FORMATS)}.")
    return REPLY_FORMATS[name]


def instruction_of(record: RowRecord) -> str:
    """What a model under test is asked."""
    return f"{question_text(record)}\n\n{instructions_in(record.language).ask_for_letter}"


def question_text(record: RowRecord) -> str:
    """A row's question as a model reads it: what the audio holds, the question, its options."""
    texts = instructions_in(record.language)
    if record.option_speakers:
        return f"{texts.clip_and_voices}\n\n{record.question}"
    opening = texts.clip_and_reference if record.reference_speaker else texts.clip
    options = "\n".join(answer_text(record.options, index) for index in range(len(LETTERS)))
    return f"{opening}\n\n{record.question}\n\n{texts.options}\n{options}"


def instructions_in(language: str | None) -> Instructions:
    """The fixed sentences of a prompt, in the language that a record names."""
    return recorded_language(language).instructions


def transcript(record: RowRecord) -> str:
    """A row's timeline as the lines that a model is trained to write."""
    return speaker_lines((turn.speaker, turn.text) for turn in record.timeline)


def speaker_lines(turns: Iterable[tuple[str, str]]) -> str:
    """A line for each speaker and text, such as "Speaker 1: Shall we start?".

    Speakers are numbered afresh, since a twin's own labels are the original's and give the swap
    away.
    """
    numbers: dict[str, int] = {}
    return "\n".join(
        f"Speaker {numbers.setdefault(speaker, len(numbers) + 1)}: {text}"
        for speaker, text in turns
    )


def without_media(text: str) -> str:
    """Breaks up any tag in a text that ms-swift would take for audio, an image or a video."""
    return _MEDIA_START.sub("< ", text)


def _without_tags(text: str) -> str:
    return _TAG_START.sub("< ", without_media(text))


def _plain_prompt(question: str, texts: Instructions) -> str:
    return f"{question}\n\n{texts.ask_for_transcript}"


def _plain_reply(record: RowRecord) -> str:
    return f"{transcript(record)}\n\nAnswer: {record.answer}"


def _paper_prompt(question: str, texts: Instructions) -> str:
    # A real letter in the example would be a right answer that can be copied.
    example = gold_reply("X", "Speaker 1: ...\nSpeaker 2: ...")
    return f"{_without_tags(question)}\n\n{texts.ask_for_reasoning}\n{example}"


def _paper_reply(record: RowRecord) -> str:
    return gold_reply(LETTERS[record.answer_idx], _without_tags(transcript(record)))


REPLY_FORMATS = {
    "plain": ReplyFormat(_plain_prompt, _plain_reply),
    "paper": ReplyFormat(_paper_prompt, _paper_reply),
}
