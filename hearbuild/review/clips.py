"""A clip under review: its questions, hashes of how they sound, and the rule that settles each.

Start at `ClipReview`. `lineup` gives the real voices among which a reviewer looks for that of a
re-voiced utterance.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.io import sample_at
from hearbuild.errors import InputError
from hearbuild.planning.rows import RowRecord, SwapRecord
from hearbuild.review.journal import Answer, Event, Lock, Pick, Reviewer, Verdict
from hearbuild.storage.files import read_jsonl
from hearbuild.storage.hashing import digest, rng_for
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.requests import VoiceStretches
from hearbuild.synthesis.take_log import read_log
from hearbuild.timeline import Span, Timeline

_STRANGER = "stranger"
"""The label of a voice that is neither in the clip nor the target."""

_MAX_VOICES = 6  # in a lineup
_SAMPLE_SECONDS = 8.0
_MIN_SAMPLE_SECONDS = 2.0  # with less of a voice in the clip, speech from the corpus is preferred
_MIN_PIECE_SECONDS = 0.6

Pcm = NDArray[np.int16]

Opinion = Literal["approved", "rejected", "unconfirmed"]
"""Unconfirmed: the reviewer found no fault, but did not pick the voice blind."""

Status = Literal["approved", "rejected", "open"]


@dataclass(frozen=True)
class KnownVoices:
    """Speech from the corpus, for voices of which the clip itself holds too little."""

    target: VoiceStretches
    replaced: VoiceStretches
    stranger: VoiceStretches | None


class LineupVoice(NamedTuple):
    """One of the voices that a reviewer can pick, and the speech that is played for it."""

    label: str  # the timeline's, or `_STRANGER`
    sample: VoiceStretches | tuple[Span, ...]  # from the corpus, or in clip seconds


class PromptAudio(NamedTuple):
    """A row's whole audio, decoded."""

    samples: Pcm
    option_lengths: tuple[int, ...]  # of the voices that follow the clip, in samples


@dataclass(frozen=True)
class QueuedClip:
    """A clip's rows as the queue has them, and the means to render their audio."""

    id: str
    records: tuple[RowRecord, ...]  # an original directly before its twins
    voices: Mapping[str, KnownVoices]  # by `_take_key`
    stamp: str  # changes when the records or the files behind their audio do
    render: Callable[[], Mapping[str, PromptAudio]]  # by question id


class ClipSize(NamedTuple):
    """How many questions a clip has, and how many of them have twins."""

    questions: int
    pairs: int

    @classmethod
    def of(cls, records: Iterable[RowRecord]) -> "ClipSize":
        has_twin = {record.group_id: record.swap is not None for record in records}
        return cls(len(has_twin), sum(has_twin.values()))


class RowUnderReview(NamedTuple):
    """One row. An approval names its hashes, and so covers nothing else."""

    record: RowRecord
    hash: str  # of the decoded prompt, the question, the options and the gold answer
    take: str | None  # of the re-voiced utterance, which many questions share


@dataclass(frozen=True)
class ReviewItem:
    """One question with its twins, which is approved or rejected whole."""

    id: str
    versions: tuple[RowUnderReview, ...]  # the original first

    @property
    def record(self) -> RowRecord:
        """The record of the original."""
        return self.versions[0].record

    @property
    def hashes(self) -> frozenset[str]:
        return frozenset(version.hash for version in self.versions)

    @property
    def takes(self) -> tuple[str, ...]:
        """The hashes of the re-voiced utterances in its rows."""
        return tuple(version.take for version in self.versions if version.take)


class Objection(NamedTuple):
    """A reviewer's no: to a question's checks, or to the voice of a take."""

    event: Event  # of the verdict that says it
    take: str | None = None
    take_id: str | None = None  # by which other clips know that take

    @property
    def key(self) -> str:
        return f"{self.event.id}/{self.take or 'checks'}"


@dataclass
class ReviewerDecisions:
    """One reviewer's work on one clip. What they said last counts."""

    choices: dict[str, int | None] = field(default_factory=dict)  # by row hash
    unlocked: set[str] = field(default_factory=set)  # the rows whose choices can still be undone
    picks: dict[str, Pick] = field(default_factory=dict)  # by take
    voice_preserved: dict[str, bool] = field(default_factory=dict)  # by take
    verdicts: list[Verdict] = field(default_factory=list)

    def add(self, event: Event) -> None:
        """Takes in the reviewer's next event."""
        match action := event.action:
            case Answer():
                self.choices |= action.choices
                self.unlocked |= action.choices.keys()
            case Lock():
                self.unlocked.clear()
            case Pick():
                self.picks.setdefault(action.take, action)  # only the first was blind
            case Verdict():
                self.verdicts.append(action)
                self.voice_preserved |= action.voice_preserved

    def verdict(self, item: ReviewItem) -> Verdict | None:
        """The reviewer's latest verdict on a question, if it still fits the question's rows.

        An approval outlives the loss of a twin, and a rejection also the gain of one. A
        rejection also outlives a change to every row, such as a new wording: the id says that the
        same thing is asked, with the same options, so the fault is still there.
        """
        original, *twins = (version.hash for version in item.versions)
        last = next((own for own in reversed(self.verdicts) if own.question_id == item.id), None)
        for verdict in reversed(self.verdicts):
            if False not in verdict.checks:
                if item.hashes.issubset(verdict.rows):
                    return verdict
            elif not item.hashes.isdisjoint(verdict.rows):
                # Whether or not it still holds, it has ended any approval before it.
                same_twin = len(verdict.rows) == 1 or not twins or set(twins) & set(verdict.rows)
                return verdict if original in verdict.rows and same_twin else None
            elif verdict is last:
                return verdict
        return None

    def opinion(self, item: ReviewItem) -> Opinion | None:
        """Where the reviewer stands on a question. None if they are not done with it."""
        verdict = self.verdict(item)
        voices = map(self.voice_preserved.get, item.takes)
        checks = [*(verdict.checks if verdict else [None]), *voices]
        if False in checks:
            return "rejected"
        if None in checks:
            return None
        return "approved" if all(map(self.picked_right, item.takes)) else "unconfirmed"

    def answered_right(self, version: RowUnderReview) -> bool:
        """Whether the reviewer's blind answer to this row was the gold one."""
        return self.choices.get(version.hash) == version.record.answer_idx

    def picked_right(self, take: str) -> bool:
        """Whether the reviewer picked this take's voice blind."""
        return take in self.picks and self.picks[take].right


@dataclass(frozen=True)
class ClipReview:
    """One clip with all that reviewers have said of it."""

    clip: QueuedClip
    items: tuple[ReviewItem, ...]
    events: Sequence[Event]
    overruled: frozenset[str] = frozenset()  # keys of objections

    @cached_property
    def by_reviewer(self) -> dict[Reviewer, ReviewerDecisions]:
        by_reviewer: dict[Reviewer, ReviewerDecisions] = defaultdict(ReviewerDecisions)
        for event in self.events:
            by_reviewer[event.reviewer].add(event)
        return dict(by_reviewer)

    @cached_property
    def opinions(self) -> dict[Reviewer, dict[str, Opinion]]:
        """Each reviewer's opinions by item id, on the items that they are done with."""
        return {
            reviewer: {item.id: found for item in self.items if (found := decisions.opinion(item))}
            for reviewer, decisions in self.by_reviewer.items()
        }

    @cached_property
    def objections(self) -> dict[str, list[Objection]]:
        """The objections made in this clip by item id, whether overruled or not."""
        return {item.id: list(self._objections(item)) for item in self.items}

    def _objections(self, item: ReviewItem) -> Iterator[Objection]:
        for reviewer, decisions in self.by_reviewer.items():
            if (verdict := decisions.verdict(item)) and False in verdict.checks:
                yield Objection(self.event_of(verdict))
            for record, _, take in item.versions:
                if take and record.splice and decisions.voice_preserved.get(take) is False:
                    yield Objection(self.last_on(reviewer, take), take, record.splice.take_id)

    def event_of(self, verdict: Verdict) -> Event:
        """The event that holds this verdict."""
        return next(event for event in self.events if event.action is verdict)

    def last_on(self, reviewer: Reviewer, *takes: str) -> Event:
        """The reviewer's latest verdict on the voice of any of these takes."""
        verdicts = reversed(self.by_reviewer[reviewer].verdicts)
        return self.event_of(next(v for v in verdicts if v.voice_preserved.keys() & takes))

    @cached_property
    def statuses(self) -> dict[str, Status]:
        """Each item's status by this clip alone. `ReviewState.statuses` has the last word."""
        return {item.id: self._status(item) for item in self.items}

    def _status(self, item: ReviewItem) -> Status:
        """Anyone's no stands until it is overruled. Only a person approves."""
        if any(each.key not in self.overruled for each in self.objections[item.id]):
            return "rejected"
        approvers = (r for r, own in self.opinions.items() if own.get(item.id) == "approved")
        if any(r.is_person for r in approvers) and all(map(self.is_confirmed, item.takes)):
            return "approved"
        return "open"

    def is_confirmed(self, take: str) -> bool:
        """Whether people have confirmed a take's voice.

        Most of them picked it blind, one of those found it preserved, and no objection stands.
        """
        picks, objections = self.picks(take), chain.from_iterable(self.objections.values())
        return (
            picks.count(True) > picks.count(False)
            and any(
                own.picked_right(take) and own.voice_preserved.get(take) for own in self._people()
            )
            and all(each.key in self.overruled for each in objections if each.take == take)
        )

    def picks(self, take: str) -> list[bool]:
        """Whether each person who tried picked its voice blind."""
        return [own.picks[take].right for own in self._people() if take in own.picks]

    def overlap(self, item: ReviewItem) -> str | None:
        """The `overlap` label that more than half of the people gave, or else the derived one."""
        verdicts = (decisions.verdict(item) for decisions in self._people())
        votes = Counter(verdict.overlap for verdict in verdicts if verdict and verdict.overlap)
        won = (label for label, count in votes.items() if 2 * count > votes.total())
        return next(won, item.record.overlap)

    def decisions(self, reviewer: Reviewer) -> ReviewerDecisions:
        """One reviewer's work on the clip, which is empty if they have not begun."""
        return self.by_reviewer.get(reviewer) or ReviewerDecisions()

    def _people(self) -> list[ReviewerDecisions]:
        return [decisions for reviewer, decisions in self.by_reviewer.items() if reviewer.is_person]


def items_of(
    records: Iterable[RowRecord], hashes: Iterable[tuple[str, str]]
) -> tuple[ReviewItem, ...]:
    """Groups a clip's rows by question. `hashes` are from `hash_rows`."""
    versions: dict[str, list[RowUnderReview]] = defaultdict(list)
    for record, (row, take) in zip(records, hashes, strict=True):
        versions[record.group_id].append(RowUnderReview(record, row, take or None))
    return tuple(ReviewItem(name, tuple(own)) for name, own in versions.items())


def hash_rows(
    records: Iterable[RowRecord], prompts: Mapping[str, PromptAudio]
) -> list[tuple[str, str]]:
    """Each row's hash, and its take's or an empty one."""
    hashes = []
    for record in records:
        samples, take = prompts[record.question_id].samples, ""
        if splice := record.splice:
            turn = record.timeline[splice.utterance]
            slot = samples[sample_at(turn.start) : sample_at(turn.end)]
            take = digest(_sha256(slot), splice.utterance, splice.to_speaker)
        row = digest(_sha256(samples), record.question, record.options, record.answer_idx)
        hashes.append((row, take))
    return hashes


class VoiceIndex:
    """Finds real speech of each swap's voices, by way of the log of takes."""

    def __init__(self, work: WorkFolder) -> None:
        # By take: speech of the target, and of whom it replaces.
        self._compared: dict[object, tuple[VoiceStretches, VoiceStretches]] = {}
        # By recording, and then by voice.
        self._speech: dict[str, dict[str, VoiceStretches]] = defaultdict(dict)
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
        """The known voices of the takes in these rows, by `_take_key`."""
        known = {}
        for clip_id, splice in {(r.clip_id, r.splice) for r in records if r.splice}:
            key = (clip_id, splice.utterance, splice.seed, splice.similarity)
            if key in self._compared:
                target, replaced = self._compared[key]
                stranger = next(self._strangers(clip_id, target), None)
                known[_take_key(splice)] = KnownVoices(target, replaced, stranger)
        return dict(sorted(known.items()))

    def _strangers(self, clip_id: str, target: VoiceStretches) -> Iterator[VoiceStretches]:
        """Speech of voices from outside the clip, without which such a voice must be the target."""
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
    """The voices among which a reviewer picks that of a row's take.

    The target is first. Then come whom it replaces, a stranger, and the clip's other speakers.
    """
    splice, timeline = record.splice, record.as_timeline()
    assert splice is not None
    labels = (splice.to_speaker, splice.from_speaker, _STRANGER)
    in_clip = {
        speaker: _first_seconds(_alone(timeline, speaker, splice.utterance))
        for speaker in dict.fromkeys(turn.speaker for turn in timeline)
    }
    samples: dict[str, VoiceStretches | tuple[Span, ...]] = {
        speaker: spans
        for speaker, spans in in_clip.items()
        if _seconds(spans) >= _MIN_SAMPLE_SECONDS
    }
    if known := voices.get(_take_key(splice)):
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


def _take_key(splice: SwapRecord) -> str:
    return digest(splice.utterance, splice.to_speaker, splice.seed, splice.similarity, length=12)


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


def _sha256(samples: Pcm) -> str:
    return hashlib.sha256(samples.astype("<i2", copy=False).tobytes()).hexdigest()
