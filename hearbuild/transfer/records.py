"""All that is known of a row, from which its answer can be recomputed."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from hearbuild.gates.gate import Scores
from hearbuild.release.layout import SCORE_FIELDS, TRANSFER_TEXT_COLUMNS
from hearbuild.release.manifest import Counts
from hearbuild.settings.base import Benchmark
from hearbuild.settings.transfer import ConditionKind
from hearbuild.transfer.voices import Sex

LETTERS = "ABCDEF"

_TASKS: dict[Benchmark, str] = {
    "wdyl": "Two people each state a preference. Then one of them asks a question about their own. "
    "Answer it for the person who asks.",
    "exam": "Two people have a short conversation. Then one of them asks a question in the first "
    "person. Answer it for the person who asks.",
    "fts": "Players introduce themselves by name. Then each gives a clue to their secret word, in "
    "another order. All have the same word but one, the spy. Name the spy.",
}


class ItemTurn(BaseModel):
    model_config = ConfigDict(frozen=True)

    speaker: str
    sex: Sex
    start: float
    end: float
    text: str
    option: str | None  # the option that this turn ties to its speaker
    scores: Scores | None = None  # `source_similarity` is to the nearest other voice of the item


class ItemRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    question_id: str
    benchmark: Benchmark
    question: str
    options: tuple[str, ...]
    answer_idx: int
    answer: str
    instruction: str
    pair_id: str
    variant: Literal["a", "b"]
    cast_id: str
    turns: tuple[ItemTurn, ...]
    deciding_turn: int  # the question, or the spy's clue
    seconds: float
    condition: ConditionKind
    level_db: float | None
    model_written: bool
    closest_voices: float | None = None  # the highest similarity of two speakers' turns

    @property
    def has_take(self) -> bool:
        return True

    @property
    def words(self) -> frozenset[str]:
        """Two items with the same ones are repeats."""
        return frozenset([*(turn.text for turn in self.turns), *self.options])


_TURN = pa.struct(
    [
        *((name, pa.string()) for name in ("speaker", "sex")),
        *((name, pa.float64()) for name in ("start", "end")),
        *((name, pa.string()) for name in ("text", "option")),
        ("scores", pa.struct(SCORE_FIELDS)),
    ]
)
ITEM_SCHEMA = pa.schema(
    [
        *TRANSFER_TEXT_COLUMNS,
        *((name, pa.string()) for name in ("pair_id", "variant", "cast_id")),
        ("turns", pa.list_(_TURN)),
        ("deciding_turn", pa.int32()),
        ("seconds", pa.float64()),
        ("condition", pa.string()),
        ("level_db", pa.float64()),
        ("model_written", pa.bool_()),
        ("closest_voices", pa.float64()),
    ]
)


def answer(turns: Sequence[ItemTurn], deciding_turn: int) -> str | None:
    """The option of whoever speaks the deciding turn. None unless there is just one."""
    speaker = turns[deciding_turn].speaker
    own = [turn.option for turn in turns if turn.option and turn.speaker == speaker]
    return own[0] if len(own) == 1 else None


def is_well_formed(record: ItemRecord) -> bool:
    """Each speaker has an option of their own, and the turns follow each other."""
    turns, options = record.turns, record.options
    owners = {turn.option: turn.speaker for turn in turns if turn.option}
    times = [0, *(time for turn in turns for time in (turn.start, turn.end)), record.seconds]
    return (
        2 <= len(set(options)) == len(options) <= len(LETTERS)
        and 0 <= record.answer_idx < len(options)
        and 0 < record.deciding_turn < len(turns)
        and record.answer in owners
        and owners.keys() <= set(options)
        and sorted(owners.values()) == sorted({turn.speaker for turn in turns})
        and turns[-1].option is None
        and all(earlier < later < math.inf for earlier, later in pairwise(times))
    )


def instruction(benchmark: Benchmark, question: str, options: Sequence[str]) -> str:
    """Only `fts` has a question that is not spoken."""
    task = f"{_TASKS[benchmark]} {question}" if benchmark == "fts" else _TASKS[benchmark]
    lettered = (f"({letter}) {option}" for letter, option in zip(LETTERS, options, strict=False))
    return "\n".join([f"Listen to the audio. {task}", *lettered])


def counts_of(records: Sequence[ItemRecord]) -> Counts:
    return Counts(
        rows=len(records),
        clips=len(records),
        pairs=len({record.pair_id for record in records}),
        swaps=0,
        by_task=Counter(record.benchmark for record in records),
        by_variant=Counter(sorted(record.variant for record in records)),
        by_corpus={},
    )
