"""A task's rows as a blind solver sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hearbuild.evaluation.audit.style import style_cues
from hearbuild.planning.records import RowRecord
from hearbuild.questions.features.counts import count_cues
from hearbuild.questions.features.ranges import range_cues, range_splice_cues
from hearbuild.questions.features.ranking import Features, Indexes, Values, joined, stacked
from hearbuild.questions.features.utterances import splice_cues, utterance_cues
from hearbuild.questions.question import LETTERS
from hearbuild.questions.script import ClipText, script_from
from hearbuild.timeline import Span


class BlindRow(NamedTuple):
    """One row, without its speakers or times."""

    row: tuple[str, str]  # its clip's id and its own
    recording: str
    is_twin: bool
    options: tuple[str, ...]
    answer_idx: int
    cues: Features  # tell the options apart
    context: tuple[float, ...]  # the same for every option


@dataclass(frozen=True)
class FeatureTable:
    """The rows of one task."""

    cues: Features
    context: Values
    options: Sequence[tuple[str, ...]]
    answers: Indexes
    recordings: Indexes

    @classmethod
    def of(cls, sights: Sequence[BlindRow]) -> "FeatureTable":
        return cls(
            cues=Features(sights[0].cues.names, np.concatenate([s.cues.values for s in sights])),
            context=np.array([sight.context for sight in sights], np.float32),
            options=[sight.options for sight in sights],
            answers=np.array([sight.answer_idx for sight in sights]),
            recordings=np.unique([sight.recording for sight in sights], return_inverse=True)[1],
        )


def look_at(record: RowRecord) -> BlindRow:
    script = script_from(tuple([turn.text for turn in record.timeline]))
    context = [*count_cues(script, None).values(), record.rank or 0, record.swap is not None]
    context += map("".join(script.texts).count, "?-")
    context += [anchor / len(script.texts) for anchor in record.anchors or ()]
    if record.phrase is not None:
        context += [*count_cues(script, record.phrase).values(), len(record.phrase)]
        context.append(len(record.phrase.split()))
    return BlindRow(
        (record.clip_id, record.question_id),
        f"{record.source_corpus}/{record.recording_id}",
        record.swap is not None,
        record.options,
        record.answer_idx,
        _cues(record, script),
        tuple(context),
    )


def _cues(record: RowRecord, script: ClipText) -> Features:
    # Of a twin, the solver is told which utterance is synthetic, as a splice detector would be.
    revoiced = record.swap.utterance if record.swap else None
    if record.option_utterances is not None:
        options = np.array([record.option_utterances])
        anchors = np.array([record.anchors or ()], np.int64)
        return joined(
            utterance_cues(script, options, anchors),
            splice_cues(options, anchors, revoiced),
            style_cues(script, record.option_utterances, record.anchors or ()),
        )
    if record.option_ranges is not None:
        starts, ends = np.array([record.option_ranges], np.float32).transpose(2, 0, 1)
        turn = None if revoiced is None else record.timeline[revoiced]
        return joined(
            range_cues(script, record.clip_end - record.clip_start, starts, ends),
            range_splice_cues(starts, ends, Span(turn.start, turn.end) if turn else None),
        )
    if record.option_speakers is not None:
        return stacked({"position": np.arange(len(LETTERS), dtype=np.float32)[None]})
    return stacked({"number": np.array([[int(option) for option in record.options]], np.float32)})
