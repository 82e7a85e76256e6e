"""Stable ids, and randomness that depends on an item and never on the order of work."""

import hashlib
import json
import random
from pathlib import Path

_to_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(*parts: object, length: int = 32) -> str:
    """Hex digest of JSON-serialisable parts."""
    return hashlib.sha256(_to_json(parts).encode()).hexdigest()[:length]


def seed_for(*parts: object) -> int:
    """A 31-bit seed, which every library accepts."""
    return int(digest(*parts, length=8), 16) >> 1


def rng_for(*parts: object) -> random.Random:
    """A generator seeded by JSON-serialisable parts."""
    return random.Random(int(digest(*parts), 16))


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
