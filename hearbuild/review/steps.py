"""The steps in which a reviewer goes through a clip, and what the page shows and plays for each.

One look at the speaker lanes spoils every question about a clip. So all of them are answered
first, then each voice is picked, and only then is anything shown. It also means that the clip is
heard once, and that a swap's voice is picked once for all the questions that share it.

A question without twins plays the original, which would tell the twins apart. So the twins'
answers are locked before any such question is asked.
"""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import soundfile

from hearbuild.audio.io import RATE, Samples, sample_at, to_pcm
from hearbuild.languages import Language, recorded_language
from hearbuild.planning.rows import RowRecord
from hearbuild.questions.question import LETTERS
from hearbuild.questions.tasks import meanings
from hearbuild.questions.transcript import transcript_of, utterances_with
from hearbuild.release.clip_rows import appendix, at_level
from hearbuild.review.clips import (
    ClipReview,
    LineupVoice,
    Pcm,
    PromptAudio,
    ReviewerDecisions,
    ReviewItem,
    RowUnderReview,
    lineup,
)
from hearbuild.review.journal import Reviewer
from hearbuild.storage.hashing import digest
from hearbuild.synthesis.requests import VoiceStretches
from hearbuild.synthesis.splice import slot_of

_LEVEL = 0.06  # the speech level of every voice in a lineup
_GAP = np.zeros(sample_at(0.2), dtype=np.float32)  # between the pieces of one voice's sample
Kind = Literal["answer", "lock", "pick", "judge"]
View = dict[str, Any]


@dataclass(frozen=True)
class Step:
    """One thing that a reviewer is asked to do in a clip: answer, lock, pick a voice or judge."""

    kind: Kind
    item: ReviewItem
    versions: tuple[RowUnderReview, ...]  # as shown; for a pick, the one that holds the take
    number: int  # among the clip's steps of this kind
    count: int
    locks: tuple[ReviewItem, ...] = ()  # the questions whose answers a lock makes final

    @property
    def token(self) -> str:
        """Names the step and its very audio, and gives nothing away."""
        return digest(self.kind, [version.hash for version in self.versions])


def next_step(review: ClipReview, reviewer: Reviewer) -> Step | None:
    """The step that the reviewer is at in a clip. None once they have judged all of it."""
    done = review.opinions.get(reviewer, {})
    left = [step for step in judging_steps(review) if step.item.id not in done]
    return (blind_step(review, reviewer) or left[0]) if left else None


def open_steps(review: ClipReview, reviewer: Reviewer) -> list[Step]:
    """All that the reviewer may see, hear or decide now."""
    blind = blind_step(review, reviewer)
    return [blind] if blind else judging_steps(review)


def blind_step(review: ClipReview, reviewer: Reviewer) -> Step | None:
    """The reviewer's next blind step. None once they may see the answers and speakers."""
    decisions, rounds = review.decisions(reviewer), _rounds(review)
    items = [item for asked in rounds for item in asked]
    for asked in rounds:
        for item in asked:
            if not item.hashes <= decisions.choices.keys():
                number = items.index(item) + 1
                return Step(
                    "answer", item, shuffled(item, reviewer), number=number, count=len(items)
                )
        if any(item.hashes & decisions.unlocked for item in asked):
            return Step(
                "lock", asked[-1], shuffled(asked[-1], reviewer), number=1, count=1, locks=asked
            )
    takes = {v.take: (item, v) for item in items for v in item.versions if v.take}
    for number, take in enumerate(sorted(takes), start=1):
        if take not in decisions.picks:
            item, version = takes[take]
            return Step("pick", item, (version,), number=number, count=len(takes))
    return None


def judging_steps(review: ClipReview) -> list[Step]:
    """A step to judge each question: pairs first, and those that share a take together."""
    items = sorted(review.items, key=lambda item: (not item.takes, item.takes))
    return [
        Step("judge", item, item.versions, number=n, count=len(items))
        for n, item in enumerate(items, 1)
    ]


def view_of(
    review: ClipReview, step: Step, reviewer: Reviewer, prompts: Mapping[str, PromptAudio]
) -> View:
    """What the page shows for a step.

    A blind view is built up, never filtered down, so that nothing secret can be left in it.
    """
    view: View = {
        "kind": step.kind,
        "clip": review.clip.id,
        "token": step.token,
        "number": step.number,
        "count": step.count,
        "has_voices": any(item.takes for item in review.items),
    }
    record, decisions = step.versions[0].record, review.decisions(reviewer)
    if record.language:
        view["writing"] = {
            "lang": record.language,
            "dir": recorded_language(record.language).direction,
        }
    if step.kind == "lock":
        answers = [
            {
                "question": item.record.question,
                "choices": [decisions.choices[v.hash] for v in shuffled(item, reviewer)],
            }
            for item in step.locks
        ]
        left = sum(not item.hashes <= decisions.choices.keys() for item in review.items)
        return view | {"answers": answers, "questions_left": left}
    if step.kind == "pick":
        assert record.splice is not None
        text = record.timeline[record.splice.utterance].text
        return view | {"text": text, "voices": len(candidates(review, step.versions[0], reviewer))}
    view |= _question(record, prompts[record.question_id])
    turns = [{"start": t.start, "end": t.end, "text": t.text} for t in record.timeline]
    if step.kind == "answer":
        versions: list[View] = [{} for _ in step.versions]
        return view | {"versions": versions, "turns": [] if record.option_ranges else turns}
    verdict = decisions.verdict(step.item)
    return view | {
        "question_id": step.item.id,
        "opinion": decisions.opinion(step.item),
        "turns": turns,
        "versions": [_revealed(version, decisions) for version in step.versions],
        "reference_speaker": record.reference_speaker,
        "option_speakers": record.option_speakers,
        "overlap": record.overlap,
        "overlap_is_fixed": record.as_task().has_fixed_overlap,
        "earlier": verdict and verdict.model_dump(exclude={"rows", "voice_preserved"}),
    }


def sound(
    review: ClipReview,
    step: Step,
    reviewer: Reviewer,
    prompts: Mapping[str, PromptAudio],
    number: int,
) -> Pcm:
    """A step's audio of this `number`. Raises IndexError if it has no such one.

    A pick has its utterance, then the candidates. Any other step has its versions, and judging has
    after them the real voice of each take.
    """
    if step.kind == "pick":
        version = step.versions[0]
        record, samples = version.record, prompts[version.record.question_id].samples
        if number:
            return _sample(candidates(review, version, reviewer)[number - 1], samples)
        assert record.splice is not None
        return _levelled(_floats(samples[slot_of(record.as_timeline()[record.splice.utterance])]))
    if number < len(step.versions) or step.kind != "judge":
        return prompts[step.versions[number].record.question_id].samples
    record = [v.record for v in step.versions if v.take][number - len(step.versions)]
    return _sample(lineup(record, review.clip.voices)[0], prompts[record.question_id].samples)


def wav(samples: Pcm) -> bytes:
    """The samples as a WAV file. It is not compressed, so that twins are equal in size too."""
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RATE, format="WAV", subtype="PCM_16")
    return buffer.getvalue()


def shuffled(item: ReviewItem, reviewer: Reviewer) -> tuple[RowUnderReview, ...]:
    """A question's rows in an order that does not tell the reviewer which is the original.

    A clip's pairs agree, so "version 1" keeps its sound.
    """
    return tuple(sorted(item.versions, key=lambda v: digest(reviewer.name, v.record.as_timeline())))


def candidates(
    review: ClipReview, version: RowUnderReview, reviewer: Reviewer
) -> list[LineupVoice]:
    """A take's lineup, in an order that does not tell the reviewer which is the target."""
    found = lineup(version.record, review.clip.voices)
    return sorted(found, key=lambda voice: digest(reviewer.name, version.take, voice.label))


def _rounds(review: ClipReview) -> list[tuple[ReviewItem, ...]]:
    """The questions with twins, and then those without. Each round ends in a lock.

    Questions about time ranges open a round, since the others' transcript hints at times.
    """
    items = sorted(review.items, key=lambda i: (not i.record.option_ranges, i.takes))
    return [tuple(i for i in items if i.takes), tuple(i for i in items if not i.takes)]


def _question(record: RowRecord, prompt: PromptAudio) -> View:
    """All that is the same in twins."""
    timeline, language = record.as_timeline(), recorded_language(record.language)
    seconds = record.clip_end - record.clip_start
    quoted = list(record.anchors or ())
    if record.phrase:
        quoted += utterances_with(transcript_of(timeline, language), record.phrase)
    spans: list[Any] = [None] * len(LETTERS)
    reference = None
    if record.option_utterances:
        spans = [(timeline[n].start, timeline[n].end) for n in record.option_utterances]
    elif record.option_ranges:
        spans = list(record.option_ranges)
    elif prompt.option_lengths:
        spans = _appended(seconds, prompt.option_lengths, language)
    if record.reference_speaker:
        start, _ = _appended(seconds, (), language)[0]
        reference = (start, len(prompt.samples) / RATE)
    return {
        "task": record.task,
        "task_asks": meanings([record.task])[record.task],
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
    clip_seconds: float, options: tuple[int, ...], language: Language
) -> list[tuple[float, float]]:
    """Where option voices of these lengths lie in a prompt; with none, where a reference starts."""
    voices = [np.zeros(length, dtype=np.float32) for length in options or [0]]
    parts = appendix(None if options else voices[0], voices if options else (), 1.0, language)
    spans, position = [], sample_at(clip_seconds)
    for part in parts:
        if any(part is voice for voice in voices):
            spans.append((position / RATE, (position + len(part)) / RATE))
        position += len(part)
    return spans


def _revealed(version: RowUnderReview, decisions: ReviewerDecisions) -> View:
    record, take = version.record, None
    if (splice := record.splice) and version.take:
        take = {
            "turn": splice.utterance,
            "from": splice.from_speaker,
            "to": splice.to_speaker,
            "picked": decisions.picks[version.take].voice,
            "preserved": decisions.voice_preserved.get(version.take),
        }
    return {
        "gold": record.answer_idx,
        "answered": decisions.choices[version.hash],
        "speakers": [turn.speaker for turn in record.timeline],
        "take": take,
    }


def _sample(candidate: LineupVoice, clip: Pcm) -> Pcm:
    if isinstance(candidate.sample, VoiceStretches):
        return _levelled(candidate.sample.read())
    pieces = (clip[sample_at(span.start) : sample_at(span.end)] for span in candidate.sample)
    return _levelled(np.concatenate([part for piece in pieces for part in (_floats(piece), _GAP)]))


def _floats(samples: Pcm) -> Samples:
    return samples.astype(np.float32) / np.float32(32768)


def _levelled(samples: Samples) -> Pcm:
    """Brings a voice to the lineup's level, since loudness must not tell the voices apart."""
    return to_pcm(at_level(samples, _LEVEL))
