"""The ways in which one question could be asked: its leads, each with sets of wrong options."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random
from typing import NamedTuple

import numpy as np

from hearbuild.planning.tells import Standings, standings
from hearbuild.questions.drawing import sample
from hearbuild.questions.features.ranking import Indexes
from hearbuild.questions.question import LETTERS, Task
from hearbuild.questions.scene import Change, Lead, Scene
from hearbuild.questions.tasks import RULES, leads_for

TILTED_OPTIONS = ("ranges", "utterances")
GRADED_TASKS = frozenset({Task.QR1, Task.TR1_FIRST, Task.TR1_LAST, Task.TR2})

_LEADS_WEIGHED = 12
_RANGE_LEADS_WEIGHED = 24
_SETS_WEIGHED = 32
_PULLS = np.array([0.0, 1.0, 3.0, 8.0])
_ASIDE = 1.0


class Candidates(NamedTuple):
    leads: list[Lead]  # which the candidates take in turn
    options: Indexes  # items by candidate: the right ones first
    standings: Standings  # by candidate, row and cue


def subjects(lead: Lead, scene: Scene) -> list[object]:
    """Two questions of one task that share any of these are near-duplicates."""
    if lead.phrase:
        return [tuple(scene.phrases[lead.phrase]), *lead.phrase.lower().split()]
    if lead.task in (Task.VCA, Task.QR2):
        return [lead.reference_speaker or lead.rank]
    if lead.task in (Task.CVA, Task.IR):
        return [lead.anchors]
    if lead.anchors:
        return [*enumerate(lead.right), ("anchors", lead.anchors)]
    return [lead.task]


def outlook(lead: Lead, change: Change) -> float:
    """From 0 to 1: a rule of thumb for how well a lead of a graded task outlasts balancing."""
    if lead.task is Task.QR1:
        return min(0.25 * sum(lead.right) - 0.5, 1.0)
    # The wrong options of these tasks are in order.
    if lead.task is Task.TR1_LAST:
        cover = len(lead.wrong) - bisect_right(lead.wrong, max(lead.right))
    else:
        cover = bisect_left(lead.wrong, min(lead.right))
    # A blind solver tries the outermost option first, or the re-voiced one.
    return (0.25 + 0.25 * min(cover, 3)) * (0.4 if lead.right[1] == change.utterance else 1)


def lead_groups(
    task: Task, scene: Scene, change: Change | None, count: int, rng: Random
) -> list[list[Lead]]:
    """The leads, dealt into at most `count` groups. Each group can give one question."""
    leads: Iterable[Lead] = leads_for(task, scene, change, rng)
    if RULES[task].options == "ranges":  # they all have the same subject
        return [found] if (found := list(islice(leads, _RANGE_LEADS_WEIGHED))) else []
    if change and task in GRADED_TASKS:
        leads = sorted(leads, key=lambda lead: -outlook(lead, change))
    groups: list[list[Lead]] = [[] for _ in range(count)]
    group_of: dict[object, int] = {}
    dealt = 0
    for lead in islice(leads, _LEADS_WEIGHED):
        own = subjects(lead, scene)
        for subject in own:
            if (group := group_of.get(subject)) is not None:
                break
        else:
            group, dealt = dealt % count, dealt + 1
        groups[group].append(lead)
        for subject in own:
            group_of.setdefault(subject, group)
    return [group for group in groups if group]


def candidates_for(
    leads: list[Lead], scene: Scene, change: Change | None, rng: Random, *, at_random: bool = False
) -> Candidates:
    if at_random or RULES[leads[0].task].options not in TILTED_OPTIONS:
        leads = [rng.choice(leads)] if at_random else leads[:1]
        options = np.array([list(_drawn_evenly(leads[0], rng))])
    elif all(len(lead.right) + len(lead.wrong) == len(LETTERS) for lead in leads):
        options = np.array([(*lead.right, *lead.wrong) for lead in leads])
    else:
        options = _drawn_widely(leads, np.random.default_rng(rng.getrandbits(64)))
    rows = [(0, None), (1, change.utterance)] if change else [(0, None)]
    return Candidates(leads, options, standings(scene, leads, options, rows))


def _drawn_evenly(lead: Lead, rng: Random) -> Iterator[int]:
    yield from lead.right
    yield from sample(lead.wrong, len(LETTERS) - len(lead.right), rng)


def _drawn_widely(leads: list[Lead], generator: np.random.Generator) -> Indexes:
    """Wrong options from anywhere, or from near an answer, an anchor or an edge of the clip.

    Even draws would seldom put one where a blind solver looks first.
    """
    sets, answers = max(_SETS_WEIGHED, len(leads)), len(leads[0].right)
    turns = np.arange(sets) % len(leads)
    size = max([max(*lead.wrong, *lead.right) for lead in leads]) + 1
    barred = np.full((len(leads), size), np.inf)
    barred.put([row * size + item for row, lead in enumerate(leads) for item in lead.wrong], 0)
    edges = _edges(leads[0], size)
    foci = np.array([lead.right + lead.anchors + edges for lead in leads]).take(turns, 0)
    chosen_foci = generator.integers(foci.shape[1], size=(sets, 2))
    pulls = generator.integers(len(_PULLS), size=(sets, 1))
    shifts = generator.random((sets, 2))
    keys = barred.take(turns, 0)
    # In VCA nothing points at a place, and clusters would be a tell of their own.
    if leads[0].task is not Task.VCA:
        two_foci, pull = foci[np.arange(sets)[:, None], chosen_foci], _PULLS.take(pulls)
        # A focus is set a little aside, or an answer would be the middle of its cluster.
        aside = _ASIDE * size * (shifts - 0.5) / np.maximum(pull, 1)
        distances = np.abs(np.arange(size, dtype=float) - (two_foci + aside).T[:, :, None])
        keys += pull * (np.minimum(distances[0], distances[1]) / size)
    keys += generator.random((sets, size))
    wrong = keys.argsort(axis=1)[:, : len(LETTERS) - answers]
    return np.concatenate([foci[:, :answers], wrong], axis=1)


def _edges(lead: Lead, size: int) -> tuple[int, ...]:
    return {Task.TR1_FIRST: (0, 0), Task.TR1_LAST: (size, size)}.get(lead.task, ())
