"""Dropping whole entries until no blind guess beats its due by more than sampling error."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, compress

import numpy as np
from threadpoolctl import threadpool_limits

from hearbuild.planning.entries import QuestionGroup
from hearbuild.planning.tells import CHANCE, letter_tells, tells
from hearbuild.questions.features.ranking import Values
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
_ENTRIES_A_BATCH = 500

Blame = Callable[[Values], Values | None]
"""Given which entries stay: how much each adds to what is guessable, or None if nothing is."""


def balanced(entries: Sequence[QuestionGroup]) -> list[QuestionGroup]:
    """The entries that stay, in the order given."""
    by_task: dict[Task, list[QuestionGroup]] = defaultdict(list)
    for entry in entries:
        by_task[entry.task].append(entry)
    kept: set[QuestionGroup] = set()
    with threadpool_limits(1):
        for task, own in by_task.items():
            kept.update(_kept(task, sorted(own, key=lambda entry: entry.lot)))
    return [entry for entry in entries if entry in kept]


def _kept(task: Task, entries: list[QuestionGroup]) -> Iterator[QuestionGroup]:
    blames = [_blame_for_tells(entries)]
    if RULES[task].options == "counts":
        blames.append(_blame_for_counts(entries))
    stays = np.ones(len(entries), bool)
    while found := [blame for judge in blames if (blame := judge(stays)) is not None]:
        order = np.argsort(-np.where(stays, found[-1].round(9), -np.inf), kind="stable")
        stays[order[: max(int(_SHARE_DROPPED_A_ROUND * stays.sum()), 1)]] = False
    return compress(entries, stays.tolist())


def _sampling_error(share: float | Values, rows: Values) -> Values:
    """In rows."""
    error: Values = _STANDARD_ERRORS * np.sqrt(share * (1 - share) * rows) + _SLACK_ROWS
    return error


def _blame_for_tells(entries: list[QuestionGroup]) -> Blame:
    # Originals are scored alone as well as with their twins, so both views must be in balance.
    # Sums of a few half floats are exact in single precision, and of many in double, in any order.
    found, counted = map(np.concatenate, zip(*map(_tells_of, _batches(entries)), strict=True))
    sizes = np.array([entry.row_count for entry in entries])
    total, rows = found.sum(axis=0, dtype=float), counted.sum(axis=0)
    stayed = np.ones(len(entries), bool)

    def blame(stays: Values) -> Values | None:
        gone = (stayed > stays).nonzero()[0]
        stayed[gone] = False
        total[:] -= found[gone].sum(axis=0, dtype=float)
        rows[:] -= counted[gone].sum(axis=0)
        allowed = np.maximum(_sampling_error(CHANCE, rows), _NEGLIGIBLE * stays.sum())
        excess = total - np.clip(total, -_DEFICIT_ROOM * allowed, allowed)
        over = excess.nonzero()[0]
        if not over.size:
            return None
        shares: Values = found[:, over].astype(float) @ (excess / (rows + 1))[over] / sizes
        return shares

    return blame


def _batches(entries: list[QuestionGroup]) -> Iterator[list[QuestionGroup]]:
    return (entries[n : n + _ENTRIES_A_BATCH] for n in range(0, len(entries), _ENTRIES_A_BATCH))


def _tells_of(entries: list[QuestionGroup]) -> tuple[Values, Values]:
    """By entry: the original's tells, then the sums over its rows; and the rows that each is on."""
    answers = [answer for entry in entries for answer in entry.answers]
    standings = np.frombuffer(b"".join([entry.standings for entry in entries]), np.uint8)
    by_cue = tells(standings.reshape(len(answers), len(standings) // len(answers)))
    by_row = np.hstack([by_cue, letter_tells(answers)], dtype=np.float16).astype(np.float32)
    sizes = np.array([entry.row_count for entry in entries])
    firsts = np.cumsum(sizes) - sizes
    originals, sums = by_row[firsts], by_row[firsts]
    counted = (originals != 0).astype(np.int8)
    for twin in range(1, sizes.max()):
        own = by_row[firsts[sizes > twin] + twin]
        sums[sizes > twin] += own
        counted[sizes > twin] += own != 0
    return np.hstack([originals, sums]), np.hstack([originals != 0, counted], dtype=np.int8)


def _blame_for_counts(entries: list[QuestionGroup]) -> Blame:
    answers = np.array([count for entry in entries for count in entry.counts])
    owners = np.repeat(np.arange(len(entries)), [entry.row_count for entry in entries])
    one_hot = np.eye(answers.max() + 1)
    views = np.stack([one_hot[[entry.counts[0] for entry in entries]]] * 2)
    views[1] = 0
    np.add.at(views[1], (owners, answers), 1)
    sizes = views.sum(axis=2)
    groupings = np.array([np.zeros(len(entries), int), *_groups_of_like(entries)])
    shares = np.array([_COUNT_SHARE] + [_COUNT_SHARE_AMONG_LIKE] * (len(groupings) - 1))
    # By view, grouping, group and count.
    tallies = np.zeros((len(views), len(groupings), groupings.max() + 1, len(one_hot)))
    tallied = np.zeros(len(entries))

    def blame(stays: Values) -> Values | None:
        steps = stays - tallied
        tallied[:] = stays
        view, entry, count = (views * steps[:, None]).nonzero()
        cells = (view, np.arange(len(groupings))[:, None], groupings[:, entry], count)
        np.add.at(tallies, cells, views[view, entry, count] * steps[entry])
        # Less one a group, since a solver does not learn from the row that it answers.
        right, rows = np.maximum(tallies.max(axis=3) - 1, 0).sum(axis=2), tallies.sum(axis=(2, 3))
        excess = right - shares * rows - _sampling_error(shares, rows) + _SLACK_ROWS
        found = []
        for at in zip(*(excess > 0).nonzero(), strict=True):
            usual = tallies[at] / np.maximum(tallies[at].sum(axis=1, keepdims=True), 1)
            # Squared, so that the most lopsided groups are thinned first.
            own = views[at[0]] * (usual**2).take(groupings[at[1]], axis=0)
            found.append(excess[at] / rows[at] * own.sum(1) / sizes[at[0]])
        return np.sum(found, axis=0) if found else None

    return blame


def _groups_of_like(entries: list[QuestionGroup]) -> list[Values]:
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
