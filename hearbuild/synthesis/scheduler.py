"""Sending takes to the workers round by round, until a dataset has enough or must stop.

A `Rounds` says what to synthesise next, and there is one for each kind of dataset. `TakeScheduler`
cuts each round into a `Batch` for each job, and a worker runs `make_takes` on it. Jobs hold paths
and spans, never audio or models, so that they are cheap to send.
"""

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

Job = TypeVar("Job")
JobResult = TypeVar("JobResult")
Request = TypeVar("Request")
Result = TypeVar("Result")

Report = Callable[[float, float, str], None]
"""Takes the work done, all the work, and a few words on it."""

Packing = Literal["whole", "partial"]
"""How `pack` treats the swaps that no partition made: `whole` makes them, `partial` omits them."""

MAX_BATCH = 8  # requests in one job, unless the engine itself batches

_TRIED_BEFORE_JUDGING = 60  # swaps or items; fewer say little about the pass rate


class Runner(Protocol):
    """Carries out jobs somewhere. It knows nothing of what they are."""

    @property
    def workers(self) -> int:
        """How many jobs it runs at once."""

    def map(self, work: Callable[[Job], JobResult], jobs: Iterable[Job]) -> Iterator[JobResult]:
        """Calls `work` on each job, and gives the results in the order in which they finish."""


@dataclass(frozen=True)
class Workers:
    """Where a build's jobs run: those that load models, and those that need only a CPU."""

    models: ModelChoice  # with the device that these workers have
    with_models: Runner
    without_models: Runner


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
        """The setup of a build with these settings, whose results go in the folder `cache`."""
        return cls(
            models=models,
            thresholds=Thresholds.of(settings),
            cache=cache,
            seed=settings.seed,
            max_takes=settings.swaps.max_takes,
            plugins=settings.plugins,
            language=settings.language,
        )

    def open(self, stock_voice: str | None = None, *, load_models: bool = True) -> Synthesizer:
        """Makes the synthesizer in this process. Its models load when they are first called.

        Args:
            stock_voice: A voice that speaks in place of the engines that clone.
            load_models: If false, only the verifier may load, so that a stored take can be judged
                by a newer rule.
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
            Synthesizer(opened(engine), gates, seed=self.seed, max_takes=self.max_takes, name=name)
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
    """A batch's results, and what they cost."""

    results: Sequence[Any]
    calls: dict[str, int]  # results that were not in the cache, by stage
    seconds: float  # spent on those calls
    model_seconds: float  # less the fitting, which runs no model


class Tally(NamedTuple):
    """How far the rounds have got, counted in their `unit`."""

    passed: int
    tried: int
    wanted: int


@dataclass(frozen=True)
class Funnel:
    """How much was planned, tried and lost on the way to a release. It is funnel.json."""

    recordings: int
    clips: int
    questions_planned: int
    swaps_tried: int
    swaps_skipped: int  # without a take, since every engine kept failing with their voice
    takes: int
    rejections: dict[str, int]  # takes by reason, commonest first
    swaps_passed: int
    pairs: int
    rows: int
    reference_trials: int = field(default=0, kw_only=True)  # takes, besides those of swaps

    def lines(self) -> list[tuple[str, int]]:
        """Each step's label and count, as a build prints them."""
        lines = [
            ("Recordings", self.recordings),
            ("Clips", self.clips),
            ("Questions planned", self.questions_planned),
            ("Swaps tried", self.swaps_tried),
        ]
        if self.swaps_skipped:
            lines.append(("Swaps skipped, as their voice kept failing", self.swaps_skipped))
        lines += [("Takes", self.takes), *self.rejection_lines()]
        if self.reference_trials:
            lines.append(("Extra takes to choose voice references", self.reference_trials))
        lines += [("Swaps passed", self.swaps_passed), ("Pairs", self.pairs), ("Rows", self.rows)]
        return lines

    def rejection_lines(self) -> list[tuple[str, int]]:
        """A label and a count for each reason for which takes were rejected."""
        return [(f"  rejected, {gate_of(r)} ({r})", count) for r, count in self.rejections.items()]

    def losses(self) -> str:
        """What was lost and why, as a clause for a message."""
        reasons = ", ".join(
            f"{count} by {gate_of(r)} ({r})" for r, count in self.rejections.items()
        )
        return f"of {self.takes} takes for {self.swaps_tried} swaps, the build lost {reasons}"


def count_takes(takes: Iterable[Take]) -> tuple[int, dict[str, int]]:
    """The number of takes, and how many were rejected for each reason, commonest first."""
    reasons = [take.reason for take in takes]
    return len(reasons), dict(Counter(sorted(filter(None, reasons))).most_common())


class Rounds(ABC, Generic[Request, Result]):
    """Decides what to synthesise next, for one kind of dataset.

    Results alone decide it, never timing, so any number of workers gives the same release.
    """

    unit: str  # what a tally counts

    @abstractmethod
    def run(self, attempt: Callable[[Sequence[Request]], Iterable[Result]]) -> Iterator[Result]:
        """Gives each round's requests to `attempt`, and yields the results, until none is needed.

        `attempt` may give a round's results in any order.
        """

    @abstractmethod
    def restore(self, recall: Callable[[Sequence[Request]], Iterable[Result]]) -> None:
        """Starts from where the last build ended. `recall` gives the results that are stored."""

    @abstractmethod
    def batches(
        self, setup: SynthesisSetup, requests: Sequence[Request], workers: int
    ) -> list[Batch]:
        """Divides a round's requests into jobs for so many workers."""

    @abstractmethod
    def progress(self) -> tuple[float, float, str]:
        """The work done, all the work, and a few words on it, as a `Report` takes them."""

    @abstractmethod
    def tally(self) -> Tally:
        """How many have passed, have been tried, and are wanted."""

    @abstractmethod
    def funnel(self, pairs: int = 0, rows: int = 0) -> Funnel:
        """What was tried and lost, for a release of so many pairs and rows."""

    def advice(self, setup: SynthesisSetup, seconds_a_take: float | None) -> str:
        """Says what the takes show and what to run next, for a build in which too few pass."""
        return "Raise swaps.max_takes, or try other voices."

    @abstractmethod
    def write_log(self, path: Path) -> None:
        """Writes a line for each take, and keeps the lines of the released rows."""


class TakeScheduler:
    """Hands each round to the workers, and counts their model calls.

    When `packing`, only the requests whose results are not stored go to the models. If the packing
    is partial, none does.
    """

    def __init__(
        self, settings: Settings, workers: Workers, cache: Path, packing: Packing | None = None
    ) -> None:
        self.setup = SynthesisSetup.of(settings, workers.models, cache)
        self._runner = None if packing == "partial" else workers.with_models
        self._cpu_runner, self._recall_first = workers.without_models, packing is not None
        # Stored takes have been paid for, whatever their pass rate.
        self._min_pass_rate = 0 if packing else settings.swaps.min_pass_rate
        self._deadline = time.monotonic() + 3600 * (settings.max_hours or math.inf)
        self.calls: Counter[str] = Counter()
        self.model_seconds = 0.0  # of all workers together
        self.missing = 0  # requests that were not stored, while packing
        self.stopped_note: str | None = None

    def use_language(self, name: str | None) -> None:
        """Sets the language of later takes, for a build that learns it from the transcripts."""
        self.setup = replace(self.setup, language=name)

    def run(self, rounds: Rounds[Any, Any], log: Path, report: Report, *, restore: bool) -> None:
        """Runs the rounds to their end or to `--max-hours`, and writes their takes to `log`.

        With `restore`, they first take in what the folder's last build tried. Raises `BuildError`
        if the first results fall under `swaps.min_pass_rate`.
        """
        if restore:
            rounds.restore(partial(self._recall, rounds))
        is_judged = not self._min_pass_rate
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
        """Runs batches on the workers that have models, and gives the results as they finish."""
        if not self._runner:
            return
        for done in self._runner.map(make_takes, batches):
            self.calls.update(done.calls)
            self.model_seconds += done.model_seconds
            yield from done.results

    def advice(self, rounds: Rounds[Any, Any]) -> str:
        """What to do about too few passes, with the time that a take has cost so far."""
        takes = self.calls["takes"]
        return rounds.advice(self.setup, self.model_seconds / takes if takes else None)

    def notes(self) -> Iterator[str]:
        """What the user should know: that the run stopped early, or that swaps were missing."""
        if self.stopped_note:
            yield self.stopped_note
        if self.missing and self._runner:
            yield f"No --shard job had made {self.missing} swaps, so they were made while packing."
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
        """Raises if too few have passed, and returns whether enough were tried to tell.

        It judges only once, or a long build could be stopped late and end with nothing.
        """
        passed, tried, _ = rounds.tally()
        if tried >= _TRIED_BEFORE_JUDGING and passed < tried * self._min_pass_rate:
            raise BuildError(
                f"Stopped early: only {passed} of {tried} {rounds.unit} passed, under "
                f"swaps.min_pass_rate={self._min_pass_rate:g}; {rounds.funnel().losses()}. "
                f"Each take's scores are in {log}. Set swaps.min_pass_rate=0 to go on regardless. "
                f"{self.advice(rounds)}"
            )
        return tried >= _TRIED_BEFORE_JUDGING


# What runs in a worker.


def make_takes(batch: Batch) -> BatchResult:
    """A worker's job: carries out a batch, and runs the models for all that is not cached."""
    synthesizer = batch.setup.open(batch.stock_voice)
    if not batch.stock_voice:
        # Cached after the first time. Doing it in each batch means that no worker waits for it.
        for engine in (synthesizer, *synthesizer.fallbacks):
            engine.sound_check()
    results, cache = batch.make(synthesizer, batch.requests), synthesizer.cache
    seconds, fitting = sum(cache.stage_seconds.values()), cache.stage_seconds[FITTED_STAGE]
    return BatchResult(
        results, calls=dict(cache.calls), seconds=seconds, model_seconds=seconds - fitting
    )


def recall_takes(batch: Batch) -> list[Any]:
    """A worker's job: gives the results of the requests that need no new take or transcript."""
    synthesizer = batch.setup.open(batch.stock_voice, load_models=False)
    results: list[Any] = []
    for request in batch.requests:
        with suppress(_NotStoredError):
            results += batch.make(synthesizer, [request])
    return results


class _NotStoredError(Exception):
    """A result is not in the cache, and the model that would make it may not be loaded."""


def _not_stored() -> Any:
    raise _NotStoredError
