"""Plans of made-up meetings, and builds whose gates are a coin."""

from functools import cache

from hearbuild.planning.planner import make_plan
from hearbuild.planning.selection import swaps_to_make
from hearbuild.settings import load_settings
from hearbuild.storage.hashing import rng_for
from tests.questions.meetings import meeting


@cache
def meetings(count=4):
    return tuple(meeting(seed, speakers=3 + seed % 3) for seed in range(count))


@cache
def plan_of(*assignments, count=4):
    return make_plan(meetings(count), load_settings(None, assignments))


def run_gates(plan, pass_rate=lambda swap: 0.5):
    outcomes = {}
    while pending := swaps_to_make(plan, outcomes):
        for _, swap in pending:
            outcomes[swap.id] = rng_for("gate", swap.id).random() < pass_rate(swap)
    return outcomes
