"""Gated swaps an hour with the `lite` models: hearbuild's workers against a plain loop.

    python benchmarks/swap_speed.py CORPUS [--swaps 40] [--set KEY=VALUE]...

CORPUS is in VoxMM's layout. Each side in turn has all the cores that this command may use: the
plain loop as its libraries' threads, and hearbuild as one worker a core. Both start with their
models loaded and nothing stored, and are timed by the clock, so the machine must be idle. For one
core, put `taskset -c 0` before the command.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from hearbuild import load_settings
from hearbuild.audio.announcements import ANNOUNCEMENTS, announcement
from hearbuild.gates.chain import gate_of
from hearbuild.models import Line
from hearbuild.models.registry import find_models
from hearbuild.parallel import usable_cores
from hearbuild.pipeline.planning import plan_transcripts
from hearbuild.storage.hashing import digest
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.next_swaps import SwapRounds
from hearbuild.synthesis.requests import SwapRequests
from hearbuild.synthesis.scheduler import SynthesisSetup

TARGET = 4
SPAWN = multiprocessing.get_context("spawn")


@dataclass
class Tally:
    """Times are in core-seconds: the clock's, times the cores held."""

    total: float = 0.0
    seconds: Counter = field(default_factory=Counter)
    calls: Counter = field(default_factory=Counter)
    reasons: dict = field(default_factory=dict)  # each take's, by swap

    def add(self, other):
        self.total += other.total
        self.seconds.update(other.seconds)
        self.calls.update(other.calls)
        self.reasons |= other.reasons

    @property
    def passed(self):
        return sum(reasons[-1] is None for reasons in self.reasons.values())

    @property
    def takes(self):
        return {(swap, n): r for swap, own in self.reasons.items() for n, r in enumerate(own)}


def planned_requests(settings, folder, count):
    """A build does a whole recording, so this takes one's best swaps before it starts another."""
    planned = plan_transcripts(settings, WorkFolder.open(folder))
    builder = SwapRequests(planned.recordings)
    ranked = sorted(
        ((digest(settings.seed, plan.clip.recording), rank, swap.id), plan.clip, swap)
        for plan in planned.plan.clips
        for rank, swap in enumerate(plan.swaps)
    )
    requests = {}
    for _, clip, swap in ranked:
        request = builder.request_for(clip, swap)
        # Each sentence once: the engine would have less to do for a second voice.
        requests.setdefault(request.text, request)
        if len(requests) == count:
            break
    return list(requests.values())


def warm_worker(setup, ready):
    synthesizer = setup.open()
    with tempfile.TemporaryDirectory() as unshared:  # or only the first worker would load anything
        own = replace(setup, cache=Path(unshared)).open()
        own.gate_check()
    synthesizer.sound_check()
    ready.wait()


def run_batch(batch):
    # What `make_takes` does, but with the synthesizer at hand for its time by stage.
    synthesizer, started = batch.setup.open(), time.perf_counter()
    synthesizer.sound_check()
    results = batch.make(synthesizer, batch.requests)
    reasons = {result.request.swap_id: [take.reason for take in result.takes] for result in results}
    seconds = Counter(synthesizer.cache.stage_seconds)
    return Tally(time.perf_counter() - started, seconds, synthesizer.cache.calls, reasons)


def run_product(setup, requests, cores):
    ready, tally = SPAWN.Barrier(cores + 1), Tally()
    with SPAWN.Pool(cores, warm_worker, (setup, ready)) as pool:
        ready.wait(timeout=600)
        started = time.perf_counter()
        for done in pool.imap_unordered(run_batch, SwapRounds.batches(setup, requests, cores)):
            tally.add(done)
        total = cores * (time.perf_counter() - started)
    tally.seconds["idle workers"] = total - tally.total
    return replace(tally, total=total)


def run_plain(setup, requests, cores):
    from swap_plain import PlainLoop

    loop, speech, text = (
        PlainLoop(setup, cores),
        announcement("reference"),
        ANNOUNCEMENTS["reference"],
    )
    take = loop.engine.speak(Line(text, 4.0, 0, 0), loop.engine.prepare(speech))
    loop.gate(take, text, loop.embed(speech), -loop.embed(speech))
    loop.seconds, loop.calls, started = Counter(), Counter(), time.perf_counter()
    reasons = {request.swap_id: loop.swap(request) for request in requests}
    seconds = Counter({stage: cores * spent for stage, spent in loop.seconds.items()})
    return Tally(cores * (time.perf_counter() - started), seconds, loop.calls, reasons)


def report_stages(plain, ours):
    print(f"{'':24}{'plain loop':>24}{'hearbuild':>24}")
    for stage in dict.fromkeys([*plain.seconds, *ours.seconds]):
        cells = (
            f"{side.seconds[stage]:8.1f} s {side.calls[stage]:5} calls" for side in (plain, ours)
        )
        print(f"{stage:24}" + "".join(f"{cell:>24}" for cell in cells))
    for label, value in (
        ("all, in core-seconds", lambda side: round(side.total)),
        ("swaps passed", lambda side: side.passed),
        ("gated swaps a core-hour", lambda side: round(3600 * side.passed / side.total)),
    ):
        print(f"{label:24}{value(plain):24}{value(ours):24}")


def report_sources(plain, ours):
    """Takes each saving off the plain loop's time in turn, at the plain loop's cost a call."""
    cost = {stage: plain.seconds[stage] / calls for stage, calls in plain.calls.items()}
    fewer = Counter({stage: calls - ours.calls[stage] for stage, calls in plain.calls.items()})
    unheard = sum(gate_of(reason or "") == "speaker gate" for reason in ours.takes.values())
    screened = sum(reason == "screened_out" for reason in ours.takes.values())

    def saved_on_own_calls(*stages):
        return sum(ours.calls[stage] * cost[stage] - ours.seconds[stage] for stage in stages)

    savings = {
        "word times from the same encoding": plain.seconds["word times"],
        "voices and embeddings stored": sum(fewer[s] * cost[s] for s in ("voices", "embeddings")),
        "fewer takes: hopeless words given up": fewer["takes"] * cost["takes"]
        + (fewer["transcripts"] - unheard - screened) * cost["transcripts"],
        "speaker gate before Whisper": unheard * cost["transcripts"],
        "screen, if it is on": screened * cost["transcripts"] - ours.seconds["screens"],
        "Whisper's back end, on one thread": saved_on_own_calls("transcripts"),
        "engine on one thread, memory kept": saved_on_own_calls("voices", "takes", "embeddings"),
    }
    savings["the rest: idle workers, files"] = plain.total - ours.total - sum(savings.values())
    print(f"\n{'Source of the gain':40}{'saves':>10}{'factor':>8}{'so far':>8}")
    left = plain.total
    for source, saved in savings.items():
        factor, left = left / (left - saved), left - saved
        print(f"{source:40}{saved:8.1f} s{factor:8.2f}{plain.total / left:8.2f}")
    print(f"{'swaps passed':50}{ours.passed / plain.passed:8.2f}{speed_up(plain, ours):8.2f}")


def report_verdicts(plain, ours):
    theirs, own = plain.takes, ours.takes
    both = theirs.keys() & own.keys()
    differ = Counter(
        f"plain {theirs[take] or 'passed'}, hearbuild {own[take] or 'passed'}"
        for take in both
        if (theirs[take] is None) != (own[take] is None)
    )
    share = differ.total() / len(both)
    print(f"\nVerdicts that differ: {differ.total()} of {len(both)} takes ({share:.1%})")
    for difference, count in differ.most_common():
        print(f"  {count}: {difference}")


def speed_up(plain, ours):
    return (ours.passed / ours.total) / (plain.passed / plain.total)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--swaps", type=int, default=40)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    fixed = {"corpora.voxmm": arguments.corpus, "models.device": "cpu", "models.threads": 1}
    settings = load_settings(assignments=["models=lite", "split=all", *arguments.set], flags=fixed)
    cores = usable_cores()
    with tempfile.TemporaryDirectory() as scratch:
        requests = planned_requests(settings, Path(scratch) / "work", arguments.swaps)
        setup = SynthesisSetup.of(settings, find_models(settings.models), Path(scratch) / "cache")
        ours = run_product(setup, requests, cores)
        print(f"hearbuild took {ours.total / cores:.0f} s. Now the plain loop.", file=sys.stderr)
        plain = run_plain(setup, requests, cores)
    if not plain.passed:
        sys.exit("The plain loop passed no swap, so there is no ratio. Raise --swaps.")
    voices = len({request.references[0].voice for request in requests})
    print(
        f"{len(requests)} swaps to {voices} voices, up to {setup.max_takes} takes, {cores} cores\n"
    )
    report_stages(plain, ours)
    report_sources(plain, ours)
    report_verdicts(plain, ours)
    bare = replace(plain, total=plain.total - plain.seconds["word times"])
    print(f"\nGated swaps an hour: {speed_up(plain, ours):.2f} times the plain loop's")
    print(f"  {speed_up(bare, ours):.2f} without the time that it takes to find sound after words")
    sys.exit(0 if speed_up(bare, ours) >= TARGET else f"Under the target of {TARGET}.")


if __name__ == "__main__":
    main()
