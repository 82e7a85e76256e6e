"""Leaving out the questions that could be guessed without listening, or that repeat others.

`balanced` drops whole question groups until no blind guess beats chance by more than sampling
error. It mends what the choice of distractors (`bias.py`) leaves over, and what failed takes upset.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, compress

import numpy as np
from threadpoolctl import threadpool_limits

from hearbuild.planning.bias import CHANCE, biases
from hearbuild.planning.rows import QuestionGroup, Twin
from hearbuild.questions.features import Values
from hearbuild.questions.question import LETTERS, Task

# A guess may beat chance by this many standard errors, and this many rows more.
_STANDARD_ERRORS = 2.2
_SLACK_ROWS = 1.5
# In a large build a bias this small is beyond sampling error, and still of no use to a solver.
_NEGLIGIBLE = 0.01
# Avoiding a poor option gains less than picking a good one, so a deficit is allowed more room.
_DEFICIT_ROOM = 1.2
# Few counts are plausible, so guessing one cannot be held to chance. It is held to these shares:
# one guess for all rows, and one for each bin of rows that read alike.
_COUNT_SHARE = 0.33
_COUNT_SHARE_AMONG_LIKE = 0.37
_GROUPS_A_BIN = 40
_MOST_BINS = 5
_SHARE_DROPPED_A_ROUND = 0.01
_GROUPS_A_BATCH = 500  # whose biases are worked out at once

_Check = Callable[[Values], Values | None]
"""Given which groups stay: how much each adds to what is guessable, or None if nothing is."""


def balanced(groups: Sequence[QuestionGroup], fixed: Container[str] = ()) -> list[QuestionGroup]:
    """The groups that stay once each task is balanced, in the order given.

    Those whose ids are `fixed` always stay.
    """
    by_task: dict[str, list[QuestionGroup]] = defaultdict(list)
    for group in groups:
        by_task[group.task].append(group)
    kept: set[QuestionGroup] = set()
    with threadpool_limits(1):
        for own in by_task.values():
            kept.update(_kept(sorted(own, key=lambda group: group.tie_break), fixed))
    return [group for group in groups if group in kept]


def with_varying_counts(
    groups: Sequence[QuestionGroup], tasks: Mapping[str, Task]
) -> list[QuestionGroup]:
    """The groups, less those whose answer is one count throughout a corpus.

    In two-person calls, for example, the speakers need no counting. A twin's count is no variation
    where an original can be asked alone.
    """
    seen = defaultdict[tuple[str, str], set[int]](set)
    for group in groups:
        counts = group.counts[:1] if tasks[group.task].stands_alone else group.counts
        seen[group.clip.corpus, group.task].update(counts)
    return [group for group in groups if len(seen[group.clip.corpus, group.task]) != 1]


def without_repeated_questions(groups: Iterable[QuestionGroup]) -> Iterator[QuestionGroup]:
    """The groups, less those without twins that repeat a question of an overlapping clip.

    They would ask the same about the same utterances, with no take to differ in.
    """
    seen: set[object] = set()
    for group in groups:
        key = (group.clip.recording_id, group.clip.corpus, group.task, group.about)
        if group.twins or not group.about or key not in seen:
            seen.add(key)
            yield group


def without_padding(
    groups: Iterable[QuestionGroup], released: Iterable[QuestionGroup] = ()
) -> Iterator[QuestionGroup]:
    """The groups, less the twins that would only pad the dataset.

    No two hard negatives share their take, their task and the utterances that they quote. Those of
    `released` count as used.
    """
    seen = {_topic(group, twin) for group in released for twin in group.twins}
    for group in groups:
        new = [twin for twin in group.twins if _topic(group, twin) not in seen]
        seen.update([_topic(group, twin) for twin in new])
        if new or not group.twins:
            yield group.with_twins(new)


def _topic(group: QuestionGroup, twin: Twin) -> Hashable:
    return twin.swap.take_id, twin.swap.topic(group.task, group.anchors)


def _kept(groups: list[QuestionGroup], fixed: Container[str]) -> Iterator[QuestionGroup]:
    """Of one task's groups, those left once the most guessable are dropped, a few a round."""
    checks = [_feature_check(groups)]
    if groups[0].counts:
        checks.append(_count_check(groups))
    stays, is_fixed = np.ones(len(groups), bool), np.array([group.id in fixed for group in groups])
    while found := [shares for check in checks if (shares := check(stays)) is not None]:
        shares = found[-1].round(9)
        # Where fixed groups are to blame, the others go only as far as that helps.
        may_go = stays & ~is_fixed & (shares > 0) if is_fixed.any() else stays
        if not may_go.any():
            break
        order = np.argsort(-np.where(may_go, shares, -np.inf), kind="stable")
        count = max(int(_SHARE_DROPPED_A_ROUND * stays.sum()), 1)
        stays[order[: min(count, may_go.sum())]] = False
    return compress(groups, stays.tolist())


def _sampling_error(share: float | Values, rows: Values) -> Values:
    """By how many rows a guess that is right in `share` of so many `rows` may vary by chance."""
    error: Values = _STANDARD_ERRORS * np.sqrt(share * (1 - share) * rows) + _SLACK_ROWS
    return error


def _feature_check(groups: list[QuestionGroup]) -> _Check:
    """A check on the guesses that go by one feature of the options, or by their letter."""
    # Originals are scored alone as well as with their twins, so both views must be in balance.
    # Sums of a few half floats are exact in single precision, and of many in double, in any order.
    batches = (groups[n : n + _GROUPS_A_BATCH] for n in range(0, len(groups), _GROUPS_A_BATCH))
    found, counted = map(np.concatenate, zip(*map(_biases_of, batches), strict=True))
    sizes = np.array([group.row_count for group in groups])
    total, rows = found.sum(axis=0, dtype=float), counted.sum(axis=0)
    stayed = np.ones(len(groups), bool)

    def check(stays: Values) -> Values | None:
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

    return check


def _biases_of(groups: list[QuestionGroup]) -> tuple[Values, Values]:
    """By group: the original's biases, then their sums over all rows; and the rows that count."""
    answers = [answer for group in groups for answer in group.answers]
    ranks = np.frombuffer(b"".join([group.ranks for group in groups]), np.uint8)
    by_feature = biases(ranks.reshape(len(answers), len(ranks) // len(answers)))
    by_letter = np.eye(len(LETTERS), dtype=np.float32)[answers] - np.float32(CHANCE)
    by_row = np.hstack([by_feature, by_letter], dtype=np.float16).astype(np.float32)
    sizes = np.array([group.row_count for group in groups])
    firsts = np.cumsum(sizes) - sizes
    originals, sums = by_row[firsts], by_row[firsts]
    counted = (originals != 0).astype(np.int8)
    for twin in range(1, sizes.max()):
        own = by_row[firsts[sizes > twin] + twin]
        sums[sizes > twin] += own
        counted[sizes > twin] += own != 0
    return np.hstack([originals, sums]), np.hstack([originals != 0, counted], dtype=np.int8)


def _count_check(groups: list[QuestionGroup]) -> _Check:
    """A check on guessing the commonest count: of all rows, or of those that read alike."""
    answers = np.array([count for group in groups for count in group.counts])
    owners = np.repeat(np.arange(len(groups)), [group.row_count for group in groups])
    one_hot = np.eye(answers.max() + 1)
    views = np.stack([one_hot[[group.counts[0] for group in groups]]] * 2)
    views[1] = 0
    np.add.at(views[1], (owners, answers), 1)
    sizes = views.sum(axis=2)
    binnings = np.array([np.zeros(len(groups), int), *_binnings(groups)])
    shares = np.array([_COUNT_SHARE] + [_COUNT_SHARE_AMONG_LIKE] * (len(binnings) - 1))
    # By view, binning, bin and count.
    tallies = np.zeros((len(views), len(binnings), binnings.max() + 1, len(one_hot)))
    tallied = np.zeros(len(groups))

    def check(stays: Values) -> Values | None:
        steps = stays - tallied
        tallied[:] = stays
        view, group, count = (views * steps[:, None]).nonzero()
        cells = (view, np.arange(len(binnings))[:, None], binnings[:, group], count)
        np.add.at(tallies, cells, views[view, group, count] * steps[group])
        # Less one a bin, since a solver does not learn from the row that it answers.
        right, rows = np.maximum(tallies.max(axis=3) - 1, 0).sum(axis=2), tallies.sum(axis=(2, 3))
        excess = right - shares * rows - _sampling_error(shares, rows) + _SLACK_ROWS
        found = []
        for at in zip(*(excess > 0).nonzero(), strict=True):
            usual = tallies[at] / np.maximum(tallies[at].sum(axis=1, keepdims=True), 1)
            # Squared, so that the most lopsided bins are thinned first.
            own = views[at[0]] * (usual**2).take(binnings[at[1]], axis=0)
            found.append(excess[at] / rows[at] * own.sum(1) / sizes[at[0]])
        return np.sum(found, axis=0) if found else None

    return check


def _binnings(groups: list[QuestionGroup]) -> list[Values]:
    """Ways to bin the groups: by each feature and each two, always within a corpus.

    The style of a transcript gives away its corpus, and with it the usual count.
    """
    bins = min(len(groups) // _GROUPS_A_BIN + 1, _MOST_BINS)
    corpora = np.unique([group.clip.corpus for group in groups], return_inverse=True)[1]
    binned = [
        np.searchsorted(np.quantile(feature, np.arange(1, bins) / bins, method="lower"), feature)
        for feature in np.array([group.count_features for group in groups]).T
    ]
    crossed = [one * bins + other for one, other in combinations(binned, 2)]
    return [corpora * bins**2 + each for each in binned + crossed]
