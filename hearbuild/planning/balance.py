"""Dropping whole entries until no blind guess beats chance by more than sampling error."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hearbuild.planning.entries import Entry
from hearbuild.planning.tells import CHANCE, COUNT_SHARE, is_one_sided
from hearbuild.questions.question import Task

_STANDARD_ERRORS = 2.5
_SLACK_ROWS = 1.0
# In a large build a bias this small is beyond sampling error, and still of no use to a solver.
_NEGLIGIBLE = 0.01
_SHARE_DROPPED_A_ROUND = 0.01


def balanced(entries: Sequence[Entry]) -> list[Entry]:
    """The entries that stay, in the order given."""
    by_task: dict[Task, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_task[entry.question.task].append(entry)
    kept: set[Entry] = set()
    for task, own in by_task.items():
        kept.update(_balance_task(task, sorted(own, key=lambda entry: entry.lot)))
    return [entry for entry in entries if entry in kept]


def _balance_task(task: Task, entries: list[Entry]) -> list[Entry]:
    # Originals are scored alone as well as with their twins, so both views must be in balance.
    totals = np.array([(e.tells[0], e.tells.sum(axis=0, dtype=float)) for e in entries], float)
    counted = np.array([(e.tells[0] != 0, (e.tells != 0).sum(axis=0)) for e in entries], float)
    totals, counted = (table.reshape(len(entries), -1) for table in (totals, counted))
    corpora = sorted({entry.clip.corpus for entry in entries})
    if is_one_sided(task) and len(corpora) > 1:
        # The style of a transcript gives away its corpus, and with it the usual count.
        within = [np.array([[e.clip.corpus == corpus] for e in entries]) for corpus in corpora]
        totals, counted = (
            np.hstack([table, *(table * mask for mask in within)]) for table in (totals, counted)
        )
    share = COUNT_SHARE if is_one_sided(task) else CHANCE
    total, rows = totals.sum(axis=0), counted.sum(axis=0)
    stays = np.ones(len(entries), bool)
    while True:
        error = np.sqrt(share * (1 - share) * rows)
        allowed = np.maximum(_STANDARD_ERRORS * error + _SLACK_ROWS, _NEGLIGIBLE * rows)
        excess = total - np.clip(total, -np.inf if is_one_sided(task) else -allowed, allowed)
        over = np.flatnonzero(np.abs(excess) > 1e-6)
        if not over.size:
            return [entry for entry, is_kept in zip(entries, stays, strict=True) if is_kept]
        blame = np.round(totals[:, over] @ (excess[over] / (error[over] ** 2 + 1)), 9)
        blame[~stays] = -np.inf
        count = min(_SHARE_DROPPED_A_ROUND * stays.sum(), np.abs(excess).max())
        worst = np.argsort(-blame, kind="stable")[: max(int(count), 1)]
        stays[worst] = False
        total -= totals[worst].sum(axis=0)
        rows -= counted[worst].sum(axis=0)
