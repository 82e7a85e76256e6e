"""The work that a worker process does. Jobs hold paths and spans, never audio or models."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from hearbuild.gates.chain import GateChain, plugin_gates
from hearbuild.gates.gate import GateContext, Thresholds
from hearbuild.languages import find_language
from hearbuild.models.registry import GateModels, Model, ModelChoice, on_demand
from hearbuild.models.tts.stock import stock_engine
from hearbuild.settings import Settings
from hearbuild.storage.cache import Cache
from hearbuild.synthesis.fit import FITTED_STAGE
from hearbuild.synthesis.synthesizer import Synthesizer

Job = TypeVar("Job")
JobResult = TypeVar("Result")

MAX_BATCH = 8


class Runner(Protocol):
    """Carries out jobs somewhere. It knows nothing of what they are."""

    @property
    def workers(self) -> int: ...

    def map(self, work: Callable[[Job], JobResult], jobs: Iterable[Job]) -> Iterator[JobResult]:
        """Results in the order in which they finish."""


@dataclass(frozen=True)
class Workers:
    """Where a build's jobs run."""

    models: ModelChoice  # with the device that these workers have
    with_models: Runner
    without_models: Runner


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
    language: str | None = None

    @classmethod
    def of(cls, settings: Settings, models: ModelChoice, cache: Path) -> "SynthesisSetup":
        thresholds, max_takes = Thresholds.of(settings), settings.swaps.max_takes
        return cls(
            models, thresholds, cache, settings.seed, max_takes, settings.plugins, settings.language
        )

    def open(self, stock_voice: str | None = None, *, load_models: bool = True) -> Synthesizer:
        """A `stock_voice` takes the engine's place.

        Without `load_models`, only the verifier can load, to judge a stored take by a newer rule.
        """
        models, language = self.models, find_language(self.language, self.plugins)

        def opened(model: Model[Any]) -> Model[Any]:
            return model if load_models else replace(model, load=_not_stored)

        find = partial(on_demand, device=models.device, threads=models.threads)
        verifier = find(models.verifier, device=models.device if load_models else "cpu")
        gate_models = GateModels(verifier, opened(find(models.transcriber.listening_for(language))))
        context = GateContext(gate_models, self.thresholds, Cache(self.cache), language)
        gates = GateChain(context, plugin_gates(self.plugins))
        cloning = (find(engine.speaking(language)) for engine in models.engines)
        engines = [stock_engine(models, stock_voice)] if stock_voice else cloning
        first, *fallbacks = (
            Synthesizer(opened(engine), gates, self.seed, self.max_takes, name)
            for engine, name in zip(engines, models.engine_names, strict=True)
        )
        return replace(first, fallbacks=tuple(fallbacks))


@dataclass(frozen=True)
class Batch:
    """Requests that one worker carries out together, so that they share the models' batches."""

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
    for engine in () if batch.stock_voice else (synthesizer, *synthesizer.fallbacks):
        engine.sound_check()  # Cached after the first. In each batch, no worker waits for it.
    results, cache = batch.make(synthesizer, batch.requests), synthesizer.cache
    seconds, fitting = sum(cache.stage_seconds.values()), cache.stage_seconds[FITTED_STAGE]
    return BatchResult(results, dict(cache.calls), seconds, seconds - fitting)


def recall_takes(batch: Batch) -> list[Any]:
    """The results of those requests that need no new take or transcript."""
    synthesizer = batch.setup.open(batch.stock_voice, load_models=False)
    results: list[Any] = []
    for request in batch.requests:
        with suppress(_NotStoredError):
            results += batch.make(synthesizer, [request])
    return results
