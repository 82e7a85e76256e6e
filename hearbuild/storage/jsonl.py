"""The work folder's logs, read loosely: a takedown or a build must get past a damaged line."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hearbuild.storage.files import write_jsonl

JsonLine = dict[str, Any]


def read_jsonl(path: Path) -> Iterator[JsonLine]:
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
    if path.is_file():
        write_jsonl(path, (line for line in read_jsonl(path) if not is_dropped(line)))
