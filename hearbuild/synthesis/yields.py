"""Why swaps pass or fail: each engine's yield, how real speech scores, and what to run next.

`calibrate` reports these figures, and a build that stops early quotes them.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shlex import join
from statistics import fmean
from typing import Self

from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.gates.chain import NOT_NEEDED, gate_of
from hearbuild.gates.gate import Thresholds
from hearbuild.settings.base import ADDRESS_VARIABLE
from hearbuild.storage.hashing import rng_for
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.requests import VoiceStretches
from hearbuild.synthesis.revoicing import SwapResult
from hearbuild.synthesis.scheduler import SynthesisSetup
from hearbuild.timeline import Recording

_LENGTH_BANDS = {2.5: "under 2.5 s", 4: "2.5 to 4 s", 7: "4 to 7 s", float("inf"): "7 s or more"}
LENGTH_BANDS = tuple(_LENGTH_BANDS.values())

# The sample of real speech.
_RECORDINGS = 12
_TRIALS_A_VOICE = 6
_SLOT_SECONDS = (1.5, 12.0)  # the shortest and the longest utterance that can be swapped


@dataclass(frozen=True)
class EngineYield:
    """How many of its swaps one engine passed, how near its takes came, and what they cost."""

    engine: str
    swaps_tried: int
    swaps_passed: int
    takes: int  # with those of controls, and without the trials of references
    similarity: float | None  # the mean of the takes that reached the speaker gate
    best_similarity: float | None
    lost_most_to: str | None  # the step that rejected most takes
    takes_a_swap: float | None  # for each one that passed
    seconds_a_swap: float | None  # of one worker; None too if no take was timed

    @classmethod
    def of(
        cls,
        engine: str,
        results: Iterable[SwapResult],
        thresholds: Thresholds,
        seconds_a_take: float | None,
    ) -> Self:
        """Sums up the named engine's part in the results. `seconds_a_take` is None if not known."""
        own = [e for result in results for e in result.by_engine if e.engine == engine and e.takes]
        takes = [
            take for each in own for part in (each, each.control) if part for take in part.takes
        ]
        scores = [score for take in takes if (score := thresholds.gated(take.scores)) is not None]
        lost = Counter(gate_of(t.reason) for t in takes if t.reason and t.reason != NOT_NEEDED)
        passed = sum(each.winner is not None for each in own)
        takes_a_swap = len(takes) / passed if passed else None
        return cls(
            engine=engine,
            swaps_tried=len(own),
            swaps_passed=passed,
            takes=len(takes),
            similarity=fmean(scores) if scores else None,
            best_similarity=max(scores, default=None),
            lost_most_to=max(sorted(lost), key=lost.__getitem__, default=None),
            takes_a_swap=takes_a_swap,
            seconds_a_swap=takes_a_swap and seconds_a_take and takes_a_swap * seconds_a_take,
        )

    @property
    def pass_rate(self) -> float:
        """The share of its swaps that passed, or 0 if it tried none."""
        return self.swaps_passed / max(self.swaps_tried, 1)

    def as_text(self) -> str:
        """The figures as one sentence."""
        text = f"{self.engine} passed {self.swaps_passed} of {self.swaps_tried} swaps"
        if self.similarity is not None:
            text += f", at a mean similarity of {self.similarity:.2f}"
            text += f" (best {self.best_similarity:.2f})"
        if self.takes_a_swap:
            seconds = f" and {self.seconds_a_swap:.0f} s" if self.seconds_a_swap else ""
            text += f", and spent {self.takes_a_swap:.1f} takes{seconds} for each that passed"
        return f"{text}."


def reference_trials(results: Iterable[SwapResult]) -> int:
    """How many takes were spent on choosing references. Swaps to one voice share them."""
    parts = (part for result in results for part in result.parts)
    return len({(part.engine, speech) for part in parts for speech in part.tried_references})


def length_band(seconds: float) -> str:
    """The label of the range of lengths in which a slot of so many seconds lies."""
    return next(label for below, label in _LENGTH_BANDS.items() if seconds < below)


def remedy(yields: Sequence[EngineYield], work: WorkFolder) -> tuple[str, str]:
    """Advice, and the command to run next, for when no engine passes enough swaps."""
    step = max(yields, key=lambda each: each.pass_rate).lost_most_to
    why = (
        "Most takes were lost to the speaker gate, and more takes help only if they miss narrowly."
        if step == "speaker gate"
        else f"Most takes were lost to the {step}; `hearbuild report` shows their scores."
    )
    model = "MODEL" if any(each.engine == "server" for each in yields) else "openbmb/VoxCPM2"
    other = f"models.fallback_engines={{engine: server, engine_model: {model}}}"
    return (
        f"{why} To compare another engine, start a speech server as docs/models.md says, "
        f"and put its address in {ADDRESS_VARIABLE}.",
        command("calibrate", work.settings, "--set", other),
    )


def command(name: str, settings: Path, *flags: str) -> str:
    """A `hearbuild` command line for the work folder that holds this file of settings."""
    return join(
        ["hearbuild", name, "--config", str(settings), "--out", str(settings.parent), *flags]
    )


# How the speaker gate's model scores real speech.


@dataclass(frozen=True)
class Trials:
    """A worker's job: one recording's references, and other speech to compare with them."""

    setup: SynthesisSetup
    references: tuple[VoiceStretches, ...]
    stretches: tuple[VoiceStretches, ...]


@dataclass(frozen=True)
class _RealSpeech:
    """One voice's best reference, and stretches of its other speech that are as long as slots."""

    reference: VoiceStretches | None
    stretches: tuple[VoiceStretches, ...]


def trials_of(recordings: Iterable[Recording], setup: SynthesisSetup) -> list[Trials]:
    """Jobs for `score_voices`, from a seeded sample of the recordings."""
    sample = sorted(recordings, key=lambda r: rng_for(setup.seed, r.key).random())[:_RECORDINGS]
    return [_trials(recording, setup) for recording in sample]


def score_voices(trials: Trials) -> list[tuple[bool, float]]:
    """Scores real speech as the speaker gate would. A take can hardly do better than that.

    For each stretch and each reference, it gives whether they are one speaker, and their
    similarity.
    """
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


def _trials(recording: Recording, setup: SynthesisSetup) -> Trials:
    clean, speakers = CleanSpeech(recording), {each.speaker for each in recording.utterances}
    voices = [_speech_of(recording, clean, name, setup.seed) for name in sorted(speakers)]
    return Trials(
        setup,
        references=tuple(voice.reference for voice in voices if voice.reference),
        stretches=tuple(stretch for voice in voices for stretch in voice.stretches),
    )


def _speech_of(recording: Recording, clean: CleanSpeech, speaker: str, seed: int) -> _RealSpeech:
    best = next(iter(clean.references(speaker, None, None)), None)
    spans = [
        span
        for span in clean.spans(speaker)
        if _SLOT_SECONDS[0] <= span.seconds <= _SLOT_SECONDS[1]
        and not (best and span in best.spans)
    ]
    rng_for(seed, recording.key, speaker).shuffle(spans)
    speech = partial(VoiceStretches, recording.key, recording.voice_id(speaker), recording.audio)
    stretches = tuple(speech((span,)) for span in spans[:_TRIALS_A_VOICE])
    return _RealSpeech(speech(best.spans) if best else None, stretches)
