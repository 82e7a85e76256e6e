"""Audio for a real corpus's transcripts, and fake models to match, for builds at full size.

The audio is a level that steps every few seconds. Mixing and encoding it would still take hours,
so `stand_in_rows` writes each row's FLAC directly, as a few such steps.
"""

import hashlib
import math
import zlib

import numpy as np
import soundfile

from hearbuild.audio.io import RATE, sample_at, to_pcm
from hearbuild.corpora import read_corpora
from standins.tones import ToneModels, tone

_FILE_NAMES = {"ami": "{}.Mix-Headset.wav", "icsi": "{}.interaction.wav"}
_LENGTH_STEP_SECONDS = 600
_LEVEL_SAMPLES = 2 * RATE
_VOICES = 12


def add_audio(settings):
    """Into each corpus's folder. Meetings of about one length are links to one file."""
    made = {}
    for recording in read_corpora(settings, need_audio=False).recordings:
        samples = math.ceil(recording.seconds / _LENGTH_STEP_SECONDS) * _LENGTH_STEP_SECONDS * RATE
        name = _FILE_NAMES[recording.corpus].format(recording.id)
        path = settings.corpora[recording.corpus] / "audio" / name
        path.parent.mkdir(exist_ok=True)
        if made.setdefault(samples, path) == path:
            levels = np.random.default_rng(0).integers(1000, 4000, samples // _LEVEL_SAMPLES)
            soundfile.write(path, levels.astype(np.int16).repeat(_LEVEL_SAMPLES), RATE)
        else:
            path.hardlink_to(made[samples])


def _hertz(speech):
    return 300 + 200 * (zlib.crc32(to_pcm(speech).tobytes()) % _VOICES)


class StandInModels(ToneModels):
    """A stretch of the stand-in audio has a pitch by its hash, which its clone takes."""

    def prepare(self, reference):
        return {"hertz": np.array(_hertz(reference))}

    def embed(self, samples):
        is_take = np.mean(np.diff(samples) != 0) > 0.5
        return super().embed(samples if is_take else tone(_hertz(samples), 0.1))


def _crc(data, bits, polynomial):
    crc = 0
    for byte in data:
        crc ^= byte << bits - 8
        for _ in range(8):
            crc = (crc << 1 ^ (polynomial if crc >> bits - 1 else 0)) % 2**bits
    return crc.to_bytes(bits // 8)


def _flac(steps):
    """Of levels and their lengths in samples, as frames that each hold one value."""
    frames, start = [], 0
    for level, length in steps:
        for size in (min(length - done, 2**16 - 1) for done in range(0, length, 2**16 - 1)):
            header = b"\xff\xf9\x75\x08" + _sample_number(start) + (size - 1).to_bytes(2)
            frame = header + _crc(header, 8, 0x07) + b"\0" + level.to_bytes(2, signed=True)
            frames.append(frame + _crc(frame, 16, 0x8005))
            start += size
    layout = (RATE << 44 | 15 << 36 | start).to_bytes(8)
    md5 = hashlib.md5(repr(steps).encode()).digest()
    return b"fLaC\x80\0\0\x22\0\x10\xff\xff" + bytes(6) + layout + md5 + b"".join(frames)


def _sample_number(number):
    """FLAC writes it as UTF-8 would, up to 36 bits."""
    if number < 128:
        return bytes([number])
    more = (number.bit_length() - 2) // 5
    rest = [0x80 | number >> 6 * place & 0x3F for place in reversed(range(more))]
    return bytes([0xFF80 >> more & 0xFF | number >> 6 * more, *rest])


def stand_in_rows(mixes, _cache):
    """In place of `clip_rows._render_clip`, with audio that passes `verify`."""
    for mix in mixes:
        length = sample_at(mix.span.end) - sample_at(mix.span.start)
        steps = [(1000, length)]
        if mix.fitted_key:
            start = sample_at(mix.slot_start)
            steps = [(1000, start), (-3000, RATE), (1000, length - start - RATE)]
        options = [(3000 + n, 5 * RATE) for n in range(len(mix.option_voices))]
        steps += [(3000, 10 * RATE)] if mix.reference_voice else options
        yield [_flac(steps), *(_flac([option]) for option in options)]
