"""The faults that listening to a recording has found, and how they change the recording.

A wrong offset or drift is corrected. Any other fault bars its stretch, and nothing is relabelled.
Silent speech needs no model to find, so every build bars it as it reads the corpus.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ValidationError

from hearbuild.audio.io import read_span
from hearbuild.audio.measures import SILENT_DB, is_within, meeting, scan_of
from hearbuild.corpora.draft import with_word_columns
from hearbuild.errors import InputError
from hearbuild.storage.files import read_jsonl
from hearbuild.timeline import Barrier, Recording, Span, Utterance, Word

# A noise gate silences pauses too, so a silence counts only if it leaves no room for the words.
_LEAST_SECONDS_A_WORD = 0.1
# Word times are not exact enough to trust against a shorter one.
_WORD_SWALLOWING_SECONDS = 1.0
_PROBES = 5  # utterances that are read to say why a whole recording is silent


# The reasons, as they are stored in logs and manifests.
SILENT_AUDIO = "silent_audio"
WRONG_WORDS = "wrong_words"
WRONG_TIMES = "wrong_times"
TWO_LABELS = "one_voice_two_labels"
TWO_VOICES = "two_voices_one_label"
CROSSED = "crossed_labels"
NO_WORDS = "speech_without_words"
NO_SPEECH = "words_without_speech"
CLIPPING = "clipping"
DROWNED = "drowned_speech"
_RETIMED = "times_corrected"
_NOT_CHECKED = "not_checked"

MEANINGS = {
    WRONG_WORDS: "the audio has other words than the transcript",
    WRONG_TIMES: "the transcript's times do not fit the audio",
    TWO_LABELS: "one voice has two labels",
    TWO_VOICES: "one label has two voices",
    CROSSED: "speech has another speaker's label",
    NO_WORDS: "there is speech that the transcript lacks",
    NO_SPEECH: "the transcript has words where nobody is heard",
    CLIPPING: "the audio is clipped",
    DROWNED: "noise or music drowns the speech",
}
OF_LABELS = frozenset({TWO_LABELS, TWO_VOICES, CROSSED})
OF_TIMES = frozenset({WRONG_WORDS, WRONG_TIMES, NO_SPEECH})

_JOINED_WITHIN_SECONDS = 1.0  # Findings of one kind that lie this near are reported as one.


class Finding(BaseModel, frozen=True):
    """A stretch that stays out of clips and voice samples, in the audio's own time."""

    reason: str
    start: float
    end: float
    speakers: tuple[str, ...] = ()  # the labels at fault; private

    @classmethod
    def at(cls, span: Span, reason: str, *speakers: str) -> Self:
        """A finding over a span, with the labels of the `speakers` at fault, if any."""
        start, end = round(max(span.start, 0), 3), round(span.end, 3)
        return cls(reason=reason, start=start, end=end, speakers=speakers)

    @property
    def span(self) -> Span:
        """The stretch that is barred."""
        return Span(self.start, self.end)


class Retiming(BaseModel, frozen=True):
    """What the transcript puts at `t` seconds is heard at `offset + rate * t`."""

    offset: float = 0.0
    rate: float = 1.0

    def __call__(self, seconds: float) -> float:
        return round(self.offset + self.rate * seconds, 3)

    def most_apart(self, other: "Retiming", seconds: float) -> float:
        """The most that two retimings differ by, in a recording that lasts `seconds`."""
        return max(abs(self(time) - other(time)) for time in (0, seconds))


class Check(BaseModel, frozen=True):
    """What the check found in one recording.

    Its words or its voices go unchecked if it has too little clear speech.
    """

    retiming: Retiming | None = None
    findings: tuple[Finding, ...] = ()
    words_checked: bool = True
    voices_checked: bool = True

    @property
    def is_whole(self) -> bool:
        """Whether both the words and the voices were checked."""
        return self.words_checked and self.voices_checked

    def public(self) -> "Check":
        """A copy that is fit to publish: without the speakers' labels, which may be their names."""
        findings = tuple(each.model_copy(update={"speakers": ()}) for each in self.findings)
        return self.model_copy(update={"findings": findings})

    def applied_to(self, recording: Recording) -> Recording:
        """The recording with its times corrected, and a barrier at each finding.

        A speaker's opt-out is extended to any second label that was found to have their voice.
        """
        mended = retimed(recording, self.retiming) if self.retiming else recording
        return replace(
            barred(mended, self.findings),
            excluded=recording.excluded | self.same_voice_as(recording.excluded),
            unclonable=recording.unclonable | self.same_voice_as(recording.unclonable),
        )

    def same_voice_as(self, labels: Collection[str]) -> set[str]:
        """The other labels that were found to have the voice of one of these."""
        pairs = {each.speakers for each in self.findings if each.reason == TWO_LABELS}
        return {name for pair in pairs if {*pair} & {*labels} for name in pair} - {*labels}

    def log_lines(self) -> Iterator[dict[str, object]]:
        """The lines for `drops.jsonl`.

        They hold no speaker's label. Those are left to `checks.jsonl`, which a takedown prunes.
        """
        for reason, sentence in self.model_copy(update={"findings": ()}).sentences():
            yield {"reason": reason, "detail": sentence}
        for each in self.findings:
            yield each.model_dump(exclude={"speakers"}) | {"detail": MEANINGS[each.reason]}

    def sentences(self, most_times: int | None = None) -> Iterator[tuple[str, str]]:
        """A reason and a sentence for each kind of finding. Each lists up to `most_times` times."""
        if self.retiming:
            offset, drift = self.retiming.offset, (self.retiming.rate - 1) * 100
            change = f"moved by {offset:+.2f} s"
            if drift:
                change += f" and stretched by {drift:+.3g}%"
            yield _RETIMED, f"The transcript's times were {change} to fit the audio."
        by_reason = defaultdict(list)
        for each in self.findings:
            by_reason[each.reason].append(each)
        for reason, own in by_reason.items():
            labels = ", ".join(sorted({speaker for each in own for speaker in each.speakers}))
            times = [f"{_clock(each.start)} to {_clock(each.end)}" for each in own[:most_times]]
            more = f" and {len(own) - len(times):,} more" if len(times) < len(own) else ""
            why = MEANINGS.get(reason, reason) + (f" ({labels})" if labels else "")
            yield reason, f"Left out, since {why}: {', '.join(times)}{more}."
        parts = {"words": self.words_checked, "voices": self.voices_checked}
        if unchecked := " and ".join(part for part in parts if not parts[part]):
            yield _NOT_CHECKED, f"Its {unchecked} were not checked: too little speech is clear."


class CheckLine(BaseModel):
    """A line of a work folder's `checks.jsonl`."""

    recording: str
    transcript: str  # a hash of the one that was checked
    voices: list[str]  # so that a takedown finds the line
    check: Check


def read_checks(path: Path) -> dict[str, CheckLine]:
    """The lines of a `checks.jsonl`, by recording.

    Empty if the file is damaged, since a build makes it again from the cache.
    """
    with suppress(InputError, ValidationError):
        return {line.recording: line for line in map(CheckLine.model_validate, read_jsonl(path))}
    return {}


def coverage(checks: Mapping[str, Check], recordings: Collection[str]) -> str:
    """One or two sentences on how many of a release's recordings were checked."""
    own = [checks[key] for key in recordings if key in checks]
    if not own:
        return "The transcripts were not checked against the audio when this release was built."
    words = sum(each.words_checked for each in own)
    voices = sum(each.voices_checked for each in own)
    noun = "recordings" if len(recordings) > 1 else "recording"
    text = (
        "The transcripts were checked against the audio when this release was built: the words and "
        f"times in {words:,} of {len(recordings):,} {noun}, and the voices in {voices:,}."
    )
    if len(own) == len(recordings) > min(words, voices):
        text += " The rest have too little clear speech."
    return text


def lines_of(checks: Mapping[str, Check], most_times: int | None = None) -> list[tuple[str, str]]:
    """Each recording's sentences beside its name, with what was not checked last."""
    said = [(key, *each) for key in sorted(checks) for each in checks[key].sentences(most_times)]
    return [(key, text) for key, _, text in sorted(said, key=lambda each: each[1] == _NOT_CHECKED)]


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")


def joined(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The findings in order, with neighbours of one kind joined into one."""
    runs: dict[tuple[str, tuple[str, ...]], list[Finding]] = defaultdict(list)
    for each in sorted(findings, key=lambda each: each.start):
        own = runs[each.reason, each.speakers]
        if own and each.start <= own[-1].end + _JOINED_WITHIN_SECONDS:
            own[-1] = own[-1].model_copy(update={"end": max(own[-1].end, each.end)})
        else:
            own.append(each)
    return tuple(sorted((each for own in runs.values() for each in own), key=lambda f: f.span))


def barred(recording: Recording, findings: Iterable[Finding]) -> Recording:
    """The recording with a barrier at each finding."""
    barriers = [Barrier(each.start, each.end, each.reason) for each in findings]
    return replace(recording, barriers=tuple(sorted((*recording.barriers, *barriers))))


def retimed(recording: Recording, at: Retiming) -> Recording:
    """The recording with every time corrected by `at`.

    An utterance that then lies partly outside the audio is dropped, and its stretch is barred.
    """

    def moved(each: Utterance) -> Utterance:
        words = tuple(Word(word.text, at(word.start), at(word.end)) for word in each.words)
        return replace(each, start=at(each.start), end=at(each.end), words=words)

    whole, utterances = recording.seconds, list(map(moved, recording.utterances))
    outside = [each.span for each in utterances if each.start < 0 or each.end > whole]
    # Reading has cut the transcript at the audio's end, which may now lie inside the audio.
    barriers = [Barrier(*span, WRONG_TIMES) for span in (*outside, Span(at(whole), whole))]
    barriers += [  # Silences were matched with the old times.
        each._replace(start=at(each.start), end=at(each.end))
        for each in recording.barriers
        if each.reason != SILENT_AUDIO
    ]
    return with_word_columns(
        replace(
            recording,
            utterances=tuple(each for each in utterances if each.start >= 0 and each.end <= whole),
            sounds=tuple(s._replace(start=at(s.start), end=at(s.end)) for s in recording.sounds),
            barriers=tuple(sorted(b for b in barriers if max(b.start, 0) < min(b.end, whole))),
            drops={why: count for why, count in recording.drops.items() if why != SILENT_AUDIO},
        )
    )


def bar_silent_speech(recording: Recording, warnings: list[str]) -> Recording:
    """The recording with a barrier at each silence in which the transcript has speech.

    No question may be about words that nobody can hear. Adds to `warnings`, and raises `InputError`
    if all of the speech is silent.
    """
    if not (silences := scan_of(recording.audio, recording.seconds).silences):
        return recording
    lost = [utterance for utterance in recording.utterances if _is_lost(utterance, silences)]
    if not lost:
        return recording
    if len(lost) == len(recording.utterances):
        raise InputError(f"{recording.audio[0].path}: {_why_silent(recording)}")
    spans = sorted({span for utterance in lost for span in meeting(silences, utterance.span)})
    warnings.append(
        f"{recording.key}: the audio is silent in {len(lost):,} of its utterances, the first at "
        f"{lost[0].start:g} s. They are in no clip, voice sample or reference."
    )
    return replace(
        recording,
        barriers=tuple(sorted((*recording.barriers, *(Barrier(*s, SILENT_AUDIO) for s in spans)))),
        drops={**recording.drops, SILENT_AUDIO: sum(len(each.text.split()) for each in lost)},
    )


def _is_lost(utterance: Utterance, silences: Sequence[Span]) -> bool:
    """Whether silence leaves the utterance no room for its words, or swallows a timed one."""
    span = utterance.span
    if not (own := meeting(silences, span)):
        return False
    sounding = span.seconds - sum(min(s.end, span.end) - max(s.start, span.start) for s in own)
    needed = min(_LEAST_SECONDS_A_WORD * len(utterance.text.split()), span.seconds / 2)
    long = [silence for silence in own if silence.seconds >= _WORD_SWALLOWING_SECONDS]
    words = (Span(word.start, word.end) for word in utterance.words if word.start < word.end)
    return sounding <= needed or any(is_within(long, word) for word in words)


def _why_silent(recording: Recording) -> str:
    speech = (read_span(recording.audio, span) for span in _longest_speech(recording))
    if peak := max(float(np.abs(samples).max(initial=0)) for samples in speech):
        return (
            f"is below {SILENT_DB:g} dB wherever its transcript has speech: it peaks at "
            f"{peak:.2g}, and full scale is 1. If its samples were scaled wrongly, save it again."
        )
    return "is silent wherever its transcript has speech. Check that it is the right file."


def _longest_speech(recording: Recording) -> list[Span]:
    return sorted((u.span for u in recording.utterances), key=lambda s: -s.seconds)[:_PROBES]
