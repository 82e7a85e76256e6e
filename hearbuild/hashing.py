"""Stable ids, and randomness that depends on an item and never on the order of work."""

import hashlib
import json
import random
from pathlib import Path


def digest(*parts: object, length: int = 32) -> str:
    """Hex digest of JSON-serialisable parts."""
    encoded = json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()
    return hashlib.sha256(encoded).hexdigest()[:length]


def seed_for(*parts: object) -> int:
    """A 31-bit seed, which every library accepts."""
    return int(digest(*parts, length=8), 16) >> 1


def rng_for(*parts: object) -> random.Random:
    return random.Random(int(digest(*parts), 16))


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
