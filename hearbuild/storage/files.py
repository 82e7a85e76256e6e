"""Reading text as people save it, and writing files whole or not at all."""

import codecs
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hearbuild.errors import InputError

MEBIBYTE = 2**20
TEMPORARY_NAMES = f".{'[0-9a-f]' * 32}.tmp"  # a glob of what `replacing` leaves if it is killed

# UTF-32's marks start with UTF-16's, so they come first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def expand_home(path: str | Path) -> Path:
    """Unlike `Path.expanduser`, leaves an unknown `~user` as it is, to be reported as missing."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hearbuild"


def file_state(path: Path) -> tuple[int, int, int]:
    """Changes when the file does, even if an editor or a copy puts its modification time back."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_bytes(path: Path, limit: int) -> bytes:
    """`limit` is the most bytes that the file may hold."""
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
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        if "\0" not in text:
            return text
        before = text.partition("\0")[0]
        if "\n" in before and "".join(before.split()).isprintable():
            line = before.count("\n") + 1
            raise InputError(
                f"{path}, line {line}: holds a NUL byte, as after a crash or a bad copy. "
                "Remove it, or save the file again."
            )
    raise InputError(f"{path}: is not text in a known encoding. Save it as UTF-8.")


def _likely_encodings(data: bytes) -> tuple[str, ...]:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return (encoding,)
    head = data[:200]
    if head.count(0) > len(head) // 3:
        return ("utf-16-le",) if head[1::2].count(0) > head[::2].count(0) else ("utf-16-be",)
    return ("utf-8", "cp1252")


def read_text(path: Path, limit: int) -> str:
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
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def write_json(path: Path, value: object) -> None:
    write_bytes(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())


def write_jsonl(path: Path, values: Iterable[object]) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        for value in values:
            file.write(json.dumps(value, ensure_ascii=False) + "\n")
