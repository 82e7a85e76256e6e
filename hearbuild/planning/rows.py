"""What a plan is made of, and what it hands to the stages that make audio.

A `Swap` gives one utterance to another voice. A `QuestionGroup` is a question with the `Twin` that
each of some swaps gives it, and becomes one `Row` for the original and one for each twin.
`RowRecord` is a row as it is stored: all that is needed to recompute its answer, and nothing
private. The functions at the end read records from a table of rows.
"""

import json
import pickle
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, Self

import pyarrow as pa
from pydantic import BaseModel, Field, TypeAdapter

from hearbuild.languages import ENGLISH, Language, recorded_language
from hearbuild.questions.facts import Revoicing
from hearbuild.questions.question import (
    DETAILS,
    LETTERS,
    MAX_ANCHORS,
    TAXONOMIES,
    Question,
    Task,
    name_of,
)
from hearbuild.questions.tasks import TASKS
from hearbuild.table import column, columns, places_by, records_in, rows_at
from hearbuild.timeline import Clip, Excerpt, Span, Timeline, Turn, with_speaker

Topic = tuple[str, tuple[int, ...]]
"""A task, and the utterances that it quotes. They count from the slot, so every clip agrees."""

Outcomes = Mapping[str, bool]
"""Whether each swap tried so far passed its gates, by swap id."""

UNRECORDED = "not recorded"  # shown in place of a twin's recipe; no recipe's name has a space
_to_json = json.JSONEncoder(ensure_ascii=False).encode


class Use(NamedTuple):
    """A clip in which a take is heard."""

    clip_id: str
    utterance: int
    span: Span


@dataclass(frozen=True, slots=True)
class Swap:
    """One utterance of a clip, to be said by someone else."""

    id: str  # hashes its take's first clip, the utterance and the target voice; never the recipe
    recipe: str
    utterance: int  # timeline index
    from_speaker: str  # timeline labels
    to_speaker: str
    target_recording: str  # the `Recording.key` that holds the target's reference
    target_speaker: str  # the corpus's id there
    recorded: Excerpt | None = None  # the target's own recording of the words, if that is used
    has_spares: bool = field(default=False, compare=False)  # several other slots could stand in
    worth: float = field(default=1, compare=False)  # ranks it among others
    take_id: str = ""  # hashes the slot and the target voice, whatever the clip
    uses: tuple[Use, ...] = ()  # where its take serves several clips: each of them
    asked_elsewhere: tuple[Topic, ...] = ()  # with its take, in those others

    @property
    def target(self) -> tuple[str, str]:
        """The new voice, as a recording's key and the speaker's id there."""
        return self.target_recording, self.target_speaker

    def __hash__(self) -> int:
        return hash(self.id)

    def topic(self, task: str, anchors: Iterable[int]) -> Topic:
        """The topic of a question of this task about these utterances."""
        return task, tuple(sorted([anchor - self.utterance for anchor in anchors]))

    def revoicing(self, clip: Clip) -> Revoicing:
        """The swap as the tasks see it."""
        return Revoicing.of(clip.timeline, self.utterance, self.to_speaker)

    def twin_of(self, clip: Clip) -> Timeline:
        """The clip's timeline once the swap is made."""
        return with_speaker(clip.timeline, self.utterance, self.to_speaker)


@dataclass(frozen=True, slots=True)
class Twin:
    """A swap that flips a question, and the answer that it gives."""

    swap: Swap
    answer_idx: int
    overlap: str | None = None  # the label of the question with this twin alone


@dataclass(slots=True, eq=False)
class QuestionGroup:
    """One question with its twins, which is kept or dropped whole.

    It holds what choosing among questions needs. The question itself stays packed until a row is
    written, since a plan holds very many groups.
    """

    clip: Clip
    id: str
    task: str
    answer_idx: int
    twins: tuple[Twin, ...]
    row_count: int
    overlap: str | None
    ranks: bytes  # `bias.Ranks`, by row and feature
    counts: tuple[int, ...]  # each row's answer, where the options are counts
    count_features: tuple[float, ...]
    about: bytes  # when in the recording its anchors and its answer are said
    anchors: tuple[int, ...]
    tie_break: float  # drawn from the seed and the id
    written: bytes  # the question less its task, pickled, as a fork hands it back

    @property
    def answers(self) -> list[int]:
        """Each row's right option: the original's, then the twins'."""
        return [self.answer_idx, *[twin.answer_idx for twin in self.twins]]

    def with_twins(self, twins: Sequence[Twin]) -> "QuestionGroup":
        """The group with just these of its twins, which must be in their own order."""
        if len(twins) == len(self.twins):
            return self
        rows = [0, *[self.twins.index(twin) + 1 for twin in twins]]
        size, labels = len(self.ranks) // self.row_count, [twin.overlap for twin in twins]
        return replace(
            self,
            twins=tuple(twins),
            row_count=len(rows),
            overlap="overlap" if "overlap" in labels else next(iter(labels), self.overlap),
            ranks=b"".join([self.ranks[size * row : size * (row + 1)] for row in rows]),
            counts=tuple([self.counts[row] for row in rows]) if self.counts else (),
        )

    def question(self, task: Task) -> Question:
        """Unpack the question. `task` is the one that the group names."""
        return Question(task, *pickle.loads(self.written))


@dataclass(frozen=True, slots=True)
class Row:
    """One question about one version of a clip: an original, or a twin."""

    question_id: str
    pair_id: str | None
    variant: str
    clip: Clip
    question: Question
    answer_idx: int
    overlap: str | None
    swap: Swap | None = None  # None on originals
    reference_voice: Excerpt | None = None
    option_voices: tuple[Excerpt, ...] = ()  # in the options' order
    model_labelled: bool = False
    sexes: Mapping[str, str] = field(default_factory=dict, compare=False)  # by label

    @property
    def timeline(self) -> Timeline:
        """Who says what in this version of the clip."""
        return self.swap.twin_of(self.clip) if self.swap else self.clip.timeline


class TurnRecord(BaseModel, frozen=True):
    """One utterance of a stored timeline."""

    speaker: str
    start: float
    end: float
    text: str


_TURNS = TypeAdapter(tuple[TurnRecord, ...])


class SwapRecord(BaseModel, frozen=True):
    """A re-voiced utterance, and the scores of its take."""

    utterance: int
    from_speaker: str
    to_speaker: str
    # Null in rows of the first release.
    recipe: str | None = None
    take_id: str | None = None  # equal wherever one take is used
    # Null in a plan, where no take has been made yet.
    engine: str | None = None
    seed: int | None = None
    similarity: float | None = None
    source_similarity: float | None = None
    held_out_similarity: float | None = None
    wer: float | None = None
    heard_text: str | None = None
    tail_seconds: float | None = None
    margin: float | None = None
    mixed: bool | None = None  # other speakers were put back over the take
    reviewed: bool | None = None


class RowRecord(BaseModel, frozen=True):
    """A row as it is stored: one line of `plan.jsonl`, or the view of one row of a table."""

    question_id: str
    clip_id: str
    source_corpus: str
    taxonomy: str
    subtaxonomy: str
    task_name: str
    overlap: str | None
    variant: str
    question: str
    options: tuple[str, ...]
    answer_idx: int
    answer: str
    hn_version: str | None
    pair_id: str | None
    recording_id: str  # the alias, where the recording has one
    clip_start: float
    clip_end: float
    timeline: tuple[TurnRecord, ...]
    anchors: tuple[int, ...] | None
    option_utterances: tuple[int, ...] | None
    option_speakers: tuple[str, ...] | None
    option_ranges: tuple[tuple[float, float], ...] | None
    reference_speaker: str | None
    phrase: str | None
    rank: int | None
    named_by_time: int | None = None
    named_by_order: int | None = None
    wording: str | None = None
    sexes: tuple[tuple[str, str], ...] | None = None  # of the speakers and the option voices
    swap: SwapRecord | None
    control: SwapRecord | None = None  # on an original whose slot is synthetic too
    model_labelled: bool = False
    reviewed: bool = False  # a person has approved this very audio
    language: str | None = Field(None, exclude_if=lambda name: name is None)  # None is English

    @classmethod
    def of(cls, row: Row) -> Self:
        """The record of a planned row. It has no take's scores yet."""
        question, swap, timeline = row.question, row.swap, _turn_records(row)
        return cls(
            question_id=row.question_id,
            clip_id=row.clip.id,
            source_corpus=row.clip.corpus,
            taxonomy=question.task.taxonomy,
            subtaxonomy=question.task.subtaxonomy,
            task_name=question.task.task_name,
            overlap=row.overlap,
            variant=row.variant,
            question=question.text,
            options=question.options,
            answer_idx=row.answer_idx,
            answer=answer_text(question.options, row.answer_idx),
            hn_version=swap.recipe if swap and row.variant == "hard_negative" else None,
            pair_id=row.pair_id,
            recording_id=row.clip.alias or row.clip.recording_id,
            clip_start=row.clip.start,
            clip_end=row.clip.end,
            timeline=timeline,
            anchors=question.anchors or None,
            option_utterances=question.option_utterances,
            option_speakers=question.option_speakers,
            option_ranges=question.option_ranges,
            reference_speaker=question.reference_speaker,
            phrase=question.phrase,
            rank=question.rank,
            named_by_time=question.named_by_time,
            named_by_order=question.named_by_order,
            wording=question.wording,
            # What a user's own transcripts say of a speaker is private.
            sexes=None if row.clip.alias else _sexes_in(row, timeline) or None,
            swap=swap and SwapRecord.model_validate(swap, from_attributes=True),
            model_labelled=row.model_labelled,
            language=None if question.language == ENGLISH else question.language.name,
        )

    @property
    def names_a_task(self) -> bool:
        """Whether its three names are a shipped task's, or could be a plug-in's."""
        names = (self.taxonomy, self.subtaxonomy, self.task_name)
        if task := TASKS.shipped.get(self.task):
            return names == (task.taxonomy, task.subtaxonomy, task.task_name)
        return self.taxonomy in TAXONOMIES and bool(re.fullmatch(r"\w+", self.task, re.ASCII))

    @property
    def task(self) -> str:
        """The task's name, such as `VL_appear`."""
        return name_of(self.subtaxonomy, self.task_name)

    @property
    def group_id(self) -> str:
        """The id shared by the rows that are kept or dropped together: a question and its twins."""
        return self.pair_id or self.question_id

    @property
    def recipe(self) -> str | None:
        """The recipe of a twin's swap. The first release named it only in `cash`."""
        return self.swap.recipe or self.hn_version if self.swap else None

    @property
    def splice(self) -> SwapRecord | None:
        """The row's synthetic span, if it has one."""
        return self.swap or self.control

    def as_timeline(self) -> Timeline:
        """The timeline in the form that the tasks take."""
        return tuple(Turn(t.speaker, t.start, t.end, t.text) for t in self.timeline)

    def as_task(self, tasks: Mapping[str, Task] = TASKS.shipped) -> Task:
        """Its task among `tasks`. Any other is described from the record, and cannot answer."""
        return tasks.get(self.task) or _RecordedTask(self)

    def as_question(
        self, tasks: Mapping[str, Task] = TASKS.shipped, language: Language | None = None
    ) -> Question:
        """The question in the form that the tasks take.

        It can be answered only if its task is among `tasks`, and, where its language is a
        plug-in's, that is given as `language`.
        """
        ranges = self.option_ranges
        return Question(
            task=self.as_task(tasks),
            text=self.question,
            options=self.options,
            anchors=self.anchors or (),
            option_utterances=self.option_utterances,
            option_speakers=self.option_speakers,
            option_ranges=None if ranges is None else tuple(Span(*pair) for pair in ranges),
            reference_speaker=self.reference_speaker,
            phrase=self.phrase,
            rank=self.rank,
            named_by_time=self.named_by_time,
            named_by_order=self.named_by_order,
            wording=self.wording,
            language=language or recorded_language(self.language),
        )


def answer_text(options: tuple[str, ...], answer_idx: int) -> str:
    """The right option as the `answer` column shows it, such as `(B) Voice B`."""
    return f"({LETTERS[answer_idx]}) {options[answer_idx]}"


def json_lines(records: Iterable[RowRecord]) -> Iterator[str]:
    """Each record as a line of JSON, just as `json.dumps` would write it.

    The timeline is most of a line and seldom changes, so it is encoded only when it does.
    """
    timeline, written = None, ""
    for record in records:
        if record.timeline != timeline:
            timeline, written = record.timeline, _to_json([vars(turn) for turn in record.timeline])
        line = _to_json(record.model_copy(update={"timeline": ()}).model_dump(mode="json"))
        yield line.replace('"timeline": []', f'"timeline": {written}', 1) + "\n"


class _RecordedTask(Task):
    """A plug-in's task as far as one record shows it: enough to audit, balance and review."""

    def __init__(self, record: RowRecord) -> None:
        self.name, self.task_name = record.task, record.task_name
        self.taxonomy, self.subtaxonomy = record.taxonomy, record.subtaxonomy
        meanings = {
            "utterances": record.option_utterances,
            "ranges": record.option_ranges,
            "voices": record.option_speakers,
        }
        self.options = next((kind for kind in meanings if meanings[kind] is not None), "counts")
        self.anchors = min(len(record.anchors or ()), MAX_ANCHORS)
        self.detail = next((name for name in DETAILS if getattr(record, name) is not None), None)
        self.overlap = "measured" if record.overlap else None
        super().__init__()


def _sexes_in(row: Row, timeline: Iterable[TurnRecord]) -> tuple[tuple[str, str], ...]:
    heard = {turn.speaker for turn in timeline}.union(row.question.option_speakers or ())
    return tuple([pair for pair in sorted(row.sexes.items()) if pair[0] in heard])


def _turn_records(row: Row) -> tuple[TurnRecord, ...]:
    turns = _turns_of(row.clip)
    if row.swap is None:
        return turns
    index = row.swap.utterance
    revoiced = turns[index].model_copy(update={"speaker": row.swap.to_speaker})
    return (*turns[:index], revoiced, *turns[index + 1 :])


@lru_cache(maxsize=1)
def _turns_of(clip: Clip) -> tuple[TurnRecord, ...]:
    """The clip's turns. They are cached, since a clip's rows follow one another."""
    return _TURNS.validate_python(clip.timeline, from_attributes=True)


def task_names(rows: pa.Table) -> list[str]:
    """Each row's `RowRecord.task`."""
    return [name_of(*names) for names in columns(rows, "subtaxonomy", "task_name")]


def group_ids(rows: pa.Table) -> list[str]:
    """Each row's `RowRecord.group_id`."""
    return [pair_id or name for pair_id, name in columns(rows, "pair_id", "question_id")]


def are_twins(rows: pa.Table) -> list[bool]:
    """For each row, whether it holds a swap."""
    return list(rows["swap"].is_valid().to_pylist())


def recipe_names(rows: pa.Table) -> list[str | None]:
    """Each row's `RowRecord.recipe`."""
    return [recipe or stated for recipe, stated in columns(rows, "swap.recipe", "hn_version")]


def splices(rows: pa.Table) -> list[SwapRecord | None]:
    """Each row's `RowRecord.splice`."""
    found = (swap or control for swap, control in columns(rows, "swap", "control"))
    return [values and SwapRecord.model_validate(values) for values in found]


def first_of_each(rows: pa.Table, keys: Iterable[Hashable]) -> Iterator[RowRecord]:
    """The first row with each key, given a key for each row."""
    return records_in(rows_at(rows, (own[0] for own in places_by(keys).values())), RowRecord)


def one_of_each_clip(rows: pa.Table) -> Iterator[RowRecord]:
    """Each clip's first row. That is an original, since twins come after theirs."""
    return first_of_each(rows, column(rows, "clip_id"))


def tasks_in(rows: pa.Table) -> dict[str, Task]:
    """The rows' tasks by name. A plug-in's task is described from its first row."""
    return {record.task: record.as_task() for record in first_of_each(rows, task_names(rows))}
