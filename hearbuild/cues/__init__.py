"""The spoken letters and announcements of a prompt. `scripts/render_cues.py` makes the files."""

from functools import cache
from importlib.resources import files

from hearbuild.audio import Samples, decode_flac

CUE_VOICE = "en_US-ljspeech-medium"
CUE_TEXTS = {
    "reference": "That is the end of the conversation. Here is the reference voice.",
    "options": "That is the end of the conversation. Here are the five voices.",
    "A": "A.",
    "B": "B.",
    "C": "C.",
    "D": "D.",
    "E": "E.",
}


@cache
def cue(name: str) -> Samples:
    return decode_flac((files(__name__) / f"{name}.flac").read_bytes())
