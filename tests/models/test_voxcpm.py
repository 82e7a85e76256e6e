"""VoxCPM2 through its real library, in a worker. Random weights say nothing about voices."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from hearbuild.audio.announcements import ANNOUNCEMENTS, announcement
from hearbuild.audio.io import RATE
from hearbuild.models import Line
from hearbuild.models.registry import find_engine, load
from hearbuild.models.runtime import choose_device
from hearbuild.settings.models import ModelSettings

PYTHON = os.environ.get("HEARBUILD_TEST_VOXCPM_PYTHON")
PATCH = round(0.16 * RATE)  # what the model makes in one step
STEPS = 4  # the fewest that it takes, and all that our random one does

pytestmark = [
    pytest.mark.models,
    pytest.mark.skipif(
        not PYTHON, reason="opt-in: set HEARBUILD_TEST_VOXCPM_PYTHON to a Python that has voxcpm"
    ),
]


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voxcpm")
    script = Path(__file__).with_name("voxcpm_checkpoint.py")
    subprocess.run([PYTHON, "-I", script, folder], check=True)
    settings = ModelSettings(engine="voxcpm", engine_python=PYTHON, engine_weights=str(folder))
    engine = load(find_engine(settings), choose_device(settings), 1)
    yield engine
    engine.stop()


def test_a_take_follows_seed_text_and_voice_and_survives_a_restart(engine):
    voice = engine.prepare(announcement("reference"), ANNOUNCEMENTS["reference"])
    line = Line("Is it on?", 1.0, seed=1, attempt=0)
    take = engine.speak(line, voice)
    assert (take.dtype, take.ndim, len(take) % PATCH) == (np.float32, 1, 0)
    assert take.any()
    assert not np.array_equal(engine.speak(line._replace(seed=2), voice), take)
    assert not np.array_equal(engine.speak(line._replace(text="No."), voice), take)
    assert not np.array_equal(engine.speak(line, engine.prepare(announcement("A"), "A.")), take)
    engine.stop()
    assert np.array_equal(engine.speak(line, voice), take)


def test_a_take_continues_the_transcript_and_holds_none_of_the_reference(engine):
    reference, line = announcement("reference"), Line("No", 1.0, seed=1, attempt=0)
    both, other, alone = (
        engine.prepare(reference, words) for words in (ANNOUNCEMENTS["reference"], "Hi.", None)
    )
    assert (both["mode"], alone["mode"]) == ("ref_continuation", "reference")
    for latents in (both["ref_audio_feat"], both["audio_feat"], alone["ref_audio_feat"]):
        assert len(latents) == pytest.approx(len(reference) / PATCH, abs=1)
    takes = [engine.speak(line, voice) for voice in (both, other, alone)]
    assert len({take.tobytes() for take in takes}) == 3
    assert [len(take) for take in takes] == [STEPS * PATCH] * 3


def test_words_in_parentheses_are_no_directions(engine):
    voice = engine.prepare(announcement("A"), None)
    plain, bracketed = (Line(text, 1.0, 1, 0) for text in ("So go", "(So) go"))
    assert np.array_equal(engine.speak(bracketed, voice), engine.speak(plain, voice))
