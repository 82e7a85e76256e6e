"""Which swaps to try, round by round. Outcomes alone decide it, never timing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from hearbuild.planning.planner import Plan
from hearbuild.planning.selection import clips_to_build, next_swap
from hearbuild.settings.voicing import SwapSettings
from hearbuild.swapping.orders import Order, OrderBook
from hearbuild.swapping.takes import SwapResult
from hearbuild.timeline import Recording


class Rounds:
    """Each round tries the next swap of every clip that still wants one."""

    def __init__(
        self, plan: Plan, recordings: Mapping[str, Recording], settings: SwapSettings
    ) -> None:
        self._plan = plan
        self._book = OrderBook(recordings, settings.matched_control)
        self._give_up_after = settings.give_up_after
        self.results: dict[str, SwapResult] = {}
        self.outcomes: dict[str, bool] = {}
        self._failed: Counter[tuple[str, str]] = Counter()
        self._proven: set[tuple[str, str]] = set()

    def run(
        self, attempt: Callable[[Sequence[Order]], Iterable[SwapResult]]
    ) -> Iterator[SwapResult]:
        """`attempt` may give a round's results in any order."""
        while orders := self._next_round():
            for result in attempt(orders):
                self._record(result)
                yield result

    def _next_round(self) -> list[Order]:
        while clips := clips_to_build(self._plan, self.outcomes):
            orders = []
            for clip_plan in clips:
                while swap := next_swap(clip_plan, self.outcomes):
                    order = self._book.order_for(clip_plan.clip, swap)
                    if not self._is_given_up(order):
                        orders.append(order)
                        break
                    self._record(SwapResult(order, ()))
            if orders:
                return orders
        return []

    def _record(self, result: SwapResult) -> None:
        order = result.order
        self.results[order.swap_id] = result
        self.outcomes[order.swap_id] = result.winner is not None
        if result.winner:
            self._proven.add(_voice_in_recording(order))
        else:
            self._failed[_voice_in_recording(order)] += 1

    def _is_given_up(self, order: Order) -> bool:
        voice = _voice_in_recording(order)
        return voice not in self._proven and self._failed[voice] >= self._give_up_after


def _voice_in_recording(order: Order) -> tuple[str, str]:
    # Counted by recording, so that no recording's rows depend on another's.
    return order.slot.recording, order.references[0].voice
