"""A short pilot that shows how each engine fares at the gates. The build reuses its takes."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from hearbuild.errors import BuildError
from hearbuild.gates.chain import NOT_NEEDED, gate_of
from hearbuild.pipeline.checking import with_stored_checks
from hearbuild.pipeline.planning import price_of
from hearbuild.pipeline.rights import in_force
from hearbuild.pipeline.stages import plan_build, read_for_build
from hearbuild.planning.selection import swaps_to_make
from hearbuild.pricing import Pilot, Price, Timing, save_pilot
from hearbuild.progress import Stages
from hearbuild.settings import Settings
from hearbuild.storage.files import write_json
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.next_swaps import SwapRounds
from hearbuild.synthesis.requests import SwapRequest, SwapRequests
from hearbuild.synthesis.revoicing import SwapResult, make_swaps
from hearbuild.synthesis.scheduler import Batch, Runner, SynthesisSetup, Workers, recall_takes
from hearbuild.synthesis.yields import (
    LENGTH_BANDS,
    EngineYield,
    command,
    length_band,
    remedy,
    score_voices,
    trials_of,
)

GATES = ("fit", "speaker gate", "word gate")


@dataclass(frozen=True)
class LengthBand:
    """How the swaps of utterances of about one length fared."""

    label: str
    swaps: tuple[int, int]  # passed, of tried
    gates: dict[str, tuple[int, int]]  # takes that passed each gate, of those that reached it


@dataclass(frozen=True)
class Spread:
    """The speaker model's scores on real speech, of one speaker or of two."""

    count: int
    mean: float
    low: float  # 5th percentile
    high: float  # 95th
    above_threshold: float  # a share

    @classmethod
    def of(cls, scores: Sequence[float], threshold: float) -> "Spread | None":
        """Summarises the scores, or returns None if there are none."""
        if not scores:
            return None
        low, high = map(float, np.percentile(scores, [5, 95]))
        above = float(np.mean(np.array(scores) > threshold))
        return cls(len(scores), float(np.mean(scores)), low, high, above)


@dataclass(frozen=True)
class Calibration:
    """What `hearbuild calibrate` prints: the pilot's results, the price, and what to run next."""

    threshold: float
    same_speaker: Spread | None
    other_speaker: Spread | None
    bands: list[LengthBand]  # of the first of `engines`
    workers: int
    price: Price  # with the engines that `next_command` builds with, else with the first
    engines: list[EngineYield]  # the cheapest for a gated swap first
    advice: str
    next_command: str


class _Timed(NamedTuple):
    results: Sequence[SwapResult]
    new_takes: int
    seconds: float


class _EnginePilot(NamedTuple):
    place: int  # among the engines of the settings
    results: list[SwapResult]
    timing: Timing | None
    outcome: EngineYield


def run_pilot(settings: Settings, work: WorkFolder, workers: Workers, swaps: int) -> Calibration:
    """Tries each engine alone on the same sample of `swaps` of the build's first-choice swaps."""
    runner = workers.with_models
    with work.locked():
        settings = in_force(settings, work, may_remove=True)
        with Stages()("Planning") as progress:
            # A pilot must be quick, so it checks no recording that a build has not.
            reading = with_stored_checks(read_for_build(settings, work), settings, work)
            planned = plan_build(reading, settings, work, progress)
        settings = planned.settings  # with the transcripts' language
        setup = SynthesisSetup.of(settings, workers.models, work.cache)
        if not (first_choices := swaps_to_make(planned.plan, {})):
            raise BuildError("The plan has no swap, so there is nothing to calibrate.")
        with Stages()("Listening"):
            trials = trials_of(planned.reading.recordings, setup)
            scores = sorted(s for found in runner.map(score_voices, trials) for s in found)
        builder = SwapRequests(
            planned.recordings, settings.swaps.matched_control, settings.reading.check_audio
        )
        sample = sorted(first_choices, key=lambda choice: choice[1].id)[:swaps]  # ids are hashes
        requests = [builder.request_for(clip, swap) for clip, swap in sample]
        engines = range(len(workers.models.engines))
        pilots = _cheapest_first([_try_engine(setup, runner, index, requests) for index in engines])
        useful = [each for each in pilots if each.outcome.swaps_passed] or pilots[:1]
        as_listed = sorted(pilots, key=lambda each: each.place)
        for chain in (*([each] for each in pilots), as_listed, useful):
            save_pilot(work, _in_turn(settings, chain))
        chosen = _with_engines(settings, useful)
        price = price_of(planned, work, chosen)
        advice, next_command = _next_step(work, pilots, chosen)

    best, threshold = pilots[0], settings.similarity_threshold
    return Calibration(
        threshold=threshold,
        same_speaker=Spread.of([score for is_same, score in scores if is_same], threshold),
        other_speaker=Spread.of([score for is_same, score in scores if not is_same], threshold),
        bands=_by_length(best.results),
        workers=runner.workers,
        price=price,
        engines=[each.outcome for each in pilots],
        advice=advice,
        next_command=next_command,
    )


def _try_engine(
    setup: SynthesisSetup, runner: Runner, index: int, requests: Sequence[SwapRequest]
) -> _EnginePilot:
    models, name = setup.models, setup.models.engine_names[index]
    setup = replace(setup, models=replace(models, engine=models.engines[index], fallbacks=()))
    batches = SwapRounds.batches(setup, requests, runner.workers)
    results, takes, seconds = list[SwapResult](), 0, 0.0
    with Stages()(f"Swapping with {name}") as progress:
        for done in runner.map(time_swaps, batches):
            results += (replace(result, engine=name) for result in done.results)
            takes, seconds = takes + done.new_takes, seconds + done.seconds
            progress(len(results), len(requests), f"{len(results)} of {len(requests)} swaps")
    timing = Timing.of(seconds, takes, models.device)
    seconds_a_take = timing.seconds_a_take if timing else None
    outcome = EngineYield.of(name, results, setup.thresholds, seconds_a_take)
    return _EnginePilot(index, results, timing, outcome)


def time_swaps(batch: Batch) -> _Timed:
    """Makes a batch's swaps, and times them without the loading that a build pays only once."""
    if len(stored := recall_takes(batch)) == len(batch.requests):
        return _Timed(stored, new_takes=0, seconds=0)
    synthesizer = batch.setup.open()
    for model in (synthesizer.engine, *synthesizer.gates.context.models):
        model()
    synthesizer.sound_check()
    before, started = synthesizer.cache.calls["takes"], time.perf_counter()
    results = make_swaps(synthesizer, batch.requests)
    return _Timed(results, synthesizer.cache.calls["takes"] - before, time.perf_counter() - started)


def _cheapest_first(pilots: Sequence[_EnginePilot]) -> list[_EnginePilot]:
    """Sorts by the seconds that a passed swap costs, or by its takes if any engine is untimed."""
    are_timed = all(each.timing for each in pilots if each.outcome.swaps_passed)

    def cost(pilot: _EnginePilot) -> tuple[float, float]:
        own = pilot.outcome
        paid = own.seconds_a_swap if are_timed else own.takes_a_swap
        return paid or math.inf, -(own.similarity or 0)

    return sorted(pilots, key=cost)


def _with_engines(settings: Settings, pilots: Sequence[_EnginePilot]) -> Settings:
    models = settings.models.with_engines([settings.models.engines[each.place] for each in pilots])
    return settings.model_copy(update={"models": models})


def _in_turn(settings: Settings, chain: Sequence[_EnginePilot]) -> Pilot | None:
    """The figures of a build in which each of these engines gets what the one before has failed."""
    results: dict[SwapRequest, SwapResult] = {}
    paid: list[Timing | None] = []  # one for each take
    for pilot in chain:
        for result in pilot.results:
            before = results.get(result.request)
            if not (before and before.winner):
                results[result.request] = replace(result, before=before)
                paid += [pilot.timing for _ in result.all_takes]
    timing = None
    if (timed := [each for each in paid if each]) and len(timed) == len(paid):
        seconds = fmean(each.seconds_a_take for each in timed)
        timing = timed[0].model_copy(update={"seconds_a_take": seconds})
    return Pilot.of(_with_engines(settings, chain), results.values(), timing)


def _next_step(
    work: WorkFolder, pilots: Sequence[_EnginePilot], chosen: Settings
) -> tuple[str, str]:
    """Advice and a command. For a build, it saves the settings with the engines in their order."""
    floor = chosen.swaps.min_pass_rate
    useful = [each for each in pilots if each.outcome.swaps_passed]
    if not any(each.outcome.pass_rate >= floor for each in useful):
        advice, then = remedy([each.outcome for each in pilots], work)
        return f"A build would stop at swaps.min_pass_rate={floor:g}. {advice}", then
    path = work.calibrated_settings
    write_json(path, chosen.for_saving())
    order = ", then ".join(each.outcome.engine for each in useful)
    return f"{path.name} has these settings, and speaks with {order}.", command("build", path)


def _by_length(results: Sequence[SwapResult]) -> list[LengthBand]:
    bands = []
    for label in LENGTH_BANDS:
        within = [r for r in results if length_band(r.request.slot.spans[0].seconds) == label]
        # A take that the engine or the source audio lost never reached the fit.
        stops = [gate_of(t.reason) if t.reason else None for r in within for t in r.all_takes]
        reached = sum(stop not in ("engine", "source audio") for stop in stops)
        gates = {}
        for gate in GATES:
            if gate == "word gate":
                reached -= stops.count(gate_of(NOT_NEEDED))
            gates[gate] = (reached - stops.count(gate), reached)
            reached -= stops.count(gate)
        if within:
            bands.append(
                LengthBand(label, (sum(bool(r.winner) for r in within), len(within)), gates)
            )
    return bands
