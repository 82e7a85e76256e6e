"""Speakers and recordings as users name them: in lists, and to a takedown."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from hearbuild.corpora.cleaning import clean, name_key
from hearbuild.errors import InputError
from hearbuild.settings.release import LIST_SUFFIX
from hearbuild.storage.files import MEBIBYTE, read_text
from hearbuild.timeline import Recording

MAX_LIST_BYTES = 4 * MEBIBYTE

_COMMENT = re.compile(r"(^|\s)#(\s.*|$)|^\s*#.*")
_BULLET = re.compile(r"^(?:[-*\u2022]|\d+[.)]) ")
_AROUND = " ,;\"'\u2018\u201c\u201d"
_AUDIO_SUFFIX = re.compile(r"\.(wav|flac|mp3|ogg|opus|sph)$")
_OTHER_FILES = (".csv", ".tsv", ".json", ".jsonl", ".yaml", ".yml", ".xlsx", ".lst", ".list")


class Names:
    """An id is named in full (`ami/MEE071`) or by its last parts, in any letter case."""

    def __init__(self, typed: Iterable[str] = ()) -> None:
        self._typed = {key: name for name in typed if (key := _key(name))}

    def __bool__(self) -> bool:
        return bool(self._typed)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Names) and self._typed.keys() == other._typed.keys()

    def __contains__(self, full_id: str) -> bool:
        return bool(self._typed) and not self._typed.keys().isdisjoint(_forms(full_id))

    def other_than(self, other: "Names") -> list[str]:
        return [name for key, name in self._typed.items() if key not in other._typed]

    def unmatched(self, ids: Iterable[str]) -> list[str]:
        forms = {form for full_id in ids for form in _forms(full_id)}
        return [name for key, name in self._typed.items() if key not in forms]


def _key(name: str) -> str:
    return _AUDIO_SUFFIX.sub("", name_key(name).strip(_AROUND).replace("\\", "/"))


def _forms(full_id: str) -> list[str]:
    parts = _key(full_id).split("/")
    return [f"{parts[0]}/{parts[-1]}", *("/".join(parts[n:]) for n in range(len(parts)))]


def suggestion(name: str, ids: Collection[str]) -> str:
    """A sentence that offers the id most like a name that matched none, or an empty string."""
    by_last_part = {_key(full_id).rpartition("/")[2]: full_id for full_id in sorted(ids)}
    close = difflib.get_close_matches(_key(name).rpartition("/")[2], by_last_part, n=1)
    return f" Did you mean {by_last_part[close[0]]}?" if close else ""


def speakers_in(recording: Recording) -> set[str]:
    """Also those who only laugh or cough."""
    return {u.speaker for u in recording.utterances} | {s.speaker for s in recording.sounds}


def listed(entries: Iterable[str]) -> Iterator[str]:
    """A setting's entries, with each list file's lines in its place."""
    for entry in entries:
        if entry.lower().endswith(_OTHER_FILES):
            raise InputError(f"{entry}: a list is a {LIST_SUFFIX} file with one name a line.")
        if not entry.lower().endswith(LIST_SUFFIX):
            yield entry
            continue
        for line in read_text(Path(entry), MAX_LIST_BYTES).splitlines():
            if name := _BULLET.sub("", clean(_COMMENT.sub("", line))).strip(_AROUND):
                yield name
