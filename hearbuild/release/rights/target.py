"""What a takedown is after, and where in a work folder that is found."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from hearbuild.corpora.naming import Names, suggestion
from hearbuild.errors import InputError
from hearbuild.planning.records import RowRecord
from hearbuild.release.fingerprints import public_keys
from hearbuild.release.rights.provenance import Provenance


@dataclass(frozen=True)
class TakedownTarget:
    speakers: Names
    recordings: Names

    def is_among(self, voices: Iterable[str] = (), recordings: Iterable[str] = ()) -> bool:
        return any(voice in self.speakers for voice in voices) or any(
            key in self.recordings for key in recordings
        )

    def is_in_row(
        self, record: RowRecord, provenance: Provenance, corpora: Collection[str]
    ) -> bool:
        """`corpora` are those in which it was found."""
        if provenance.rows[record.question_id].unknown and record.source_corpus in corpora:
            return True
        return self.is_among(provenance.voices_in(record), provenance.recordings_in(record))

    def may_be_in(self, key: str, provenance: Provenance) -> bool:
        """Of a recording whose transcript was not read, that cannot be ruled out."""
        known = provenance.recordings.get(key)
        if key in self.recordings or (known is None and self.speakers):
            return True
        return known is not None and self.is_among(known.voices)


def private_names(typed: Sequence[str], keys: Collection[str]) -> list[str]:
    """A request may name a recording by the alias that the release gave it."""
    names = Names(typed)
    aliased = [key for key in sorted(keys) if key not in names and _has_alias_in(key, names)]
    aliases = {alias for key in aliased for alias in public_keys(key)}
    return [*names.unmatched(aliases), *aliased]


def _has_alias_in(key: str, names: Names) -> bool:
    return any(alias in names for alias in public_keys(key))


def check_found(
    flag: str, typed: Sequence[str], ids: Collection[str], unread: Collection[str]
) -> None:
    """`unread` are the corpora whose voices are not all known: any full id may be right."""
    for name in Names(typed).unmatched(ids):
        if name.partition("/")[0] not in unread:
            advice = f" To go on all the same, write {min(unread)}/{name}." if unread else ""
            raise InputError(
                f"{flag} {name}: this folder knows of no such {flag.lstrip('-')}."
                f"{suggestion(name, ids)}{advice}"
            )
