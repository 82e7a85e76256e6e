"""The work that a worker process does. Jobs hold paths and spans, never audio or models."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from hearbuild.gates.judge import Judge
from hearbuild.gates.rules import Thresholds
from hearbuild.models.registry import GateModels, ModelChoice, on_demand
from hearbuild.settings import Settings
from hearbuild.storage.cache import Cache
from hearbuild.synthesis.requests import SwapRequest
from hearbuild.synthesis.sound_check import sound_check
from hearbuild.synthesis.swaps import FITTED_STAGE, SwapResult, Synthesizer

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_BATCH = 8


class Runner(Protocol):
    @property
    def workers(self) -> int: ...

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Results in the order in which they finish."""


class _NotStoredError(Exception):
    pass


def _not_stored() -> Any:
    raise _NotStoredError


@dataclass(frozen=True)
class SynthesisSetup:
    models: ModelChoice
    thresholds: Thresholds
    cache: Path
    seed: int
    max_takes: int

    @classmethod
    def of(cls, settings: Settings, models: ModelChoice, cache: Path) -> "SynthesisSetup":
        return cls(models, Thresholds.of(settings), cache, settings.seed, settings.swaps.max_takes)

    def open(self, *, load_models: bool = True) -> Synthesizer:
        models, cache = self.models, Cache(self.cache)
        found = [
            on_demand(weights, models.device, models.threads)
            for weights in (models.engine, models.verifier, models.transcriber)
        ]
        engine, verifier, transcriber = (
            found if load_models else [replace(model, load=_not_stored) for model in found]
        )
        return Synthesizer(
            engine, Judge(GateModels(verifier, transcriber), self.thresholds, cache), cache
        )


@dataclass(frozen=True)
class SwapBatch:
    setup: SynthesisSetup
    orders: tuple[SwapRequest, ...]


@dataclass(frozen=True)
class BatchResult:
    results: tuple[SwapResult, ...]
    calls: dict[str, int]
    seconds: float  # spent on those calls
    model_seconds: float  # less the fitting, which runs no model


def batches(setup: SynthesisSetup, orders: Sequence[SwapRequest], workers: int) -> list[SwapBatch]:
    """Swaps to one voice go together, so that two workers seldom prepare the same one."""
    ordered = sorted(orders, key=lambda order: (order.references[0].sources, order.swap_id))
    # A GPU wants full batches. On CPUs they shrink towards the end, so that all finish together.
    cut, start = [], 0
    while start < len(ordered):
        work_left = len(ordered) if setup.models.device == "cuda" else (len(ordered) - start) / 2
        size = min(MAX_BATCH, math.ceil(work_left / workers))
        cut.append(SwapBatch(setup, tuple(ordered[start : start + size])))
        start += size
    return sorted(cut, key=_turn)


def _turn(batch: SwapBatch) -> tuple[int, int, str]:
    """Full batches go by a hash, so that the first results are a fair sample of all the voices.

    Of the others the shortest go last, since a round waits for its last swap.
    """
    size = len(batch.orders)
    characters = sum(len(order.text) for order in batch.orders) if size < MAX_BATCH else 0
    return -size, -characters, batch.orders[0].swap_id


def make_swaps(batch: SwapBatch) -> BatchResult:
    setup, synthesizer = batch.setup, batch.setup.open()
    # Cached after the first batch. In each batch, it leaves no worker idle at the start.
    sound_check(synthesizer)
    results = tuple(synthesizer.attempt_all(batch.orders, setup.seed, setup.max_takes))
    cache = synthesizer.cache
    return BatchResult(results, dict(cache.calls), cache.seconds, model_seconds(cache))


def model_seconds(cache: Cache) -> float:
    return sum(spent for stage, spent in cache.stage_seconds.items() if stage != FITTED_STAGE)


def recall_swaps(batch: SwapBatch) -> list[SwapResult]:
    """The swaps of the batch that need no model call."""
    setup, synthesizer = batch.setup, batch.setup.open(load_models=False)
    results = []
    for order in batch.orders:
        with suppress(_NotStoredError):
            results.append(synthesizer.attempt(order, setup.seed, setup.max_takes))
    return results
