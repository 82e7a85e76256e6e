"""Reading files within limits, and writing files and folders whole or not at all.

A build may be killed at any moment. So everything is written under a temporary name, and renamed
once it is complete.
"""

import codecs
import errno
import json
import math
import os
import re
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hearbuild.errors import BuildError, InputError

MEBIBYTE = 2**20
TEMPORARY_NAMES = f".{'[0-9a-f]' * 32}.tmp"  # a glob of what `replacing` leaves if it is killed
_RESERVE_BYTES = 50e6  # of disk that a build leaves free, beyond its estimate
# Western text never has so many different accented letters and signs in a row.
_ANOTHER_CODE_PAGE = re.compile(r"(?:([\xa1-\xff])(?!\1)){5}")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# `Path` leaves one slash of the two. A Windows drive has one letter.
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/")

JsonLine = dict[str, Any]


def expand_home(path: str | os.PathLike[str]) -> Path:
    """A path that a user gave, with `~` expanded. An address, such as `s3://bucket`, is refused.

    Unlike `Path.expanduser`, it leaves an unknown `~user` as it is, to be reported as missing.
    """
    if scheme := _SCHEME.match(os.fspath(path)):
        raise InputError(
            f"{scheme[1]}://...: is an address, where a path on this machine is needed. "
            "`hearbuild publish` sends a release to one, and verify, score and evaluate read it."
        )
    return Path(os.path.expanduser(path))  # noqa: PTH111


def user_cache() -> Path:
    """The folder for what a user's builds share and can make again, such as decoded audio."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hearbuild"


def user_state() -> Path:
    """The folder for what must outlast the cache.

    It is made private, since it lists the user's work folders.
    """
    home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return private_folder(Path(home, "hearbuild"))


def private_folder(path: Path) -> Path:
    """Makes a folder, and closes it to all but its owner and group.

    A folder that belongs to someone else keeps its permissions, since only they can change them.
    """
    path.mkdir(0o770, parents=True, exist_ok=True)
    if (mode := path.stat().st_mode) & stat.S_IRWXO:
        with suppress(OSError):
            path.chmod(mode & ~stat.S_IRWXO)
    return path


def file_state(path: Path) -> tuple[int, int, int]:
    """A value that changes whenever the file does, for use in a cache key.

    It includes the change time, since an editor or a copy may put the modification time back.
    """
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_bytes(path: Path, limit: int) -> bytes:
    """A file's content. Raises `InputError` if it is unreadable or has over `limit` bytes."""
    try:
        with path.open("rb") as file:
            # Asking for the whole limit at once would allocate as much for every small file.
            size = path.stat().st_size
            data = file.read(size + 1) if size <= limit else None
            if data and len(data) > size:  # a pipe, or a file that grows
                data += file.read(limit - size)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if data is None or len(data) > limit:
        raise InputError(f"{path}: is larger than the limit of {limit / MEBIBYTE:g} MiB.")
    return data


def decode_text(data: bytes, path: Path) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, with every line ending as a newline."""
    from charset_normalizer import from_bytes  # An engine's own Python need not have it.

    # Almost any bytes pass as UTF-16 or Windows-1252, so each is offered only where it can be.
    encodings = ["utf_8", "cp1252"]
    if data.startswith(_BYTE_ORDER_MARKS):
        encodings = ["utf_8", "utf_16", "utf_32"]
    elif data[:200].count(0) > len(data[:200]) // 3:
        encodings = ["utf_16_le", "utf_16_be"]
    # The library's scores are for prose, and misjudge a short list of names. So UTF-8 wins, and
    # then the byte order that gives more Latin letters.
    match = max(
        from_bytes(data, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False),
        key=lambda each: (each.encoding == "utf_8", sum(c <= "\xff" for c in str(each)[:100])),
        default=None,
    )
    text = str(match or "").replace("\r\n", "\n").replace("\r", "\n")
    if match and match.encoding == "cp1252" and _ANOTHER_CODE_PAGE.search(text):
        raise InputError(
            f"{path}: seems to be in a code page such as GBK, Big5 or Windows-1256, which cannot "
            "be told apart for certain. Save it as UTF-8."
        )
    before, nul, _ = text.partition("\0")
    if match and not nul:
        return text
    if "\n" in before and "".join(before.split()).isprintable():
        line = before.count("\n") + 1
        raise InputError(
            f"{path}, line {line}: holds a NUL byte, as after a crash or a bad copy. "
            "Remove it, or save the file again."
        )
    raise InputError(f"{path}: is not text in a known encoding. Save it as UTF-8.")


def read_text(path: Path, limit: int) -> str:
    """A user's text file of at most `limit` bytes, in any encoding that `decode_text` knows."""
    return decode_text(read_bytes(path, limit), path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    """Writes a file whole or not at all, and makes its folder if needed."""
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def write_once(path: Path, data: bytes) -> None:
    """Writes a file unless it exists. Where several processes race, the first one's bytes stay."""
    if not path.exists():
        write_bytes(own := path.with_name(f".{uuid.uuid4().hex}.tmp"), data)
        with suppress(OSError):
            os.link(own, path)
        if not path.exists():  # The disk has no hard links.
            own.replace(path)
        own.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    """Writes indented JSON in UTF-8, whole or not at all."""
    write_bytes(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())


def write_jsonl(path: Path, values: Iterable[object]) -> None:
    """Writes one line of JSON for each value, whole or not at all."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        for value in values:
            file.write(json.dumps(value, ensure_ascii=False) + "\n")


def read_jsonl(path: Path) -> Iterator[JsonLine]:
    """The objects in a file of JSON lines, or none if there is no such file.

    Damaged lines are skipped, since a killed process may leave half of one.
    """
    if not path.is_file():
        return
    with path.open("rb") as file:
        for text in file:
            try:
                line = json.loads(text)
            except ValueError:
                continue
            if isinstance(line, dict):
                yield line


def drop_lines(path: Path, is_dropped: Callable[[JsonLine], bool]) -> None:
    """Rewrites a file of JSON lines without the lines that `is_dropped` picks.

    A line that is too damaged to be judged goes too.
    """

    def stays(line: JsonLine) -> bool:
        with suppress(LookupError, TypeError, AttributeError):
            return not is_dropped(line)
        return False

    if path.is_file():
        write_jsonl(path, (line for line in read_jsonl(path) if stays(line)))


def restore_folder(target: Path) -> None:
    """Puts a folder back if a process was killed between the two renames that replace it."""
    old = target.with_name(f".{target.name}.old")
    if old.exists() and not target.exists():
        old.rename(target)


@contextmanager
def replacing_folder(target: Path, spared: Iterable[Path] = ()) -> Iterator[Path]:
    """Yields an empty folder, which becomes `target` if the block ends without an error.

    `spared` are files and folders in `target` that stay. They are looked for last.
    """
    new, old = (target.with_name(f".{target.name}.{age}") for age in ("new", "old"))
    restore_folder(target)
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)
    new.mkdir()
    try:
        yield new
        for path in spared:
            _carry_over(path, new / path.relative_to(target))
        if target.exists():
            target.rename(old)
        new.rename(target)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        restore_folder(target)
        shutil.rmtree(new, ignore_errors=True)


def _carry_over(path: Path, copy: Path) -> None:
    copy.parent.mkdir(exist_ok=True)
    if path.is_symlink():
        copy.symlink_to(path.readlink())
    elif path.is_dir():
        shutil.copytree(
            path, copy, symlinks=True, copy_function=lambda a, b: link_or_copy(Path(a), Path(b))
        )
    else:
        link_or_copy(path, copy)


def link_or_copy(file: Path, copy: Path) -> None:
    """Makes `copy` a hard link to `file`, or a real copy where the disk has no links.

    A link is safe, since a stored file is replaced and never changed.
    """
    with replacing(copy) as temporary:
        try:
            os.link(file, temporary)
        except OSError:
            shutil.copyfile(file, temporary)


def check_free_disk(folder: Path, needed: float) -> None:
    """Raises `BuildError` unless the folder's disk has room for `needed` more bytes."""
    needed += _RESERVE_BYTES
    if (free := shutil.disk_usage(folder).free) < needed:
        raise BuildError(
            f"{folder}: the build needs about {needed / 1e9:,.2f} GB more, and the disk has "
            f"{free / 1e9:,.2f} GB free. Make room, or lower --target-rows. If the estimate is "
            "wrong, add --set runner.check_disk=false."
        )


@contextmanager
def explaining_a_full_disk(folder: Path) -> Iterator[None]:
    """Turns "no space left" within the block into a `BuildError` that says how to go on."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise BuildError(
            f"{error.filename or folder}: the disk is full, or its quota is spent. Finished takes "
            "and any earlier release are kept: make room, and run the same command again."
        ) from error
