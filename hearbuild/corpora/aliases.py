"""The public names of a user's own recordings, whose file names may tell who is in them."""

import json
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import Field

from hearbuild.corpora.restrictions import RightsFile, read_stored, rights_folder
from hearbuild.settings.reading import PUBLIC_CORPORA
from hearbuild.storage.files import read_jsonl, user_state, write_once
from hearbuild.storage.hashing import digest
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.timeline import Recording

_SALTED = re.compile(r"recording-[0-9a-f]{16}")


class Aliases(RightsFile):
    """With no salt, a hash would confirm a guess at a name. So would the ids of clips and takes."""

    salt: str = Field(min_length=1)
    unsalted: tuple[str, ...] = ()  # recordings whose ids an earlier hearbuild gave out
    names: dict[str, str] = Field(default_factory=dict)  # by alias, for the user to look up

    @classmethod
    def of(cls, work: WorkFolder) -> Self:
        """It writes nothing in the folder."""
        stored = read_stored(cls, _aliases_path(work))
        return stored or cls(salt=_users_salt(), unsalted=_given_out(work))

    def kept_in(self, work: WorkFolder) -> "Aliases":
        """These, unless the folder has its own. Partitions may begin at the same moment."""
        write_once(_aliases_path(work), self.model_dump_json().encode() + b"\n")
        return Aliases.of(work)

    def alias(self, key: str) -> str | None:
        """None for a recording of a public corpus."""
        is_public = key.partition("/")[0] in PUBLIC_CORPORA
        return None if is_public else f"recording-{digest(self.salt, key, length=16)}"

    def public_keys(self, key: str) -> set[str]:
        """The keys that a release of any age may have for the recording with this one."""
        names = (f"recording-{digest(key, length=12)}", self.alias(key))
        return {key, *(f"{key.partition('/')[0]}/{name}" for name in names if name)}

    def applied_to(self, recordings: Iterable[Recording]) -> tuple[Recording, ...]:
        return tuple(
            replace(each, alias=alias, salt="" if each.key in self.unsalted else self.salt)
            if (alias := self.alias(each.key))
            else each
            for each in recordings
        )


def with_aliases(recordings: tuple[Recording, ...], work: WorkFolder) -> tuple[Recording, ...]:
    """The folder keeps the salt, and a map back to the recordings' own names."""
    if all(each.corpus in PUBLIC_CORPORA for each in recordings):
        return recordings
    aliases = Aliases.of(work).kept_in(work)
    recordings = aliases.applied_to(recordings)
    names = aliases.names | {each.alias: each.key for each in recordings if each.alias}
    if names != aliases.names:
        aliases.model_copy(update={"names": names}).write(_aliases_path(work))
    return recordings


def tells_a_name(corpus: str, recording_id: str) -> bool:
    """Whether a release names a user's own recording, as those from before the salt did."""
    return corpus not in PUBLIC_CORPORA and not _SALTED.fullmatch(recording_id)


def _aliases_path(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "aliases.json"


def _users_salt() -> str:
    """One for all of a user's folders, so that the same settings give her the same rows."""
    salt = secrets.token_hex(16)
    with suppress(OSError, RuntimeError):  # A cluster's home may be read-only or missing.
        write_once(path := user_state() / "salt", salt.encode())
        return path.read_text().strip() or salt
    return salt


def _given_out(work: WorkFolder) -> tuple[str, ...]:
    """The recordings with rows that were released or reviewed before there was a salt."""
    released = set[str]()
    with suppress(OSError, ValueError, LookupError, TypeError):
        sources = json.loads((work.release / "manifest.json").read_bytes())["sources"]
        released = {f"{each['corpus']}/{each['recording_id']}" for each in sources}
    if any(map(_SALTED.search, released)):
        return ()
    is_reviewed, names = any(work.review.glob("decisions/*")), Aliases(salt="-").public_keys
    planned = {str(line.get("recording")) for line in read_jsonl(work.speakers)}
    return tuple(sorted(key for key in planned if is_reviewed or names(key) & released))
