"""The two ways in which the check listens to a recording.

`Levels` is its loudness over time, which needs no model and shows when there is speech. `Ears` asks
Whisper what is said in a few seconds, as cheaply as will do.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.audio.io import RATE, Samples, read_span
from hearbuild.audio.measures import power_spectra
from hearbuild.errors import BuildError
from hearbuild.languages import Language
from hearbuild.languages.readings import joined, pieces_of
from hearbuild.models import Skimmer, Transcriber, Transcription
from hearbuild.timeline import Recording, Span, Track, Utterance, Word

_PEAK = 0.5  # Whisper hears very quiet audio worse.
_MARGIN_SECONDS = 0.1
_SHORTEST_SECONDS, _LONGEST_SECONDS = 1.2, 5.0  # of a probe
_OPENING_SECONDS = 3.0  # of a longer stretch, whose words are expected within its first 5 s
_FEWEST_WORDS = 4
_PLAIN_AGREEMENT = 0.6  # If a quick transcript agrees this well, no careful one is made.


Curve = NDArray[np.float64]

FRAMES_A_SECOND = 50  # of a curve of loudness

_HOP, _WINDOW = RATE // FRAMES_A_SECOND, 512
_SPEECH_HERTZ = (200, 3400)  # a telephone's band, which leaves out rumble and hiss
_BLOCK_SECONDS = 120
_WIDEST_RANGE_DB = 40.0  # Under digital silence, faint noise would count as half speech.
_FULL_ACTIVITY = 0.6  # of the way from the floor to loud speech
_DIP_FRAMES = 13  # A dip in loudness of under about a quarter of a second is no pause.
_NEAR_PEAK = 0.9
_CLIPPED_SHARE = 0.05  # of a second's samples; unclipped speech has under 0.02
_ACTIVE_ABOVE_FLOOR_DB, _ACTIVE_UNDER_SPEECH_DB = 10.0, 15.0


class Probe(NamedTuple):
    """A few seconds in which the transcript has one speaker alone, and the words that open them."""

    span: Span
    text: str
    utterance: Utterance


@dataclass(frozen=True)
class Levels:
    """A recording's loudness over time.

    Args:
        decibels: The level of the speech band in each frame.
        near_peak: For each second, the share of its samples that are nearly its largest.
    """

    decibels: Curve
    near_peak: Curve

    @classmethod
    def of(cls, recording: Recording) -> Self:
        """Measures a recording, which reads all of its audio."""
        starts = range(0, int(np.ceil(recording.seconds)), _BLOCK_SECONDS)
        ends = (min(start + _BLOCK_SECONDS, np.ceil(recording.seconds)) for start in starts)
        blocks = (read_span(recording.audio, span) for span in map(Span, starts, ends))
        decibels, near_peak = zip(*map(_measured, blocks), strict=True)
        frames = int(recording.seconds * FRAMES_A_SECOND)
        return cls(np.concatenate(decibels)[:frames], np.concatenate(near_peak))

    @cached_property
    def speech(self) -> float:
        """The level of loud speech, in dB."""
        return float(np.percentile(self.decibels, 95))

    @cached_property
    def floor(self) -> float:
        """The level of the pauses, in dB."""
        return max(float(np.percentile(self.decibels, 5)), self.speech - _WIDEST_RANGE_DB)

    @cached_property
    def activity(self) -> Curve:
        """How much each frame sounds like speech, from 0 in a pause to 1."""
        halfway = max((self.speech - self.floor) * _FULL_ACTIVITY, 1)
        return without_dips(np.clip((self.decibels - self.floor) / halfway, 0, 1))

    @cached_property
    def is_loud(self) -> NDArray[np.bool_]:
        """For each frame, whether it is loud enough to be someone in this conversation."""
        least = max(self.floor + _ACTIVE_ABOVE_FLOOR_DB, self.speech - _ACTIVE_UNDER_SPEECH_DB)
        return self.decibels > least

    def range_in(self, span: Span) -> tuple[float, float]:
        """The levels of the span's quiet frames and of its loud ones, in dB."""
        quiet, loud = np.percentile(self.decibels[frames_of(span)], [5, 95])
        return float(quiet), float(loud)

    def clipped(self) -> Iterator[Span]:
        """Each second in which the audio is clipped."""
        return (Span(at, at + 1) for at in np.flatnonzero(self.near_peak > _CLIPPED_SHARE).tolist())

    def mask(self, spans: Iterable[Span]) -> NDArray[np.bool_]:
        """The frames that lie in any of the spans."""
        count = len(self.decibels)
        edges = np.rint(np.array(list(spans)).reshape(-1, 2) * FRAMES_A_SECOND).clip(0, count)
        opened, closed = (np.bincount(own, minlength=count + 1) for own in edges.astype(int).T)
        return np.asarray(np.cumsum(opened - closed)[:count] > 0)


def _measured(samples: Samples) -> tuple[Curve, Curve]:
    """The two curves of `Levels`, for a whole number of seconds."""
    spectra = power_spectra(np.pad(samples, _WINDOW // 2), _WINDOW, _HOP)[:-1]
    lowest, highest = np.fft.rfftfreq(_WINDOW, 1 / RATE).searchsorted(_SPEECH_HERTZ)
    power = spectra[:, lowest:highest].sum(axis=1)
    seconds = samples.reshape(-1, RATE)
    sizes = np.abs(seconds - np.median(seconds[:, ::8], axis=1, keepdims=True))
    near_peak = (sizes > _NEAR_PEAK * sizes.max(axis=1, keepdims=True)).mean(axis=1)
    return 10 * np.log10(np.maximum(power, 1e-10)), near_peak


def frames_of(span: Span) -> slice:
    """The frames of a curve of loudness that a span covers."""
    first, stop = (max(0, round(time * FRAMES_A_SECOND)) for time in span)
    return slice(first, stop)


def without_dips(curve: Curve) -> Curve:
    """The curve with its short dips filled, since those lie inside and between words."""
    from scipy.ndimage import grey_closing

    return np.asarray(grey_closing(curve, _DIP_FRAMES))


class Ears:
    """Transcribes stretches of one recording: carefully with `hear`, or quickly with `skim`.

    Both remember their results, so no stretch is heard twice.
    """

    def __init__(
        self, tracks: Sequence[Track], transcriber: Transcriber, language: Language
    ) -> None:
        self._tracks, self._transcriber, self.language = tracks, transcriber, language
        self.hear, self.skim = cache(self._hear), cache(self._skim)

    def agreement(self, probe: Probe) -> float:
        """How much of the probe's text is heard, from 0 to 1.

        A quick transcript can confirm the text, but only a careful one can count against it.
        """
        span = Span(max(0, probe.span.start - _MARGIN_SECONDS), probe.span.end + _MARGIN_SECONDS)

        def with_text(heard: str) -> float:
            return max(0, 1 - self.language.compare(probe.text, heard, open_end=True).rate)

        rough = with_text(self.skim(span, self.language.tokens_for(probe.text)))
        return rough if rough >= _PLAIN_AGREEMENT else max(rough, with_text(self.hear(span).text))

    def check_hearing(self) -> None:
        """Raises `BuildError` unless Whisper makes out a known sentence.

        Otherwise bad weights would be taken as evidence against a sound transcript.
        """
        if not (text := self.language.announcements.get("reference")):
            return
        heard = self._transcriber.hear(self.language.announcement("reference"))
        if self.language.compare(text, heard.text).rate > 1 - _PLAIN_AGREEMENT:
            raise BuildError(
                f'Whisper failed its sound check: it heard "{text}" as "{heard.text[:80]}". Check '
                "its weights, and install the versions in constraints.txt."
            )

    def _hear(self, span: Span) -> Transcription:
        return self._transcriber.hear(self._read(span))

    def _skim(self, span: Span, max_tokens: int) -> str:
        return cast(Skimmer, self._transcriber).skim(self._read(span), max_tokens)

    def _read(self, span: Span) -> Samples:
        samples = read_span(self._tracks, span)
        return samples * np.float32(_PEAK / max(float(np.abs(samples).max()), 1e-4))


def probes_in(recording: Recording, language: Language) -> list[Probe]:
    """The clear stretches that have enough length and words to check by ear, in order."""
    probes = []
    for span, utterance in clear_stretches(recording):
        due = span.end if span.seconds <= _LONGEST_SECONDS else span.start + _OPENING_SECONDS
        words = (w for w in timed_words(utterance) if span.start <= (w.start + w.end) / 2 <= due)
        text = joined([word.text for word in words])
        if span.seconds >= _SHORTEST_SECONDS and len(language.usual_words(text)) >= _FEWEST_WORDS:
            heard = Span(span.start, min(span.end, span.start + _LONGEST_SECONDS))
            probes.append(Probe(heard, text, utterance))
    return probes


def clear_stretches(recording: Recording) -> list[tuple[Span, Utterance]]:
    """The stretches in which the transcript has one speaker alone, each with its utterance."""
    clean = CleanSpeech(recording)
    parts = ((span, each) for each in recording.utterances for span in clean.parts_of(each))
    return sorted(parts, key=lambda part: part[0])


def timed_words(utterance: Utterance) -> Sequence[Word]:
    """The utterance's words with times. Where it has none, each letter gets an equal share."""
    if utterance.words:
        return tuple(utterance.words)
    texts = pieces_of(utterance.text)
    pace = utterance.span.seconds / max(sum(len(text) + 1 for text in texts), 1)
    times = accumulate(((len(text) + 1) * pace for text in texts), initial=utterance.start)
    return [Word(text, *span) for text, span in zip(texts, pairwise(times), strict=True)]
