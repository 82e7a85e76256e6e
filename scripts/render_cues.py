"""Speak the cues again, after a change to their texts. Needs the `lite` extra."""

from pathlib import Path

from hearbuild import cues
from hearbuild.audio import encode_flac
from hearbuild.loudness import trim_silence
from hearbuild.models.piper import PiperSpeaker, piper_files


def main() -> None:
    narrator = PiperSpeaker(piper_files(cues.CUE_VOICE))
    for name, text in cues.CUE_TEXTS.items():
        speech = trim_silence(narrator.say(text, length_scale=1.5 if len(name) == 1 else 1.15))
        (Path(cues.__file__).parent / f"{name}.flac").write_bytes(encode_flac(speech))


if __name__ == "__main__":
    main()
