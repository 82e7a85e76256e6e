"""Whether a transcript's times fit the audio, and the offset or drift that mends them.

Pauses give the times exactly, but only if they are nearly right and the talk has pauses. Words
find their place from any distance, but roughly. So words propose, and pauses refine.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hearbuild.corpora.check.ears import (
    FRAMES_A_SECOND,
    Curve,
    Ears,
    Levels,
    frames_of,
    probes_in,
    timed_words,
    without_dips,
)
from hearbuild.corpora.check.findings import WRONG_TIMES, Finding, Retiming, retimed
from hearbuild.languages import Language
from hearbuild.languages.readings import pieces_of
from hearbuild.timeline import Recording, Span

LEAST_SHIFT_SECONDS = 0.3  # Sound transcripts are up to 0.2 s out.

_AS_GIVEN = Retiming()
_RATES = (0.8, 1.25)  # the widest drift that is corrected
# Pauses are compared in windows of this length and step, each shifted up to the reach either way.
_WINDOW_SECONDS, _STEP_SECONDS, _REACH_SECONDS = 20, 10, 3
_CLEAR_FIT = 0.5  # the correlation of loudness with the transcript's speech
# How much a fit must rise: to correct a whole recording, to bar one window, and at the least.
_CLEAR_GAIN, _LOCAL_GAIN, _NO_WORSE = 0.1, 0.25, -0.05
_LOCAL_SHIFT_SECONDS = 0.4  # by which one window must be out to be barred
# An anchor is a stretch that is transcribed, and then found in the transcript by runs of words.
_ANCHORS, _ANCHOR_SECONDS, _ANCHOR_WORDS = 5, 8, 3
_ANCHOR_TOLERANCE_SECONDS = 0.8
# A correction is used only if so many utterances are then heard in their new places. Times at which
# they agree well already need no search for anchors.
_CONFIRMING_PROBES, _CONFIRMING_AGREEMENT, _GOOD_AGREEMENT = 4, 0.6, 0.8


class _Point(NamedTuple):
    """One moment, in the transcript and in the audio."""

    written: float
    heard: float


class _Lag(NamedTuple):
    """How much later a window's speech is heard than written, and how well it fits then."""

    window: Span
    seconds: float
    fit: float
    gain: float


def find_retiming(recording: Recording, levels: Levels, ears: Ears) -> Retiming | None:
    """The offset or drift that makes the transcript fit the audio.

    None if the times are right, or if Whisper does not confirm any correction.
    """
    pauses = _Pauses(recording, levels)
    found = pauses.refined(_AS_GIVEN)
    is_placed = pauses.fit(found) >= _CLEAR_FIT or _agreement(recording, ears) >= _GOOD_AGREEMENT
    if not is_placed and (rough := _line_through(_anchors(recording, ears))):
        found = max(found, pauses.refined(rough), key=pauses.fit)
    gain = pauses.fit(found) - pauses.fit(_AS_GIVEN)
    if found.most_apart(_AS_GIVEN, recording.seconds) < LEAST_SHIFT_SECONDS or gain < _NO_WORSE:
        return None
    after = _agreement(retimed(recording, found), ears)
    if after < _CONFIRMING_AGREEMENT:
        return None
    better = after - _agreement(recording, ears)
    return found if better >= (_NO_WORSE if gain >= _CLEAR_GAIN else _CLEAR_GAIN) else None


def mistimed(recording: Recording, levels: Levels) -> Iterator[Finding]:
    """Stretches whose pauses plainly come at other times, as after a cut in the audio."""
    for lag in _Pauses(recording, levels).lags(_AS_GIVEN):
        if abs(lag.seconds) >= _LOCAL_SHIFT_SECONDS and lag.gain >= _LOCAL_GAIN:
            # The fault may begin in the next window, and be outweighed there.
            end = min(lag.window.end + _STEP_SECONDS, recording.seconds)
            yield Finding.at(Span(lag.window.start - _STEP_SECONDS, end), WRONG_TIMES)


def _agreement(recording: Recording, ears: Ears) -> float:
    """How well Whisper agrees with a few utterances spread over the recording, from 0 to 1."""
    probes = probes_in(recording, ears.language)
    places = np.linspace(0, len(probes) - 1, min(len(probes), _CONFIRMING_PROBES)).round()
    return fmean([ears.agreement(probes[int(place)]) for place in places] or [0])


class _Pauses:
    """Compares when the transcript has speech with when the audio is loud."""

    def __init__(self, recording: Recording, levels: Levels) -> None:
        said = [[Span(w.start, w.end) for w in u.words] or [u.span] for u in recording.utterances]
        self._spans = np.concatenate(said)
        self._levels, self._seconds = levels, recording.seconds

    def fit(self, at: Retiming) -> float:
        """The correlation of loudness with the retimed speech, where the transcript covers it."""
        covered = frames_of(Span(at(self._spans.min()) - 1, at(self._spans.max()) + 1))
        return float(
            _correlations(self._levels.activity[None, covered], self._mask(at)[covered])[0]
        )

    def refined(self, at: Retiming) -> Retiming:
        """Improves a retiming that is nearly right. It is an offset, unless a drift fits better."""
        for _ in range(2):
            middles = ((fmean(lag.window), lag.seconds) for lag in self.lags(at))
            points = [_Point((time - at.offset) / at.rate, time + lag) for time, lag in middles]
            if not points:
                break
            steady, drifting = _line(points, 1), _line(points)
            is_steady = self.fit(drifting) < self.fit(steady) + _CLEAR_GAIN / 5
            at = max(at, steady if is_steady else drifting, key=self.fit)
        return at

    def lags(self, at: Retiming) -> Iterator[_Lag]:
        """The best lag of each window in which some lag fits clearly."""
        mask, reach = self._mask(at), _REACH_SECONDS * FRAMES_A_SECOND
        activity = np.pad(self._levels.activity, reach)
        last = max(self._seconds - _WINDOW_SECONDS, 0)
        for start in np.linspace(0, last, int(np.ceil(last / _STEP_SECONDS)) + 1).tolist():
            window = Span(start, min(start + _WINDOW_SECONDS, self._seconds))
            own, first = mask[frames_of(window)], frames_of(window).start
            shifted = sliding_window_view(activity[first : first + len(own) + 2 * reach], len(own))
            fits = _correlations(shifted, own)
            if (fit := float(fits.max())) >= _CLEAR_FIT:
                seconds = (int(fits.argmax()) - reach) / FRAMES_A_SECOND
                yield _Lag(window, seconds, fit, fit - float(fits[reach]))

    def _mask(self, at: Retiming) -> Curve:
        return without_dips(self._levels.mask(at.offset + at.rate * self._spans).astype(np.float64))


def _correlations(curves: Curve, other: Curve) -> Curve:
    """The correlation of each curve with `other`; 0 where either is flat."""
    if not len(other):
        return np.zeros(len(curves))
    spread = curves.std(axis=1) * other.std() * len(other)
    return np.asarray(curves @ (other - other.mean()) / np.maximum(spread, 1e-6))


def _line(points: Sequence[_Point], rate: float | None = None) -> Retiming:
    """The retiming through the points, at `rate` if given. Medians keep stray points out."""
    if rate is None:
        half = len(points) // 2
        pairs = zip(points, points[half:], strict=False) if half else ()
        rates = [(b.heard - a.heard) / (b.written - a.written or 1) for a, b in pairs]
        rate = float(np.clip(median(rates or [1]), *_RATES))
    offset = median(point.heard - rate * point.written for point in points)
    return Retiming(offset=round(offset, 2), rate=round(rate, 6))


def _anchors(recording: Recording, ears: Ears) -> list[_Point]:
    """Hears windows along the audio, and looks each one's words up in the whole transcript."""
    ends: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for utterance in recording.utterances:
        for run, end in _runs(
            [(word.text, word.end) for word in timed_words(utterance)], ears.language
        ):
            ends[run].append(end)
    count, anchors = min(_ANCHORS, int(recording.seconds / _ANCHOR_SECONDS)), []
    for number in range(count):
        start = round((number + 0.5) * recording.seconds / count - _ANCHOR_SECONDS / 2, 2)
        heard = ears.hear(Span(start, start + _ANCHOR_SECONDS))
        runs = _runs(list(zip(heard.words, heard.word_ends, strict=True)), ears.language)
        points = [_Point(written, start + end) for run, end in runs for written in ends[run]]
        agreeing = max((_near(points, _line([each], 1)) for each in points), key=len, default=[])
        if len(agreeing) > 1:
            anchors.append(_Point(*map(median, zip(*agreeing, strict=True))))
    return anchors


def _runs(
    timed: Sequence[tuple[str, float]], language: Language
) -> Iterator[tuple[tuple[str, ...], float]]:
    """Each few words in a row, and when the last one ends."""
    pieces = ((piece, end) for text, end in timed for piece in pieces_of(text))
    words = [(word, end) for piece, end in pieces for word in language.words_of(piece)]
    for stop in range(_ANCHOR_WORDS, len(words) + 1):
        yield tuple(word for word, _ in words[stop - _ANCHOR_WORDS : stop]), words[stop - 1][1]


def _near(points: Sequence[_Point], at: Retiming) -> list[_Point]:
    return [p for p in points if abs(at(p.written) - p.heard) <= _ANCHOR_TOLERANCE_SECONDS]


def _line_through(anchors: Sequence[_Point]) -> Retiming | None:
    """An offset that two anchors agree on, or a drift that more do."""
    steady = max((_near(anchors, _line([each], 1)) for each in anchors), key=len, default=[])
    lines = map(_line, combinations(anchors, 2))
    drifting = max((_near(anchors, line) for line in lines), key=len, default=[])
    if len(drifting) > max(len(steady), 2):
        return _line(drifting)
    return _line(steady, 1) if len(steady) > 1 else None
