"""A copy of Prefect's empty database, since making one takes most of a server's start."""

import sqlite3
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from hearbuild.storage.files import user_cache, write_bytes

# Nothing depends on the copy, and a cluster's home folders may be read-only or missing.
_ANY_TROUBLE = (OSError, RuntimeError, sqlite3.Error)


def _kept() -> Path:
    return user_cache() / f"prefect-{version('prefect')}.db"


def restore_blank(database: Path) -> bool:
    """False, with no file left, if there is no sound copy."""
    with suppress(*_ANY_TROUBLE):
        database.write_bytes(_kept().read_bytes())
        with closing(sqlite3.connect(database)) as connection:
            is_sound = connection.execute("PRAGMA quick_check").fetchall() == [("ok",)]
            if is_sound and connection.execute("SELECT * FROM alembic_version").fetchall():
                return True
    database.unlink(missing_ok=True)
    return False


def keep_blank(database: Path) -> None:
    """Call it when the server is up, and before any flow has run."""
    with suppress(*_ANY_TROUBLE), closing(sqlite3.connect(database)) as connection:
        write_bytes(_kept(), connection.serialize())
