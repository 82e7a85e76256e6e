"""Engines in real worker processes, under another environment's Python."""

import os
import signal
import subprocess
import sys
import time
import venv
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest

from hearbuild import InputError
from hearbuild.audio.announcements import announcement
from hearbuild.models import EngineFailedError, Line
from hearbuild.models.registry import find_engine, load
from hearbuild.models.runtime import Guarded, OutOfMemoryError
from hearbuild.models.tts.worker_client import WorkerProcess
from hearbuild.settings.models import ModelSettings
from standins.tones import pitch_of

LINE = Line("Put the kettle on, please.", 1.5, seed=4, attempt=0)
VOICE = {"peak": np.array([0.5], dtype=np.float32)}


@pytest.fixture
def start_toy(toy_settings, other_python):
    engines = []

    def start(**changes):
        settings = toy_settings(engine_python=other_python, **changes)
        engines.append(load(find_engine(settings), "cpu", 1))
        return engines[-1]

    yield start
    for engine in engines:
        engine.stop()


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_the_takes_of_a_pass_come_back_in_order(start_toy):
    takes = start_toy().speak_several(LINE, VOICE, 12)
    assert [pitch_of(take) for take in takes] == list(range(220, 340, 10))


def test_a_batch_keeps_each_lines_voice_and_failure(start_toy):
    lines = [LINE._replace(seed=0), LINE._replace(text="refuse"), LINE._replace(seed=10)]
    voices = [VOICE, VOICE, {"peak": VOICE["peak"] / 2}]
    first, refused, last = start_toy().speak_batch(lines, voices)
    assert (pitch_of(first), pitch_of(last), str(refused)) == (220, 230, "refused")
    assert (first.max(), last.max()) == pytest.approx((0.5, 0.25))


def test_one_worker_serves_every_call_whatever_it_prints(start_toy, capfd):
    engine = start_toy(engine="fussy")  # whose library only the other environment has
    pid = engine.pid
    voice = engine.prepare(np.full(500_000, 0.25, dtype=np.float32))
    takes = [engine.speak(LINE._replace(seed=seed), voice) for seed in (0, 10)]
    assert [pitch_of(take) for take in takes] == [220, 230]
    assert takes[0].max() == pytest.approx(0.25)
    assert engine.pid == pid != os.getpid()
    assert capfd.readouterr() == ("", "")
    # docs/models.md lists what the other environment needs, and none of these is in the list.
    heavy = {"jinja2", "jiwer", "prefect", "psutil", "pyarrow", "rich", "scipy", "sklearn", "torch"}
    assert heavy.isdisjoint(voice["modules"])


def test_a_failed_call_is_tried_once_more_and_no_more(start_toy, tmp_path):
    engine, faults = start_toy(), tmp_path / "faults.txt"
    first = psutil.Process(engine.pid)
    faults.write_text("ask")
    assert pitch_of(engine.speak(LINE, VOICE)) == 224
    assert has_ended(first)

    faults.write_text("crash raise crash")
    causes = "status 3, after printing: Out of tokens; then RuntimeError: bad luck. If"
    with pytest.raises(EngineFailedError, match=causes):
        engine.speak(LINE, VOICE)
    assert faults.read_text() == "crash"
    assert pitch_of(engine.speak(LINE, VOICE)) == 224


def test_a_worker_that_is_out_of_memory_even_when_new_ends_the_build(start_toy, tmp_path):
    engine, faults = Guarded(start_toy(), "toy", tf32=False), tmp_path / "faults.txt"
    faults.write_text("fill")
    assert pitch_of(engine.speak(LINE, VOICE)) == 224
    faults.write_text("fill fill")
    with pytest.raises(OutOfMemoryError, match="The GPU ran out of memory while running the toy"):
        engine.speak(LINE, VOICE)


def test_a_call_that_always_hangs_fails(start_toy, tmp_path):
    engine = start_toy(engine_timeout=0.3)
    first = psutil.Process(engine.pid)
    (tmp_path / "faults.txt").write_text("hang hang")
    with pytest.raises(EngineFailedError, match=r"no answer in 0\.3 s.*models\.engine_timeout"):
        engine.speak(LINE, VOICE)
    assert has_ended(first)
    assert engine.pid is None


def test_a_hung_worker_ends_when_its_parent_is_killed(
    toy_settings, plugins, other_python, tmp_path
):
    code = """
import sys, numpy
from hearbuild.models.engines import Line, ModelSettings
from hearbuild.models.registry import find_engine, load
engine = load(find_engine(ModelSettings.model_validate_json(sys.argv[1])), "cpu", 1)
engine.speak(Line("Hello", 1.0, 0, 0), {})
"""
    faults = tmp_path / "faults.txt"
    faults.write_text("hang")
    settings = toy_settings(engine_python=other_python).model_dump_json()
    with subprocess.Popen([sys.executable, "-c", code, settings], cwd=plugins) as parent:
        try:
            wait_until(lambda: not faults.read_text() or parent.poll() is not None)
            family = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    assert family
    wait_until(lambda: all(map(has_ended, family)))


def test_weights_that_do_not_load_are_bad_input(start_toy, tmp_path):
    (tmp_path / "hertz.txt").write_text("half a download")
    with pytest.raises(InputError, match=rf"toy model in {tmp_path} does not load \(ValueError"):
        start_toy()


@pytest.mark.parametrize(
    ("python", "engine", "message"),
    [
        ("absent", "toy", "cannot be run (No such file or directory)"),
        ("empty", "toy", "No module named"),
        ("other", "voxcpm", "needs the package voxcpm"),
        ("other", "toy", "the folder has no hertz.txt"),
    ],
)
def test_what_the_other_environment_lacks_stops_a_build_before_any_work(
    cli, tone_corpus, plugins, other_python, tmp_path, monkeypatch, python, engine, message
):
    @contextmanager
    def no_server(meanwhile):
        """tests/cli/test_program.py has refusals that come while a real one starts."""
        meanwhile()
        pytest.fail("nothing was refused")
        yield

    monkeypatch.setattr("hearbuild.pipeline.server.prefect_server", no_server)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    venv.create(tmp_path / "empty", symlinks=True)
    path = other_python if python == "other" else tmp_path / python / "bin/python"
    run = cli(
        *("build", "--corpus", f"voxmm={tone_corpus}", "--out", tmp_path / "out"),
        *("--set", f"models.engine={engine}", "--set", f"models.engine_python={path}"),
        *("--set", f"models.engine_weights={tmp_path}"),
    )
    assert (run.returncode, run.stderr.count("\n")) == (2, 1), run.stderr
    assert message in run.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.models
def test_lite_gives_the_same_audio_in_a_worker_also_after_a_crash_and_a_hang(
    other_python, monkeypatch
):
    load.cache_clear()  # Loading sets the threads, on which the last bits depend.
    here = load(find_engine(ModelSettings(set="lite")), "cpu", 1)
    voice = here.prepare(announcement("reference"))
    take = here.speak(LINE, voice)
    assert take.any()

    apart = load(find_engine(ModelSettings(set="lite", engine_python=other_python)), "cpu", 1)
    try:
        np.testing.assert_equal(apart.prepare(announcement("reference")), voice)
        assert np.array_equal(apart.speak(LINE, voice), take)

        os.kill(crashed := apart.pid, signal.SIGKILL)
        assert np.array_equal(apart.speak(LINE, voice), take)

        os.kill(hung := apart.pid, signal.SIGSTOP)
        ask = WorkerProcess.ask

        def ask_impatiently(process, request, timeout):
            """Only the hung worker gets a short limit, so a slow machine cannot fail this test."""
            return ask(process, request, 0.5 if process.pid == hung else timeout)

        monkeypatch.setattr(WorkerProcess, "ask", ask_impatiently)
        assert np.array_equal(apart.speak(LINE, voice), take)
        assert len({crashed, hung, apart.pid}) == 3
        assert not psutil.pid_exists(hung)
    finally:
        apart.stop()
