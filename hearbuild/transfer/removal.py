"""Which voices a folder has used, and what a takedown of one must remove."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from hearbuild.corpora.restrictions import (
    Names,
    RightsFile,
    Withdrawal,
    Withdrawals,
    read_stored,
    rights_folder,
)
from hearbuild.errors import InputError
from hearbuild.release.kept import Kept
from hearbuild.release.kind import TAKEN_DOWN, Removal
from hearbuild.release.rights.purge import cache_labels, check_found
from hearbuild.storage.files import drop_lines
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.table import Mask, column
from hearbuild.transfer.voices import Bank


class _Register(RightsFile):
    """Private. A release knows a speaker of a bank only by an id, which a new file changes."""

    ids: dict[str, list[str]] = Field(default_factory=dict)  # by name

    @classmethod
    def of(cls, work: WorkFolder) -> "_Register":
        return read_stored(cls, _register_path(work)) or cls()


def _register_path(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "voices.json"


def note_speakers(work: WorkFolder, bank: Bank) -> list[str]:
    """Before any take is made. Returns those who no longer consent, and are not taken down yet."""
    register = _Register.of(work)
    refusing, gone = Names(bank.refusing), Withdrawals.of(work.root).speakers
    for speaker in bank.speakers:
        register.ids[speaker.name] = sorted({speaker.id, *register.ids.get(speaker.name, ())})
    register.write(_register_path(work))
    return [name for name in register.ids if name in refusing and name not in gone]


def find_removal(
    work: WorkFolder,
    released: Kept,
    withdrawals: Withdrawals,
    speakers: Sequence[str],
    recordings: Sequence[str],
) -> Removal:
    """Also covers the takedowns in `withdrawals` that are not finished."""
    if recordings:
        raise InputError("A transfer benchmark has no recordings. Name a voice with --speaker.")
    known = _Register.of(work).ids
    check_found("--speaker", speakers, {*known, *(i for ids in known.values() for i in ids)}, ())
    unfinished = [
        name for each in withdrawals.takedowns if not each.finished for name in each.speakers
    ]
    if not (asked := Names([*speakers, *unfinished])):
        raise InputError("Name whom to take down, with --speaker NAME.")
    found = [name for name, ids in known.items() if any(each in asked for each in (name, *ids))]
    voices = {voice for name in found for voice in known[name]}
    new = tuple(Names(found).other_than(withdrawals.speakers))
    request = Withdrawal(speakers=new, fingerprints=tuple(sorted(voices))) if new else None
    # Twins have the same cast, so a pair goes whole.
    casts = ({turn["speaker"] for turn in turns} for turns in column(released.rows, "turns"))
    left = released.without([Mask([cast & voices for cast in casts], TAKEN_DOWN)])
    files = [
        Path(file)
        for file, labels in cache_labels(work).items()
        if labels is None or not voices.isdisjoint(labels.voices)
    ]

    def prune() -> None:
        drop_lines(work.takes, lambda line: line["speaker"] in voices)
        drop_lines(work.plan, lambda line: any(turn["speaker"] in voices for turn in line["turns"]))

    return Removal(request, found, left, files, prune)
