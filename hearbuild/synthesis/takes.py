"""Raw takes from the engine, and the voices that it prepares for them, through the cache."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from hearbuild.audio.io import Samples
from hearbuild.models.protocols import BatchEngine, Engine, Line
from hearbuild.models.registry import Model
from hearbuild.storage.cache import Cache, audio_digest
from hearbuild.storage.hashing import digest

_VOICE_VERSION = 1
_TAKE_VERSION = 1
_RAW_PEAK = 0.9


def raw_take(
    engine: Model[Engine],
    cache: Cache,
    line: Line,
    reference: Samples,
    voice_sources: Sequence[str],
    take_sources: Sequence[str],
    place: int = 0,
) -> Samples:
    """The take at this place in the engine's pass over the line. The whole pass is stored."""
    count = engine.usage.takes_per_pass
    voice_key = digest(_VOICE_VERSION, engine.fingerprint, audio_digest(reference))
    # A pass draws its takes from one random stream, so each depends on how many there are.
    places = [(count, n) for n in range(count)] if count > 1 else [()]
    keys = [digest(_TAKE_VERSION, voice_key, line, *where) for where in places]
    if (stored := cache.read_audio("takes", keys[place])) is not None:
        return stored
    voice = cache.fetch("voices", voice_key, voice_sources, lambda: engine().prepare(reference))

    def speak(missing: list[str]) -> list[Samples]:
        if count == 1:
            return [at_full_scale(engine().speak(line, voice))]
        takes = cast(BatchEngine, engine()).speak_several(line, voice, count)
        by_key = dict(zip(keys, takes, strict=True))
        return [at_full_scale(by_key[key]) for key in missing]

    return cache.fetch_many_audio("takes", dict.fromkeys(keys, take_sources), speak)[keys[place]]


def at_full_scale(raw: Samples) -> Samples:
    if not raw.any() or not np.isfinite(raw).all():
        return raw[:0]
    return raw * np.float32(_RAW_PEAK / float(np.abs(raw).max()))
