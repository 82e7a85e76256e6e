"""Whether each label is one voice, and each voice one label.

Every rule compares distances within the recording, so none depends on a speaker model's scale.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.announcements import announcement
from hearbuild.audio.io import read_span
from hearbuild.audio.measures import median_pitch
from hearbuild.corpora.check.ears import clear_stretches
from hearbuild.corpora.check.findings import CROSSED, TWO_LABELS, TWO_VOICES, Finding
from hearbuild.corpora.check.words import NEARBY_SECONDS, with_doubtful
from hearbuild.models import Embedding, Verifier
from hearbuild.timeline import Recording, Span, Utterance

# A piece of clear speech of this length is embedded every so often.
_SHORTEST_SECONDS, _LONGEST_SECONDS, _EVERY_SECONDS = 1.5, 4.0, 10.0
_FEWEST_TO_KNOW_A_VOICE = 3
# The distance between two groups of utterances, over the distance within them.
_ONE_VOICE, _TWO_VOICES, _ALONE = 1.15, 1.6, 2.0
_OF_USUAL_DISTANCE = 0.8  # between the recording's labels, which two voices must also be apart
# A smaller group under this share is a second voice only if its pitch differs by two semitones.
_SECOND_VOICE_SHARE, _SAME_PITCH_OCTAVES, _PITCH_SPANS = 0.3, 2 / 12, 12
# An utterance's distance from its own label, over that from the nearest other.
_STRAY, _AT_HOME = 1.25, 0.9


class Voice(NamedTuple):
    """Clear speech under one label: an embedding for each few seconds, and whose they are."""

    vectors: NDArray[np.float32]
    utterances: tuple[Utterance, ...]
    spans: tuple[Span, ...]

    @classmethod
    def of(cls, heard: Sequence[tuple[Embedding, Utterance, Span]]) -> "Voice":
        """Gathers embeddings, each with the utterance and the span that it was made from."""
        vectors = np.array([vector for vector, _, _ in heard])
        return cls(vectors, tuple(each[1] for each in heard), tuple(each[2] for each in heard))

    @property
    def size(self) -> int:
        """The number of embeddings."""
        return len(self.vectors)

    @property
    def spread(self) -> float:
        """The mean distance between two of its embeddings."""
        total = self.size**2 - float(np.square(self.vectors.sum(axis=0, dtype=float)).sum())
        return max(total / max(self.size * (self.size - 1), 1), 1e-3)

    def distances(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """The mean distance from each of the vectors to this voice's embeddings."""
        return np.asarray(1 - vectors @ self.vectors.mean(axis=0))

    def apart(self, other: "Voice") -> float:
        """The mean distance between this voice's embeddings and another's."""
        return float(self.distances(other.vectors).mean())

    def where(self, wanted: NDArray[np.bool_]) -> "Voice":
        """The part of the voice whose embeddings are `wanted`."""
        utterances = tuple(compress(self.utterances, wanted))
        return Voice(self.vectors[wanted], utterances, tuple(compress(self.spans, wanted)))

    def pitch(self, recording: Recording) -> float | None:
        """The voice's pitch in Hz, from its first few spans. None if it cannot be told."""
        heard = [read_span(recording.audio, span) for span in self.spans[:_PITCH_SPANS]]
        return median_pitch(np.concatenate(heard))


def voices_in(recording: Recording, verifier: Verifier) -> dict[str, Voice]:
    """Embeds each label's clear speech. The embeddings identify people, so none is stored."""
    heard: dict[str, list[tuple[Embedding, Utterance, Span]]] = defaultdict(list)
    for span, utterance in clear_stretches(recording):
        for start in np.arange(span.start, span.end - _SHORTEST_SECONDS, _EVERY_SECONDS).tolist():
            part = Span(start, min(start + _LONGEST_SECONDS, span.end))
            if (vector := verifier.embed(read_span(recording.audio, part))).any():
                heard[utterance.speaker].append((vector, utterance, part))
    return {label: Voice.of(own) for label, own in heard.items()}


def known(voices: dict[str, Voice]) -> dict[str, Voice]:
    """The voices that have enough clear speech to be compared."""
    return {label: own for label, own in voices.items() if own.size >= _FEWEST_TO_KNOW_A_VOICE}


def tells_voices_apart(verifier: Verifier, voices: dict[str, Voice]) -> bool:
    """Whether the speaker model works: one with bad weights takes our narrator for everyone."""
    narrator = verifier.embed(announcement("reference"))[None]
    return any(own.distances(narrator)[0] > _ONE_VOICE * own.spread for own in voices.values())


def mislabelled(recording: Recording, voices: dict[str, Voice]) -> Iterator[Finding]:
    """Finds the utterances whose speaker label is wrong or in doubt.

    Each label keeps its main voice, and each voice its main label. Nothing is relabelled.
    """
    pairs = [one.apart(other) for one, other in combinations(known(voices).values(), 2)]
    usual = float(np.median(pairs)) if pairs else None
    main = {label: _main_voice(own, usual, recording) for label, own in voices.items()}
    twins = dict(_same_voices(main))
    for label, kept in twins.items():
        own = (each for each in recording.utterances if each.speaker == label)
        yield from (Finding.at(each.span, TWO_LABELS, label, kept) for each in own)

    distinct = known({label: own for label, own in main.items() if label not in twins})
    sound, faulty = set(), defaultdict(list)
    for label in sorted(voices.keys() - twins):
        in_main = set(main[label].utterances)
        for utterance, nearest, ratio in _nearest_others(label, voices[label], main, distinct):
            if ratio >= _STRAY:
                faulty[CROSSED, label, nearest].append(utterance)
            elif utterance not in in_main:
                faulty[TWO_VOICES, label, label].append(utterance)
            elif ratio <= _AT_HOME:
                sound.add(utterance)
    sound.difference_update(*faulty.values())
    for (reason, *labels), utterances in sorted(faulty.items(), key=lambda each: -len(each[1])):
        # Labels are crossed for a while, but a second person can speak at any time.
        within = recording.seconds if reason == TWO_VOICES else NEARBY_SECONDS
        for each in with_doubtful(recording, utterances, sound, labels, within):
            sound.add(each)  # so that it gets no second reason
            yield Finding.at(each.span, reason, *sorted(set(labels)))


def _main_voice(voice: Voice, usual: float | None, recording: Recording) -> Voice:
    """The main voice in a label's speech: the larger part, if it splits as two people would.

    `usual` is the typical distance between the recording's labels.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    if voice.size < _FEWEST_TO_KNOW_A_VOICE + 2:
        return voice
    is_first = fcluster(linkage(voice.vectors, "ward"), 2, "maxclust") == 1
    smaller, larger = sorted(map(voice.where, (is_first, ~is_first)), key=lambda part: part.size)
    if smaller.size < 2:
        return voice
    larger, apart = _main_voice(larger, usual, recording), smaller.apart(larger)
    # Several people may share the smaller part, so its own spread counts only if it is tighter.
    within = (larger.spread + min(smaller.spread, larger.spread)) / 2
    least = max(_TWO_VOICES * within, _OF_USUAL_DISTANCE * usual) if usual else _ALONE * within
    if apart < least:
        return voice
    # One person can sound as unlike themselves on another microphone, but keeps their pitch.
    if smaller.size < _SECOND_VOICE_SHARE * voice.size:
        one, other = smaller.pitch(recording), larger.pitch(recording)
        if one and other and abs(np.log2(one / other)) < _SAME_PITCH_OCTAVES:
            return voice
    return larger


def _same_voices(voices: dict[str, Voice]) -> Iterator[tuple[str, str]]:
    """Yields each label that has the voice of another with more speech, with that other."""
    kept: dict[str, Voice] = {}
    for label, own in sorted(voices.items(), key=lambda each: (-each[1].size, each[0])):
        # A few utterances may be near another voice by chance.
        limit = min(_ONE_VOICE, 1.25 - 0.25 / np.sqrt(own.size))
        for name, other in known(kept).items():
            within = (other.spread + own.spread) / 2 if own.size > 2 else other.spread
            if other.apart(own) <= limit * within:
                yield label, name
                break
        else:
            kept[label] = own


def _nearest_others(
    label: str, voice: Voice, main: dict[str, Voice], distinct: dict[str, Voice]
) -> Iterator[tuple[Utterance, str, float]]:
    """For each of a label's vectors: the nearest other label, and how many times nearer it is."""
    others = sorted(distinct.keys() - {label})
    if label not in distinct or not others:
        yield from ((utterance, label, 0.0) for utterance in voice.utterances)
        return
    own, in_main = main[label], set(main[label].utterances)
    # A vector's distance from itself must not count.
    without_itself = [own.size / (own.size - (each in in_main)) for each in voice.utterances]
    home = own.distances(voice.vectors) * without_itself
    away = np.array([distinct[name].distances(voice.vectors) for name in others])
    ratios = home / np.maximum(away.min(axis=0), 1e-3)
    nearest = (others[place] for place in away.argmin(axis=0))
    yield from zip(voice.utterances, nearest, ratios.tolist(), strict=True)
