"""A short pilot that shows how the gates treat a corpus. The build reuses its takes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.corpora.withdrawals import check_no_takedown_is_open
from hearbuild.errors import BuildError
from hearbuild.pipeline.build import Build
from hearbuild.pipeline.corpus_dataset import CorpusDataset
from hearbuild.planning.selection import clips_to_build
from hearbuild.storage.hashing import rng_for
from hearbuild.synthesis.jobs import Batch, SynthesisSetup, make_takes
from hearbuild.synthesis.projection import LengthBand, Projection, by_length, project
from hearbuild.synthesis.requests import Speech, SwapRequests
from hearbuild.synthesis.swaps import SwapResult, make_swaps
from hearbuild.timeline import Recording

_RECORDINGS = 12
_TRIALS_A_VOICE = 6
_SLOT_SECONDS = (1.5, 12.0)


@dataclass(frozen=True)
class Trials:
    """One recording's references, and stretches of speech as long as slots that are in none."""

    setup: SynthesisSetup
    references: tuple[Speech, ...]
    stretches: tuple[Speech, ...]


@dataclass(frozen=True)
class Spread:
    count: int
    mean: float
    low: float  # 5th percentile
    high: float  # 95th
    above_threshold: float  # a share

    @classmethod
    def of(cls, scores: Sequence[float], threshold: float) -> "Spread | None":
        if not scores:
            return None
        low, high = map(float, np.percentile(scores, [5, 95]))
        above = float(np.mean(np.array(scores) > threshold))
        return cls(len(scores), float(np.mean(scores)), low, high, above)


def trials_of(recordings: Iterable[Recording], setup: SynthesisSetup) -> list[Trials]:
    sample = sorted(recordings, key=lambda r: rng_for(setup.seed, r.key).random())[:_RECORDINGS]
    return [_trials(recording, setup) for recording in sample]


def _trials(recording: Recording, setup: SynthesisSetup) -> Trials:
    clean, recordings = CleanSpeech(recording), {recording.key: recording}
    references, stretches = [], []
    for speaker in sorted({utterance.speaker for utterance in recording.utterances}):
        best = clean.references(speaker, None, None)[:1]
        references += [Speech.of(excerpt, recordings) for excerpt in best]
        spans = [
            span
            for span in clean.stretches(speaker)
            if _SLOT_SECONDS[0] <= span.seconds <= _SLOT_SECONDS[1]
            and not (best and span in best[0].spans)
        ]
        rng_for(setup.seed, recording.key, speaker).shuffle(spans)
        voice = recording.voice_id(speaker)
        stretches += [
            Speech(recording.key, voice, recording.audio, (span,))
            for span in spans[:_TRIALS_A_VOICE]
        ]
    return Trials(setup, tuple(references), tuple(stretches))


def score_voices(trials: Trials) -> list[tuple[bool, float]]:
    """For each stretch and reference: whether they are one speaker, and their similarity."""
    gates = trials.setup.open().gates
    references, stretches = (
        [(speech.voice, gates.embed(speech.read(), speech.sources)) for speech in group]
        for group in (trials.references, trials.stretches)
    )
    return [
        (voice == other, float(reference @ stretch))
        for voice, reference in references
        for other, stretch in stretches
    ]


@dataclass(frozen=True)
class Calibration:
    threshold: float
    same_speaker: Spread | None
    other_speaker: Spread | None
    bands: list[LengthBand]
    workers: int
    projection: Projection


def run_pilot(build: Build, swaps: int) -> Calibration:
    """Makes so many of the build's first-choice swaps."""
    dataset, settings, setup, runner = build.dataset, build.settings, build.setup, build.runner
    assert isinstance(dataset, CorpusDataset), "only a corpus is calibrated"
    with build.work.locked():
        check_no_takedown_is_open(build.work.root)
        with build.stages("Planning") as stage:
            estimate = dataset.plan(stage.update)
        planned = dataset.planned
        clips = clips_to_build(planned.plan, {})
        first_choices = [(swap, plan.clip) for plan in clips for swap in plan.swaps[: plan.wanted]]
        if not first_choices:
            raise BuildError("The plan has no swap, so there is nothing to calibrate.")
        builder = SwapRequests(planned.recordings, settings.swaps.matched_control)
        sample = sorted(first_choices, key=lambda choice: choice[0].id)[:swaps]  # ids are hashes
        batches = [
            Batch(setup, make_swaps, (builder.request_for(clip, swap),)) for swap, clip in sample
        ]

        with build.stages("Listening"):
            trials = trials_of(planned.reading.recordings, setup)
            scores = sorted(s for found in runner.map(score_voices, trials) for s in found)
        results: list[SwapResult] = []
        take_seconds = []
        with build.stages("Swapping") as stage:
            for done in runner.map(make_takes, batches):
                results += done.results
                if takes := done.calls.get("takes"):
                    take_seconds.append(done.seconds / takes)
                stage.update(len(results), len(batches), f"{len(results)} of {len(batches)} swaps")

    threshold = settings.similarity_threshold
    return Calibration(
        threshold=threshold,
        same_speaker=Spread.of([score for is_same, score in scores if is_same], threshold),
        other_speaker=Spread.of([score for is_same, score in scores if not is_same], threshold),
        bands=by_length(results),
        workers=runner.workers,
        projection=project(results, clips, take_seconds, runner.workers, estimate.release_bytes),
    )
