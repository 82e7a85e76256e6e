"""People resume and regenerate against a plan, so the same input must keep giving the same one."""

import hashlib
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import scipy.optimize
from threadpoolctl import threadpool_info, threadpool_limits

from hearbuild.planning import bias
from hearbuild.planning.bias import biases
from hearbuild.planning.selection import choose_rows
from standins.gates import run_gates
from tests.planning.plans import plan_of


@pytest.mark.parametrize(
    ("preset", "expected"), [("hear", "0fe60b2a6c3e6903"), ("cash", "4cc265044b7117de")]
)
def test_the_rows_are_the_same_on_every_machine(preset, expected):
    """A planner that is changed on purpose gets new hashes: released rows stay regardless."""
    plan = plan_of("questions.mix=all", f"preset={preset}")
    rows = choose_rows(plan, run_gates(plan)).rows
    said = [(row.question_id, row.question.text, row.answer_idx, row.overlap) for row in rows]
    assert hashlib.sha256(repr(said).encode()).hexdigest()[:16] == expected


def test_the_fit_does_not_depend_on_the_number_of_cores(monkeypatch):
    minimize, threads = scipy.optimize.minimize, set()

    def watched(*arguments, **options):
        threads.update(pool["num_threads"] for pool in threadpool_info())
        return minimize(*arguments, **options)

    monkeypatch.setattr(scipy.optimize, "minimize", watched)
    with threadpool_limits(2):
        bias.fit_weights([np.arange(4, dtype=np.uint8).reshape(2, 1, 2)])
    assert threads == {1}


@pytest.mark.parametrize("features", [2, 3, 34])
def test_the_fit_in_blocks_is_the_fit_over_the_whole(features):
    rng = np.random.default_rng(0)
    questions = [
        rng.integers(0, 5, (size, 2, features), np.uint8) for size in rng.integers(1, 33, 200)
    ]
    at = rng.normal(0, 0.1, 2 * (3 * features + 3))
    value, gradient = bias._RIDGE / 2 * at @ at, bias._RIDGE * at
    for ranks in questions:
        own = biases(ranks).reshape(len(ranks), -1)
        odds = np.exp(-own @ at) / len(own)
        total = odds.sum() + bias._WEIGHT_OF_NONE
        value, gradient = value + np.log(total), gradient - odds @ own / total
    assert bias.Loss(questions)(at) == (pytest.approx(value), pytest.approx(gradient))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 kernels")
def test_the_fit_is_the_same_with_another_cpus_arithmetic():
    script = """
import numpy as np
from hearbuild.planning import bias
bias._STEP = 2**-20  # so fine that a few questions show what takes thousands at the real step
rng = np.random.default_rng(0)
questions = [rng.integers(0, 5, (32, 2, 10), np.uint8) for _ in range(300)]
print(bias.fit_weights(questions)._costs.tolist())"""

    def fitted(**variables):
        command = [sys.executable, "-c", script]
        return subprocess.check_output(command, env=os.environ | variables)

    assert fitted(OPENBLAS_CORETYPE="Nehalem") == fitted()
