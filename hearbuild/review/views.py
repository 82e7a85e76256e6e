"""What the page is told about a step. A blind view is built up, never filtered down."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hearbuild.audio.io import RATE, sample_at
from hearbuild.planning.records import RowRecord
from hearbuild.questions.phrases import utterances_with
from hearbuild.questions.question import LETTERS
from hearbuild.questions.transcript import transcript_of
from hearbuild.release.clip_rows import appendix
from hearbuild.review.case import ClipReview, ReviewerDecisions
from hearbuild.review.clips import Prompt, Version
from hearbuild.review.events import Reviewer
from hearbuild.review.sounds import candidates
from hearbuild.review.steps import Step, asked_in_order, shuffled

View = dict[str, Any]


def view_of(
    case: ClipReview, step: Step, reviewer: Reviewer, prompts: Mapping[str, Prompt]
) -> View:
    view: View = {
        "kind": step.kind,
        "clip": case.clip.id,
        "token": step.token,
        "number": step.number,
        "count": step.count,
        "has_voices": any(item.takes for item in case.items),
    }
    record, decisions = step.versions[0].record, case.sheet(reviewer)
    if step.kind == "lock":
        answers = [
            {
                "question": item.record.question,
                "choices": [
                    decisions.choices[version.hash] for version in shuffled(item, reviewer)
                ],
            }
            for item in asked_in_order(case)
        ]
        return view | {"answers": answers}
    if step.kind == "pick":
        assert record.splice is not None
        text = record.timeline[record.splice.utterance].text
        return view | {"text": text, "voices": len(candidates(case, step.versions[0], reviewer))}
    view |= _question(record, prompts[record.question_id])
    turns = [{"start": t.start, "end": t.end, "text": t.text} for t in record.timeline]
    if step.kind == "answer":
        versions: list[View] = [{} for _ in step.versions]
        return view | {"versions": versions, "turns": [] if record.option_ranges else turns}
    verdict = decisions.verdict(step.item)
    return view | {
        "turns": turns,
        "versions": [_revealed(version, decisions) for version in step.versions],
        "reference_speaker": record.reference_speaker,
        "option_speakers": record.option_speakers,
        "overlap": record.overlap,
        "overlap_is_fixed": record.as_task().has_fixed_overlap,
        "earlier": verdict and verdict.model_dump(exclude={"rows", "voice_preserved"}),
    }


def _question(record: RowRecord, prompt: Prompt) -> View:
    """All that is the same in twins."""
    timeline = record.as_timeline()
    seconds = record.clip_end - record.clip_start
    quoted = list(record.anchors or ())
    if record.phrase:
        quoted += utterances_with(transcript_of(timeline), record.phrase)
    spans: list[Any] = [None] * len(LETTERS)
    reference = None
    if record.option_utterances:
        spans = [(timeline[n].start, timeline[n].end) for n in record.option_utterances]
    elif record.option_ranges:
        spans = list(record.option_ranges)
    elif prompt.option_lengths:
        spans = _appended(seconds, None, prompt.option_lengths)
    if record.reference_speaker:
        start, _ = _appended(seconds, 0, ())[0]
        reference = (start, len(prompt.samples) / RATE)
    return {
        "task": record.task,
        "question": record.question,
        "options": [
            {"text": text, "span": span} for text, span in zip(record.options, spans, strict=True)
        ],
        "option_turns": record.option_utterances or (),
        "quoted": [{"turn": n, "span": (timeline[n].start, timeline[n].end)} for n in quoted],
        "reference": reference,
        "clip_seconds": seconds,
        "seconds": len(prompt.samples) / RATE,
    }


def _appended(
    clip_seconds: float, reference: int | None, options: tuple[int, ...]
) -> list[tuple[float, float]]:
    """Where voices of these lengths lie in a prompt, by laying one out around stand-ins."""
    lengths = options if reference is None else (reference,)
    voices = [np.zeros(length, dtype=np.float32) for length in lengths]
    parts = appendix(None, voices, 1.0) if reference is None else appendix(voices[0], (), 1.0)
    spans, position = [], sample_at(clip_seconds)
    for part in parts:
        if any(part is voice for voice in voices):
            spans.append((position / RATE, (position + len(part)) / RATE))
        position += len(part)
    return spans


def _revealed(version: Version, decisions: ReviewerDecisions) -> View:
    record, take = version.record, None
    if (splice := record.splice) and version.take:
        take = {
            "turn": splice.utterance,
            "from": splice.from_speaker,
            "to": splice.to_speaker,
            "similarity": splice.similarity,
            "picked": decisions.picks[version.take].voice,
            "preserved": decisions.voice_preserved.get(version.take),
        }
    return {
        "is_original": record.swap is None,
        "gold": record.answer_idx,
        "answered": decisions.choices[version.hash],
        "speakers": [turn.speaker for turn in record.timeline],
        "take": take,
    }
