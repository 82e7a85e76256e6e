"""Reading the chosen corpora: the table of readers, and the steps that each recording takes.

`read_corpora` gives the recordings, and why any was left out. Faults in a recording's sound are
mended as it is read, and never in the user's files. Sound that needs nothing keeps its very
samples, since stored takes are keyed by them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from math import floor, log2
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hearbuild.audio.io import (
    Samples,
    audio_seconds,
    channel_count,
    check_audio,
    lacks_its_length,
    packed_seconds,
    read_blocks,
    read_span,
)
from hearbuild.audio.measures import speech_level
from hearbuild.corpora.ami import AMI
from hearbuild.corpora.check.findings import Check, bar_silent_speech
from hearbuild.corpora.corpus import Corpus, MissingError, Source, chosen_split
from hearbuild.corpora.custom import CUSTOM
from hearbuild.corpora.detection import Sample, settle
from hearbuild.corpora.draft import Draft, with_word_columns, words_in
from hearbuild.corpora.icsi import ICSI
from hearbuild.corpora.model_labels import ModelLabels, apply_labels
from hearbuild.corpora.voxmm import VOXMM
from hearbuild.errors import InputError
from hearbuild.languages import ENGLISH
from hearbuild.parallel import fork_count, forked_map
from hearbuild.plugins import Table
from hearbuild.rights.lists import Restrictions
from hearbuild.settings import Settings
from hearbuild.settings.groups import PUBLIC_CORPORA
from hearbuild.storage.files import expand_home
from hearbuild.timeline import Mark, Recording, Span, Track, shared, union

CORPORA = Table(Corpus, [AMI, ICSI, VOXMM, CUSTOM])

BROKEN = "broken"
_MAX_BROKEN_SHARE = 0.1  # Reading stops if more of a corpus than this is broken.
_EXCLUDED = "excluded"
_SOURCES_WORTH_A_FORK = 8
_MOST_MARKUP_LISTED = 20
_HELD_OUT = "The published HEAR very likely uses it."

# Faults in the sound are judged from so many stretches of this length, not from all of it.
_PROBES, _PROBE_SECONDS = 9, 4.0
_OFFSET_SHARE = 0.05  # A mean above this share of the speech's level is a DC offset.
_INVERTED_CORRELATION = -0.5  # between two channels, below which one is wired the wrong way round
_QUIET = 10 ** (-50 / 20)  # Speech under -50 dB is raised.
_USUAL = 10 ** (-24 / 20)  # to about -24 dB
_LEAST_GAIN = 4  # that is worth changing the samples for
_BLOCK_SECONDS = 30
_OWN_CHANNEL = 10 ** (10 / 20)  # A speaker is 10 dB louder on their own channel than on any other.


class Skipped(NamedTuple):
    """A recording that was left out: the kind of reason, and a message for the user."""

    recording: str  # a `Recording.key`
    reason: str
    detail: str


class NothingToReadError(InputError):
    """No recording can be used, or too many are broken. `skipped` has the cause for each."""

    def __init__(self, message: str, skipped: Sequence[Skipped] = ()) -> None:
        super().__init__(message)
        self.skipped = skipped


@dataclass(frozen=True)
class Reading:
    """What the corpora hold, and what was left out of them."""

    recordings: tuple[Recording, ...]  # by key
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[str, ...] = ()
    checks: Mapping[str, Check] = field(default_factory=dict)  # by key; already applied
    language: str | None = None  # None is English, where no setting names it

    def without(self, skipped: Sequence[Skipped], notes: Sequence[str]) -> "Reading":
        """A copy with these recordings moved to `skipped`, and `notes` added to the warnings."""
        gone = {each.recording for each in skipped}
        return Reading(
            recordings=tuple(each for each in self.recordings if each.key not in gone),
            skipped=(*self.skipped, *skipped),
            warnings=(*self.warnings, *notes),
            checks={key: each for key, each in self.checks.items() if key not in gone},
            language=self.language,
        )


def read_corpora(
    settings: Settings, *, need_audio: bool, use_preset_split: bool = True, work: Path | None = None
) -> Reading:
    """The recordings of `settings.corpora`. `need_audio` skips those that have only a transcript.

    With no split set, `use_preset_split` takes the preset's instead of all. `work` is the work
    folder, which holds takedowns and the results of `analyse`.
    """
    CORPORA.with_plugins(settings.plugins)  # which refuses one that has a shipped corpus's name
    recordings: list[Recording] = []
    skipped: list[Skipped] = []
    warnings: list[str] = []
    labels = ModelLabels(settings, work)
    restrictions = Restrictions(settings, work)

    def read(
        corpus: str, sources: list[Source], index: int
    ) -> tuple[Recording, list[str]] | Skipped:
        if restrictions.excludes(key := f"{corpus}/{sources[index].id}"):
            why = _HELD_OUT if key in restrictions.held_out else "It is on an exclusion list."
            return Skipped(key, _EXCLUDED, why)
        notes: list[str] = []
        try:
            recording = read_source(corpus, sources[index], need_audio, labels, notes)
            if need_audio:
                recording = bar_silent_speech(recording, notes)
            return with_word_columns(restrictions.apply(recording)), notes
        except MissingError as error:
            return Skipped(key, error.reason, str(error))
        except InputError as error:
            if settings.reading.strict:
                raise
            return Skipped(key, BROKEN, str(error))

    for corpus in sorted(settings.corpora):
        sources = wanted_sources(settings, corpus, use_preset_split, warnings)
        forks = fork_count(settings.planning_workers, len(sources) // _SOURCES_WORTH_A_FORK)
        missed: list[Skipped] = []
        for result in forked_map(partial(read, corpus, sources), range(len(sources)), forks):
            if not isinstance(result, Skipped):
                recording, notes = result
                recordings.append(recording)
                warnings += notes
            elif result.reason == _EXCLUDED:
                skipped.append(result)
            else:
                missed.append(result)
        warnings += _account_for(corpus, len(sources), missed)
        skipped += missed
    warnings += restrictions.check(recordings, (skip.recording for skip in skipped))
    if held := [skip.recording for skip in skipped if skip.detail == _HELD_OUT]:
        warnings.append(
            f"Left out of training, since the published HEAR very likely tests on them: "
            f"{', '.join(held)}. Only --split all takes them."
        )
    if not recordings:
        causes = warnings[-3:] or [f"{skip.recording}: {skip.detail}" for skip in skipped[:3]]
        raise NothingToReadError(" ".join(["No recording can be used.", *causes]), skipped)
    recordings.sort(key=lambda recording: recording.key)
    language = settle({each.key: _sample_of(each) for each in recordings}, settings)
    reading = Reading(
        recordings=tuple(recordings),
        skipped=tuple(skipped),
        warnings=tuple(warnings),
        language=language.name,
    )
    others = [Skipped(key, "other_language", why) for key, why in language.others.items()]
    return reading.without(others, language.warnings)


def _account_for(corpus: str, total: int, missed: list[Skipped]) -> list[str]:
    """Stops if too much of the corpus is broken, and otherwise says what was left out."""
    broken = [skip for skip in missed if skip.reason == BROKEN]
    # What a partial copy lacks says nothing about the state of the rest.
    present = total - sum(skip.reason == "missing_transcript" for skip in missed)
    if len(broken) > _MAX_BROKEN_SHARE * present:
        count = f"{len(broken)} of {present} {corpus} recordings are broken, which is over a tenth."
        message = broken[0].detail if present == 1 else f"{count} First: {broken[0].detail}"
        raise NothingToReadError(message, missed)
    notes = [f"{skip.recording} is broken and was skipped: {skip.detail}" for skip in broken]
    for reason in sorted({skip.reason for skip in missed} - {BROKEN}):
        alike = [skip for skip in missed if skip.reason == reason]
        notes.append(
            f"{len(alike)} of {total} {corpus} recordings were skipped "
            f"({reason.replace('_', ' ')}). First: {alike[0].detail}"
        )
    return notes


def _sample_of(recording: Recording) -> Sample:
    return Sample.of([each.text for each in recording.utterances], recording.language_tag)


def own_language(settings: Settings, work: Path) -> str | None:
    """The language that `read_corpora` would find, from the transcripts alone.

    With a public corpus it is just the setting, since those take too long to read twice.
    """
    if settings.corpora.keys() & PUBLIC_CORPORA:
        return settings.language
    restrictions, samples = Restrictions(settings, work), {}
    for corpus in sorted(settings.corpora):
        for source in wanted_sources(settings, corpus, use_preset_split=True, warnings=[]):
            with suppress(InputError):  # which reading reports
                if not restrictions.excludes(key := f"{corpus}/{source.id}"):
                    draft = source.read()
                    unattributed = draft.partial_labels and draft.partial_labels.speech
                    texts = [each.text or "" for each in (*draft.utterances, *(unattributed or ()))]
                    if texts:
                        samples[key] = Sample.of(texts, draft.language)
    return settle(samples, settings).name


def wanted_sources(
    settings: Settings, corpus: str, use_preset_split: bool, warnings: list[str]
) -> list[Source]:
    """The corpus's recordings in the chosen split, sorted by id. Adds to `warnings`."""
    split = chosen_split(settings.split)
    folder = expand_home(settings.corpora[corpus])
    reader = CORPORA.find(corpus, settings.plugins)
    catalogue = reader.catalogue(folder, settings.reading)
    warnings += catalogue.warnings
    sources = sorted(catalogue.sources, key=lambda source: source.id)
    if split == "all" or not (split or (use_preset_split and catalogue.has_splits)):
        return sources
    preset_splits = reader.cash_splits if settings.preset == "cash" else reader.hear_splits
    splits = (split,) if split else preset_splits
    wanted = [source for source in sources if source.split in splits]
    if not wanted:
        counts = Counter(source.split or "no split" for source in sources)
        held = ", ".join(f"{count} in {name}" for name, count in sorted(counts.items()))
        warnings.append(
            f"{folder}: no {corpus} recording is in the split {' or '.join(splits)} ({held}). "
            "Choose another with --split, or take everything with --split all."
        )
    return wanted


def read_source(
    corpus: str, source: Source, need_audio: bool, labels: ModelLabels, warnings: list[str]
) -> Recording:
    """Reads one recording, before any rights list is applied. Adds to `warnings`."""
    draft = source.read()
    if need_audio and not draft.audio:
        raise MissingError("missing_audio", f"{draft.audio_hint}.")
    if need_audio:
        for track in draft.audio:
            check_audio(track)
    lengths = [audio_seconds(track.path) for track in draft.audio]
    seconds = int(min(lengths) * 1000 + 1e-6) / 1000 if lengths else None
    # A plan needs no audio, so it is for the build to unpack SPHERE, or to find a file damaged.
    listening = nullcontext() if need_audio else suppress(InputError)
    is_at_hand = need_audio or not any(packed_seconds(track.path) for track in draft.audio)
    with listening:
        if is_at_hand and (seconds or 0) >= 1:
            _mend_sound(draft, seconds or 0)
    apply_labels(draft, f"{corpus}/{source.id}", labels)
    with listening:
        if is_at_hand and draft.audio:
            _find_headsets(draft)
    recording = draft.finish(corpus, source.id, source.split, seconds)
    if not recording.utterances and recording.drops.get("beyond_audio"):
        raise InputError(
            f"{draft.audio[0].path}: ends at {seconds:g} s, before any of its transcript's speech. "
            "Check that the file is whole, and that the times are in seconds."
        )
    warnings += [f"{recording.key}: {warning}" for warning in draft.warnings]
    return recording


def _mend_sound(draft: Draft, seconds: float) -> None:
    """Takes out a DC offset, turns an inverted channel back, and raises very quiet audio."""
    step = seconds / (_PROBES + 2)  # The two ends often hold clicks, or no talk.
    probes = [Span(n * step, n * step + min(step, _PROBE_SECONDS)) for n in range(1, _PROBES + 1)]
    notes, mended = draft.warnings, dict[Track, tuple[Track, ...]]()
    for track in draft.audio:
        name = track.path.name
        if lacks_its_length(track.path):
            notes.append(f"The header of {name} gives no length. It was read to its end.")
        if len(parts := _in_phase(track, probes)) > 1:
            notes.append(f"One channel of {name} is inverted. It was turned back.")
        mended[track] = tuple(_centred(part, probes) for part in parts)
        if mended[track] != parts:
            notes.append(f"{name} has a DC offset. It was taken out.")
    audio = [part for parts in mended.values() for part in parts]
    if (gain := _gain_for_quiet_audio(audio, probes, seconds)) > 1:
        notes.append(f"Its audio is very quiet. It was raised by {6 * log2(gain):.0f} dB.")
    draft.audio = tuple(_louder(track, gain) for track in audio)
    draft.headsets = {
        speaker: _louder(mended.get(track, (track,))[0], gain)
        for speaker, track in draft.headsets.items()
    }


def _in_phase(track: Track, probes: Sequence[Span]) -> tuple[Track, ...]:
    """The track, or its two channels with one turned back if it is inverted.

    An inverted channel would cancel the speech in their mean.
    """
    if track.channel is not None or channel_count(track.path) != 2:
        return (track,)
    halves = Track(track.path, channel=0, gain=0.5), Track(track.path, channel=1, gain=-0.5)
    left, right = (np.concatenate([p - p.mean() for p in _read_spans([h], probes)]) for h in halves)
    is_inverted = left @ right > -_INVERTED_CORRELATION * np.sqrt((left @ left) * (right @ right))
    return halves if is_inverted else (track,)


def _read_spans(tracks: Sequence[Track], spans: Iterable[Span]) -> list[Samples]:
    return [samples for span in spans if len(samples := read_span(tracks, span))]


def _centred(track: Track, probes: Sequence[Span]) -> Track:
    """The track without its DC offset, if it has one.

    A take has no offset, so its slot would stand out, and the take would be made too loud.
    """
    parts = _read_spans([track._replace(gain=1.0)], probes)
    offset = float(np.median([part.mean(dtype=float) for part in parts]))
    level = speech_level(np.concatenate(parts) - np.float32(offset))
    return (
        track._replace(offset=round(offset, 6))
        if abs(offset) > _OFFSET_SHARE * level > 0
        else track
    )


def _gain_for_quiet_audio(tracks: Sequence[Track], probes: Sequence[Span], seconds: float) -> float:
    """The power of two that raises very quiet audio and clips nothing, or else 1.

    Only audio that seems quiet in the probes is read whole.
    """
    if speech_level(np.concatenate(_read_spans(tracks, probes))) > _QUIET:
        return 1
    levels, peak = [], 0.0
    for block in read_blocks(tracks, seconds, _BLOCK_SECONDS):
        levels.append(speech_level(block))
        peak = max(peak, float(np.abs(block).max(initial=0)))
    if not 0 < (level := float(np.percentile(levels, 90))) < _QUIET:
        return 1
    gain = 2.0 ** floor(log2(min(_USUAL / level, 1 / peak)))
    return gain if gain >= _LEAST_GAIN else 1


def _louder(track: Track, gain: float) -> Track:
    return track._replace(gain=track.gain * gain)


def _find_headsets(draft: Draft) -> None:
    """Takes a file's channels as headsets if each speaker is on one of them, as in a call."""
    mix, *others = draft.audio
    if others or draft.headsets or mix.channel is not None:
        return
    if (count := channel_count(mix.path)) < 2:
        return
    spans = defaultdict(list)
    for each in sorted(draft.utterances, key=lambda each: each.start - each.end):  # longest first
        spans[each.speaker].append(Span(each.start, min(each.end, each.start + _PROBE_SECONDS)))
    channels = [Track(mix.path, channel=number, gain=mix.gain / count) for number in range(count)]
    owned = {speaker: _own_channel(channels, own[:_PROBES]) for speaker, own in spans.items()}
    if set(owned.values()) == set(range(count)):
        probes = [own[0] for own in spans.values()]
        channels = [_centred(each, probes) if mix.offset else each for each in channels]
        draft.headsets = {speaker: channels[n] for speaker, n in owned.items() if n is not None}


def _own_channel(channels: Sequence[Track], speech: Sequence[Span]) -> int | None:
    levels = [np.median([part.std() for part in _read_spans([each], speech)]) for each in channels]
    *_, second, loudest = sorted(levels)
    return levels.index(loudest) if loudest > _OWN_CHANNEL * second else None


def summarise(reading: Reading) -> dict[str, Any]:
    """The report that `inspect --json` prints."""
    drops: Counter[str] = Counter()
    markup: Counter[str] = Counter()
    for recording in reading.recordings:
        drops.update(recording.drops)
        markup.update(recording.unknown_markup)
    return {
        "recordings": [_describe(recording) for recording in reading.recordings],
        "drops": dict(sorted(drops.items())),
        "language": reading.language or ENGLISH.name,
        "unknown_markup": dict(markup.most_common(_MOST_MARKUP_LISTED)),
        "skipped": [skip._asdict() for skip in reading.skipped],
        "warnings": list(reading.warnings),
        "checks": {key: each.model_dump() for key, each in reading.checks.items()},
    }


def _describe(recording: Recording) -> dict[str, Any]:
    by_speaker, noisy = defaultdict(list), []
    for utterance in recording.utterances:
        by_speaker[utterance.speaker].append(utterance.span)
        if Mark.NOISE in utterance.marks:
            noisy.append(utterance.span)
    speech = [span for spans in by_speaker.values() for span in union(spans)]
    barred = defaultdict(list)
    for barrier in recording.barriers:
        barred[barrier.reason].append(Span(barrier.start, barrier.end))
    return {
        "id": recording.id,
        "speakers": len(by_speaker),
        "words": sum(map(words_in, recording.utterances)),
        "seconds": recording.seconds,
        "corpus": recording.corpus,
        "split": recording.split,
        "utterances": len(recording.utterances),
        "speech_seconds": _length(speech),
        "overlap_seconds": _length(shared(speech)),
        "noisy_utterances": len(noisy),
        "noisy_seconds": _length(noisy),
        "has_audio": bool(recording.audio),
        "model_labelled": recording.model_labelled,
        "drops": dict(recording.drops),
        "barred_seconds": {reason: _length(spans) for reason, spans in sorted(barred.items())},
    }


def _length(spans: list[Span]) -> float:
    return round(sum(span.seconds for span in union(spans)), 3)
