"""Dropping whole entries until no blind guess beats its due by more than sampling error."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from hearbuild.planning.entries import Entry
from hearbuild.planning.tells import CHANCE
from hearbuild.questions.cues.ranking import Values
from hearbuild.questions.question import Task
from hearbuild.questions.tasks import RULES

_STANDARD_ERRORS = 2.2
_SLACK_ROWS = 1.5
# In a large build a bias this small is beyond sampling error, and still of no use to a solver.
_NEGLIGIBLE = 0.01
# Avoiding a poor option gains less than picking a good one, so a deficit is allowed more room.
_DEFICIT_ROOM = 1.2
# Few counts are plausible, so guessing one cannot be held to chance. It is held to these shares:
# one guess for all rows, and one for each group of rows that read alike.
_COUNT_SHARE = 0.33
_COUNT_SHARE_AMONG_LIKE = 0.37
_ENTRIES_A_BIN = 40
_MOST_BINS = 5
_SHARE_DROPPED_A_ROUND = 0.01

Blame = Callable[[Values], Values | None]
"""Given which entries stay: how much each adds to what is guessable, or None if nothing is."""


def balanced(entries: Sequence[Entry]) -> list[Entry]:
    """The entries that stay, in the order given."""
    by_task: dict[Task, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_task[entry.question.task].append(entry)
    kept: set[Entry] = set()
    for task, own in by_task.items():
        own.sort(key=lambda entry: entry.lot)
        blames = [_blame_for_tells(own)]
        if RULES[task].options == "counts":
            blames.append(_blame_for_counts(own))
        stays = np.ones(len(own), bool)
        while found := [blame for judge in blames if (blame := judge(stays)) is not None]:
            order = np.argsort(-np.where(stays, found[-1].round(9), -np.inf), kind="stable")
            stays[order[: max(int(_SHARE_DROPPED_A_ROUND * stays.sum()), 1)]] = False
        kept.update(entry for entry, is_kept in zip(own, stays, strict=True) if is_kept)
    return [entry for entry in entries if entry in kept]


def _sampling_error(share: float, rows: Values) -> Values:
    """In rows."""
    error: Values = _STANDARD_ERRORS * np.sqrt(share * (1 - share) * rows) + _SLACK_ROWS
    return error


def _blame_for_tells(entries: list[Entry]) -> Blame:
    # Originals are scored alone as well as with their twins, so both views must be in balance.
    # Sums of half floats are exact in double precision, in whatever order they are made.
    tells = np.array([np.r_[e.tells[0], e.tells.sum(axis=0, dtype=float)] for e in entries])
    counted = np.array(
        [np.r_[e.tells[0] != 0, (e.tells != 0).sum(axis=0)] for e in entries], np.int8
    )
    sizes = np.array([entry.row_count for entry in entries])
    in_all = tells.sum(axis=0), counted.sum(axis=0)

    def blame(stays: Values) -> Values | None:
        total, rows = in_all[0] - tells[~stays].sum(axis=0), in_all[1] - counted[~stays].sum(axis=0)
        allowed = np.maximum(_sampling_error(CHANCE, rows), _NEGLIGIBLE * stays.sum())
        excess = total - np.clip(total, -_DEFICIT_ROOM * allowed, allowed)
        over = excess.nonzero()[0]
        return tells[:, over] @ (excess / (rows + 1))[over] / sizes if over.size else None

    return blame


def _blame_for_counts(entries: list[Entry]) -> Blame:
    answers = [(e.answer_idx, *(twin.answer_idx for twin in e.twins)) for e in entries]
    counts = [
        [int(e.question.options[i]) for i in own] for e, own in zip(entries, answers, strict=True)
    ]
    one_hot = np.eye(max(map(max, counts)) + 1)
    views = [one_hot[[own[0] for own in counts]], np.array([one_hot[own].sum(0) for own in counts])]
    groupings = [(np.zeros(len(entries), int), _COUNT_SHARE)]
    groupings += [(groups, _COUNT_SHARE_AMONG_LIKE) for groups in _groups_of_like(entries)]

    def blame(stays: Values) -> Values | None:
        found = []
        for held in views:
            for groups, share in groupings:
                tally = np.zeros((groups.max() + 1, held.shape[1]))
                np.add.at(tally, groups[stays], held[stays])
                # Less one a group, since a solver does not learn from the row that it answers.
                right, rows = np.maximum(tally.max(axis=1) - 1, 0).sum(), tally.sum()
                excess = right - share * rows - _sampling_error(share, rows) + _SLACK_ROWS
                if excess > 0:
                    usual = tally / np.maximum(tally.sum(axis=1, keepdims=True), 1)
                    # Squared, so that the most lopsided groups are thinned first.
                    found.append(excess / rows * (held * usual[groups] ** 2).sum(1) / held.sum(1))
        return np.sum(found, axis=0) if found else None

    return blame


def _groups_of_like(entries: list[Entry]) -> list[Values]:
    """Ways to group the entries: by each cue and each two, always within a corpus.

    The style of a transcript gives away its corpus, and with it the usual count.
    """
    bins = min(len(entries) // _ENTRIES_A_BIN + 1, _MOST_BINS)
    corpora = np.unique([entry.clip.corpus for entry in entries], return_inverse=True)[1]
    binned = [
        np.searchsorted(np.quantile(cue, np.arange(1, bins) / bins, method="lower"), cue)
        for cue in np.array([entry.context for entry in entries]).T
    ]
    crossed = [one * bins + other for one, other in combinations(binned, 2)]
    return [corpora * bins**2 + groups for groups in binned + crossed]
