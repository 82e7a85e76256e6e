"""One step of gpu.py, in a process of its own: writing a checkpoint, or running a path."""

import copy
import resource
import sys
import time
from pathlib import Path

import numpy as np
import torch

from hearbuild.audio.announcements import announcement
from hearbuild.audio.io import RATE
from hearbuild.models.asr import faster_whisper
from hearbuild.models.asr.checkpoint import converted_folder
from hearbuild.models.asr.openai_whisper import LongFormWhisper
from hearbuild.models.diarization import Diarizer, OverlapDetector, diarizer_files, overlap_files
from hearbuild.models.registry import Weights, on_demand
from hearbuild.models.runtime import current_gpu, gpu_count, precision, release_memory
from hearbuild.models.speaker import ecapa_files, ge2e_files

sys.path.insert(0, str(Path(__file__).parents[1]))
from standins import checkpoints
from standins.xtts_library import library_codes, library_take

TARGET = 10
HASHES = ("random",)
SPEECH = announcement("reference")
TAKES = [SPEECH[n * RATE // 10 :][: 3 * RATE] for n in range(8)]
MINUTE = np.resize(SPEECH, 60 * RATE)


def write(name, folder, full):
    folder.mkdir()
    match name:
        case "whisper":
            converted_folder([checkpoints.write_whisper(folder, full)], HASHES)
        case "pyannote":
            checkpoints.write_diarizer(folder, full)
        case "xtts" | "ecapa" | "wav2vec2":  # GE2E's real weights are inside its package.
            getattr(checkpoints, f"write_{name}")(folder, full)


def run(name, folder, full):
    device = current_gpu() if gpu_count() else "cpu"
    torch.set_num_threads(1)  # as in a build
    match name:
        case "xtts" | "xtts-fp32":
            xtts(folder, device, half=name == "xtts", full=full)
        case "ecapa":
            verifier(name, ecapa_files(str(folder)), device)
        case "ge2e":
            verifier(name, ge2e_files(None), device)
        case "wav2vec2":
            wav2vec2(folder, device)
        case "long-form-whisper":
            model = LongFormWhisper([folder / "w.pt"], device)
            words, seconds = timed(lambda: model.words(SPEECH))
            print(f"{len(words)} timed words in {seconds:.1f} s")
        case "pyannote":
            pyannote(folder, device, MINUTE if full else MINUTE[: 12 * RATE])
        case _:
            whisper(name, folder, device)
    if not name.startswith("xtts"):
        print_peak(device)


def timed(work):
    """Each adapter returns host arrays, so the GPU has finished when it does."""
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def print_peak(device):
    if device == "cpu":
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(f"peak memory: {peak / 1e9:.1f} GB in the process")
        return
    free, total = torch.cuda.mem_get_info(device)  # CTranslate2's memory shows only here.
    peak = torch.cuda.max_memory_allocated(device)
    print(
        f"peak memory: {peak / 1e9:.1f} GB in torch; {(total - free) / 1e9:.1f} GB of the GPU held"
    )


def as_in_a_build(kind, files, device):
    weights = Weights(kind, "random", tuple(files), HASHES)
    return on_demand(weights, device.partition(":")[0], 1)()


def all_of(work, *items):
    """A batching model answers the first one or more, and is asked again for the rest."""
    answers = []
    while len(answers) < len(items[0]):
        answers += work(*(own[len(answers) :] for own in items))
    return answers


def xtts(folder, device, half, full):
    """Random takes have no silence at their ends, so nearly all are vocoded twice."""
    from xtts_batch import fixed_length_xtts, mixed_lines

    from hearbuild.models.tts.xtts_batches import XttsEngine

    on_gpu, model = device != "cpu", fixed_length_xtts(folder)
    plain = copy.deepcopy(model)  # The engine would cast its weights.
    engine = XttsEngine(model, device, half)
    count, alone = (2 * engine.batch_size, 8) if on_gpu and full else (4, 2)
    codes = model.gpt.max_gen_mel_tokens
    with precision(tf32=on_gpu):
        lines, voices = mixed_lines(engine, count, codes * engine.vocoder.seconds_a_code)
        engine.speak(lines[0], voices[0])  # to warm up
        takes, seconds = timed(lambda: all_of(engine.speak_batch, lines, voices))
        assert all(isinstance(take, np.ndarray) and take.any() for take in takes), "a take failed"
        print(f"{count} takes of {codes} codes, in batches: {count / seconds:.2f} a second")
        print_peak(device)
        prompts = list(map(engine.prompt, lines, voices))[: engine.batch_size]
        sampling = timed(lambda: engine.sampler.sample(prompts))[1] / len(prompts)
        print(f"sampling takes {sampling / (seconds / count):.0%} of that time")
        if on_gpu:
            squeeze(engine, lines, voices, device)

    with precision(tf32=False):
        model.config.top_k = 1
        greedy = [take.codes for take in engine.sampler.sample(prompts[:alone])]
        plain.to(device)
        theirs = [library_codes(plain, prompt, greedy=True) for prompt in prompts[:alone]]
    same = sum(ours == own for ours, own in zip(greedy, theirs, strict=True))
    print(f"greedily, {same} of {alone} lines have the library's codes in full precision")
    # Half precision may settle a close call otherwise, and the rest of that take then differs.
    agreeing = sum(ours[:3] == own[:3] for ours, own in zip(greedy, theirs, strict=True))
    assert (agreeing if half else same) > alone / 2, "the codes are not the library's"

    torch.backends.cudnn.allow_tf32 = True  # torch's default, which a plain loop would have
    library_take(plain, lines[0], voices[0])
    _, slow = timed(lambda: [library_take(plain, lines[n], voices[n]) for n in range(alone)])
    ratio = (count / seconds) / (alone / slow)
    print(f"a plain loop of Xtts.inference: {alone / slow:.2f} a second")
    print(f"batches give {ratio:.1f} times as many, against a target of {TARGET} on a GPU")


def squeeze(engine, lines, voices, device):
    """Let torch have a third of what a batch needs, by a limit that free memory does not show."""
    lines, voices = lines[: engine.batch_size], voices[: engine.batch_size]
    release_memory()
    torch.cuda.reset_peak_memory_stats(device)
    resting, before = torch.cuda.memory_reserved(device), engine.batch_size
    whole = len(engine.speak_batch(lines, voices))
    allowed = resting + (torch.cuda.max_memory_reserved(device) - resting) / 3
    release_memory()
    total = torch.cuda.get_device_properties(device).total_memory
    torch.cuda.set_per_process_memory_fraction(allowed / total, device)
    try:
        part = len(engine.speak_batch(lines, voices))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, device)
    print(f"held to {allowed / 1e9:.1f} GB, a batch has {part} takes where it had {whole}")
    assert part < whole, "the batch did not shrink"
    engine.batch_size = before


def verifier(kind, files, device):
    model, exact = (as_in_a_build(kind, files, own) for own in (device, "cpu"))
    model.embed(SPEECH)
    vectors, seconds = timed(lambda: list(map(model.embed, TAKES)))
    distance = np.linalg.norm(vectors[0] - exact.embed(TAKES[0]))
    print(f"{len(TAKES) / seconds:.1f} takes a second; {distance:.1e} from the CPU's embedding")
    assert vectors[0].any() and distance < 0.01, "the embedding is not the CPU's"


def wav2vec2(folder, device):
    from hearbuild.models.tts.lite import VoiceConverter

    converter = VoiceConverter([folder / "config.json"], device)
    with precision(tf32=device != "cpu"):
        voice = converter.fit(SPEECH)
        take, seconds = timed(lambda: converter.convert(TAKES[1], voice, 120.0, seed=0))
    assert len(take) == len(TAKES[1]) and np.isfinite(take).all(), "the take is damaged"
    print(f"{1 / seconds:.1f} takes converted a second")


def whisper(kind, folder, device):
    if kind != "openai-whisper" and faster_whisper._usable(device) != device:
        sys.exit(
            "Not run: CTranslate2 would use the CPU. Install cuBLAS 12, as docs/models.md says."
        )
    model = as_in_a_build(kind, [folder / "w.pt"], device)
    alone = model.hear(TAKES[0])
    heard, seconds = timed(lambda: all_of(model.hear_batch, TAKES))
    assert alone.text and heard[0].text == alone.text, "a batch changed a transcript"
    assert model.skim(TAKES[0], 16), "the screen heard nothing"
    print(f"{len(TAKES) / seconds:.1f} takes a second, in batches of {model.batch_size}")


def pyannote(folder, device, audio):
    diarizer = Diarizer(diarizer_files(str(folder)), device)
    detector = OverlapDetector(overlap_files(str(folder / "segmentation")), device)
    turns, diarizing = timed(lambda: diarizer.turns(audio))
    overlaps, screening = timed(lambda: detector.overlaps(audio))
    assert turns and not overlaps, "this model always hears one speaker"
    print(
        f"{len(audio) // RATE} s diarized in {diarizing:.1f} s, and screened in {screening:.1f} s"
    )


if __name__ == "__main__":
    step, name, folder, size = sys.argv[1:]
    {"write": write, "run": run}[step](name, Path(folder), size == "full")
