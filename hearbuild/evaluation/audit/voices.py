"""The solvers that tell voices apart, but do not know whom the question is about."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hearbuild.evaluation.audit.report import HIGHEST_FLOOR, OVER_CHANCE, SolverScore, VoiceResult
from hearbuild.languages import Language
from hearbuild.questions.features import Values
from hearbuild.questions.options import OrderTask
from hearbuild.questions.question import LETTERS, Question, Task
from hearbuild.questions.sentences import whole_sentences
from hearbuild.questions.transcript import transcript_of
from hearbuild.questions.voices import SHARING, TALK, VOICE_FEATURES, Cast, is_given_away
from hearbuild.questions.writing import as_proposal, contenders
from hearbuild.timeline import Timeline

RAREST_VOICE = "rarest voice"


class VoicedRow(NamedTuple):
    """A row as these solvers know it."""

    contends: Values  # by option
    features: Values  # by option and feature
    answer_idx: int
    floor: float
    is_certain: bool


def heard(question: Question, cast: Cast, answer_idx: int) -> VoicedRow | None:
    """None if the question is about no one speaker."""
    task = question.task
    proposal, items = as_proposal(question, cast.samples, [answer_idx])
    if (found := contenders(task, cast, [proposal], np.array([items]))) is None:
        return None
    contends, most = found[0][0], int(found[0].sum()) or len(LETTERS)
    if question.option_utterances and not isinstance(task, OrderTask):
        # Any sentence could be offered. With under five voices one is doubled, and so is wrong.
        offered = {cast.timeline[index].speaker for index in question.option_utterances}
        voices = len(offered | _quotable_voices(cast.timeline, cast.language))
        most = len(LETTERS) if voices >= len(LETTERS) else max(voices - 1, 1)
    is_certain = bool(is_given_away(*found, answer_idx))
    return VoicedRow(contends, found[1].values[0].copy(), answer_idx, 1 / most, is_certain)


@lru_cache(maxsize=8)
def _quotable_voices(timeline: Timeline, language: Language) -> set[str]:
    transcript = transcript_of(timeline, language)
    quotable = transcript.quotable & whole_sentences(timeline, transcript)
    return {timeline[index].speaker for index in quotable}


def judge_by_voice(
    task: Task, view: str, rows: Sequence[VoicedRow], has_twins: bool
) -> VoiceResult:
    contends, features, answers, floors, are_certain = map(np.array, zip(*rows, strict=True))
    contends[~contends.any(axis=1)] = True

    def right_by(scores: Values) -> float:
        is_best = scores == scores.max(axis=1, keepdims=True)
        return float((is_best[np.arange(len(rows)), answers] / is_best.sum(axis=1)).sum())

    right = {"any speaker's option": right_by(contends)}
    if task.options == "utterances":
        right[RAREST_VOICE] = right_by(-features[..., VOICE_FEATURES.index(SHARING)])
    for column, name in enumerate(VOICE_FEATURES):
        for side, sign in (("lowest", -1), ("highest", 1)):
            scores = np.where(contends, sign * features[..., column], -np.inf)
            right[f"{side}: {name}"] = right_by(scores)
    floor = round(float(floors.mean()), 4)
    limit = round(min(floor, HIGHEST_FLOOR) + OVER_CHANCE, 4)
    judged = [
        SolverScore.of(name, count, len(rows), limit)
        for name, count in right.items()
        if not (has_twins and name.endswith(TALK))
    ]
    return VoiceResult(
        view=view,
        rows=len(rows),
        hand_written=tuple(sorted(judged, key=lambda score: -score.accuracy)),
        learned=None,
        task=task.name,
        floor=floor,
        certain=int(are_certain.sum()),
        main_speaker=round(right[f"highest: {TALK}"] / len(rows), 4),
    )
