"""Speak the announcements again, after a change to their texts. Needs the `lite` extra."""

from pathlib import Path

from hearbuild.audio import announcements
from hearbuild.audio.io import encode_flac
from hearbuild.audio.loudness import trim_silence
from hearbuild.models.tts.piper import PiperSpeaker, piper_files


def main() -> None:
    narrator = PiperSpeaker(piper_files(announcements.NARRATOR))
    for name, text in announcements.ANNOUNCEMENTS.items():
        speech = trim_silence(narrator.say(text, length_scale=1.5 if len(name) == 1 else 1.15))
        (Path(announcements.__file__).parent / f"{name}.flac").write_bytes(encode_flac(speech))


if __name__ == "__main__":
    main()
