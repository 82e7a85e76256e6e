"""The audio that goes with a step."""

import io
from collections.abc import Mapping

import numpy as np
import soundfile

from hearbuild.audio.io import RATE, Samples, sample_at, to_pcm
from hearbuild.release.clip_rows import at_level
from hearbuild.review.case import ClipReview
from hearbuild.review.clips import Pcm, Prompt, Version
from hearbuild.review.events import Reviewer
from hearbuild.review.lineups import LineupVoice, lineup
from hearbuild.review.steps import Step
from hearbuild.storage.hashing import digest
from hearbuild.synthesis.requests import Speech
from hearbuild.synthesis.splice import slot_of

_LEVEL = 0.06
_GAP = np.zeros(sample_at(0.2), dtype=np.float32)


def candidates(case: ClipReview, version: Version, reviewer: Reviewer) -> list[LineupVoice]:
    found = lineup(version.record, case.clip.voices)
    return sorted(found, key=lambda voice: digest(reviewer.name, version.take, voice.label))


def sound(
    case: ClipReview, step: Step, reviewer: Reviewer, prompts: Mapping[str, Prompt], number: int
) -> Pcm:
    """Raises IndexError for a number that the step has no audio for.

    A pick has its utterance, then the candidates. Any other step has its versions, and judging
    has after them the real voice of each take.
    """
    if step.kind == "pick":
        version = step.versions[0]
        record, samples = version.record, prompts[version.record.question_id].samples
        if number:
            return _sample(candidates(case, version, reviewer)[number - 1], samples)
        assert record.splice is not None
        return _levelled(_floats(samples[slot_of(record.as_timeline()[record.splice.utterance])]))
    if number < len(step.versions) or step.kind != "judge":
        return prompts[step.versions[number].record.question_id].samples
    record = [v.record for v in step.versions if v.take][number - len(step.versions)]
    return _sample(lineup(record, case.clip.voices)[0], prompts[record.question_id].samples)


def wav(samples: Pcm) -> bytes:
    """Not compressed, so that twins are equal in size too."""
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RATE, format="WAV", subtype="PCM_16")
    return buffer.getvalue()


def _sample(candidate: LineupVoice, clip: Pcm) -> Pcm:
    if isinstance(candidate.sample, Speech):
        return _levelled(candidate.sample.read())
    pieces = (clip[sample_at(span.start) : sample_at(span.end)] for span in candidate.sample)
    return _levelled(np.concatenate([part for piece in pieces for part in (_floats(piece), _GAP)]))


def _floats(samples: Pcm) -> Samples:
    return samples.astype(np.float32) / np.float32(32768)


def _levelled(samples: Samples) -> Pcm:
    """Loudness must not tell the voices apart."""
    return to_pcm(at_level(samples, _LEVEL))
