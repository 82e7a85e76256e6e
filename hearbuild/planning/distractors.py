"""The ways in which one question could be asked: its proposals, each with sets of distractors.

Many sets are drawn for each question, so that `bias.BiasWeights` can pick among them such that no
feature favours the right option across the task.
"""

import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from random import Random
from typing import NamedTuple

import numpy as np

from hearbuild.parallel import forked_map
from hearbuild.planning.bias import (
    RANKED_OPTIONS,
    BiasWeights,
    Ranks,
    feature_ranks,
    fit_weights,
    gives_nothing_away,
)
from hearbuild.planning.rows import Swap
from hearbuild.plugins import running
from hearbuild.questions.facts import ClipFacts, Revoicing
from hearbuild.questions.features import RIGHT, Cast, Indexes
from hearbuild.questions.question import LETTERS, Proposal, Task, fits_by_proposal, proposals_of
from hearbuild.settings import Settings
from hearbuild.storage.hashing import rng_for
from hearbuild.timeline import Clip

# How many of a task's proposals are considered, for one clip and swap.
_PROPOSALS_USED = 12
_RANGE_PROPOSALS_USED = 24
_SETS_DRAWN = 32  # for each question
# How strongly a set's distractors are drawn towards its two foci. 0 draws them from anywhere.
_PULLS = np.array([0.0, 1.0, 3.0, 8.0])
_AHEAD_OF_ALL = 100  # taken from an item's sort key, so that it is surely drawn
_QUESTIONS_FITTED = 1500  # of each kind
CLIPS_A_BATCH = 16  # that a fork is given at a time

Kind = tuple[str, bool]
"""A task's name, and whether its question has a twin."""
ClipsWithSwaps = Sequence[tuple[Clip, tuple[Swap, ...]]]
_Key = tuple[str, str, str | None]  # a clip's id, a task's name and a swap's id
_Survey = tuple[_Key, bytes | None, list[Ranks]]  # see `OptionSampler._survey`


class OptionSets(NamedTuple):
    """The candidates for one question's five options, of which one set will be asked."""

    proposals: list[Proposal]  # by set
    options: Indexes  # items by set: the right ones first
    ranks: Ranks  # by set, row and feature
    later: list[list[Proposal]]  # for each of the task's further questions
    rng: Random


class OptionSampler:
    """Draws the option sets of each question, and fits the weights that choose among them.

    The fit draws the sets of a task's first question in a clip, so those are kept for later use.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._firsts: dict[_Key, bytes | None] = {}
        self.weights: dict[Kind, BiasWeights] = {}

    def draw(
        self, task: Task, facts: ClipFacts, swap: Swap | None, asked: set[Hashable]
    ) -> Iterator[OptionSets]:
        """The option sets of each question that the swap flips, or that has no twin, in turn.

        Between two questions the caller may draw from the sets' `rng`, and add to `asked` the
        subjects that later questions must avoid.
        """
        if swap is None and not task.stands_alone:
            return
        key = (facts.clip.id, task.name, swap.id if swap else None)
        revoicing = swap.revoicing(facts.clip) if swap else None

        def first_of(questions: list[list[Proposal]], rng: Random) -> OptionSets | None:
            for done, own in enumerate(questions, start=1):
                new = [p for p in own if not asked or asked.isdisjoint(task.subjects(p, facts))]
                if swap and (elsewhere := swap.asked_elsewhere):
                    new = [p for p in new if swap.topic(task.name, p.anchors) not in elsewhere]
                if not new:
                    continue
                new, options = self._options(task, facts, new, rng)
                rows = [(0, None), (1, revoicing)] if swap else [(0, None)]
                ranks = feature_ranks(task, facts, new, options, rows)
                is_safe = gives_nothing_away(ranks) | (not self._settings.questions.balance)
                if kept := is_safe.nonzero()[0].tolist():
                    new = [new[number % len(new)] for number in kept]
                    return OptionSets(new, options[kept], ranks[kept], questions[done:], rng)
            return None

        if key in self._firsts and not asked:
            kept = self._firsts.pop(key)
            sets = pickle.loads(kept) if kept else None
        else:
            rng, most = rng_for(self._settings.seed, *key), self._settings.questions.per_task
            sets = first_of(proposals_by_question(task, facts, revoicing, most, rng), rng)
        while sets:
            yield sets
            sets = first_of(sets.later, sets.rng)

    def fit(
        self,
        tasks: Mapping[Kind, Task],
        sample: ClipsWithSwaps,
        facts_of: Callable[[Clip], ClipFacts],
        forks: int,
    ) -> None:
        """Fit each kind's weights on its first questions, in the sample's order."""
        found = {kind: list[Ranks]() for kind in tasks}

        def has_room(kind: Kind) -> bool:
            return len(found[kind]) < _QUESTIONS_FITTED

        def survey(job: tuple[int, list[Kind]]) -> list[_Survey]:
            (clip, swaps), kinds = sample[job[0]], job[1]
            asked = [(kind, swap) for kind in kinds for swap in (swaps if kind[1] else (None,))]
            facts = facts_of(clip) if asked else None
            return [self._survey(tasks[kind], facts, swap) for kind, swap in asked if facts]

        def fit(kind: Kind) -> BiasWeights:
            with running(tasks[kind]):
                return fit_weights(found[kind])

        jobs = ((index, list(filter(has_room, tasks))) for index in range(len(sample)))
        surveys = chain.from_iterable(forked_map(survey, jobs, forks, CLIPS_A_BATCH))
        for (clip_id, task, swap_id), first, questions in surveys:
            self._firsts[clip_id, task, swap_id] = first
            kind = (task, swap_id is not None)
            # A fork's job may be older than the question that filled its kind.
            if has_room(kind):
                found[kind] += questions
        fitted = [kind for kind in tasks if found[kind]]
        self.weights = dict(zip(fitted, forked_map(fit, fitted, forks), strict=True))

    def _survey(self, task: Task, facts: ClipFacts, swap: Swap | None) -> _Survey:
        """The first question's sets, pickled, and the ranks of every question's."""
        key = (facts.clip.id, task.name, swap.id if swap else None)
        with running(task):
            questions = self.draw(task, facts, swap, set())
            if (first := next(questions, None)) is None:
                return key, None, []
            encoded = pickle.dumps(first)  # before later questions draw from its generator
            return key, encoded, [sets.ranks for sets in (first, *questions)]

    def forget(self) -> None:
        """Free the sets that were kept from the fit, once forks have used them."""
        self._firsts.clear()

    def _options(
        self, task: Task, facts: ClipFacts, proposals: list[Proposal], rng: Random
    ) -> tuple[list[Proposal], Indexes]:
        """The proposals that are used, and a line of five items for each option set."""
        balances = self._settings.questions.balance
        if not balances or task.options not in RANKED_OPTIONS:
            one = proposals[0] if balances else rng.choice(proposals)
            wrong = rng.sample(one.wrong, len(LETTERS) - len(one.right))
            return [one], np.array([(*one.right, *wrong)])
        if all(len(each.right) + len(each.wrong) == len(LETTERS) for each in proposals):
            return proposals, np.array([(*each.right, *each.wrong) for each in proposals])
        generator = np.random.default_rng(rng.getrandbits(64))
        return proposals, _drawn_widely(task, facts.cast, proposals, generator)


def proposals_by_question(
    task: Task, facts: ClipFacts, swap: Revoicing | None, most: int, rng: Random
) -> list[list[Proposal]]:
    """The task's proposals, dealt out to `most` questions, with near-duplicates together."""
    proposals: Iterable[Proposal] = proposals_of(task, facts, swap, rng)
    if swap and task.grades_flips:
        proposals = sorted(proposals, key=lambda proposal: -task.grade(proposal, swap))
    if task.options == "ranges":  # a clip is asked about its ranges once
        return [found] if (found := list(islice(proposals, _RANGE_PROPOSALS_USED))) else []
    questions: list[list[Proposal]] = [[] for _ in range(most)]
    number_of: dict[Hashable, int] = {}
    dealt = 0
    for proposal in islice(proposals, _PROPOSALS_USED):
        subjects = task.subjects(proposal, facts)
        for subject in subjects:
            if (number := number_of.get(subject)) is not None:
                break
        else:
            number, dealt = dealt % most, dealt + 1
        questions[number].append(proposal)
        for subject in subjects:
            number_of.setdefault(subject, number)
    return [own for own in questions if own]


def _drawn_widely(
    task: Task, cast: Cast, proposals: list[Proposal], generator: np.random.Generator
) -> Indexes:
    """Distractors from anywhere, or from near an answer, an anchor or an edge of the clip.

    Even draws would seldom put one where a blind solver looks first. Every speaker who can have a
    contender gets one, before any other distractor is drawn.
    """
    sets, answers = max(_SETS_DRAWN, len(proposals)), len(proposals[0].right)
    turns = np.arange(sets) % len(proposals)
    size = max([max(*proposal.wrong, *proposal.right) for proposal in proposals]) + 1
    barred = np.full((len(proposals), size), np.inf)
    barred.put(
        [row * size + item for row, proposal in enumerate(proposals) for item in proposal.wrong], 0
    )
    edges = task.obvious_places(size)
    foci = np.array([(*each.right, *each.anchors, *edges) for each in proposals]).take(turns, 0)
    chosen_foci = generator.integers(foci.shape[1], size=(sets, 2))
    pulls = generator.integers(len(_PULLS), size=(sets, 1))
    shifts = generator.random((sets, 2))
    keys = barred.take(turns, 0)
    if task.clusters_distractors:
        two_foci, pull = foci[np.arange(sets)[:, None], chosen_foci], _PULLS.take(pulls)
        # A focus is set a little aside, or an answer would be the middle of its cluster.
        aside = size * (shifts - 0.5) / np.maximum(pull, 1)
        distances = np.abs(np.arange(size, dtype=float) - (two_foci + aside).T[:, :, None])
        keys += pull * (np.minimum(distances[0], distances[1]) / size)
    keys += generator.random((sets, size))
    if (
        task.options == "utterances"
        and (fits := fits_by_proposal(task, cast, proposals)) is not None
    ):
        lines = np.arange(sets)[:, None]
        owns = fits.take(np.arange(size), 1).take(turns, 0, mode="wrap") == RIGHT
        by_speaker = np.where(owns, keys[:, :, None], np.inf)
        is_wanted = np.isfinite(by_speaker.min(axis=1)) & ~owns[lines, foci[:, :answers]].any(
            axis=1
        )
        keys[is_wanted.nonzero()[0], by_speaker.argmin(axis=1)[is_wanted]] -= _AHEAD_OF_ALL
    wrong = keys.argsort(axis=1)[:, : len(LETTERS) - answers]
    return np.concatenate([foci[:, :answers], wrong], axis=1)
