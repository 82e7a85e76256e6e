"""Unpacking a zip file of annotations."""

import shutil
import zipfile
import zlib
from pathlib import Path

from hearbuild.errors import HearbuildError

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_MEMBERS = 100_000


def unpack(archive: Path, folder: Path) -> None:
    """The folder appears whole or not at all. `extractall` keeps every member inside it."""
    unfinished = folder.with_name(f".{folder.name}.unpacking")
    shutil.rmtree(unfinished, ignore_errors=True)
    try:
        with zipfile.ZipFile(archive) as opened:
            members = opened.infolist()
            if len(members) > MAX_MEMBERS or sum(m.file_size for m in members) > MAX_UNPACKED_BYTES:
                raise HearbuildError(
                    f"{archive}: holds more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB or "
                    f"{MAX_MEMBERS:,} files, so it is not the corpus's archive. Delete it."
                )
            unfinished.mkdir()
            opened.extractall(unfinished)
        unfinished.replace(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        archive.unlink()
        raise HearbuildError(f"{archive}: was damaged. Run the command again.") from error
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
