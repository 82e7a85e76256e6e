"""A task's rows as a blind solver sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hearbuild.planning.records import RowRecord
from hearbuild.questions.features.counts import count_features
from hearbuild.questions.features.ranges import range_features, range_splice_features
from hearbuild.questions.features.ranking import Features, Indexes, Values, joined, stacked
from hearbuild.questions.features.utterances import overlap_of, splice_features, utterance_features
from hearbuild.questions.question import LETTERS
from hearbuild.questions.transcript import FILLERS, FUNCTION_WORDS, ClipText, transcript_from
from hearbuild.timeline import Span

_PERSONS = {"I": ("i", "i'm", "i'll", "i've", "my"), "you": ("you", "you're", "your")}
_PERSONS |= {"we": ("we", "we're", "we'll", "we've", "our")}


class BlindRow(NamedTuple):
    """One row, without its speakers or times."""

    ids: tuple[str, str]  # its clip's id and its own
    recording: str
    is_twin: bool
    options: tuple[str, ...]
    answer_idx: int
    features: Features  # tell the options apart
    context: tuple[float, ...]  # the same for every option


@dataclass(frozen=True)
class FeatureTable:
    """The rows of one task."""

    features: Features
    context: Values
    options: Sequence[tuple[str, ...]]
    answers: Indexes
    recordings: Indexes

    @classmethod
    def of(cls, rows: Sequence[BlindRow]) -> "FeatureTable":
        return cls(
            features=Features(
                rows[0].features.names, np.concatenate([r.features.values for r in rows])
            ),
            context=np.array([row.context for row in rows], np.float32),
            options=[row.options for row in rows],
            answers=np.array([row.answer_idx for row in rows]),
            recordings=np.unique([row.recording for row in rows], return_inverse=True)[1],
        )


def blind_row(record: RowRecord) -> BlindRow:
    """What a solver that hears nothing can know of the row."""
    transcript = transcript_from(tuple([turn.text for turn in record.timeline]))
    context = [
        *count_features(transcript, None).values(),
        record.rank or 0,
        record.swap is not None,
    ]
    context += map("".join(transcript.texts).count, "?-")
    context += [anchor / len(transcript.texts) for anchor in record.anchors or ()]
    if record.phrase is not None:
        context += [*count_features(transcript, record.phrase).values(), len(record.phrase)]
        context.append(len(record.phrase.split()))
    return BlindRow(
        (record.clip_id, record.question_id),
        f"{record.source_corpus}/{record.recording_id}",
        record.swap is not None,
        record.options,
        record.answer_idx,
        _features(record, transcript),
        tuple(context),
    )


def _features(record: RowRecord, transcript: ClipText) -> Features:
    # Of a twin, the solver is told which utterance is synthetic, as a splice detector would be.
    revoiced = record.swap.utterance if record.swap else None
    if record.option_utterances is not None:
        options = np.array([record.option_utterances])
        anchors = np.array([record.anchors or ()], np.int64)
        return joined(
            utterance_features(transcript, options, anchors),
            splice_features(options, anchors, revoiced),
            _style_features(transcript, record.option_utterances, record.anchors or ()),
        )
    if record.option_ranges is not None:
        starts, ends = np.array([record.option_ranges], np.float32).transpose(2, 0, 1)
        turn = None if revoiced is None else record.timeline[revoiced]
        return joined(
            range_features(transcript, record.clip_end - record.clip_start, starts, ends),
            range_splice_features(starts, ends, Span(turn.start, turn.end) if turn else None),
        )
    if record.option_speakers is not None:
        return stacked({"position": np.arange(len(LETTERS), dtype=np.float32)[None]})
    return stacked({"number": np.array([[int(option) for option in record.options]], np.float32)})


def _style_features(
    transcript: ClipText, options: Sequence[int], anchors: Sequence[int]
) -> Features:
    """The planner never sees these, so they test it afresh."""
    own, likeness = _tables(transcript)
    chosen = list(options)
    features = {name: values[chosen] for name, values in own.items()}
    for name, table in likeness.items():
        features[f"{name} like the other options'"] = table[chosen][:, chosen].sum(axis=1)
        if anchors:
            features[f"{name} like the anchor's"] = table[anchors[0], chosen]
    return stacked({name: values[None] for name, values in features.items()})


@lru_cache(maxsize=2)
def _tables(transcript: ClipText) -> tuple[dict[str, Values], dict[str, Values]]:
    own = {
        "mean word length": [
            sum(map(len, words)) / max(len(words), 1) for words in transcript.words
        ],
        "commas": [text.count(",") for text in transcript.texts],
        "cut-off words": [sum(word.endswith("-") for word in words) for words in transcript.words],
    }
    for person, forms in _PERSONS.items():
        own[f'uses of "{person}"'] = [sum(map(words.count, forms)) for words in transcript.words]
    lines = [" ".join(words) for words in transcript.words]
    habits = FUNCTION_WORDS | FILLERS
    likeness = {
        "spelling": _cosines([[line[i : i + 4] for i in range(len(line) - 3)] for line in lines]),
        "small words": _cosines([[w for w in words if w in habits] for words in transcript.words]),
    }
    return {name: np.array(values, np.float32) for name, values in own.items()}, likeness


def _cosines(bags: list[list[str]]) -> Values:
    shared = overlap_of(bags)
    norms = np.sqrt(np.maximum(shared.diagonal(), 1))
    np.fill_diagonal(shared, 0)
    cosines: Values = shared / norms / norms[:, None]
    return cosines
