"""The corpus of `hearbuild demo`: a script spoken in stock Piper voices, in VoxMM's layout."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from hearbuild.audio.io import RATE, Samples, encode_flac, sample_at
from hearbuild.audio.measures import speech_level, trim_silence
from hearbuild.models.tts.onnx_speakers import PiperSpeaker, piper_files
from hearbuild.storage.files import write_bytes, write_json
from hearbuild.storage.hashing import digest, rng_for

VOICES = {
    "john": "en_US-john-medium",
    "bryce": "en_US-bryce-medium",
    "kristin": "en_US-kristin-medium",
    "cori": "en_GB-cori-high",
    "norman": "en_US-norman-medium",
}
_NAME = "street-fair"
_LEVEL = 0.06  # the root mean square of every speaker's speech
_ROOM_TONE = 0.0004  # faint noise, so that the pauses are not digital silence
_PAUSE_SECONDS = (0.35, 0.7)
_PACE = 1.15


def write_demo_corpus(parent: Path, on_line: Callable[[int, int], None]) -> Path:
    """Writes the corpus into a folder under `parent` unless it is there, and returns the folder.

    `on_line` is called with the number of lines spoken so far, and their total.
    """
    lines = script_lines()
    folder = parent / f"corpus-{digest(lines, VOICES, length=8)}"
    metadata = folder / "metadata" / f"{_NAME}.json"
    if metadata.is_file():
        return folder
    parts: list[Samples] = []
    segments = []
    for index, (name, text) in enumerate(lines):
        parts.append(_silence(round(rng_for(text).uniform(*_PAUSE_SECONDS), 2)))
        start = sum(map(len, parts)) / RATE
        speech = speak(name, text)
        parts.append(speech)
        segments.append(_segment(index, name, start, start + len(speech) / RATE, text))
        on_line(index + 1, len(lines))
    audio = np.concatenate([*parts, _silence(0.5)])
    audio += _ROOM_TONE * np.random.default_rng(0).standard_normal(len(audio), dtype=np.float32)
    write_bytes(folder / "wav" / f"{_NAME}.flac", encode_flac(audio))
    about = {"metadata_version": "1.0.0", "video_infos": {"file_name": _NAME, "index": 0}}
    write_json(metadata, {**about, "segments": segments})  # last: it marks the corpus as whole
    return folder


def _silence(seconds: float) -> Samples:
    return np.zeros(sample_at(seconds), dtype=np.float32)


def _segment(index: int, name: str, start: float, end: float, text: str) -> dict[str, object]:
    return {
        "segment_index": index,
        "speaker_id": f"id{list(VOICES).index(name):05}",
        "start": round(start, 3),
        "end": round(end, 3),
        "text": text,
        "singing": False,
        "background_noise": "N/A",
        "overlapped_duration": 0,
    }


def script_lines() -> list[tuple[str, str]]:
    """Each line of the script, as a speaker's name and a text."""
    script = (files(__package__) / "demo_meeting.txt").read_text(encoding="utf-8")
    lines = (line.partition(": ") for line in script.splitlines() if not line.startswith("#"))
    return [(name, text) for name, _, text in lines]


def speak(name: str, text: str) -> Samples:
    """Says a text in the voice of one of `VOICES`, trimmed and at the demo's loudness."""
    speech = trim_silence(_speaker(name).say(text, _PACE))
    return speech * np.float32(_LEVEL / speech_level(speech))


@cache
def _speaker(name: str) -> PiperSpeaker:
    return PiperSpeaker(piper_files(VOICES[name]), threads=2)
