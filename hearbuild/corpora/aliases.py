"""The public name of a user's own recording, where its own name is private."""

import re
import unicodedata

from hearbuild.corpora.restrictions import speakers_in
from hearbuild.settings.reading import PUBLIC_CORPORA
from hearbuild.storage.hashing import digest
from hearbuild.timeline import Recording

_WORD = re.compile(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+(?![a-z])|\d+")
_NO_NAMES = frozenset({"speaker", "spk", "participant", "the"})


def alias_for(recording: Recording) -> str | None:
    """None if its own name tells of no speaker, and of no folder."""
    if recording.corpus in PUBLIC_CORPORA:
        return None
    names = {word for speaker in speakers_in(recording) for word in _words(speaker)} - _NO_NAMES
    is_telling = any(_holds_name(recording.id, name) for name in names)
    is_path = re.search(r"[/\\]", recording.id)
    return _alias_of(recording.key) if is_telling or is_path else None


def _holds_name(text: str, name: str) -> bool:
    """A label such as `A` or `2` is no name. A script with no capitals may have no spaces."""
    if name.isdigit() and len(name) < 3:
        return False
    if name.isalpha() and name == name.upper():
        return name in _folded(text)
    return len(name) > 1 and (name in _words(text) or (len(name) > 4 and name in _folded(text)))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _alias_of(key: str) -> str:
    return f"recording-{digest(key, length=12)}"


def public_keys(key: str) -> set[str]:
    """The keys that a release may have for the recording with this one."""
    return {key, f"{key.partition('/')[0]}/{_alias_of(key)}"}


def _words(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(unicodedata.normalize("NFKC", text))]
