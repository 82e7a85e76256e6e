"""The second stage: handing the rounds of swaps to the workers."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from hearbuild.errors import BuildError
from hearbuild.pipeline.planning import Planned
from hearbuild.pipeline.progress import Stage
from hearbuild.settings import Settings
from hearbuild.synthesis.funnel import Funnel
from hearbuild.synthesis.jobs import (
    BatchResult,
    Runner,
    SynthesisSetup,
    batches,
    make_swaps,
    recall_swaps,
)
from hearbuild.synthesis.log import write_log
from hearbuild.synthesis.requests import SwapRequest
from hearbuild.synthesis.rounds import Rounds
from hearbuild.synthesis.swaps import SwapResult

_SWAPS_BEFORE_JUDGING = 60


class Swapper:
    """Swaps that are stored already are looked up on `recall_on`, and the rest made on `make_on`.

    Either may be None. Made nowhere, a swap counts as failed.
    """

    def __init__(
        self,
        settings: Settings,
        setup: SynthesisSetup,
        *,
        make_on: Runner | None,
        recall_on: Runner | None = None,
    ) -> None:
        self._settings = settings
        self._setup = setup
        self._make_on = make_on
        self._recall_on = recall_on
        self._deadline = time.monotonic() + 3600 * (settings.max_hours or math.inf)
        self.calls: Counter[str] = Counter()
        self.model_seconds = 0.0  # of all workers together
        self.lost = 0  # swaps that were wanted, and neither stored nor made
        self._made_late = 0
        self.stopped_note: str | None = None

    def run(self, planned: Planned, rounds: Rounds, log: Path, stage: Stage) -> None:
        first_choices = (row for row in planned.first_choice.rows if rounds.is_own(row.clip))
        wanted = len({row.swap.id for row in first_choices if row.swap})
        available = sum(len(each.swaps) for each in planned.plan.clips if rounds.is_own(each.clip))
        # Stored swaps have been paid for, whatever their pass rate.
        floor = 0 if self._recall_on else self._settings.swaps.min_pass_rate
        passed = 0
        try:
            for tried, result in enumerate(rounds.run(self._attempt), start=1):
                passed += result.winner is not None
                pass_rate = (passed + 1) / (tried + 2)
                to_try = min(max(1, wanted - passed) / pass_rate, available - len(rounds.results))
                status = f"{passed} of {wanted} wanted, from {tried} tried"
                stage.update(tried, tried + to_try, status)
                if tried == _SWAPS_BEFORE_JUDGING and passed < tried * floor:
                    self._stop_early(planned, rounds)
                if time.monotonic() > self._deadline:
                    self.stopped_note = (
                        f"Stopped at --max-hours with {passed} of {wanted} swaps. "
                        "Run the build again to go on."
                    )
                    break
        finally:
            write_log(log, rounds.results.values())

    def notes(self) -> Iterator[str]:
        if self.stopped_note:
            yield self.stopped_note
        if self._made_late:
            yield f"{self._made_late} swaps that no shard had made were made while packing."
        if self.lost:
            yield "This release is partial: it leaves out the swaps that are not finished."

    def _attempt(self, orders: Sequence[SwapRequest]) -> Iterator[SwapResult]:
        if runner := self._recall_on:
            missing = {order.swap_id: order for order in orders}
            for done in runner.map(recall_swaps, batches(self._setup, orders, runner.workers)):
                for result in done:
                    del missing[result.order.swap_id]
                    yield result
            orders = list(missing.values())
            if self._make_on:
                self._made_late += len(orders)
            else:
                self.lost += len(orders)
        if orders and (runner := self._make_on):
            for made in runner.map(make_swaps, batches(self._setup, orders, runner.workers)):
                yield from self._counted(made)

    def _counted(self, done: BatchResult) -> tuple[SwapResult, ...]:
        self.calls.update(done.calls)
        self.model_seconds += done.model_seconds
        return done.results

    def _stop_early(self, planned: Planned, rounds: Rounds) -> NoReturn:
        funnel = Funnel.of(planned.first_choice.rows, rounds.results.values(), ())
        raise BuildError(
            f"Stopped early: only {funnel.swaps_passed} swaps passed, under swaps.min_pass_rate="
            f"{self._settings.swaps.min_pass_rate:g}; {funnel.losses()}. `hearbuild calibrate` "
            "shows how the gates treat this corpus. Set the floor to 0 to go on regardless."
        )
