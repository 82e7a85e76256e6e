"""Describing a planned swap for a worker: which audio to read, and what to say.

A request holds paths and spans and no audio, so a build can keep them all and send them anywhere.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import accumulate

import numpy as np

from hearbuild.audio.clean_speech import REFERENCE_SECONDS, CleanSpeech
from hearbuild.audio.io import Samples, read_again
from hearbuild.errors import BuildError
from hearbuild.languages.readings import joined
from hearbuild.planning.rows import Swap, Use
from hearbuild.synthesis.splice import gaps_around
from hearbuild.synthesis.takes import Transcript, transcript_of
from hearbuild.timeline import Clip, Excerpt, Recording, Span, Track, source_labels

_MAX_REFERENCES = 4  # of a voice; a trial costs one take for each
_MIN_HELD_OUT_SECONDS = 3.0
_MIN_RIVAL_SECONDS = 1.0  # with less in the clip, a voice is taken from the nearest speech outside
_TRIAL_SECONDS = 5.0  # the length of sentence on which references are best tried
_SURROUNDING_SECONDS = 10.0  # on each side of a slot, for its room tone and its edges
_CROSSTALK_SECONDS = 30.0  # on each side of a slot, in which the worker is told who talks
_RECORDINGS_HELD = 4  # whose clean speech stays in memory


@dataclass(frozen=True)
class VoiceStretches:
    """Where some real speech of one voice lies. Its audio is read only on demand."""

    recording: str
    voice: str
    tracks: tuple[Track, ...]
    spans: tuple[Span, ...]

    @classmethod
    def of(cls, excerpt: Excerpt, recordings: Mapping[str, Recording]) -> "VoiceStretches":
        """Finds an excerpt's audio and voice among the recordings, which are by key."""
        recording = recordings[excerpt.recording]
        voice = recording.voice_id(excerpt.speaker)
        return cls(recording.key, voice, recording.audio, excerpt.spans)

    @property
    def sources(self) -> tuple[str, str]:
        """The labels of its recording and voice, by which a takedown finds what was made of it."""
        return source_labels(self.recording, self.voice)

    def read(self) -> Samples:
        """The spans' audio, one after another."""
        return np.concatenate([read_again(self.tracks, span) for span in self.spans])


@dataclass(frozen=True)
class Crosstalk:
    """What it takes to put the other speakers back over a slot that they talk across."""

    speaker: str  # who is replaced
    headsets: dict[str, Track]  # by speaker
    speech: dict[str, tuple[Span, ...]]  # when each speaker talks


@dataclass(frozen=True)
class SwapRequest:
    """One swap, as a worker is asked to make it."""

    swap_id: str
    clip_id: str
    utterance: int  # its index in the clip
    text: str
    slot: VoiceStretches  # the speech that is replaced
    surroundings: Span  # the slot and some seconds around it, within every clip that uses it
    gaps: tuple[float, float]  # seconds to the transcript's speech before and after the slot
    references: tuple[VoiceStretches, ...]  # of the target, cleanest first
    transcripts: tuple[Transcript, ...]  # of the references
    held_out: VoiceStretches | None  # the target's speech that is in no reference
    replaced: VoiceStretches  # the speaker who is replaced
    rivals: tuple[VoiceStretches, ...] = ()  # each voice of the clip but the target
    trial: tuple[str, float] | None = None  # the target's own words and their length, to try on
    also_in: tuple[tuple[str, int], ...] = ()  # other clips that share the take, and its utterance
    skipped_engines: frozenset[str] = frozenset()  # they keep failing for this voice
    has_spares: bool = False  # another swap can stand in for it
    hears_slot: bool = False  # to check that it says the text, before any take
    crosstalk: Crosstalk | None = None  # only where others talk over the slot
    recorded: VoiceStretches | None = None  # the target really saying the words, used as the take
    control: "SwapRequest | None" = None  # the same slot in its own voice, for the original twin

    def __hash__(self) -> int:
        return hash(self.swap_id)


class SwapRequests:
    """Turns planned swaps into requests.

    Args:
        recordings: By key.
        matched_control: Also ask for each slot in its own voice, for the original twin.
        hear_slots: Have each slot transcribed first, to check that it says its text.
    """

    def __init__(
        self,
        recordings: Mapping[str, Recording],
        matched_control: bool = False,
        hear_slots: bool = False,
    ) -> None:
        self._recordings = recordings
        self._matched_control, self._hear_slots = matched_control, hear_slots
        self._clean_speech = lru_cache(_RECORDINGS_HELD)(lambda key: CleanSpeech(recordings[key]))
        # A voice's references serve many requests, all of which a build keeps.
        self._shared: dict[VoiceStretches, VoiceStretches] = {}
        self._transcript = cache(self._transcript_of)

    def request_for(self, clip: Clip, swap: Swap) -> SwapRequest:
        """The request for one of the clip's swaps, with its matched control if those are on."""
        request = self._request(clip, swap, swap.target_recording, swap.target_speaker)
        request = replace(request, has_spares=swap.has_spares, hears_slot=self._hear_slots)
        if swap.recorded:
            request = replace(request, recorded=self._speech(swap.recorded))
        if not self._matched_control:
            return request
        speaker = clip.utterances[swap.utterance].speaker
        return replace(request, control=self._request(clip, swap, clip.recording, speaker))

    def _request(self, clip: Clip, swap: Swap, recording: str, target: str) -> SwapRequest:
        """The request to say the swap's words as `target`, who speaks in `recording`."""
        utterance = clip.utterances[swap.utterance]
        slot = Excerpt(clip.recording, utterance.speaker, (utterance.span,))
        # The same request comes from whichever of its take's clips asks.
        first, *others = uses = swap.uses or (Use(clip.id, swap.utterance, clip.span),)
        starts, ends = zip(*(use.span for use in uses), strict=True)
        heard_in = Span(min(starts), max(ends))
        clean = self._clean_speech(recording)
        # A reference should hold neither the clip, nor the speech that serves as the take.
        if swap.recorded and target == swap.recorded.speaker:
            references = clean.references(target, swap.recorded.spans[0], swap.recorded.spans[0])
        elif recording == clip.recording:
            references = clean.references(target, heard_in, utterance.span)
        else:
            references = clean.references(target, None, None)
        # With speech to spare, one part is kept from the engine as an independent check.
        references = references[: max(1, min(_MAX_REFERENCES, len(references) - 1))]
        held_out = self._held_out(references, swap.recorded)
        replaced = self._clean_speech(clip.recording).references(utterance.speaker, None, None)
        crosstalk = self._crosstalk(slot)
        heard, voice = self._speech(slot), self._recordings[recording].voice_id(target)
        voices = dict.fromkeys(v for use in uses for v in self._as_heard(clip.recording, use.span))
        return SwapRequest(
            swap_id=swap.id,
            clip_id=first.clip_id,
            utterance=first.utterance,
            text=utterance.spoken or utterance.text,
            slot=replace(heard, tracks=(crosstalk.headsets[slot.speaker],)) if crosstalk else heard,
            surroundings=Span(
                max(*starts, utterance.start - _SURROUNDING_SECONDS),
                min(*ends, utterance.end + _SURROUNDING_SECONDS),
            ),
            gaps=gaps_around(utterance, self._clean_speech(clip.recording).said_in(heard_in)),
            references=tuple(map(self._speech, references)),
            transcripts=tuple(map(self._transcript, references)),
            held_out=self._speech(held_out) if held_out else None,
            replaced=self._speech(replaced[0] if replaced else slot),
            rivals=tuple(rival for rival in map(self._speech, voices) if rival.voice != voice),
            also_in=tuple((use.clip_id, use.utterance) for use in others),
            trial=self._trial(recording, target) if len(references) > 1 else None,
            crosstalk=crosstalk,
        )

    def _as_heard(self, recording: str, clip: Span) -> Iterator[Excerpt]:
        """Each speaker's clean speech in the clip or, if that is too little, nearest to it."""
        clean = self._clean_speech(recording)
        for speaker in dict.fromkeys(each.speaker for each in clean.said_in(clip)):
            spans = sorted(
                clean.spans(speaker),
                key=lambda span: max(0, clip.start - span.start, span.end - clip.end),
            )
            inside = [span for span in spans if span.meets(clip)]
            usable = inside if sum(span.seconds for span in inside) >= _MIN_RIVAL_SECONDS else spans
            before = accumulate((span.seconds for span in usable), initial=0)
            first = [s for s, time in zip(usable, before, strict=False) if time < REFERENCE_SECONDS]
            if first:
                yield Excerpt(recording, speaker, tuple(first))

    def _trial(self, recording: str, speaker: str) -> tuple[str, float]:
        """The words and length of a sentence on which to try the speaker's references.

        It is the same for every clip, and comes from the speech that is kept from the engine.
        """
        kept = self._clean_speech(recording).references(speaker, None, None)[-1]
        span = min(kept.spans, key=lambda span: abs(span.seconds - _TRIAL_SECONDS))
        words = self._transcript(replace(kept, spans=(span,)))
        return joined([word.text for word in words]), round(span.seconds, 3)

    def _transcript_of(self, excerpt: Excerpt) -> Transcript:
        said = self._clean_speech(excerpt.recording).utterances_of(excerpt.speaker)
        return transcript_of(excerpt.spans, said)

    def _crosstalk(self, slot: Excerpt) -> Crosstalk | None:
        """What is needed to rebuild the speech of those who talk over the slot, if any do."""
        clean, span = self._clean_speech(slot.recording), slot.spans[0]
        if clean.is_alone(slot.speaker, span):
            return None
        if not clean.can_rebuild(slot.speaker, span):
            raise BuildError(
                f"{slot.recording}: a swap at {span.start:g} s would erase other speech."
            )
        headsets = dict(self._recordings[slot.recording].headsets)
        return Crosstalk(slot.speaker, headsets, clean.who_talks(span, _CROSSTALK_SECONDS))

    def _held_out(self, references: list[Excerpt], recorded: Excerpt | None) -> Excerpt | None:
        """Some of the target's clean speech that is in no reference, if there is enough."""
        recording, speaker = references[0].recording, references[0].speaker
        given = {span for reference in references for span in reference.spans}
        clean = self._clean_speech(recording)
        if recorded:
            given.update(span for span in clean.spans(speaker) if span.meets(recorded.spans[0]))
        for other in clean.references(speaker, None, None):
            if given.isdisjoint(other.spans):
                return other
        rest = Excerpt(recording, speaker, tuple(s for s in clean.spans(speaker) if s not in given))
        return rest if rest.seconds >= _MIN_HELD_OUT_SECONDS else None

    def _speech(self, excerpt: Excerpt) -> VoiceStretches:
        speech = VoiceStretches.of(excerpt, self._recordings)
        return self._shared.setdefault(speech, speech)
