"""The real voices among which a reviewer looks for that of a re-voiced utterance."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hearbuild.errors import InputError
from hearbuild.planning.records import RowRecord, SwapRecord
from hearbuild.storage.files import read_jsonl
from hearbuild.storage.hashing import digest, rng_for
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.log import read_log
from hearbuild.synthesis.requests import VoiceStretches
from hearbuild.timeline import Span, Timeline

STRANGER = "stranger"
"""The label of a voice that is neither in the clip nor the target."""

_MAX_VOICES = 6
_SAMPLE_SECONDS = 8.0
_MIN_SAMPLE_SECONDS = 2.0
_MIN_PIECE_SECONDS = 0.6


@dataclass(frozen=True)
class KnownVoices:
    """Speech from the corpus, for voices of which the clip itself holds too little."""

    target: VoiceStretches
    replaced: VoiceStretches
    stranger: VoiceStretches | None


class LineupVoice(NamedTuple):
    label: str  # the timeline's, or `STRANGER`
    sample: VoiceStretches | tuple[Span, ...]  # from the corpus, or in clip seconds


def take_key(splice: SwapRecord) -> str:
    return digest(splice.utterance, splice.to_speaker, splice.seed, splice.similarity, length=12)


class VoiceIndex:
    """The real speech that the log of takes names."""

    def __init__(self, work: WorkFolder) -> None:
        self._compared: dict[
            object, tuple[VoiceStretches, VoiceStretches]
        ] = {}  # the target, and whom it replaces
        self._speech: dict[str, dict[str, VoiceStretches]] = defaultdict(
            dict
        )  # by recording, then voice
        self._speakers: dict[str, tuple[str, ...]] = {}  # voice ids' endings, by clip
        for line in read_log(work.takes):
            if compared := line.compared:
                # Speech that the engine never heard is the harder test.
                target = compared.held_out or compared.reference
                self._compared |= dict.fromkeys(line.keys, (target, compared.replaced))
                for speech in (compared.reference, compared.replaced):
                    self._speech[speech.recording].setdefault(speech.voice, speech)
        for clip in read_jsonl(work.speakers):
            self._speakers[clip["clip_id"]] = tuple(f"/{s}" for s in clip["speakers"].values())

    def of(self, records: Iterable[RowRecord]) -> dict[str, KnownVoices]:
        known = {}
        for clip_id, splice in {(r.clip_id, r.splice) for r in records if r.splice}:
            key = (clip_id, splice.utterance, splice.seed, splice.similarity)
            if key in self._compared:
                target, replaced = self._compared[key]
                stranger = next(self._strangers(clip_id, target), None)
                known[take_key(splice)] = KnownVoices(target, replaced, stranger)
        return dict(sorted(known.items()))

    def _strangers(self, clip_id: str, target: VoiceStretches) -> Iterator[VoiceStretches]:
        """Without one, a voice from outside the clip could only be the target."""
        if clip_id not in self._speakers:
            return
        # With ids local to a recording, a voice from elsewhere could be the target's own.
        is_local = target.voice.startswith(f"{target.recording}/")
        corpus = target.recording.partition("/")[0]
        others = [key for key in self._speech if key.startswith(f"{corpus}/") and not is_local]
        for recording in (target.recording, *rng_for(clip_id).sample(others, len(others))):
            for voice, speech in self._speech[recording].items():
                if voice != target.voice and not voice.endswith(self._speakers[clip_id]):
                    yield speech


def lineup(record: RowRecord, voices: Mapping[str, KnownVoices]) -> list[LineupVoice]:
    """The target first. Then whom it replaces, a stranger, and the clip's other speakers."""
    splice, timeline = record.splice, record.as_timeline()
    assert splice is not None
    labels = (splice.to_speaker, splice.from_speaker, STRANGER)
    in_clip = {
        speaker: _first_seconds(_alone(timeline, speaker, splice.utterance))
        for speaker in dict.fromkeys(turn.speaker for turn in timeline)
    }
    samples: dict[str, VoiceStretches | tuple[Span, ...]] = {
        speaker: spans
        for speaker, spans in in_clip.items()
        if _seconds(spans) >= _MIN_SAMPLE_SECONDS
    }
    if known := voices.get(take_key(splice)):
        turn = timeline[splice.utterance]
        slot = Span(record.clip_start + turn.start, record.clip_start + turn.end)
        speeches = (known.target, known.replaced, known.stranger)
        for label, speech in zip(labels, speeches, strict=True):
            if speech and (spans := [span for span in speech.spans if not span.meets(slot)]):
                samples.setdefault(label, replace(speech, spans=_first_seconds(spans)))
    samples = {speaker: spans for speaker, spans in in_clip.items() if spans} | samples
    if splice.to_speaker not in samples:
        raise InputError("takes.jsonl no longer lists this swap's voices. Run the build again.")
    order = dict.fromkeys((*labels, *samples))
    return [LineupVoice(label, samples[label]) for label in order if label in samples][:_MAX_VOICES]


def _alone(timeline: Timeline, speaker: str, revoiced: int) -> list[Span]:
    """The speaker's real speech that nobody talks over, longest first."""
    others = [t for n, t in enumerate(timeline) if t.speaker != speaker or n == revoiced]
    pieces = []
    for turn in (t for n, t in enumerate(timeline) if t.speaker == speaker and n != revoiced):
        start = turn.start
        for other in (t for t in others if t.start < turn.end and t.end > turn.start):
            pieces.append(Span(start, other.start))
            start = max(start, other.end)
        pieces.append(Span(start, turn.end))
    long_enough = (piece for piece in pieces if piece.seconds >= _MIN_PIECE_SECONDS)
    return sorted(long_enough, key=lambda piece: -piece.seconds)


def _first_seconds(spans: Sequence[Span]) -> tuple[Span, ...]:
    kept: list[Span] = []
    for span in spans:
        if (left := _SAMPLE_SECONDS - _seconds(kept)) >= _MIN_PIECE_SECONDS:
            kept.append(Span(span.start, min(span.end, span.start + left)))
    return tuple(kept)


def _seconds(spans: Iterable[Span]) -> float:
    return sum(span.seconds for span in spans)
