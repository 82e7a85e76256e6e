"""Builds that are killed, changed, or run out of disk."""

import errno
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import soundfile

from hearbuild import BuildError, Settings, load_settings, verify
from standins import tones
from standins.tones import ToneModels, fake_build
from tests.faked_processes import faked_environment, running, takes_spoken, wait_until
from tests.operating.conftest import SETTINGS, content

AFRESH = "release.keep_rows=false"


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken.work, tmp_path / "out")


def build_until_killed(corpus, out, spoken, file_operations):
    """SIGKILL just before the n-th write or rename, which is where a crash can do harm."""

    class Noting(ToneModels):
        def speak(self, line, voice):
            with spoken.open("a") as file:
                file.write(".")
            return super().speak(line, voice)

    def count(event, arguments):
        nonlocal file_operations
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        changes = is_write or event in ("os.rename", "os.remove", "os.link")
        if changes and str(out) in str(arguments[0]):
            file_operations -= 1
            if not file_operations:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    fake_build(corpus, out, *SETTINGS, models=Noting())


@pytest.mark.slow
def test_twenty_kills_lose_only_the_takes_in_flight(unbroken, tmp_path):
    out, rng = tmp_path / "out", random.Random(0)
    # Not forked from this process, whose other tests leave threads and Dask clients behind.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["hearbuild.pipeline.build", "pytest", __name__])
    kills = in_packing = 0
    while kills < 20:
        arguments = (unbroken.corpus, out, tmp_path / "spoken", rng.randint(1, 70))
        process = context.Process(target=build_until_killed, args=arguments, daemon=True)
        process.start()
        process.join(300)
        assert process.exitcode in (0, -signal.SIGKILL)
        kills += process.exitcode != 0
        in_packing += (out / ".release.new").exists()
        assert not (out / "release").exists() or content(out / "release") == unbroken.content
    models = ToneModels()
    fake_build(unbroken.corpus, out, *SETTINGS, models=models)
    assert content(out / "release") == unbroken.content
    before = (tmp_path / "spoken").stat().st_size
    assert in_packing
    assert 0 < before <= unbroken.takes + 20 - len(models.spoken)
    assert not [*out.rglob("*.tmp"), *out.glob(".locks/*.json")]


@pytest.mark.slow
def test_a_killed_command_leaves_nothing_running_and_goes_on(unbroken, cli, tmp_path):
    scratch, out = tmp_path / "scratch", tmp_path / "out"
    scratch.mkdir()
    environment = faked_environment(tmp_path, TONE_SECONDS="0.2", TMPDIR=str(scratch))
    build = ("build", "--config", unbroken.config, "--out", out, "--workers", 2)
    with running(tmp_path, environment, "hearbuild", *build) as process:
        wait_until(lambda: len(takes_spoken(tmp_path)) > 5, tmp_path)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        assert psutil.wait_procs(children, timeout=60)[1] == []
    assert not list(scratch.glob("hearbuild-prefect-*"))

    resumed = cli(*build, env=environment)
    assert resumed.returncode == 0, resumed.stderr
    assert content(out / "release") == unbroken.content
    assert "in model calls" in resumed.stdout
    # Two takes were in flight, and both workers may make the sound check.
    assert len(takes_spoken(tmp_path)) <= unbroken.takes + 3


@pytest.mark.slow
def test_a_terminated_command_does_not_wait_for_its_takes(unbroken, tmp_path):
    environment, out = faked_environment(tmp_path, TONE_SECONDS="3600"), tmp_path / "out"
    build = ("build", "--config", unbroken.config, "--out", out, "--workers", 1)
    with running(tmp_path, environment, "hearbuild", *build) as process:
        wait_until(lambda: takes_spoken(tmp_path), tmp_path)
        process.terminate()
        assert process.wait(120) != 0
    assert not list(out.glob(".locks/*.json"))


def test_changed_audio_redoes_only_that_recordings_takes(unbroken, finished, tmp_path):
    corpus = shutil.copytree(unbroken.corpus, tmp_path / "moved")
    assert fake_build(corpus, finished, *SETTINGS, models=object()).model_calls == {}
    samples, rate = soundfile.read(corpus / "wav/talk0.wav")
    soundfile.write(corpus / "wav/talk0.wav", samples * 0.5, rate)
    again = fake_build(corpus, finished, *SETTINGS, AFRESH)
    assert 0 < again.model_calls["takes"] <= unbroken.takes / 2
    assert content(again.release) != unbroken.content
    assert verify(again.release).passed


def test_a_changed_sentence_redoes_only_its_own_takes(unbroken, finished, tmp_path):
    corpus, models = shutil.copytree(unbroken.corpus, tmp_path / "edited"), ToneModels()
    text = json.loads((finished / "takes.jsonl").read_text().splitlines()[0])["text"]
    mended = " ".join(reversed(text.split()))
    for file in corpus.glob("metadata/*.json"):
        file.write_text(file.read_text().replace(text, mended))
    fake_build(corpus, finished, *SETTINGS, AFRESH, models=models)
    assert models.spoken[0].text == mended
    assert len({line.text for line in models.spoken}) <= 2  # a spare, if the new words fail


def test_another_whisper_hears_the_stored_takes_again(unbroken, finished, monkeypatch):
    choice = tones.tone_choice()
    other = replace(choice, transcriber=replace(choice.transcriber, version=2))
    monkeypatch.setattr(tones, "tone_choice", lambda: other)
    assert set(fake_build(unbroken.corpus, finished, *SETTINGS, AFRESH).model_calls) == {
        "checks",
        "transcripts",
    }


def test_too_little_disk_is_found_before_any_take(unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=60e6))
    with pytest.raises(BuildError, match=r"needs about 0\.\d+ GB more, and the disk has 0.06 GB"):
        fake_build(unbroken.corpus, tmp_path, *SETTINGS, models=object())


def test_a_disk_that_fills_loses_no_finished_take(unbroken, tmp_path, monkeypatch):
    models, save = ToneModels(), np.savez

    def until_full(file, **arrays):
        if len(models.spoken) == 6:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(file, **arrays)

    with monkeypatch.context() as patch, pytest.raises(BuildError, match="the disk is full"):
        patch.setattr(np, "savez", until_full)
        fake_build(unbroken.corpus, tmp_path, *SETTINGS, models=models)
    resumed = fake_build(unbroken.corpus, tmp_path, *SETTINGS)
    assert resumed.model_calls["takes"] == unbroken.takes - 5
    assert content(resumed.release) == unbroken.content


def test_an_edit_that_keeps_size_and_modification_time_reaches_the_release(unbroken, tmp_path):
    corpus = shutil.copytree(unbroken.corpus, tmp_path / "corpus")
    before = content(fake_build(corpus, tmp_path / "out", "limit_clips=1").release)
    for file in corpus.glob("wav/*.wav"):
        status, (samples, rate) = file.stat(), soundfile.read(file, dtype="int16")
        samples[samples == 0] = 1
        soundfile.write(file, samples, rate)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = content(fake_build(corpus, tmp_path / "out", "limit_clips=1", AFRESH).release)
    assert all(after[name] != before[name] for name in before if name.startswith("data/"))


def test_a_release_that_a_kill_left_hidden_comes_back_though_the_build_fails(unbroken, finished):
    (finished / "release").rename(finished / ".release.old")
    with pytest.raises(BuildError, match="No question"):
        fake_build(unbroken.corpus, finished, "clips.min_seconds=900", "clips.max_seconds=999")
    assert content(finished / "release") == unbroken.content


def test_a_model_set_replaces_the_one_that_other_settings_implied():
    base = Settings(models={"threads": 2}).model_dump(exclude_unset=True)
    models = load_settings(flags={"models": "lite"}, base=base).models
    assert (models.engine, models.threads, models.takes_per_pass) == ("piper", 2, 1)
