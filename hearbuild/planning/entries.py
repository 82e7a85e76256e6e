"""An entry: one question with its twins, which is kept or dropped whole."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hearbuild.hashing import digest
from hearbuild.planning.rows import Row, Swap
from hearbuild.questions.question import Question
from hearbuild.settings.base import Preset
from hearbuild.timeline import Clip, Excerpt


@dataclass(frozen=True, slots=True)
class Twin:
    swap: Swap
    answer_idx: int


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    id: str
    clip: Clip
    question: Question
    answer_idx: int
    twins: tuple[Twin, ...]
    overlap: str | None
    tells: NDArray[np.float16]  # by row and guess
    context: tuple[float, ...]  # the cues of a question whose options are counts
    lot: float  # drawn from the seed and the id; breaks every tie

    @property
    def row_count(self) -> int:
        return 1 + len(self.twins)


def entry_id(clip: Clip, question: Question) -> str:
    """Hashes what is asked; never the wording, a recipe or a take."""
    asked = (question.anchors, question.reference_speaker, question.phrase, question.rank)
    stem = digest(clip.id, question.task, asked, question.options, question.option_speakers)
    return f"{clip.id}_{question.task}_{stem[:12]}"


def rows_of(
    entry: Entry, preset: Preset, voices: Mapping[str, Excerpt], model_labelled: bool
) -> Iterator[Row]:
    question = entry.question

    def row(question_id: str, variant: str, twin: Twin | None = None) -> Row:
        return Row(
            question_id=question_id,
            pair_id=None if variant == "none" else entry.id,
            variant=variant,
            clip=entry.clip,
            question=question,
            answer_idx=(twin or entry).answer_idx,
            overlap=entry.overlap,
            swap=twin.swap if twin else None,
            reference_voice=voices.get(question.reference_speaker or ""),
            option_voices=tuple(voices[label] for label in question.option_speakers or ()),
            model_labelled=model_labelled,
        )

    if preset == "cash":
        yield row(entry.id, "original")
        for twin in entry.twins:
            yield row(f"{entry.id}_{twin.swap.recipe}_{twin.swap.id}", "hard_negative", twin)
    elif entry.twins:
        yield row(f"{entry.id}_original", "original")
        yield row(f"{entry.id}_hallucinated", "hallucinated", entry.twins[0])
    else:
        yield row(entry.id, "none")
