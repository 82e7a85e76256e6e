"""Running out of memory, and TF32, on the way that a build takes to each model."""

import pickle
import weakref
from types import SimpleNamespace

import pytest

from hearbuild.corpora import analysis
from hearbuild.errors import InputError
from hearbuild.models import BatchTranscriber, EngineFailedError, registry
from hearbuild.models.registry import Weights, on_demand, unload_models
from hearbuild.models.runtime import OutOfMemoryError, running
from tests.corpora.samples import settings_for, write_audio
from tests.models.stub_cuda import stub_cuda

pytestmark = pytest.mark.models

FULL_GPU = RuntimeError("CUDA out of memory. Tried to allocate 20.00 MiB.\nSee the documentation")


def fail(error):
    raise error


class Adapter:
    def __init__(self):
        self.cycle = self  # as in a real model, so that only a collection frees it

    def hear_batch(self, work):
        return work()


@pytest.fixture
def model(monkeypatch):
    stub_cuda(monkeypatch, 80)
    monkeypatch.setattr(registry, "_adapter", lambda *_: Adapter())
    yield lambda kind, device="cuda": on_demand(Weights(kind, "stub", (), ()), device, 1)
    unload_models()


@pytest.mark.parametrize(
    ("error", "place"),
    [
        (FULL_GPU, "GPU"),
        (RuntimeError("CUDA failed with error out of memory"), "GPU"),  # CTranslate2
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"), "GPU"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "machine"),
        (MemoryError(), "machine"),
    ],
)
@pytest.mark.parametrize("kind", ["xtts", "ecapa", "faster-whisper"])
def test_lack_of_memory_is_one_line_in_a_call_and_while_loading(
    error, place, kind, model, monkeypatch
):
    with pytest.raises(OutOfMemoryError, match=f"{place} ran.*running the {kind}.*--workers"):
        model(kind)().hear_batch(lambda: fail(error))
    unload_models()
    monkeypatch.setattr(registry, "_adapter", lambda *_: fail(error))
    with pytest.raises(OutOfMemoryError, match=f"{place} ran.*loading the {kind}") as raised:
        model(kind)()
    assert "\n" not in str(pickle.loads(pickle.dumps(raised.value)))


def test_other_errors_keep_their_own_words(model, monkeypatch):
    for error in (ValueError("bad shape"), EngineFailedError("The server: CUDA out of memory")):
        with pytest.raises(type(error)) as raised:
            model("xtts")().hear_batch(lambda error=error: fail(error))
        assert raised.value is error
    monkeypatch.setattr(registry, "_adapter", lambda *_: fail(KeyError("weight")))
    with pytest.raises(InputError, match="does not load"):
        model("ecapa")()


def test_a_loaded_model_shows_its_protocols_and_can_be_given_back(model):
    assert isinstance(model("ecapa")(), BatchTranscriber)
    adapter = weakref.ref(model("ecapa")().cycle)
    assert adapter()
    unload_models()
    assert adapter() is None


def test_only_an_engine_on_a_gpu_has_tf32_whatever_was_imported(model):
    import torch
    from speechbrain.utils.quirks import allow_tf32

    def flags():
        return {torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32}

    with running("ecapa", "loading"):
        allow_tf32()  # what importing it does
    assert flags() == {False}
    verifier = model("ecapa")()
    allow_tf32()
    assert verifier.hear_batch(flags) == {False}
    assert model("xtts")().hear_batch(flags) == {True}
    assert flags() == model("xtts", "cpu")().hear_batch(flags) == {False}


@pytest.fixture
def analyse(tmp_path, monkeypatch):
    stub_cuda(monkeypatch, 80)
    write_audio(tmp_path / "corpus/talk.wav", 1)
    monkeypatch.setattr(analysis, "_weights", lambda *_: [])
    return lambda: analysis.analyse(settings_for("custom", tmp_path / "corpus"), tmp_path)


def test_analyse_holds_one_model_at_a_time_and_none_afterwards(analyse, monkeypatch):
    import torch

    alive, events = weakref.WeakSet(), []

    class Labeller(Adapter):
        def __init__(self, files, device):
            super().__init__()
            alive.add(self)
            events.append((device, len(alive)))

        def language_of(self, samples):
            return "en"

        def words(self, *_):
            return []

        turns = words

    monkeypatch.setattr(analysis, "LongFormWhisper", Labeller)
    monkeypatch.setattr(analysis, "Diarizer", Labeller)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: events.append(("emptied", len(alive))))
    analyse()
    assert events == [("cuda", 1), ("emptied", 0)] * 2


def test_pyannote_names_the_gpu_though_it_raises_an_error_of_its_own(analyse, monkeypatch):
    def turns(samples):
        raise MemoryError("batch_size (32) is probably too large.") from FULL_GPU

    deaf = SimpleNamespace(language_of=lambda _: "en", words=lambda *_: [])
    monkeypatch.setattr(analysis, "LongFormWhisper", lambda *_: deaf)
    monkeypatch.setattr(analysis, "Diarizer", lambda *_: SimpleNamespace(turns=turns))
    with pytest.raises(OutOfMemoryError, match=r"The GPU ran out.*running the pyannote"):
        analyse()
