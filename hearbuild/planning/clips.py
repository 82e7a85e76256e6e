"""The stretches of a recording that a question plays: clips, and samples of single voices.

A clip's edges cut no utterance. A voice sample is a few seconds of one person's clean speech, from
outside the clip that it goes with.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from random import Random

from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.questions.question import LETTERS
from hearbuild.settings.groups import ClipSettings
from hearbuild.storage.hashing import digest, rng_for
from hearbuild.timeline import Clip, Excerpt, Recording, Sound, Span, Utterance

_PADDING_SECONDS = 0.25  # before a clip's first utterance and after its last
_LONGEST_SILENCE_SECONDS = 20.0  # that a clip may hold
# Gives the published mean of 93 s under the published limit of 150 s.
_USUAL_SHARE_OF_MAX = 0.6
# The layers of a target are cut for twins, which need many whole sentences in many voices.
_LAYERED_SHARE_OF_MAX = 0.9
# A cut in a full pause is worth missing the usual length by this share of it.
_PAUSE_WORTH = 0.15
# How far into a clip those of further layers start. A layer more moves none of the others.
_LAYER_OFFSETS = (0.5, 0.25, 0.75)
MOST_LAYERS = len(_LAYER_OFFSETS) + 1
# Reasons in a plan's `drops`.
TOO_FEW_SPEAKERS = "clips with too few speakers"
TOO_MANY_SPEAKERS = "clips with too many speakers"


@dataclass(slots=True)
class _Block:
    """Utterances that overlap in a chain, and so cannot be parted."""

    first: int  # indexes of the recording's utterances, as in a slice
    stop: int
    start: float
    end: float
    speakers: set[str]
    lead_in: float = 0.0  # where a clip that opens with it may start
    lead_out: float = 0.0


def cut_clips(
    recording: Recording,
    settings: ClipSettings,
    drops: Counter[str],
    layers: int = 1,
    long_layers: bool = False,
) -> dict[Clip, int]:
    """Cut a recording into clips. Returns them in order, each with its layer.

    The clips of layer 0 follow one another. Each further layer cuts the recording again at other
    points, with a clip that starts inside each of those, so that one take can serve several clips.

    Args:
        drops: Counts what is left out, by reason.
        layers: How many to cut.
        long_layers: Make the further layers' clips longer, so that they overlap within a layer too.
    """
    clips, share = {}, _LAYERED_SHARE_OF_MAX if long_layers else _USUAL_SHARE_OF_MAX
    all_sounds = tuple(recording.sounds)
    for run in _runs(recording, settings, drops):
        first_layer = list(_divide(run, settings, drops))
        layered = _layered(run, first_layer, settings, layers, share)
        for (first, stop), layer in sorted(layered.items()):
            blocks, lost = run[first:stop], Counter[str]() if layer else drops
            start, end = _padded(blocks, settings)
            utterances = recording.utterances[blocks[0].first : blocks[-1].stop]
            speakers = {speaker for block in blocks for speaker in block.speakers}
            sounds = tuple(s for s in all_sounds if s.start <= end and s.end >= start)
            if len(speakers) < settings.min_speakers:
                lost[TOO_FEW_SPEAKERS] += 1
            elif len(speakers) > settings.max_speakers:
                lost[TOO_MANY_SPEAKERS] += 1
            # After cutting, so that the other clips keep their ids when a voice is taken down.
            elif recording.excluded & {*speakers, *(sound.speaker for sound in sounds)}:
                lost["clips with an excluded voice"] += 1
            else:
                clips[_clip(recording, Span(start, end), utterances, sounds)] = layer
    return clips


def clip_at(recording: Recording, span: Span) -> Clip | None:
    """The clip at exactly this span, or None if a barrier or an excluded voice is in it."""
    utterances = tuple(each for each in recording.utterances if each.span.meets(span))
    sounds = tuple(s for s in recording.sounds if s.start <= span.end and s.end >= span.start)
    if any(span.meets(Span(each.start, each.end)) for each in recording.barriers) or (
        recording.excluded & {*(u.speaker for u in utterances), *(s.speaker for s in sounds)}
    ):
        return None
    return _clip(recording, span, utterances, sounds)


def sampled_ids(clip_ids: Iterable[str], seed: int, limit: int | None) -> list[str]:
    """A seeded sample of at most `limit` ids, to which a higher limit only adds."""
    return sorted(clip_ids, key=lambda name: digest(seed, name))[:limit]


def _clip(
    recording: Recording, span: Span, utterances: Sequence[Utterance], sounds: Sequence[Sound]
) -> Clip:
    return Clip(
        corpus=recording.corpus,
        recording_id=recording.id,
        start=span.start,
        end=span.end,
        utterances=utterances,
        sounds=sounds,
        alias=recording.alias,
        salt=recording.salt,
    )


def _blocks(recording: Recording) -> list[_Block]:
    """The recording's utterances in blocks, between which a clip may be cut."""
    blocks: list[_Block] = []
    for index, utterance in enumerate(recording.utterances):
        if blocks and utterance.start < blocks[-1].end:
            blocks[-1].stop = index + 1
            blocks[-1].end = max(blocks[-1].end, utterance.end)
            blocks[-1].speakers.add(utterance.speaker)
        else:
            start, end = utterance.span
            blocks.append(_Block(index, index + 1, start, end, speakers={utterance.speaker}))
    for index, block in enumerate(blocks):
        earliest = (blocks[index - 1].end + block.start) / 2 if index else 0.0
        is_last = index + 1 == len(blocks)
        latest = recording.seconds if is_last else (block.end + blocks[index + 1].start) / 2
        block.lead_in = max(block.start - _PADDING_SECONDS, earliest)
        block.lead_out = min(block.end + _PADDING_SECONDS, latest, recording.seconds)
    return blocks


def _runs(
    recording: Recording, settings: ClipSettings, drops: Counter[str]
) -> Iterator[list[_Block]]:
    """Stretches of talk with no barrier and no long silence in them."""
    run: list[_Block] = []
    for block in _blocks(recording):
        since = run[-1].end if run else block.lead_in
        near = [b for b in recording.barriers if b.start <= block.lead_out and b.end >= since]
        fault = None
        if any(b.start < block.end and b.end > block.start for b in near):
            fault = "utterances at a barrier"
        elif block.start < 0 or block.end > recording.seconds:
            fault = "utterances outside the audio"
        elif block.end - block.start > settings.max_seconds:
            fault = "utterances in talk too long to cut"
        for barrier in near:
            if barrier.end <= block.start:
                block.lead_in = max(block.lead_in, barrier.end)
            elif barrier.start >= block.end:
                block.lead_out = min(block.lead_out, barrier.start)
        is_parted = any(barrier.start < block.start for barrier in near)
        if run and (fault or is_parted or block.start - since > _LONGEST_SILENCE_SECONDS):
            yield run
            run = []
        if fault:
            drops[fault] += block.stop - block.first
        else:
            run.append(block)
    if run:
        yield run


def _divide(
    run: list[_Block], settings: ClipSettings, drops: Counter[str]
) -> Iterator[tuple[int, int]]:
    """The first layer's clips in a run, each as its first block and the one after its last."""
    first = used = 0
    while first < len(run) and used < len(run):
        stop = _best_stop(run, first, settings, _USUAL_SHARE_OF_MAX)
        if stop is None or stop <= used:
            if first >= used:
                drops["utterances in talk too short for a clip"] += (
                    run[first].stop - run[first].first
                )
            first += 1
            continue
        yield first, stop
        used = stop
        if settings.stride is None:
            first = stop
        else:
            due = run[first].start + settings.stride
            first = next((i for i in range(first + 1, len(run)) if run[i].start >= due), len(run))


def _layered(
    run: list[_Block],
    first_layer: list[tuple[int, int]],
    settings: ClipSettings,
    layers: int,
    share: float,
) -> dict[tuple[int, int], int]:
    """The layer of each clip in a run, by its first block and the one after its last."""
    found = dict.fromkeys(first_layer, 0)
    for layer, offset in enumerate(_LAYER_OFFSETS[: layers - 1], start=1):
        for first, stop in first_layer:
            due = run[first].start + offset * (run[stop - 1].end - run[first].start)
            start = next((n for n in range(first + 1, stop) if run[n].start >= due), None)
            end = start and _best_stop(run, start, settings, share)
            if start and end and end > stop:
                found.setdefault((start, end), layer)
    return found


def _best_stop(run: list[_Block], first: int, settings: ClipSettings, share: float) -> int | None:
    """The block before which a clip from `first` should end, or None if none can be cut.

    That is in a pause near `share` of the longest length, or sooner if the clip would hold too many
    speakers.
    """
    usual = max(settings.min_seconds, share * settings.max_seconds)
    costs, speakers = dict[int, float](), set[str]()
    for last in range(first, len(run)):
        if run[last].end - run[first].start > settings.max_seconds:
            break
        speakers |= run[last].speakers
        if len(speakers) > settings.max_speakers and costs:
            break
        seconds = run[last].lead_out - run[first].lead_in
        if seconds < settings.min_seconds + 0.002:  # edges are rounded inwards
            continue
        if last + 1 == len(run):
            return len(run)
        pause = min(run[last + 1].start - run[last].end, 1.0)
        if len(speakers) > settings.max_speakers:
            return last + 1  # The shortest that can be cut is lost, and the next may do.
        strands_the_rest = run[-1].end - run[last + 1].start < settings.min_seconds
        costs[last + 1] = abs(seconds / usual - 1) - _PAUSE_WORTH * pause + strands_the_rest
    return min(costs, key=costs.__getitem__, default=None)


def _padded(blocks: list[_Block], settings: ClipSettings) -> Span:
    """The blocks' span, with as much of the silence round it as the longest length allows."""
    first, last = blocks[0], blocks[-1]
    room = settings.max_seconds - (last.end - first.start)
    before = min(first.start - first.lead_in, max(room / 2, room - (last.lead_out - last.end)))
    after = min(last.lead_out - last.end, room - before)
    # Whole milliseconds, rounded inwards, so that neighbours never share one.
    before, after = (int(seconds * 1000 + 1e-6) / 1000 for seconds in (before, after))
    return Span(round(first.start - before, 3), round(last.end + after, 3))


# A voice sample is this much of one person's clean speech.
_MIN_SAMPLE_SECONDS = 3.0
_MAX_SAMPLE_SECONDS = 10.0
_SAMPLES_KEPT = 12  # for a speaker of a recording, so that some lie outside any clip


def samples_of(speech: CleanSpeech, recording: Recording, speaker: str) -> list[Excerpt]:
    """A speaker's voice samples, spread over the recording.

    They are whole stretches of clean speech where there are enough, else cut or joined ones as
    well.
    """
    stretches = speech.spans(speaker)
    whole = [s for s in stretches if _MIN_SAMPLE_SECONDS <= s.seconds <= _MAX_SAMPLE_SECONDS]
    found: list[tuple[Span, ...]] = [(span,) for span in whole]
    if len(found) < _SAMPLES_KEPT // 3:
        found += [
            (Span(span.start, round(span.start + _MAX_SAMPLE_SECONDS - 0.001, 3)),)
            for span in stretches
            if span.seconds > _MAX_SAMPLE_SECONDS
        ]
        found += _joined([span for span in stretches if span.seconds < _MIN_SAMPLE_SECONDS])
    step = max(len(found) // _SAMPLES_KEPT, 1)
    return [Excerpt(recording.key, speaker, spans) for spans in found[::step]]


def _joined(scraps: Sequence[Span]) -> Iterator[tuple[Span, ...]]:
    spans: list[Span] = []
    for scrap in scraps:
        spans.append(scrap)
        if sum(span.seconds for span in spans) >= _MIN_SAMPLE_SECONDS:
            yield tuple(spans)
            spans = []


class VoiceBank:
    """The voice samples of every recording, from which a clip's questions get theirs.

    Where a corpus's speaker ids hold across recordings, a clip may borrow voices from the others of
    its split.
    """

    def __init__(self) -> None:
        self._samples: dict[str, dict[str, list[Excerpt]]] = {}
        self._lenders: dict[tuple[str, str | None], dict[str, list[Excerpt]]] = defaultdict(dict)
        self._first_reference: dict[tuple[object, str], str] = {}  # by pool and speaker
        self._has_reference: set[tuple[str, str]] = set()
        self._pool_of: dict[str, tuple[str, str | None]] = {}
        self._sexes: dict[str, Mapping[str, str]] = {}

    def add(self, recording: Recording) -> None:
        """Find the recording's samples, and who in it has enough speech to be cloned."""
        speech = CleanSpeech(recording)
        speakers = dict.fromkeys(utterance.speaker for utterance in recording.utterances)
        samples = {speaker: samples_of(speech, recording, speaker) for speaker in speakers}
        self._samples[recording.key] = samples
        self._sexes[recording.key] = recording.sexes
        self._has_reference |= {
            (recording.key, s) for s in speakers if speech.has_reference(s, None)
        }
        # With ids local to a recording, a voice from elsewhere could be one of this clip's own.
        if recording.global_speakers:
            pool = self._pool_of[recording.key] = (recording.corpus, recording.split)
            for speaker, excerpts in samples.items():
                if excerpts:
                    self._lenders[pool].setdefault(speaker, []).append(excerpts[0])
                if (recording.key, speaker) in self._has_reference:
                    self._first_reference.setdefault((pool, speaker), recording.key)

    def reference_for(self, clip: Clip, speaker: str) -> str | None:
        """The key of a recording with enough speech to clone this person, if there is one.

        It is the clip's own, or else another of its split.
        """
        if (clip.recording, speaker) in self._has_reference:
            return clip.recording
        return self._first_reference.get((self._pool_of.get(clip.recording), speaker))

    def labels(self, clip: Clip) -> dict[str, str]:
        """Each of the recording's speakers' labels in this clip. Those not in it are `X1`..."""
        outside = [name for name in self._samples[clip.recording] if name not in clip.labels]
        return clip.labels | {name: f"X{number}" for number, name in enumerate(outside, start=1)}

    def voices(self, clip: Clip, seed: int) -> dict[str, Excerpt]:
        """A sample by label: the clip's speakers, the recording's others, then borrowed voices."""
        rng = rng_for(seed, clip.id, "voices")
        start, end = clip.span
        labels = self.labels(clip)
        voices = {}
        for speaker in sorted(labels, key=lambda name: (name not in clip.labels, rng.random())):
            usable = [
                excerpt
                for excerpt in self._samples[clip.recording][speaker]
                if excerpt.spans[-1].end <= start or excerpt.spans[0].start >= end
            ]
            if usable:
                voices[labels[speaker]] = rng.choice(usable)
        taken = len(labels) - len(clip.labels)
        borrowed = self._borrow(clip, len(LETTERS) - len(voices), rng)
        return voices | {f"X{n}": excerpt for n, excerpt in enumerate(borrowed, start=taken + 1)}

    def sexes(self, clip: Clip, voices: Mapping[str, Excerpt]) -> dict[str, str]:
        """Each voice's sex by label, as far as the corpus says. `voices` are the clip's."""
        people = {label: (clip.recording, name) for name, label in self.labels(clip).items()}
        people |= {label: (each.recording, each.speaker) for label, each in voices.items()}
        found = {label: self._sexes[key].get(name) for label, (key, name) in people.items()}
        return {label: sex for label, sex in found.items() if sex}

    def _borrow(self, clip: Clip, count: int, rng: Random) -> list[Excerpt]:
        if count <= 0 or clip.recording not in self._pool_of:
            return []
        lenders = self._lenders[self._pool_of[clip.recording]]
        strangers = list(filterfalse(self._samples[clip.recording].__contains__, lenders))
        chosen = rng.sample(strangers, min(count, len(strangers)))
        return [rng.choice(lenders[name]) for name in chosen]
