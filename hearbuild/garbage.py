"""Sparing the garbage collector work that finds nothing."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS_A_COLLECTION = 200_000


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """A corpus or a large import is many live objects, which Python would scan repeatedly."""
    usual = gc.get_threshold()
    gc.set_threshold(_NEW_OBJECTS_A_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def skip_collecting_at_exit() -> None:
    """With torch or Prefect loaded, that last collection takes seconds."""
    atexit.register(gc.freeze)
