"""Whether the audio has the transcript's words, and no others.

Hearing everything would cost more than a build. So the least likely utterance of each stretch is
heard, and where that misfits, more are heard to find how far the fault reaches.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from hearbuild.corpora.check.ears import (
    FRAMES_A_SECOND,
    Curve,
    Ears,
    Levels,
    Probe,
    clear_stretches,
    frames_of,
)
from hearbuild.corpora.check.findings import (
    CLIPPING,
    DROWNED,
    NO_SPEECH,
    NO_WORDS,
    WRONG_WORDS,
    Finding,
)
from hearbuild.languages.readings import pieces_of
from hearbuild.timeline import Barrier, Recording, Sound, Span, SpanIndex, Utterance

FEWEST_PROBES = 2  # for a recording's words to count as checked
NEARBY_SECONDS = 30.0  # how far a fault casts doubt on speech that cannot be judged

# The least likely utterance of each stretch of this length is heard.
_STRETCH_SECONDS, _FEWEST_STRETCHES = 90, 4
_SUSPECT = 0.55  # Each third of a stretch is heard too, if it has an utterance this unlikely.
_FITS = 0.4  # the least share of a probe's words that Whisper must hear
# From a stretch's quiet frames to its loud ones. Speech in a quiet room has over 20 dB.
_FLAT_DB, _MUFFLED_DB = 9.0, 15.0
_FAINT_DB, _INAUDIBLE_DB = 15.0, 35.0  # under loud speech
_JUDGED_SECONDS = 1.0  # The level of a shorter stretch says too little.
# Untranscribed speech: how far it must lie from what is transcribed, the longest pause within it,
# how long it must be loud, and how much of it Whisper hears.
_COLLAR_SECONDS, _BREATH_SECONDS = 0.3, 0.4
_LOUD_SECONDS, _LOUD_SECONDS_ONCE_SURE = 0.5, 0.15
_HEARD_SECONDS, _FEWEST_WORDS, _TOKENS = 5.0, 3, 8


def spoilt(recording: Recording, levels: Levels) -> Iterator[Finding]:
    """Finds speech that is clipped, drowned or absent, from its loudness alone."""
    speech = SpanIndex(each.span for each in recording.utterances)
    yield from (Finding.at(span, CLIPPING) for span in levels.clipped() if speech.meets(*span))
    heard, unheard = set(), []
    for span, utterance in clear_stretches(recording):
        if span.seconds >= _JUDGED_SECONDS and len(pieces_of(utterance.text)) >= _FEWEST_WORDS:
            quiet, loud = levels.range_in(span)
            if loud - quiet >= _FLAT_DB and loud >= levels.speech - _INAUDIBLE_DB:
                heard.add(utterance)
            elif loud < levels.speech - _FAINT_DB:
                unheard.append(utterance)
            else:
                yield Finding.at(utterance.span, DROWNED)
    for each in with_doubtful(recording, [u for u in unheard if u not in heard], heard):
        yield Finding.at(each.span, NO_SPEECH, each.speaker)


def with_doubtful(
    recording: Recording,
    faulty: Sequence[Utterance],
    sound: set[Utterance],
    others: Sequence[str] = (),
    within: float = NEARBY_SECONDS,
) -> list[Utterance]:
    """The faulty utterances, and those near them that share a label and are not known to be sound.

    Short and overlapped speech cannot be judged, and a label's fault seldom spares it. `others` are
    more labels that the fault involves.
    """
    labels = {each.speaker for each in faulty}.union(others)
    near = SpanIndex(Span(u.start - within, u.end + within) for u in faulty)
    own = (each for each in recording.utterances if each.speaker in labels)
    return [each for each in own if near.meets(*each.span) and each not in sound]


def misfits(
    recording: Recording, probes: Sequence[Probe], levels: Levels, ears: Ears
) -> Iterator[Finding]:
    """Finds the stretches in which Whisper hears other words than the transcript has.

    Each reaches from the last probe that fits to the next, around two or more that do not. Whisper
    mishears one now and then, so a lone misfit counts only under noise.
    """
    fits: dict[int, bool] = {}
    wanted = _first_to_hear(probes, levels)
    while wanted:
        fits |= {place: ears.agreement(probes[place]) >= _FITS for place in wanted}
        wanted = _next_to_hear(fits, len(probes))
    for run in _runs_of_misfits(fits):
        is_muffled = np.median([_contrast(probes[place], levels) for place in run]) < _MUFFLED_DB
        if len(run) > 1 or is_muffled:
            earlier, later = probes[: run[0]], probes[run[-1] + 1 :]
            start = earlier[-1].span.end if earlier else 0
            end = later[0].span.start if later else recording.seconds
            yield Finding.at(Span(start, end), DROWNED if is_muffled else WRONG_WORDS)


def in_same_noise(
    recording: Recording, found: Sequence[Finding], levels: Levels
) -> Iterator[Finding]:
    """Finds the utterances near drowned speech whose pauses are just as noisy.

    Whisper may have made them out, but they lie in the same noise.
    """
    drowned = (each.span for each in found if each.reason == DROWNED)
    near = SpanIndex(Span(start - NEARBY_SECONDS, end + NEARBY_SECONDS) for start, end in drowned)
    for each in (each for each in recording.utterances if near.meets(*each.span)):
        quiet, loud = levels.range_in(
            Span(each.start - _COLLAR_SECONDS, each.end + _COLLAR_SECONDS)
        )
        if loud - quiet < _MUFFLED_DB and loud >= levels.speech - _FAINT_DB:
            yield Finding.at(each.span, DROWNED)


def _contrast(probe: Probe, levels: Levels) -> float:
    quiet, loud = levels.range_in(probe.span)
    return loud - quiet


def _suspicion(probes: Sequence[Probe], levels: Levels) -> Curve:
    """How likely each probe is to misfit, with no model.

    Another line's text seldom has the right length, and noise fills the pauses between words.
    """
    paces = np.log([len(p.utterance.text) / p.utterance.span.seconds for p in probes])
    speakers = np.array([probe.utterance.speaker for probe in probes])
    for speaker in np.unique(speakers):
        paces[speakers == speaker] -= np.median(paces[speakers == speaker])
    around = np.convolve(np.pad(np.abs(paces), 2, "reflect"), [0.1, 0.2, 0.4, 0.2, 0.1], "valid")
    contrasts = np.array([_contrast(probe, levels) for probe in probes])
    usual = np.median(contrasts)
    return np.asarray(around + (contrasts < min(_MUFFLED_DB, usual - _FLAT_DB)))


def _first_to_hear(probes: Sequence[Probe], levels: Levels) -> set[int]:
    if len(probes) < FEWEST_PROBES:
        return set()
    suspicion, starts = _suspicion(probes, levels), np.array([p.span.start for p in probes])
    count = max(_FEWEST_STRETCHES, round(np.ptp(starts) / _STRETCH_SECONDS))

    def least_likely(stretches: int) -> set[int]:
        own = ((starts - starts[0]) / (np.ptp(starts) + 1e-6) * stretches).astype(int)
        return {int(np.where(own == each, suspicion, -1).argmax()) for each in np.unique(own)}

    return least_likely(count) | {n for n in least_likely(3 * count) if suspicion[n] >= _SUSPECT}


def _next_to_hear(fits: dict[int, bool], count: int) -> set[int]:
    """The probes to hear next: to tell if a run of misfits is chance, and then where it ends."""
    wanted, heard = set(), [-1, *sorted(fits), count]
    for run in _runs_of_misfits(fits):
        first, last = run[0], run[-1]
        if len(run) == 1:
            wanted |= {first - 1, first + 1}
        elif len(run) == 2 and last > first + 1:
            wanted.add((first + last) // 2)
        else:
            before, after = heard[heard.index(first) - 1], heard[heard.index(last) + 1]
            wanted |= {(before + first + 1) // 2, (last + after) // 2}
    return wanted.difference(heard)


def _runs_of_misfits(fits: dict[int, bool]) -> list[list[int]]:
    return [list(run) for is_fit, run in groupby(sorted(fits), fits.__getitem__) if not is_fit]


def untranscribed(recording: Recording, levels: Levels, ears: Ears) -> Iterator[Finding]:
    """Loud stretches that the transcript leaves empty, and in which Whisper hears words.

    Once there are two, someone is missing, and their shortest remarks count too.
    """
    events: Iterable[Utterance | Sound | Barrier] = (
        *recording.utterances,
        *recording.sounds,
        *recording.barriers,
    )
    known = levels.mask(Span(e.start - _COLLAR_SECONDS, e.end + _COLLAR_SECONDS) for e in events)
    loud = np.flatnonzero(levels.is_loud & ~known) / FRAMES_A_SECOND
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > _BREATH_SECONDS) + 1) if len(loud) else []
    seconds = {Span(float(run[0]), float(run[-1])): len(run) / FRAMES_A_SECOND for run in runs}
    spoken = [span for span in seconds if seconds[span] >= _LOUD_SECONDS and _has_words(span, ears)]
    if len(spoken) > 1:
        spoken = [span for span in seconds if seconds[span] >= _LOUD_SECONDS_ONCE_SURE]
    for span in spoken:
        start = _widened_edge(span, side=-1, levels=levels)
        end = _widened_edge(span, side=1, levels=levels)
        yield Finding.at(Span(start, end), NO_WORDS)


def _has_words(span: Span, ears: Ears) -> bool:
    """Whether two transcripts of the span agree. Words made up for a noise seldom repeat."""
    start = max(0, span.start - _COLLAR_SECONDS)
    heard = Span(start, min(span.end + _COLLAR_SECONDS, start + _HEARD_SECONDS))
    rough = set(ears.language.usual_words(ears.skim(heard, _TOKENS)))
    return len(rough) >= _FEWEST_WORDS and (
        len(rough.intersection(ears.language.usual_words(ears.hear(heard).text))) >= _FEWEST_WORDS
    )


def _widened_edge(span: Span, side: int, levels: Levels) -> float:
    """The span's start (`side` -1) or end (1), moved outwards.

    It moves further where there is no pause, since the voice may go on under the next utterance.
    """
    edge = span.start if side < 0 else span.end
    beside = frames_of(Span(*sorted((edge, edge + side * _COLLAR_SECONDS))))
    goes_on = levels.is_loud[beside].sum() > _COLLAR_SECONDS * FRAMES_A_SECOND / 3
    return edge + side * (2 * _COLLAR_SECONDS if goes_on else _COLLAR_SECONDS / 2)
