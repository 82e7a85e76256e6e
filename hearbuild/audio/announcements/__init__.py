"""The spoken parts of a prompt. `scripts/render_announcements.py` makes the files."""

from functools import cache
from importlib.resources import files

from hearbuild.audio.io import Samples, decode_flac

NARRATOR = "en_US-ljspeech-medium"
ANNOUNCEMENTS = {
    "reference": "That is the end of the conversation. Here is the reference voice.",
    "options": "That is the end of the conversation. Here are the five voices.",
    "A": "A.",
    "B": "B.",
    "C": "C.",
    "D": "D.",
    "E": "E.",
}


@cache
def announcement(name: str) -> Samples:
    """The audio of a key of `ANNOUNCEMENTS`."""
    return decode_flac((files(__name__) / f"{name}.flac").read_bytes())
