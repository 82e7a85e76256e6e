"""An entry: one question with its twins, which is kept or dropped whole."""

import marshal
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, SupportsBytes

from hearbuild.planning.rows import Row, Swap
from hearbuild.planning.tells import Standings
from hearbuild.questions.features.counts import count_cues
from hearbuild.questions.overlap import overlap_label
from hearbuild.questions.question import Question, Task
from hearbuild.questions.scene import Scene
from hearbuild.questions.tasks import RULES
from hearbuild.settings.base import Preset
from hearbuild.storage.hashing import digest
from hearbuild.timeline import Clip, Excerpt, Span, many


@dataclass(frozen=True, slots=True)
class Twin:
    swap: Swap
    answer_idx: int


@dataclass(slots=True, eq=False)
class QuestionGroup:
    """Holds what choosing among entries needs. The question itself may lie in a spill."""

    clip: Clip
    id: str
    task: Task
    answer_idx: int
    twins: tuple[Twin, ...]
    row_count: int
    overlap: str | None
    standings: bytes  # by row and cue
    counts: tuple[int, ...]  # each row's answer, where the options are counts
    context: tuple[float, ...]  # the cues of such a question
    about: bytes  # when in the recording its anchors and its answer are said
    lot: float  # drawn from the seed and the id; breaks every tie
    written: SupportsBytes

    @property
    def answers(self) -> list[int]:
        return [self.answer_idx, *[twin.answer_idx for twin in self.twins]]

    @property
    def question(self) -> Question:
        text, options, anchors, utterances, speakers, ranges, *details = marshal.loads(
            bytes(self.written)
        )
        spans = tuple(many(Span, ranges)) or None
        return Question(self.task, text, options, anchors, utterances, speakers, spans, *details)


EntryFields = tuple[Any, ...]
fields_of: Callable[[QuestionGroup], EntryFields] = attrgetter(
    *(own.name for own in fields(QuestionGroup)[1:])
)
"""All but the clip, whose words would be pickled with it."""


def make_entry(
    name: str,
    scene: Scene,
    question: Question,
    answer_idx: int,
    twins: Sequence[Twin],
    standings: Standings,
    lot: float,
) -> QuestionGroup:
    answers = [answer_idx, *[twin.answer_idx for twin in twins]]
    is_count = RULES[question.task].options == "counts"
    about = [scene.clip.utterances[index] for index in question.anchors]
    if question.option_utterances:
        about.append(scene.clip.utterances[question.option_utterances[answer_idx]])
    return QuestionGroup(
        id=name,
        clip=scene.source,
        task=question.task,
        answer_idx=answer_idx,
        twins=tuple(twins),
        row_count=len(answers),
        overlap=overlap_label(question, scene.clip, answers),
        standings=standings.tobytes(),
        counts=tuple(int(question.options[index]) for index in answers) if is_count else (),
        context=tuple(count_cues(scene.script, question.phrase).values()) if is_count else (),
        about=array("d", [time for said in about for time in (said.start, said.end)]).tobytes(),
        lot=lot,
        written=_encoded(question),
    )


def _encoded(question: Question) -> bytes:
    ranges = [*map(tuple, question.option_ranges or ())]
    options = (question.option_utterances, question.option_speakers, ranges)
    details = (question.reference_speaker, question.phrase, question.rank)
    return marshal.dumps((question.text, question.options, question.anchors, *options, *details))


def entry_id(clip: Clip, question: Question) -> str:
    """Hashes what is asked; never the wording, a recipe or a take."""
    asked = (question.anchors, question.reference_speaker, question.phrase, question.rank)
    stem = digest(clip.id, question.task, asked, question.options, question.option_speakers)
    return f"{clip.id}_{question.task}_{stem[:12]}"


def rows_of(
    entry: QuestionGroup, preset: Preset, voices: Mapping[str, Excerpt], model_labelled: bool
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
