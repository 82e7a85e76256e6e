"""The audio of a row: its turns in their places, and then its condition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
import pyarrow as pa

from hearbuild.audio.io import Samples, decode_flac, encode_flac, sample_at
from hearbuild.release.records import ItemRecord
from hearbuild.release.shards import FLAC_BYTES_A_SECOND, Flacs, stored_take
from hearbuild.storage.cache import Cache
from hearbuild.storage.hashing import seed_for
from hearbuild.table import records_in
from hearbuild.transfer.lines import SPEECH_LEVEL


@dataclass(frozen=True)
class SpokenTurns:
    """The source of a row's audio: the cache's key for the take of each turn."""

    fitted_keys: tuple[str, ...]
    seconds: float

    @property
    def estimated_bytes(self) -> float:
        return self.seconds * FLAC_BYTES_A_SECOND

    @staticmethod
    def key(rows: pa.Table, sources: Sequence["SpokenTurns"]) -> object:
        return rows.to_pylist(), [source.fitted_keys for source in sources]

    @staticmethod
    def render(
        rows: pa.Table, sources: Sequence["SpokenTurns"], cache: Cache, threads: int
    ) -> Iterator[Flacs]:
        for record, source in zip(records_in(rows, ItemRecord), sources, strict=True):
            yield [
                encode_flac(mix(record, [stored_take(cache, key) for key in source.fitted_keys]))
            ]


def mix(record: ItemRecord, takes: Sequence[Samples]) -> Samples:
    """The pair's id seeds the noise, so that both twins get the same samples of it."""
    audio = np.zeros(sample_at(record.seconds), dtype=np.float32)
    for turn, take in zip(record.turns, takes, strict=True):
        audio[sample_at(turn.start) :][: len(take)] = take
    if record.condition == "clean":
        return audio
    if record.condition == "gain":
        return audio * np.float32(10 ** ((record.level_db or 0) / 20))
    rng = np.random.default_rng(seed_for(record.pair_id))
    if record.condition == "noise":
        noise = rng.standard_normal(len(audio), dtype=np.float32)
    else:
        noise = np.resize(np.roll(_babble(), rng.integers(len(_babble()))), len(audio))
    return audio + noise * np.float32(noise_level(record) / rms(noise))


def noise_level(record: ItemRecord) -> float:
    if record.condition in ("noise", "babble"):
        return float(SPEECH_LEVEL * 10 ** (-(record.level_db or 0) / 20))
    return 0.0


def rms(samples: Samples) -> float:
    return float(np.sqrt(np.mean(np.square(samples, dtype=np.float64))))


@cache
def _babble() -> Samples:
    """A loop of stock voices, from `scripts/render_babble.py`. No speaker of a bank is in it."""
    return decode_flac((files(__package__) / "babble.flac").read_bytes())
