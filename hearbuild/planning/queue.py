"""The takes of a plan, in one order for all its clips."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from hearbuild.planning.rows import Outcomes, Swap
from hearbuild.planning.shares import Shares, by_turns


class TakeQueue:
    """The best takes come first. Those that a target or a cap leaves out are the spares.

    `ranked` has, for each clip, the questions that each of its swaps should serve there.
    """

    def __init__(self, ranked: Iterable[Mapping[Swap, float]], shares: Shares) -> None:
        served, swaps = defaultdict[str, float](float), dict[str, Swap]()
        for own in ranked:
            for swap, questions in own.items():
                served[swap.id] += questions
                swaps.setdefault(swap.id, swap)
        best_first = sorted(swaps.values(), key=lambda swap: (-swap.worth, swap.id))
        merged = by_turns(best_first, shares, lambda swap: (swap.recipe, served[swap.id]))
        self._served = {swap.id: served[swap.id] for swap in merged}

    def __len__(self) -> int:
        return len(self._served)

    def first(self, questions: float, outcomes: Outcomes) -> set[str]:
        """The ids of the first takes that have not failed, and that should serve so many."""
        chosen = set()
        for name, served in self._served.items():
            if questions <= 0:
                break
            if outcomes.get(name, True):
                chosen.add(name)
                questions -= served
        return chosen
