"""Where else a work folder's rows have gone. A takedown lists those places."""

from pathlib import Path
from typing import Literal

from hearbuild.corpora.restrictions import RightsFile, read_stored, rights_folder
from hearbuild.errors import InputError
from hearbuild.storage.hashing import digest
from hearbuild.storage.workfolder import WorkFolder

Kind = Literal["export", "regenerated folder", "folder regenerated from"]


class Copy(RightsFile):
    kind: Kind
    path: str


def note_copy(work: WorkFolder, kind: Kind, path: Path) -> list[str]:
    """A file each, so that it needs no lock. Gives a note if the folder is read-only."""
    try:
        Copy(kind=kind, path=str(path)).write(_folder(work) / f"{digest(kind, str(path))}.json")
    except OSError as error:
        return [
            f"{work.root} cannot be written ({error.strerror}), so a takedown there will not "
            f"list {path}."
        ]
    return []


def copies_of(work: WorkFolder) -> list[Copy]:
    copies = []
    for file in _folder(work).glob("*.json"):
        try:
            copies.append(read_stored(Copy, file))
        except InputError:
            copies.append(Copy(kind="export", path=f"unknown, since {file} is damaged"))
    return sorted(filter(None, copies), key=lambda copy: (copy.kind, copy.path))


def _folder(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "copies"
