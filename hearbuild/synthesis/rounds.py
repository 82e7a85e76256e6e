"""Which swaps to try, round by round. Outcomes alone decide it, never timing."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

from hearbuild.planning.plan import ClipPlan, Plan
from hearbuild.planning.selection import clips_to_build, next_swap
from hearbuild.settings.swaps import SwapSettings
from hearbuild.storage.hashing import rng_for
from hearbuild.synthesis.requests import SwapRequest, SwapRequests
from hearbuild.synthesis.swaps import SwapResult
from hearbuild.timeline import Clip, Recording


class Rounds:
    """Each round tries the next swap of every clip that still wants one.

    With `own`, only those recordings' swaps are made. What the release needs of them depends a
    little on how all the others fare, so those are taken to pass as often as these have.
    """

    def __init__(
        self,
        plan: Plan,
        recordings: Mapping[str, Recording],
        settings: SwapSettings,
        own: Container[str] | None = None,
    ) -> None:
        self._plan = plan
        self._book = SwapRequests(recordings, settings.matched_control)
        self._give_up_after = settings.give_up_after
        self._own = own
        self.results: dict[str, SwapResult] = {}
        self.outcomes: dict[str, bool] = {}
        self._failed: Counter[tuple[str, str]] = Counter()
        self._proven: set[tuple[str, str]] = set()

    def is_own(self, clip: Clip) -> bool:
        return self._own is None or clip.recording in self._own

    def run(
        self, attempt: Callable[[Sequence[SwapRequest]], Iterable[SwapResult]]
    ) -> Iterator[SwapResult]:
        """`attempt` may give a round's results in any order. A swap that it leaves out is lost."""
        while clips := clips_to_build(self._plan, self.outcomes):
            orders = [
                order for each in clips if self.is_own(each.clip) and (order := self._next(each))
            ]
            for result in attempt(orders):
                self._record(result)
                yield result
            for order in orders:
                self.outcomes.setdefault(order.swap_id, False)
            self._guess(each for each in clips if not self.is_own(each.clip))

    def _next(self, clip_plan: ClipPlan) -> SwapRequest | None:
        while swap := next_swap(clip_plan, self.outcomes):
            order = self._book.order_for(clip_plan.clip, swap)
            if not self._is_given_up(order):
                return order
            self._record(SwapResult(order, ()))
        return None

    def _guess(self, clips: Iterable[ClipPlan]) -> None:
        passed = sum(self.outcomes[swap_id] for swap_id in self.results)
        pass_rate = (passed + 1) / (len(self.results) + 2)
        for clip_plan in clips:
            if swap := next_swap(clip_plan, self.outcomes):
                self.outcomes[swap.id] = rng_for(swap.id, "guess").random() < pass_rate

    def _record(self, result: SwapResult) -> None:
        order = result.order
        self.results[order.swap_id] = result
        self.outcomes[order.swap_id] = result.winner is not None
        if result.winner:
            self._proven.add(_voice_in_recording(order))
        else:
            self._failed[_voice_in_recording(order)] += 1

    def _is_given_up(self, order: SwapRequest) -> bool:
        voice = _voice_in_recording(order)
        return voice not in self._proven and self._failed[voice] >= self._give_up_after


def _voice_in_recording(order: SwapRequest) -> tuple[str, str]:
    # Counted by recording, so that no recording's rows depend on another's.
    return order.slot.recording, order.references[0].voice
