"""A corpus of tones and models to match. They test orchestration, never voices."""

import hashlib
import json
import os
import random
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
import soundfile

from hearbuild.audio.io import RATE
from hearbuild.models import Transcription, registry, unit_length
from hearbuild.models.registry import ModelChoice, Weights
from hearbuild.settings import load_settings
from hearbuild.storage.files import write_bytes
from hearbuild.storage.hashing import digest, rng_for
from hearbuild.storage.workfolder import WorkFolder

NOUNS = """apple bridge candle dragon engine forest garden hammer island jacket kettle ladder
marble needle orange pencil rabbit saddle tunnel valley window basket castle desert feather
glacier harbour insect jungle kitten lantern meadow napkin oyster parrot ribbon spider turtle
village walnut anchor barrel cactus dolphin elbow fiddle goblet helmet igloo lemon""".split()  # noqa: SIM905


def tone(hertz, seconds):
    times = np.arange(round(seconds * RATE)) / RATE
    return (0.1 * np.sin(2 * np.pi * hertz * times)).astype(np.float32)


_pitches = {}  # by a hash of the samples, since most builds embed the same turns


def pitch_of(samples):
    key = hashlib.sha256(np.ascontiguousarray(samples)).digest()
    if key not in _pitches:
        _pitches[key] = np.argmax(np.abs(np.fft.rfft(samples))) * RATE / len(samples)
    return _pitches[key]


def write_tone_corpus(folder, recordings=2, turns=64):
    """In VoxMM's layout. Each speaker is a tone of their own."""
    for name in ("metadata", "wav"):
        (folder / name).mkdir(parents=True)
    for number in range(recordings):
        rng = random.Random(number)
        parts, segments, time = [], [], 0.0
        for index in range(turns):
            speaker = 4 * number + rng.randrange(4)
            seconds = rng.choice([2.5, 3.25, 4.0])
            parts += [np.zeros(RATE // 2), tone(300 + 200 * speaker, seconds)]
            segments.append(
                {
                    "segment_index": index,
                    "speaker_id": f"id9{speaker:04}",
                    "start": time + 0.5,
                    "end": time + 0.5 + seconds,
                    "text": " ".join(rng.sample(NOUNS, 7)),
                    "singing": False,
                    "background_noise": "N/A",
                    "overlapped_duration": 0,
                }
            )
            time += 0.5 + seconds
        audio = np.concatenate([*parts, np.zeros(RATE)])
        soundfile.write(folder / f"wav/talk{number}.wav", audio, RATE)
        metadata = {"metadata_version": "1.0.0", "segments": segments}
        (folder / f"metadata/talk{number}.json").write_text(json.dumps(metadata))
    return folder


def _carriers(bit):
    return 3200 + 140 * bit, 3270 + 140 * bit


@cache
def _long_tone(hertz):
    return tone(hertz, 30)


def _book():
    return Path(os.environ["TONE_BOOK"])


def sign(text, seconds):
    """Faint high tones that spell a hash of the text, which any process can look up."""
    code = digest(text, length=8)
    write_bytes(_book() / code, text.encode())
    bits = (_carriers(bit)[int(code, 16) >> bit & 1] for bit in range(32))
    return sum(_long_tone(hertz)[: round(seconds * RATE)] for hertz in bits) / 40


def signed_text(samples):
    power = np.abs(np.fft.rfft(samples)) ** 2
    bins = len(samples) / RATE

    def near(hertz):
        return power[round((hertz - 30) * bins) : round((hertz + 30) * bins)].sum()

    code = sum((near(_carriers(bit)[1]) > near(_carriers(bit)[0])) << bit for bit in range(32))
    page = _book() / f"{code:08x}"
    return page.read_text() if page.exists() else None


@dataclass
class ToneModels:
    """Engine, verifier and transcriber in one. It hears the text that a take is signed with."""

    garbles: object = lambda line: rng_for(line.seed).random() < 0.4
    spoken: list = field(default_factory=list)
    finds: dict = field(default_factory=dict)  # a `Check` by a recording's id
    other_words_in: object = lambda text: None

    def check(self, recording):
        from hearbuild.corpora.check.findings import Check

        return self.finds.get(recording.id, Check())

    def prepare(self, reference):
        return {"hertz": np.array(pitch_of(reference))}

    def speak(self, line, voice):
        self.spoken.append(line)
        is_real_take = line.text.split()[0] in NOUNS
        text = "something else" if is_real_take and self.garbles(line) else line.text
        # The seed moves the pitch a little, so that no two takes share their audio.
        hertz = float(voice["hertz"]) + rng_for(line).uniform(-20, 20)
        return tone(hertz, line.seconds) + sign(text, line.seconds)

    def embed(self, samples):
        return unit_length(np.exp(-(((np.arange(0, 3000, 50) - pitch_of(samples)) / 80) ** 2)))

    def hear(self, samples):
        text = signed_text(samples) or "no words"
        return Transcription(text, (text,), (len(samples) / RATE,))


@dataclass
class InProcess:
    workers: int = 1
    backwards: bool = False

    def map(self, work, jobs):
        jobs = list(jobs)
        return map(work, reversed(jobs) if self.backwards else jobs)


def tone_choice():
    kinds = ("piper", "ge2e", "openai-whisper")
    return ModelChoice(*(Weights(kind, "tones", (), ()) for kind in kinds), "cpu", 1)


def script_the_audio_check(models, set_attribute=setattr):
    """A plain tone says no words, so the fake models are asked what a check would have found."""
    from hearbuild.pipeline import checking
    from hearbuild.synthesis import revoicing

    models = models if isinstance(models, ToneModels) else ToneModels()
    set_attribute(checking, "check_recording", lambda recording, *_: models.check(recording))
    set_attribute(revoicing, "other_words_in", lambda slot, _: models.other_words_in(slot.text))


@contextmanager
def faked(corpus, assignments, models=None, corpus_name="voxmm"):
    """Gives the settings, and a choice of models that loads the fakes."""
    from hearbuild.pipeline import planning

    basics = ["models=lite", "split=all", f"corpora.{corpus_name}={corpus}", "clips.max_seconds=60"]
    choice, models = tone_choice(), models or ToneModels()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "load", lambda *_: models)
        patch.setattr(planning, "find_verifier", lambda _: choice.verifier)
        script_the_audio_check(models, patch.setattr)
        yield load_settings(assignments=[*basics, *assignments]), choice


def run_driver(settings, out, choice, runner=None, driver=None, **options):
    """As a flow does, but in this process. `driver` is by default the preset's."""
    # Imported here: they are slow, and not needed by every faked process.
    from hearbuild.pipeline.build import build, build_benchmark
    from hearbuild.pipeline.launch import check_build
    from hearbuild.synthesis.scheduler import Workers

    work, runner = WorkFolder.open(out), runner or InProcess()
    check_build(settings, work)
    driver = driver or (build_benchmark if settings.is_transfer else build)
    return driver(settings, work, Workers(choice, runner, runner), **options)


def one_partition(number, total):
    """A driver for `run_driver`."""
    from hearbuild.pipeline.build import build_partition
    from hearbuild.pipeline.partitions import Partition

    return partial(build_partition, partition=Partition(number, total))


def fake_build(corpus, out, *assignments, models=None, runner=None, corpus_name="voxmm", **options):
    with faked(corpus, assignments, models, corpus_name) as (settings, choice):
        return run_driver(settings, out, choice, runner, **options)
