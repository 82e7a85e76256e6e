"""Whisper's back ends on the real Whisper tiny, with the GPU's batching run on the CPU."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hearbuild import BuildError, InputError, word_error_rate
from hearbuild.audio.announcements import ANNOUNCEMENTS, announcement
from hearbuild.audio.io import RATE
from hearbuild.gates.words import may_pass, tail_seconds
from hearbuild.languages import ENGLISH
from hearbuild.models import asr
from hearbuild.models.asr import checkpoint
from hearbuild.models.asr.checkpoint import converted_folder, load_whisper, whisper_files
from hearbuild.models.asr.openai_whisper import OpenAiWhisper
from hearbuild.models.registry import find_transcriber, load
from hearbuild.models.runtime import running
from hearbuild.settings.models import ModelSettings
from standins.checkpoints import write_whisper

pytestmark = pytest.mark.models

TINY = "openai/whisper-tiny"
BACKENDS = ["openai-whisper", "faster-whisper", "faster-whisper-int8", "quick-whisper"]
TEXT, SPEECH = ANNOUNCEMENTS["reference"], announcement("reference")
TAKES = [SPEECH, announcement("options"), SPEECH[:RATE], np.zeros(RATE, dtype=np.float32)]


def transcriber(backend, whisper=TINY):
    settings = ModelSettings(whisper=whisper, whisper_backend=backend, whisper_batch=4)
    return load(find_transcriber(settings), "cpu", 1)


@pytest.fixture(params=BACKENDS)
def whisper(request):
    model = transcriber(request.param)
    yield model
    model.batch_size = 4


@pytest.fixture(scope="module")
def exact():
    return transcriber("openai-whisper").hear(SPEECH)


def test_every_back_end_transcribes_the_words_and_their_ends(whisper, exact):
    transcription = whisper.hear(SPEECH)
    assert word_error_rate(TEXT, transcription.text) == 0
    assert transcription.word_ends == pytest.approx(exact.word_ends, abs=0.15)
    assert tail_seconds(SPEECH, TEXT, transcription, ENGLISH) <= 0.1
    assert tail_seconds(np.tile(SPEECH, 2), TEXT, transcription, ENGLISH) > 2


def test_our_encoding_and_decoding_are_the_librarys(exact):
    import whisper

    mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(SPEECH))
    model = load_whisper(whisper_files(TINY), "cpu")
    result = whisper.decode(model, mel, language="en", without_timestamps=True, fp16=False)
    assert result.text == exact.text
    assert transcriber("openai-whisper")._encode(mel[None])[0].equal(result.audio_features)


def test_quick_encoding_is_far_nearer_to_the_whole_window_than_a_cut_window_is():
    take, full = announcement("options"), transcriber("openai-whisper")
    whole, own = full._encode_take(take).numpy(), len(take) // 320

    def error(states):
        return np.linalg.norm((states[0, :own] - whole[0, :own]).ravel())

    quick = transcriber("quick-whisper")._encode_take(take)
    assert quick.shape == whole.shape
    assert error(quick) < error(full._encode(full._mel(take, len(take) + RATE)).numpy()) / 3


@pytest.mark.parametrize("seconds", [29.5, 30, 35])
def test_a_take_that_fills_the_window_is_encoded_exactly(seconds):
    take = np.resize(SPEECH, int(seconds * RATE))
    whole = transcriber("openai-whisper")._encode_take(take).numpy()
    assert np.allclose(transcriber("quick-whisper")._encode_take(take), whole, atol=0.01)


def test_quick_whisper_finds_no_trace_of_its_primer_or_of_earlier_takes():
    whisper, silence = transcriber("quick-whisper"), np.zeros(RATE // 10, dtype=np.float32)
    first = whisper._encode_take(silence)
    assert "conversation" in whisper.hear(SPEECH).text
    assert np.array_equal(whisper._encode_take(silence), first)
    assert not re.search(r"\b(end|conversation)\b", whisper.hear(silence).text.lower())


def test_a_batch_transcribes_exactly_what_single_takes_do(whisper):
    assert whisper.hear_batch(TAKES) == [whisper.hear(take) for take in TAKES]


def test_a_batch_reports_how_close_each_takes_calls_were(whisper):
    clear, noise = (
        whisper._encode(whisper._mel(take, 6 * RATE)) for take in (SPEECH, SPEECH[::-1].copy())
    )
    first = whisper._decode([clear, noise], 12)
    second = whisper._decode([noise, clear, clear], 12)
    assert 0 <= first[1].margin < asr._CLOSE_CALL
    assert first[0].margin > first[1].margin
    assert first[0].margin == pytest.approx(second[1].margin, abs=asr._CLOSE_CALL / 4)


def test_a_close_call_in_a_batch_is_decoded_again_alone(exact, monkeypatch):
    whisper = transcriber("openai-whisper")
    decode = whisper._decode

    def tipped_by_rounding(encoded, limit):
        decoded = decode(encoded, limit)
        return decoded if len(encoded) == 1 else [asr.Decoded([13], 0.01), *decoded[1:]]

    monkeypatch.setattr(whisper, "_decode", tipped_by_rounding)
    assert whisper.hear_batch(TAKES[:2])[0] == exact


def failing_over(size, error, decode):
    def limited(encoded, limit):
        if len(encoded) > size:
            raise error
        return decode(encoded, limit)

    return limited


@pytest.mark.parametrize("library", ["torch", "ctranslate2"])
def test_the_batch_is_halved_until_it_fits_and_stays_so(library, exact, monkeypatch):
    import torch

    whisper = transcriber("openai-whisper")
    error = {
        "torch": torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB"),
        "ctranslate2": RuntimeError("CUDA failed with error out of memory"),
    }[library]
    monkeypatch.setattr(whisper, "batch_size", 4)
    monkeypatch.setattr(whisper, "_decode", failing_over(1, error, whisper._decode))
    assert whisper.hear_batch(TAKES[:3]) == [exact]
    assert whisper.batch_size == 1


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (MemoryError(), BuildError, "machine ran out of memory while running the whisper"),
        (RuntimeError("device-side assert"), RuntimeError, "device-side"),
    ],
)
def test_what_a_smaller_batch_cannot_cure_is_raised(error, raised, message, monkeypatch):
    whisper = transcriber("openai-whisper")
    monkeypatch.setattr(whisper, "_decode", failing_over(0, error, None))
    with pytest.raises(raised, match=message), running("whisper"):
        whisper.hear(SPEECH)


def test_half_precision_transcribes_a_batch(monkeypatch):
    monkeypatch.setattr(asr, "_FULL_WINDOW", 8 * RATE)  # A CPU is slow in half precision.
    whisper = OpenAiWhisper(whisper_files(TINY), "cpu", batch=2, half=True)
    first, second = whisper.hear_batch([SPEECH, SPEECH])
    assert first == second
    assert may_pass(TEXT, first.text, 0, ENGLISH)
    assert len(first.word_ends) >= len(TEXT.split())


def test_the_screen_tells_the_right_words_from_others(whisper):
    rough = whisper.skim(SPEECH, ENGLISH.tokens_for(TEXT))
    assert may_pass(TEXT, rough, 0, ENGLISH)
    assert not may_pass(ANNOUNCEMENTS["options"], rough, 0, ENGLISH)


def test_timing_words_leaves_torch_its_threads():
    # In a new process: numba takes the threads only when it first starts.
    script = f"""
import torch
from tests.models.test_whisper import SPEECH, transcriber
transcriber("openai-whisper", "{TINY}").hear(SPEECH)
print(torch.get_num_threads())"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout.split() == [b"1"]


def test_back_ends_do_not_share_stored_transcripts_but_batch_sizes_do():
    def fingerprint(**changes):
        return find_transcriber(ModelSettings(whisper=TINY, **changes)).fingerprint

    assert len({fingerprint(whisper_backend=backend) for backend in BACKENDS}) == 4
    assert fingerprint(whisper_batch=3, whisper_screen=True) == fingerprint()


def test_a_ready_ctranslate2_folder_loads_as_it_is(exact, tmp_path):
    weights = find_transcriber(ModelSettings(whisper=TINY, whisper_backend="faster-whisper"))
    folder = shutil.copytree(converted_folder(weights.files, weights.hashes), tmp_path / "ready")
    assert transcriber("faster-whisper", str(folder)).hear(SPEECH).text == exact.text
    with pytest.raises(InputError, match="whisper_backend=faster-whisper"):
        transcriber("openai-whisper", str(folder))
    as_lite = find_transcriber(ModelSettings(set="lite", whisper=str(folder)))
    assert as_lite.kind == "faster-whisper-int8"
    (folder / "tokenizer.json").unlink()
    with pytest.raises(InputError, match=r"has no tokenizer\.json"):
        transcriber("faster-whisper", str(folder))


@pytest.fixture
def unconverted(tmp_path, monkeypatch):
    """A random checkpoint with large-v3's shapes, and an empty cache."""
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    return ModelSettings(whisper=str(write_whisper(tmp_path)), whisper_backend="faster-whisper")


def test_quick_whisper_takes_the_shapes_of_large_v3(unconverted):
    transcription = transcriber("quick-whisper", unconverted.whisper).hear(SPEECH)
    assert len(transcription.words) == len(transcription.word_ends)


def test_workers_that_start_together_leave_one_whole_conversion(unconverted, monkeypatch):
    with ThreadPoolExecutor(3) as pool:
        (weights,) = set(pool.map(find_transcriber, [unconverted] * 3))
    monkeypatch.setattr(checkpoint, "_write", lambda *_: pytest.fail("converted again"))
    folder = converted_folder(weights.files, weights.hashes)
    assert list(folder.parent.iterdir()) == [folder]
    assert folder.is_relative_to(os.environ["HF_HOME"])
    transcription = load(weights, "cpu", 1).hear(SPEECH)
    assert len(transcription.words) == len(transcription.word_ends)


def test_a_conversion_that_broke_off_is_finished_next_time(unconverted, monkeypatch):
    def fill_the_disk(model, folder):
        (folder / "model.bin").write_bytes(b"half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "_write", fill_the_disk)
        with pytest.raises(InputError, match=r"No space left.*HF_HOME"):
            find_transcriber(unconverted)
    weights = find_transcriber(unconverted)
    model = converted_folder(weights.files, weights.hashes) / "model.bin"
    whole = model.read_bytes()
    model.unlink()  # as a cleaner of scratch disks would
    find_transcriber(unconverted)
    assert model.read_bytes() == whole


def test_a_damaged_checkpoint_is_named_when_it_is_converted(unconverted, tmp_path):
    (tmp_path / "w.pt").write_bytes(b"half a download")
    with pytest.raises(InputError, match=f"model in {tmp_path} does not load"):
        find_transcriber(unconverted)
