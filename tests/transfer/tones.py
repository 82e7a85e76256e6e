"""A voice bank of tones, and builds with the fake models. They test orchestration only."""

from dataclasses import dataclass

import pytest
import soundfile

from hearbuild.audio.io import RATE
from hearbuild.models import registry
from hearbuild.settings import load_settings
from standins.tones import ToneModels, run_driver, tone, tone_choice
from tests.releases import read_items

SPEAKERS = {f"Private Person {n}": ("female" if n < 6 else "male", 300 + 250 * n) for n in range(9)}


def write_tone_bank(folder, speakers=SPEAKERS):
    lines = ["speaker,audio,sex,consent,consent_record"]
    for number, (name, (sex, hertz)) in enumerate(speakers.items()):
        soundfile.write(folder / f"secret{number}.wav", tone(hertz, 11), RATE)
        lines.append(f"{name},secret{number}.wav,{sex},yes,Signed form {number}")
    (folder / "bank.csv").write_text("\n".join(lines) + "\n")
    return folder / "bank.csv"


@dataclass
class Mumbling(ToneModels):
    mumbles: object = lambda line, hertz: False

    def speak(self, line, voice):
        if "green folder" not in line.text and self.mumbles(line, float(voice["hertz"])):
            line = line._replace(text="Something else")
        return super().speak(line, voice)


def settings_for(preset, *assignments):
    return load_settings(assignments=[f"preset={preset}", "models=lite", *assignments])


def tone_benchmark(preset, bank, out, *assignments, models=None, runner=None):
    settings = settings_for(preset, f"transfer.voice_bank={bank}", "target_rows=16", *assignments)
    models = models or Mumbling()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "load", lambda *_: models)
        return run_driver(settings, out, tone_choice(), runner)


def records_in(folder):
    return read_items(folder)
