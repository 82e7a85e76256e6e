"""Each adapter through its real library, on CUDA where there is one.

XTTS and ECAPA have random weights here, so these tests say nothing about voices.
"""

from typing import get_args

import numpy as np
import pytest

from hearbuild import BuildError, InputError, load_settings, word_error_rate
from hearbuild.audio.announcements import ANNOUNCEMENTS, announcement
from hearbuild.audio.io import RATE
from hearbuild.gates.words import tail_seconds
from hearbuild.languages import ENGLISH
from hearbuild.models import Line
from hearbuild.models.registry import find_models, find_transcriber, find_verifier, load
from hearbuild.models.runtime import choose_device, gpu_count
from hearbuild.settings.models import ModelSettings, VerifierName
from hearbuild.storage.hashing import file_sha256
from standins.checkpoints import write_ecapa, write_whisper, write_xtts
from standins.tones import run_driver

pytestmark = pytest.mark.models

SPEECH = announcement("reference")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {
        "accept_xtts_licence": True,
        "engine_weights": str(write_xtts(tmp_path_factory.mktemp("xtts"))),
        "verifier_weights": str(write_ecapa(tmp_path_factory.mktemp("ecapa"))),
        "whisper": str(write_whisper(tmp_path_factory.mktemp("whisper"))),
    }


@pytest.fixture(scope="module")
def full(folders):
    return find_models(ModelSettings(**folders))


def test_xtts_obeys_the_seed_and_the_length(full):
    engine = load(full.engine, full.device, 1)
    voice = engine.prepare(SPEECH)
    line = Line('She said "the TV is on".', 1.0, seed=1, attempt=0)
    take = engine.speak(line, voice)
    assert take.dtype == np.float32
    assert len(take) / RATE == pytest.approx(1.0, abs=0.1)
    assert len(engine.speak(line._replace(seconds=1.3), voice)) / RATE == pytest.approx(
        1.3, abs=0.1
    )
    assert np.allclose(engine.speak(line, voice), take, atol=1e-6)
    assert not np.array_equal(engine.speak(line._replace(seed=2), voice), take)


def test_a_worker_without_the_gpu_that_it_was_promised_says_so(full):
    if gpu_count():
        pytest.skip("needs a machine with no GPU")
    with pytest.raises(InputError, match="finds no GPU"):
        load(full.verifier, "cuda", 1)


def test_xtts_loads_once_and_leaves_its_checkpoint_alone(full):
    assert load(full.engine, full.device, 1) is load(full.engine, full.device, 1)
    assert tuple(map(file_sha256, full.engine.files)) == full.engine.hashes


def test_ecapa_loads_from_a_folder_and_gives_unit_vectors(full):
    verifier = load(full.verifier, full.device, 1)
    vector = verifier.embed(SPEECH)
    assert vector.shape == (192,)
    assert np.linalg.norm(vector) == pytest.approx(1)
    assert not np.allclose(verifier.embed(SPEECH[:RATE]), vector)
    assert not verifier.embed(np.zeros(RATE, dtype=np.float32)).any()


@pytest.mark.parametrize("name", get_args(VerifierName))
def test_a_verifier_finds_no_voice_in_a_click(name, tmp_path):
    weights = str(write_ecapa(tmp_path)) if name == "ecapa" else None
    verifier = load(find_verifier(ModelSettings(verifier=name, verifier_weights=weights)), "cpu", 1)
    nothing = np.zeros_like(verifier.embed(SPEECH))
    for length in (0, 1, 200, 639):
        assert np.array_equal(verifier.embed(SPEECH[RATE : RATE + length]), nothing)
    assert verifier.embed(SPEECH[RATE : RATE + 640]).any() == (name == "ecapa")


def test_whisper_loads_from_openais_own_file(full):
    heard = load(full.transcriber, full.device, 1).hear(SPEECH)
    assert len(heard.words) == len(heard.word_ends)
    assert all(0 <= end <= len(SPEECH) / RATE for end in heard.word_ends)


def test_a_full_build_on_random_weights_stops_at_the_sound_check(folders, tone_corpus, tmp_path):
    settings = load_settings(
        assignments=["reading.check_audio=false"],  # which would refuse tones first
        flags={"models": folders, "corpora.voxmm": tone_corpus, "split": "all"},
    )
    models = find_models(settings.models)
    with pytest.raises(BuildError, match="failed its sound check"):
        run_driver(settings, tmp_path, models)


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "w.pt").write_bytes(b"half a download")
    weights = find_transcriber(ModelSettings(whisper=str(tmp_path / "w.pt")))
    with pytest.raises(InputError, match=f"model in {tmp_path} does not load"):
        load(weights, "cpu", 1)


def test_whisper_small_from_the_hub_hears_real_words_and_times_them():
    settings = ModelSettings(set="lite", threads=2)
    heard = load(find_transcriber(settings), choose_device(settings), 2).hear(SPEECH)
    assert word_error_rate(ANNOUNCEMENTS["reference"], heard.text) == 0
    assert len(heard.words) == 12
    assert tail_seconds(SPEECH, ANNOUNCEMENTS["reference"], heard, ENGLISH) <= 0.1
    assert tail_seconds(np.tile(SPEECH, 2), ANNOUNCEMENTS["reference"], heard, ENGLISH) > 2
