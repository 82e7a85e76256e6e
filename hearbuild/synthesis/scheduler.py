"""Making takes round by round, for any kind of dataset, until it has enough or must stop."""

import math
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar

from hearbuild.cache import Cache
from hearbuild.errors import BuildError
from hearbuild.gates.chain import GateChain, gate_of, plugin_gates
from hearbuild.gates.gate import GateContext, Thresholds
from hearbuild.languages import find_language
from hearbuild.models.registry import GateModels, Model, ModelChoice, on_demand
from hearbuild.models.stock_voices import stock_engine
from hearbuild.settings import Settings
from hearbuild.synthesis.splice import FITTED_STAGE
from hearbuild.synthesis.takes import Synthesizer, Take

# MERGED synthesis.jobs
# The work that a worker process does. Jobs hold paths and spans, never audio or models.

Job = TypeVar("Job")
JobResult = TypeVar("JobResult")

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


# MERGED synthesis.rounds

Request = TypeVar("Request")
Result = TypeVar("Result")

Report = Callable[[float, float, str], None]
"""Takes the work done, all the work, and a few words on it."""

Packing = Literal["whole", "partial"]
"""A release of what partitions have stored: with the takes that they left, or without."""

_TRIED_BEFORE_JUDGING = 60


@dataclass(frozen=True)
class Funnel:
    """The fields of funnel.json."""

    recordings: int
    clips: int
    questions_planned: int
    swaps_tried: int
    swaps_skipped: int  # their voice had been given up
    takes: int
    rejections: dict[str, int]  # takes by reason, commonest first
    swaps_passed: int
    pairs: int
    rows: int
    reference_trials: int = field(default=0, kw_only=True)  # takes, besides those of swaps

    def lines(self) -> list[tuple[str, int]]:
        skipped = [("Swaps skipped, voice given up", self.swaps_skipped)]
        trials = [("Takes to try references", self.reference_trials)]
        return [
            ("Recordings", self.recordings),
            ("Clips", self.clips),
            ("Questions planned", self.questions_planned),
            ("Swaps tried", self.swaps_tried),
            *(skipped if self.swaps_skipped else []),
            ("Takes", self.takes),
            *self.rejection_lines(),
            *(trials if self.reference_trials else []),
            ("Swaps passed", self.swaps_passed),
            ("Pairs", self.pairs),
            ("Rows", self.rows),
        ]

    def rejection_lines(self) -> list[tuple[str, int]]:
        return [(f"  rejected, {gate_of(r)} ({r})", count) for r, count in self.rejections.items()]

    def losses(self) -> str:
        reasons = ", ".join(
            f"{count} by {gate_of(r)} ({r})" for r, count in self.rejections.items()
        )
        return f"of {self.takes} takes for {self.swaps_tried} swaps, the build lost {reasons}"


def count_takes(takes: Iterable[Take]) -> tuple[int, dict[str, int]]:
    """A funnel's `takes` and `rejections`."""
    reasons = [take.reason for take in takes]
    return len(reasons), dict(Counter(sorted(filter(None, reasons))).most_common())


class Tally(NamedTuple):
    passed: int
    tried: int
    wanted: int


class Rounds(ABC, Generic[Request, Result]):
    """Decides what to synthesise next. Results alone decide it, never timing."""

    unit: str  # what a tally counts

    @abstractmethod
    def run(self, attempt: Callable[[Sequence[Request]], Iterable[Result]]) -> Iterator[Result]:
        """`attempt` may give a round's results in any order."""

    @abstractmethod
    def restore(self, recall: Callable[[Sequence[Request]], Iterable[Result]]) -> None:
        """Starts from where the last build ended. `recall` gives the results that are stored."""

    @abstractmethod
    def batches(
        self, setup: SynthesisSetup, requests: Sequence[Request], workers: int
    ) -> list[Batch]:
        """A round's requests, divided among so many workers."""

    @abstractmethod
    def progress(self) -> tuple[float, float, str]:
        """The arguments of a `Report`."""

    @abstractmethod
    def tally(self) -> Tally: ...

    @abstractmethod
    def funnel(self, pairs: int = 0, rows: int = 0) -> Funnel:
        """What was tried, and lost, for a release of this size."""

    def advice(self, setup: SynthesisSetup, seconds_a_take: float | None) -> str:
        """For a build in which too few pass: what the takes show, and what to run next."""
        return "Raise swaps.max_takes, or try other voices."

    @abstractmethod
    def write_log(self, path: Path) -> None:
        """A line for each take, with those of the released rows."""


class TakeScheduler:
    """Hands each round to the workers, and counts their model calls.

    While `packing`, only what is not stored goes to the models, and if it is partial, nothing does.
    """

    def __init__(
        self, settings: Settings, workers: Workers, cache: Path, packing: Packing | None = None
    ) -> None:
        self.setup = SynthesisSetup.of(settings, workers.models, cache)
        self._runner = None if packing == "partial" else workers.with_models
        self._cpu_runner, self._recall_first = workers.without_models, packing is not None
        # Stored takes have been paid for, whatever their pass rate.
        self._floor = 0 if packing else settings.swaps.min_pass_rate
        self._deadline = time.monotonic() + 3600 * (settings.max_hours or math.inf)
        self.calls: Counter[str] = Counter()
        self.model_seconds = 0.0  # of all workers together
        self.missing = 0  # requests that were not stored, while packing
        self.stopped_note: str | None = None

    def use_language(self, name: str | None) -> None:
        """Once the transcripts have shown it."""
        self.setup = replace(self.setup, language=name)

    def run(self, rounds: Rounds[Any, Any], log: Path, report: Report, *, restore: bool) -> None:
        """With `restore`, the rounds first take in what the folder's last build has tried."""
        if restore:
            rounds.restore(partial(self._recall, rounds))
        is_judged = not self._floor
        report(*rounds.progress())
        try:
            for _ in rounds.run(partial(self._attempt, rounds)):
                report(*rounds.progress())
                is_judged = is_judged or self._check_pass_rate(rounds, log)
                if time.monotonic() > self._deadline:
                    passed, _, wanted = rounds.tally()
                    self.stopped_note = (
                        f"Stopped at --max-hours with {passed} of {wanted} {rounds.unit}. "
                        "Run the build again to go on."
                    )
                    break
        finally:
            rounds.write_log(log)

    def make(self, batches: Iterable[Batch]) -> Iterator[Any]:
        """The results of the batches, as they finish."""
        for done in self._runner.map(make_takes, batches) if self._runner else ():
            self.calls.update(done.calls)
            self.model_seconds += done.model_seconds
            yield from done.results

    def advice(self, rounds: Rounds[Any, Any]) -> str:
        takes = self.calls["takes"]
        return rounds.advice(self.setup, self.model_seconds / takes if takes else None)

    def notes(self) -> Iterator[str]:
        if self.stopped_note:
            yield self.stopped_note
        if self.missing and self._runner:
            yield f"{self.missing} swaps that no partition had made were made while packing."
        elif self.missing:
            yield "This release is partial: it leaves out the swaps that are not finished."

    def _recall(self, rounds: Rounds[Any, Any], requests: Sequence[Any]) -> Iterator[Any]:
        batches = rounds.batches(self.setup, requests, self._cpu_runner.workers)
        for results in self._cpu_runner.map(recall_takes, batches):
            yield from results

    def _attempt(self, rounds: Rounds[Any, Any], requests: Sequence[Any]) -> Iterator[Any]:
        if self._recall_first:
            left = dict.fromkeys(requests)
            for result in self._recall(rounds, requests):
                del left[result.request]
                yield result
            requests = list(left)
            self.missing += len(requests)
        if requests and self._runner:
            yield from self.make(rounds.batches(self.setup, requests, self._runner.workers))

    def _check_pass_rate(self, rounds: Rounds[Any, Any], log: Path) -> bool:
        """Whether enough has been tried. It judges once, lest a long build end with nothing."""
        passed, tried, _ = rounds.tally()
        if tried >= _TRIED_BEFORE_JUDGING and passed < tried * self._floor:
            raise BuildError(
                f"Stopped early: only {passed} of {tried} {rounds.unit} passed, under "
                f"swaps.min_pass_rate={self._floor:g}; {rounds.funnel().losses()}. Each take's "
                f"scores are in {log}. Set the floor to 0 to go on regardless. "
                f"{self.advice(rounds)}"
            )
        return tried >= _TRIED_BEFORE_JUDGING
