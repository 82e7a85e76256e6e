"""Speak a language's announcements again, after a change to their texts.

    python scripts/render_announcements.py en|es|zh [FOLDER OF KOKORO'S VOICES]

Needs the `lite` and `kokoro` extras.
"""

import sys
from pathlib import Path

import numpy as np

from hearbuild.audio import announcements
from hearbuild.audio.io import RATE, encode_flac
from hearbuild.audio.measures import trim_silence
from hearbuild.languages import find_language
from hearbuild.languages.language import ANNOUNCEMENT_SECONDS
from hearbuild.models.tts.onnx_speakers import Kokoro, PiperSpeaker, kokoro_files, piper_files
from hearbuild.settings.models import KOKORO_HUB_NAME

KOKORO_NARRATORS = {"es": "ef_dora", "zh": "zf_xiaoxiao"}


def render_english() -> None:
    narrator = PiperSpeaker(piper_files(announcements.NARRATOR))
    for name, text in announcements.ANNOUNCEMENTS.items():
        speech = trim_silence(narrator.say(text, length_scale=1.5 if len(name) == 1 else 1.15))
        (Path(announcements.__file__).parent / f"{name}.flac").write_bytes(encode_flac(speech))


class SpanishKokoro(Kokoro):
    def __init__(self, model: Path, tokenizer: Path) -> None:
        from piper.phonemize_espeak import EspeakPhonemizer

        super().__init__(model, tokenizer)
        espeak = EspeakPhonemizer()
        self._phonemes = lambda text: [" ".join(map("".join, espeak.phonemize("es", text)))]


def render(name: str, voices: str = KOKORO_HUB_NAME) -> None:
    language = find_language(name)
    model, tokenizer, voice = kokoro_files([KOKORO_NARRATORS[name]], voice_source=voices)
    narrator = (SpanishKokoro if name == "es" else Kokoro)(model, tokenizer)
    slots = np.zeros((len(language.announcements), ANNOUNCEMENT_SECONDS * RATE), np.float32)
    for slot, text in zip(slots, language.announcements.values(), strict=True):
        speech = trim_silence(narrator.say(text, voice, length_scale=1.05))
        slot[: len(speech)] = speech
    language.wordings.with_name("announcements.flac").write_bytes(encode_flac(slots.ravel()))


if __name__ == "__main__":
    render_english() if sys.argv[1] == "en" else render(*sys.argv[1:])
