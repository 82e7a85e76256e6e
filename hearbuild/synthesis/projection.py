"""From a pilot's takes to pass rates, and to the yield and cost of the whole build."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from hearbuild.gates.chain import gate_of
from hearbuild.planning.planner import ClipPlan
from hearbuild.synthesis.swaps import SwapResult

GATES = ("fit", "speaker gate", "word gate")

_LENGTH_EDGES = (0, 2.5, 4, 7, float("inf"))
# A raw take and a fitted one, as FLAC.
_CACHE_BYTES_A_SECOND = 40_000


@dataclass(frozen=True)
class LengthBand:
    label: str
    swaps: tuple[int, int]  # passed, of tried
    gates: dict[str, tuple[int, int]]  # takes that passed each gate, of those that reached it


@dataclass(frozen=True)
class Projection:
    swaps_wanted: int
    swaps_tried: int
    swaps_passed: int
    takes: int
    hours: float | None  # None if every take of the pilot was cached, so that none was timed
    gigabytes: float


def by_length(results: Sequence[SwapResult]) -> list[LengthBand]:
    bands = []
    for low, high in pairwise(_LENGTH_EDGES):
        within = [r for r in results if low <= r.request.slot.spans[0].seconds < high]
        # A take that the engine or the source audio lost never reached the fit.
        stops = [gate_of(t.reason) if t.reason else None for r in within for t in r.all_takes]
        reached = sum(stop not in ("engine", "source audio") for stop in stops)
        gates = {}
        for gate in GATES:
            gates[gate] = (reached - stops.count(gate), reached)
            reached -= stops.count(gate)
        label = f"{low:g} s or more" if high == float("inf") else f"{low:g} to {high:g} s"
        if within:
            bands.append(
                LengthBand(label, (sum(bool(r.winner) for r in within), len(within)), gates)
            )
    return bands


def project(
    results: Sequence[SwapResult],
    clips: Sequence[ClipPlan],
    take_seconds: Sequence[float],
    workers: int,
    release_bytes: float,
) -> Projection:
    """Takes each swap, spares too, to pass as often as those of the pilot."""
    pass_rate = sum(bool(result.winner) for result in results) / len(results)
    expected = [_expected_tries(len(clip.swaps), clip.wanted, pass_rate) for clip in clips]
    tried = sum(expected)
    takes = tried * sum(len(result.all_takes) for result in results) / len(results)
    slot_seconds = sum(result.request.slot.spans[0].seconds for result in results) / len(results)
    # The median, since the first takes of each worker include loading the models.
    seconds_a_take = median(take_seconds) if take_seconds else None
    return Projection(
        swaps_wanted=sum(min(clip.wanted, len(clip.swaps)) for clip in clips),
        swaps_tried=round(tried),
        swaps_passed=round(tried * pass_rate),
        takes=round(takes),
        hours=seconds_a_take and takes * seconds_a_take / workers / 3600,
        gigabytes=(release_bytes + takes * slot_seconds * _CACHE_BYTES_A_SECOND) / 1e9,
    )


def _expected_tries(available: int, wanted: int, pass_rate: float) -> float:
    """A clip tries its next swap for as long as fewer than `wanted` have passed."""
    chances = [1.0] + [0.0] * (wanted - 1)  # of having 0, 1... passes so far
    tries = 0.0
    for _ in range(available if wanted else 0):
        tries += sum(chances)
        chances = [
            chance * (1 - pass_rate) + one_fewer * pass_rate
            for chance, one_fewer in zip(chances, [0.0, *chances], strict=False)
        ]
    return tries
