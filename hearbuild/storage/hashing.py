"""Stable ids, and randomness that depends on an item and never on the order of work."""

import hashlib
import json
import random
from pathlib import Path

_to_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(*parts: object, length: int = 32) -> str:
    """The first `length` hex digits of the SHA-256 of some JSON-serialisable parts.

    Cache keys and ids are made with it, so its encoding must never change.
    """
    return hashlib.sha256(_to_json(parts).encode()).hexdigest()[:length]


def seed_for(*parts: object) -> int:
    """A seed that depends only on the parts. It has 31 bits, which every library accepts."""
    return int(digest(*parts, length=8), 16) >> 1


def rng_for(*parts: object) -> random.Random:
    """A generator seeded by JSON-serialisable parts."""
    return random.Random(int(digest(*parts), 16))


def file_sha256(path: Path) -> str:
    """The SHA-256 of a file's content in hex, as `sha256sum` prints it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
