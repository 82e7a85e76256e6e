"""Answering a question by ear. Nothing that reaches this module names a speaker or an answer.

Each utterance is embedded, the utterances are clustered into speakers, and the prompt's voices are
matched to the clusters. The task's own `answer` then reads the timeline that results.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.io import Samples, sample_at
from hearbuild.cache import audio_digest
from hearbuild.models import Embedding, Verifier
from hearbuild.questions.question import LETTERS, Question, answer
from hearbuild.timeline import Timeline, Turn

# Each prompt is clustered so many times, with another threshold and other noise on each similarity.
# The share of hearings that agree shows how hard a row is.
_HEARINGS = 64
REFERENCE = "reference"
# A shorter utterance embeds too poorly to found a cluster, so it only joins one.
_FOUNDING_SECONDS = 1.5
_LEAST_CLEAR_SECONDS = 0.5  # With less than this free of overlap, the whole utterance is embedded.
_SHORTEST = sample_at(0.25)  # samples that are embedded at all

_Matrix = NDArray[np.float64]


class UnlabelledUtterance(NamedTuple):
    """An utterance's times and words, without its speaker."""

    start: float
    end: float
    text: str


class Doubt(NamedTuple):
    """How one speaker model's cosine similarities are read."""

    threshold: float  # two clusters that are nearer than this are one speaker
    spread: float  # the standard deviation of the threshold, and of each similarity, by hearing


class Choice(NamedTuple):
    """The option that the listener picks, and how sure it is."""

    pick: int | None  # None if no hearing gave one right option
    margin: float  # the pick's share of the hearings, less the runner-up's


class Embeddings:
    """Embeds equal samples once, in however many rows and clips they occur."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._known: dict[str, Embedding] = {}

    def __len__(self) -> int:
        return len(self._known)

    def similarities(self, stretches: Sequence[Samples]) -> _Matrix:
        """The cosine similarity of every two stretches. One with no speech has 0 throughout."""
        vectors = {n: self._of(each) for n, each in enumerate(stretches) if len(each) >= _SHORTEST}
        matrix = np.zeros((len(stretches), len(stretches)))
        if vectors:
            stacked = np.stack(list(vectors.values()))
            matrix[np.ix_(list(vectors), list(vectors))] = stacked @ stacked.T
        return matrix

    def _of(self, samples: Samples) -> Embedding:
        if (key := audio_digest(samples)) not in self._known:
            self._known[key] = self._verifier.embed(samples)
        return self._known[key]


@dataclass(frozen=True)
class Hearings:
    """The timelines that one prompt was heard as, and how often each."""

    timelines: Counter[Timeline]

    @classmethod
    def of(
        cls,
        utterances: Sequence[UnlabelledUtterance],
        clip: Samples,
        voices: dict[str, Samples],
        embeddings: Embeddings,
        doubt: Doubt,
    ) -> "Hearings":
        """Hears one prompt many times over, and counts the timelines that result.

        `voices` are those that are played after the clip: `REFERENCE`, or the options by letter.
        """
        together = np.array([[_overlap(one, other) for other in utterances] for one in utterances])
        stretches = [_clearest(clip, each, utterances) for each in utterances]
        similarities = embeddings.similarities([*stretches, *voices.values()])
        seconds = [
            len(each) / sample_at(1) * (similarities[n, n] > 0) for n, each in enumerate(stretches)
        ]
        founders = np.flatnonzero(np.array(seconds) >= min(_FOUNDING_SECONDS, max(seconds)))
        labellings = Counter(
            _speakers(noisy, threshold, founders, together, list(voices))
            for noisy, threshold in _perturbed(similarities, doubt)
        )
        timelines = {
            tuple(Turn(s, *u) for s, u in zip(speakers, utterances, strict=True)): times
            for speakers, times in labellings.items()
        }
        return cls(Counter(timelines))

    def choose(self, question: Question) -> Choice:
        """The option that most hearings give. The question must come from `without_speakers`."""
        votes = Counter[int]()
        for timeline, times in self.timelines.items():
            if (option := answer(question, timeline)) is not None:
                votes[option] += times
        (pick, most), (_, second) = [*votes.most_common(2), (None, 0), (None, 0)][:2]
        return Choice(pick, (most - second) / _HEARINGS)


def without_speakers(question: Question) -> Question:
    """The question with each voice named by where it is played, and not by who it is."""
    return replace(
        question,
        reference_speaker=question.reference_speaker and REFERENCE,
        option_speakers=question.option_speakers and tuple(LETTERS),
    )


def _overlap(one: UnlabelledUtterance, other: UnlabelledUtterance) -> bool:
    return one is not other and one.start < other.end and other.start < one.end


def _clearest(
    clip: Samples, utterance: UnlabelledUtterance, utterances: Sequence[UnlabelledUtterance]
) -> Samples:
    """The part of the utterance that nobody talks over, or all of it if that is too short."""
    first = sample_at(utterance.start)
    whole = clip[first : sample_at(utterance.end)]
    is_clear = np.ones(len(whole), dtype=bool)
    for other in utterances:
        if _overlap(utterance, other):
            is_clear[max(sample_at(other.start) - first, 0) : sample_at(other.end) - first] = False
    return whole[is_clear] if is_clear.sum() >= sample_at(_LEAST_CLEAR_SECONDS) else whole


def _perturbed(similarities: _Matrix, doubt: Doubt) -> Iterator[tuple[_Matrix, float]]:
    """The noisy similarities and the threshold of each hearing.

    Every prompt gets the same draws, so that twins differ by their audio alone.
    """
    from scipy.special import ndtri

    thresholds = ndtri((np.arange(_HEARINGS) + 0.5) / _HEARINGS) * doubt.spread + doubt.threshold
    random = np.random.default_rng(0)
    for threshold in thresholds:
        noise = np.triu(random.normal(0, doubt.spread, similarities.shape), 1)
        yield similarities + noise + noise.T, threshold


def _speakers(
    similarities: _Matrix,
    threshold: float,
    founders: NDArray[np.intp],
    together: NDArray[np.bool_],
    voices: Sequence[str],
) -> tuple[str, ...]:
    """A name for each utterance's speaker: that of the voice that its cluster matches, if any."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.optimize import linear_sum_assignment

    count, clusters = len(together), np.zeros(len(founders), dtype=int)
    if len(founders) > 1:
        distances = 1 - similarities[np.ix_(founders, founders)][np.triu_indices(len(founders), 1)]
        tree = linkage(distances.clip(0), "average")
        clusters = fcluster(tree, 1 - threshold, "distance") - 1
    members = np.eye(clusters.max() + 1)[clusters]
    nearness = similarities[:, founders] @ (members / members.sum(axis=0))
    speakers = np.full(count, -1)
    speakers[founders] = clusters
    for index in np.flatnonzero(speakers < 0):
        busy = set(speakers[together[index]])  # nobody talks over themselves
        ranked = np.argsort(-nearness[index])
        speakers[index] = next((each for each in ranked if each not in busy), ranked[0])
    matched = linear_sum_assignment(nearness[count:], maximize=True)
    names = {cluster: voices[voice] for voice, cluster in zip(*matched, strict=True)}
    return tuple(names.setdefault(each, f"speaker {len(names)}") for each in speakers)
