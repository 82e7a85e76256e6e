"""Batched XTTS against the library's own steps, on a small random model."""

import copy

import numpy as np
import pytest

from hearbuild.audio.announcements import announcement
from hearbuild.audio.io import RATE, resample
from hearbuild.audio.measures import trim_silence
from hearbuild.models import EngineFailedError, Line
from hearbuild.models.engines import engine_plugin
from hearbuild.models.tts.xtts import XTTS_FILES
from hearbuild.synthesis.splice import MisfitError, Slot, fit_take
from standins.checkpoints import write_xtts
from standins.xtts_library import library_codes, library_take, references

pytestmark = pytest.mark.models

TEXTS = ("Yes.", "Say it again, but slowly this time.", "Who has the remote?", "It is not mine.")
STOP_BIAS = 1.0
LINES = [Line(text, 0.7, seed=n, attempt=0) for n, text in enumerate(TEXTS * 2)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = write_xtts(tmp_path_factory.mktemp("xtts"))
    return [folder / name for name in XTTS_FILES]


@pytest.fixture(scope="module")
def loaded(files):
    """With a narrow vocoder, which no checkpoint can ask for: the real one takes seconds a take."""
    import torch
    from TTS.tts.layers.xtts.hifigan_decoder import HifiDecoder

    from hearbuild.models.tts.xtts_batches import load_xtts

    model = load_xtts(files)
    torch.manual_seed(0)
    narrow = HifiDecoder(decoder_input_dim=64, upsample_initial_channel_decoder=32)
    model.hifigan_decoder.waveform_decoder = narrow.waveform_decoder
    return model


@pytest.fixture
def model(loaded):
    """Its takes end at different steps."""
    own = copy.deepcopy(loaded)
    own.gpt.mel_head.bias.data[own.gpt.stop_audio_token] = STOP_BIAS
    return own


def engine_of(model, half=False, device="cpu"):
    from hearbuild.models.tts.xtts_batches import XttsEngine

    return XttsEngine(model, device, half)


@pytest.fixture
def engine(model):
    return engine_of(model)


@pytest.fixture(scope="module")
def voices(loaded):
    """One for each of `LINES`, so that each text comes in two."""
    prepared = map(engine_of(loaded).prepare, references(2))
    return [voice for voice in prepared for _ in TEXTS]


def sample(engine, lines, voices):
    return engine.sampler.sample(list(map(engine.prompt, lines, voices)))


@pytest.mark.parametrize("greedy", [True, False])
def test_a_mixed_batch_gives_each_line_the_librarys_codes(model, engine, voices, greedy):
    if greedy:
        model.config.top_k = 1
    prompts = list(map(engine.prompt, LINES, voices))
    codes = [take.codes for take in engine.sampler.sample(prompts)]
    assert codes == [library_codes(model, prompt, greedy) for prompt in prompts]
    assert len(set(map(tuple, codes))) == len(LINES)  # or text or voice would not matter
    assert len(set(map(len, codes))) >= 3
    assert {own[-1] == model.gpt.stop_audio_token for own in codes} == {True, False}


def test_the_code_that_stands_in_for_the_prefix_counts_as_a_repeat(model, engine, voices):
    model.config.top_k = 1
    model.gpt.mel_head.bias.data[1] = 6  # first by far, unless it is penalised
    prompt = engine.prompt(LINES[1], voices[1])
    [take] = engine.sampler.sample([prompt])
    assert take.codes == library_codes(model, prompt, greedy=True)
    assert take.codes[0] != 1


def test_latents_and_audio_from_a_batch_are_the_librarys(model, engine, voices):
    from hearbuild.models.tts.xtts_batches import Latents

    lines, voices, speeds = LINES[2:5], voices[2:5], [1.0, 0.8, 1.3]
    drawn = sample(engine, lines, voices)
    speeches = [
        Latents(take.latents, own["embedding"], 1) for take, own in zip(drawn, voices, strict=True)
    ]
    takes = engine.vocoder.at_speeds(speeches, speeds, batch_size=3)
    said = [library_take(model, *each) for each in zip(lines, voices, speeds, strict=True)]
    assert len(set(map(len, takes))) == 3
    assert np.allclose(drawn[0].latents, said[0]["gpt_latents"][0], atol=1e-4)
    for take, own in zip(takes, said, strict=True):
        assert np.allclose(take, resample(own["wav"], 24_000), atol=1e-5)


def test_a_take_does_not_depend_on_its_companions(engine, voices):
    together = [take.codes for take in sample(engine, LINES, voices)]
    assert [take.codes for take in sample(engine, LINES[::-3], voices[::-3])] == together[::-3]
    takes = engine.speak_batch(LINES[3:6], voices[3:6])
    assert np.allclose(engine.speak(LINES[4], voices[4]), takes[1], atol=1e-5)


def test_a_take_is_cut_off_once_it_cannot_fit(loaded, voices):
    model = copy.deepcopy(loaded)
    model.gpt.max_gen_mel_tokens = 602
    positions = model.gpt.mel_pos_embedding.emb.weight
    positions.data = positions.data.repeat(5, 1)
    engine, lines = engine_of(model), [LINES[0]._replace(seconds=own) for own in (0.3, 0.8)]
    assert [len(take.codes) for take in sample(engine, lines, voices)] == [55, 74]
    with pytest.raises(MisfitError, match="too_long"):
        slot = np.pad(announcement("reference")[RATE : RATE + 3 * RATE // 10], RATE // 2)
        fit_take(engine.speak(lines[0], voices[0]), Slot(slot, slot), 0)


@pytest.mark.parametrize(("silence", "passes"), [(0.25, 1), (0.0, 2), (0.45, 2)])
def test_a_take_is_vocoded_again_only_if_its_silence_was_misjudged(
    engine, monkeypatch, silence, passes
):
    import torch

    from hearbuild.models.tts.xtts_batches import Latents

    vocoder, calls = engine.vocoder, []

    def waves(frames, _):
        calls.append(frames)
        levels = [np.repeat(own[0, 0].numpy() > 0.5, 256).astype(np.float32) for own in frames]
        return [resample(own, 24_000) for own in levels]

    monkeypatch.setattr(vocoder, "_waves", waves)
    latents = (torch.arange(50) * vocoder.seconds_a_code >= silence).float()[:, None]
    [take] = vocoder.vocode([Latents(latents, None, 1.8)], batch_size=4)
    assert len(trim_silence(take)) / RATE == pytest.approx(1.8, rel=0.03)
    assert len(calls) == passes


def test_a_take_of_the_stop_code_alone_is_vocoded(model, engine, voices):
    model.gpt.mel_head.bias.data[model.gpt.stop_audio_token] = 1e4
    takes = engine.speak_batch([LINES[0], LINES[0]._replace(seconds=0.0)], voices[:2])
    assert [0 < len(take) < RATE // 10 for take in takes] == [True, True]


def test_a_text_that_is_too_long_gets_silence_and_spoils_no_other(engine, voices):
    lines = [LINES[0], LINES[0]._replace(text="word " * 100), LINES[1]]
    assert [len(take) > 0 for take in engine.speak_batch(lines, voices[:3])] == [True]
    assert [len(take) for take in engine.speak_batch(lines[1:], voices[:2])] == [0]


@pytest.mark.parametrize(("free", "count"), [(0, 1), (500_000, 2), (10**9, 3)])
def test_the_batch_is_sized_by_free_memory(engine, voices, monkeypatch, free, count):
    # A take has 112 columns of 1,024 bytes, and half of the memory is kept for other work.
    monkeypatch.setattr("hearbuild.models.tts.xtts_batches.free_memory", lambda _: free)
    assert len(engine.speak_batch(LINES[1:4], voices[1:4])) == count


@pytest.mark.parametrize(("part", "step"), [("sampler", "sample"), ("vocoder", "vocode")])
def test_running_out_of_memory_shrinks_the_batch_and_changes_no_take(
    engine, voices, monkeypatch, part, step
):
    import torch

    alone, work, most = engine.speak(LINES[1], voices[1]), getattr(getattr(engine, part), step), 2

    def limited(batch, *rest):
        if len(batch) > most:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")
        return work(batch, *rest)

    monkeypatch.setattr(getattr(engine, part), step, limited)
    takes = engine.speak_batch(LINES, voices)
    assert len(takes) == engine.batch_size == 2
    assert np.allclose(takes[1], alone, atol=1e-5)
    most = 0
    with pytest.raises(torch.OutOfMemoryError):
        engine.speak_batch(LINES, voices)


def test_half_precision_stays_close_to_full(model, engine, voices):
    import torch

    half = engine_of(copy.deepcopy(model), half=True)
    pairs = list(zip(sample(engine, LINES, voices), sample(half, LINES, voices), strict=True))
    same = [(exact, rough) for exact, rough in pairs if exact.codes == rough.codes]
    assert len(same) >= 6
    for exact, rough in same:
        assert rough.latents.dtype == torch.float32
        assert 0 < float((exact.latents - rough.latents).abs().max()) < 0.02


def test_an_overflow_in_half_precision_fails_its_own_take_and_names_the_way_out(model, voices):
    engine, broken = engine_of(model, half=True), dict(voices[0])
    broken["latents"] = broken["latents"] * np.float32("nan")
    failed, spoken = engine.speak_batch(LINES[:2], [broken, voices[1]])
    assert isinstance(failed, EngineFailedError)
    assert np.isfinite(spoken).all()
    with pytest.raises(EngineFailedError, match=r"models\.engine=xtts-fp32"):
        engine.speak(LINES[0], broken)


@pytest.mark.parametrize(
    ("name", "device", "bits"),
    [("xtts", "meta", 16), ("xtts", "cpu", 32), ("xtts-fp32", "meta", 32)],
)
def test_only_xtts_off_the_cpu_uses_half_precision(files, name, device, bits):
    assert engine_plugin(name).load(files, device).sampler.dtype.itemsize * 8 == bits


def test_no_step_mixes_tensors_of_two_devices(model, voices, monkeypatch):
    """The `meta` device stands in for a GPU. It has no values, so they are made up."""
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    class OneDevice(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            tensors = [own for own in tree_leaves((args, kwargs)) if torch.is_tensor(own)]
            assert len({own.device for own in tensors if own.dim()}) <= 1, operation
            return operation(*args, **kwargs or {})

    codes = np.random.default_rng(0)
    for name, read in {
        "tolist": lambda own: codes.choice([3, 1025], own.shape).tolist(),
        "cpu": lambda own: torch.ones(own.shape),
    }.items():
        monkeypatch.setattr(torch.Tensor, name, read)
    monkeypatch.setattr("hearbuild.models.tts.xtts_batches.free_memory", lambda _: 10**9)
    engine = engine_of(model, half=True, device="meta")
    with OneDevice():
        assert len(engine.speak_batch(LINES[:5], voices[:5])) == 5
