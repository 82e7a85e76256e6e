"""Make the transfer benchmarks' loop of babble again. Needs the `lite` extra."""

from pathlib import Path

import numpy as np

from hearbuild import transfer
from hearbuild.audio.io import encode_flac, sample_at
from hearbuild.corpora.demo import VOICES, script_lines, speak
from hearbuild.storage.hashing import rng_for

_SECONDS = 12
_TALKERS = 12


def main() -> None:
    rng, length = rng_for("babble"), sample_at(_SECONDS)
    texts = [text for _, text in script_lines()]
    babble = np.zeros(length, dtype=np.float32)
    for talker in range(_TALKERS):
        name, speech = list(VOICES)[talker % len(VOICES)], np.zeros(0, dtype=np.float32)
        while len(speech) < length:
            speech = np.concatenate([speech, speak(name, rng.choice(texts))])
        babble += np.roll(speech[:length], rng.randrange(length))
    path = Path(transfer.__file__).parent / "babble.flac"
    path.write_bytes(encode_flac(babble * np.float32(0.5 / np.abs(babble).max())))


if __name__ == "__main__":
    main()
