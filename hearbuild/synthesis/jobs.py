"""The work that a worker process does. Jobs hold paths and spans, never audio or models."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from hearbuild.gates.chain import GateChain, plugin_gates
from hearbuild.gates.gate import GateContext, Thresholds
from hearbuild.models.registry import GateModels, ModelChoice, on_demand
from hearbuild.models.tts.stock import stock_engine
from hearbuild.settings import Settings
from hearbuild.storage.cache import Cache
from hearbuild.synthesis.fit import FITTED_STAGE
from hearbuild.synthesis.synthesizer import Synthesizer

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_BATCH = 8


class Runner(Protocol):
    """Carries out jobs somewhere. It knows nothing of what they are."""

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
    """All that a worker needs to open a `Synthesizer`."""

    models: ModelChoice
    thresholds: Thresholds
    cache: Path
    seed: int
    max_takes: int
    plugins: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Settings, models: ModelChoice, cache: Path) -> "SynthesisSetup":
        thresholds, max_takes = Thresholds.of(settings), settings.swaps.max_takes
        return cls(models, thresholds, cache, settings.seed, max_takes, settings.plugins)

    def open(self, stock_voice: str | None = None, *, load_models: bool = True) -> Synthesizer:
        """A `stock_voice` takes the engine's place."""
        models = self.models
        found = [
            on_demand(weights, models.device, models.threads)
            for weights in (models.engine, models.verifier, models.transcriber)
        ]
        if stock_voice:
            found[0] = stock_engine(models, stock_voice)
        engine, verifier, transcriber = (
            found if load_models else [replace(model, load=_not_stored) for model in found]
        )
        context = GateContext(GateModels(verifier, transcriber), self.thresholds, Cache(self.cache))
        return Synthesizer(
            engine, GateChain(context, plugin_gates(self.plugins)), self.seed, self.max_takes
        )


@dataclass(frozen=True)
class Batch:
    """Requests that one worker carries out together, so that they share Whisper's batches."""

    setup: SynthesisSetup
    make: Callable[[Synthesizer, Sequence[Any]], Sequence[Any]]  # gives a result for each request
    requests: Sequence[Any]
    stock_voice: str | None = None


@dataclass(frozen=True)
class BatchResult:
    results: Sequence[Any]
    calls: dict[str, int]  # results that were not in the cache, by stage
    seconds: float  # spent on those calls
    model_seconds: float  # less the fitting, which runs no model


def make_takes(batch: Batch) -> BatchResult:
    synthesizer = batch.setup.open(batch.stock_voice)
    if not batch.stock_voice:
        synthesizer.sound_check()  # Cached after the first. In each batch, no worker waits for it.
    results, cache = batch.make(synthesizer, batch.requests), synthesizer.cache
    seconds, fitting = sum(cache.stage_seconds.values()), cache.stage_seconds[FITTED_STAGE]
    return BatchResult(results, dict(cache.calls), seconds, seconds - fitting)


def recall_takes(batch: Batch) -> list[Any]:
    """The results of those requests that need no model call."""
    synthesizer = batch.setup.open(batch.stock_voice, load_models=False)
    results: list[Any] = []
    for request in batch.requests:
        with suppress(_NotStoredError):
            results += batch.make(synthesizer, [request])
    return results
