"""Engines as plug-ins, in this process."""

import json
from pathlib import Path

import numpy as np
import pytest

from hearbuild import InputError, load_settings
from hearbuild.audio.io import RATE
from hearbuild.models import Line
from hearbuild.models.engines import engine_plugin, engine_targets
from hearbuild.models.registry import Weights, find_engine, load
from hearbuild.release.manifest import ModelEntry, public_settings
from hearbuild.storage.hashing import digest
from standins.tones import pitch_of


@pytest.mark.models
def test_an_installed_plugin_is_found_loaded_and_credited(toy_settings):
    weights = find_engine(toy_settings())
    engine = load(weights, "cpu", 1)
    take = engine.speak(Line("Hello", 1.0, 5, 0), engine.prepare(np.ones(9, dtype=np.float32)))
    assert (len(take), pitch_of(take)) == (RATE, 225)
    assert (weights.kind, weights.name) == ("toy", "local files")
    assert engine_plugin("toy").licence == "Toy licence"


def test_a_later_version_of_an_adapter_reuses_no_takes(toy_settings):
    weights = find_engine(toy_settings())
    first_version = Weights("toy", weights.name, weights.files, weights.hashes)
    assert first_version.fingerprint == digest("toy", weights.hashes)
    assert weights.fingerprint != first_version.fingerprint


def test_a_broken_plugin_does_not_touch_the_shipped_engines(plugins):
    assert {"xtts", "piper", "voxcpm", "broken"} <= set(engine_targets())
    assert "non-commercial" in engine_plugin("xtts").licence
    assert "GPL" in engine_plugin("piper").licence
    assert engine_plugin("voxcpm").licence == "Apache-2.0"
    assert "tacotron" not in engine_targets()


@pytest.mark.parametrize(
    ("engine", "message"),
    [
        ("tacotron", "no such engine. Choose one of .*toy, voxcpm, xtts"),
        ("broken", "does not import .*No module named 'no_such_module'"),
        ("bare_class", "is no EnginePlugin"),
        ("fussy", "needs the package toy_library.*models.engine_python"),
    ],
)
def test_an_engine_that_cannot_run_is_named(toy_settings, engine, message):
    with pytest.raises(InputError, match=message):
        find_engine(toy_settings(engine=engine))


def test_a_plugin_cannot_pass_for_another_engine(plugins):
    with next(plugins.glob("*/entry_points.txt")).open("a") as file:
        file.write("xtts = toy_engine:TOY\n")
    with pytest.raises(InputError, match=r"both .* and toy_engine:TOY have that name"):
        engine_plugin("xtts")


def test_the_interpreter_enters_no_key_and_no_manifest(
    toy_settings, other_python, tmp_path, monkeypatch
):
    here = find_engine(toy_settings())
    apart = find_engine(toy_settings(engine_python=other_python, engine_timeout=7))
    assert (apart.fingerprint, ModelEntry.of(apart)) == (here.fingerprint, ModelEntry.of(here))

    monkeypatch.chdir(tmp_path)
    Path("toy").mkdir()  # must not make the engine's name look like a path
    settings = load_settings(flags={"models.engine": "toy", "models.engine_python": other_python})
    stated = public_settings(settings)
    assert stated["models"]["engine"] == "toy"
    assert other_python.parents[1].name not in json.dumps(stated)
