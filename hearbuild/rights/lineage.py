"""Where a folder's voices have gone, and the folders whose takedowns it must follow."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Literal

from pydantic import Field

from hearbuild.errors import InputError
from hearbuild.rights.lists import RightsFile, Withdrawal, Withdrawals, read_stored, rights_folder
from hearbuild.rights.provenance import Aliases
from hearbuild.settings import Settings
from hearbuild.settings.groups import PUBLIC_CORPORA
from hearbuild.storage.files import write_json
from hearbuild.storage.hashing import digest
from hearbuild.storage.workfolder import WorkFolder

Kind = Literal[
    "export",
    "published",
    "regenerated folder",
    "folder regenerated from",
    "folder built from its settings",
    "folder whose settings it has",
]
CHILDREN = ("regenerated folder", "folder built from its settings")
PARENTS = ("folder regenerated from", "folder whose settings it has")


class Copy(RightsFile):
    """A place to which a folder's voices have gone, or a folder from which they came."""

    kind: Kind
    path: str
    folder: str | None = Field(None, exclude=True)  # the work folder whose copy it is


def note_copy(work: WorkFolder, kind: Kind, path: Path | str) -> list[str]:
    """Records a copy, so that a takedown can list it. Returns a note if that cannot be done.

    Each copy has a file of its own, so no lock is needed.
    """
    file = rights_folder(work.root) / "copies" / f"{digest(kind, str(path))}.json"
    try:
        Copy(kind=kind, path=str(path)).write(file)
    except OSError as error:
        return [
            f"{work.root} cannot be written ({error.strerror}), so a takedown there will not "
            f"list {path}."
        ]
    return []


def copies_of(work: WorkFolder) -> list[Copy]:
    """All the copies that the folder has noted. A damaged note is listed as unknown."""
    copies = []
    for file in rights_folder(work.root).glob("copies/*.json"):
        try:
            copies.append(read_stored(Copy, file))
        except InputError:
            copies.append(Copy(kind="export", path=f"unknown, since {file} is damaged"))
    own = (each.model_copy(update={"folder": str(work.root)}) for each in copies if each)
    return sorted(own, key=lambda copy: (copy.kind, copy.path))


def parents_of(work: WorkFolder) -> list[WorkFolder]:
    """The folders that this one was made from, also those since moved or deleted."""
    return [WorkFolder(Path(each.path)) for each in copies_of(work) if each.kind in PARENTS]


def ancestors_of(work: WorkFolder) -> Iterator[WorkFolder]:
    """Its parents, their parents and so on, as far as they are still there."""
    seen, waiting = {work.root}, parents_of(work)
    while waiting:
        if (each := waiting.pop()).root not in seen and each.exists():
            seen.add(each.root)
            waiting += parents_of(each)
            yield each


def takedowns_due(work: WorkFolder) -> list[Withdrawal]:
    """The takedowns of the folder's ancestors that it has not had yet."""
    theirs = (Withdrawals.of(each.root).takedowns for each in ancestors_of(work))
    return Withdrawals.of(work.root).lacking(chain.from_iterable(theirs))


def check_none_is_due(work: WorkFolder) -> None:
    """Refuses a folder that lacks a takedown of one of its ancestors."""
    if takedowns_due(work):
        raise InputError(
            f"{work.root}: descends from a folder that has had a takedown since, and may hold the "
            f"voice. Apply it with `hearbuild takedown {work.root}`."
        )


def descend(work: WorkFolder, settings: Settings) -> list[Withdrawal]:
    """Makes each folder in `rights.follows`, whose saved settings these are, a parent.

    Returns the takedowns of any entry that is only a copy of a `withdrawn.json`.
    """
    loose = []
    for path in settings.rights.follows:
        is_record = path.suffix == ".json"
        parent = WorkFolder((path.parent.parent if is_record else path).resolve())
        if parent.exists() and (path.exists() or parent.root == work.root):
            if parent.root != work.root and parent not in parents_of(work):
                adopt(work, parent, settings, is_regenerated=False)
        elif is_record and (stored := read_stored(Withdrawals, path)):
            loose += stored.takedowns
        elif is_record and not Withdrawals.of(work.root).takedowns:
            raise InputError(
                f"These settings are of a folder that has had a takedown, and {path} is not there "
                "to say of whom. Name a copy of that file in rights.follows."
            )
    return loose


def adopt(
    work: WorkFolder, parent: WorkFolder, settings: Settings, *, is_regenerated: bool
) -> list[str]:
    """Links a folder to its parent, so that a takedown there reaches it. Returns notes.

    It also takes the parent's salt, so that both give a recording the same alias.
    """
    kinds: tuple[Kind, Kind] = ("folder whose settings it has", "folder built from its settings")
    if is_regenerated:
        kinds = ("folder regenerated from", "regenerated folder")
    if settings.corpora.keys() - PUBLIC_CORPORA:
        aliases = Aliases.of(parent)  # Only frozen questions need the ids that were given out.
        (aliases if is_regenerated else Aliases(salt=aliases.salt)).kept_in(work)
    note_copy(work, kinds[0], parent.root)
    return note_copy(parent, kinds[1], work.root)


def pointer_to(work: WorkFolder) -> Path:
    """The entry of `rights.follows` for the folder's saved settings.

    Once there is a takedown, it names that record, so the settings cannot be used without it.
    """
    record = Withdrawals.path(work.root)
    return record if Withdrawals.of(work.root).takedowns else work.root


def point_saved_settings(work: WorkFolder) -> None:
    """Writes `pointer_to` into each file of settings that the folder has saved."""
    for path in (work.settings, work.released_settings, work.calibrated_settings):
        with suppress(OSError, ValueError, LookupError, TypeError):  # A takedown must go on.
            saved, status = json.loads(path.read_bytes()), path.stat()
            saved["rights"]["follows"] = [str(pointer_to(work))]
            write_json(path, saved)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # `pack` takes the newest
