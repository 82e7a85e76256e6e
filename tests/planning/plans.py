"""Plans of made-up meetings."""

from functools import cache

from hearbuild.planning.planner import make_plan
from hearbuild.settings import load_settings
from tests.questions.meetings import meeting


@cache
def meetings(count=4):
    return tuple(meeting(seed, speakers=3 + seed % 3) for seed in range(count))


@cache
def plan_of(*assignments, count=4):
    return make_plan(meetings(count), load_settings(None, assignments))
