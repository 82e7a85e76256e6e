"""Who can be cast: stock voices, or a voice bank's speakers for as long as they consent.

It also notes which voices a work folder has used, so that a takedown finds all that holds one.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Literal, NamedTuple

from pydantic import Field

from hearbuild.audio.clean_speech import MIN_REFERENCE_SECONDS
from hearbuild.audio.io import audio_seconds
from hearbuild.errors import InputError
from hearbuild.languages import Language
from hearbuild.models.stock_voices import stock_of
from hearbuild.release.kept import Kept
from hearbuild.release.packing import Removal
from hearbuild.rights.lists import (
    Names,
    RightsFile,
    Withdrawal,
    Withdrawals,
    read_stored,
    rights_folder,
)
from hearbuild.rights.purge import TAKEN_DOWN, cache_labels, check_found
from hearbuild.storage.files import MEBIBYTE, drop_lines, expand_home, read_text
from hearbuild.storage.hashing import file_sha256
from hearbuild.storage.text import clean, column_name, name_key, table_entries
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.table import Mask, column

MAX_BANK_BYTES = MEBIBYTE

Sex = Literal["female", "male", "other"]

_COLUMNS = ("speaker", "audio", "sex", "consent", "consent_record")
_SEXES: dict[str, Sex] = {
    **dict.fromkeys(("female", "f", "woman"), "female"),
    **dict.fromkeys(("male", "m", "man"), "male"),
    "other": "other",
}
_CONSENTS = {"yes": True, "true": True, "no": False, "false": False, "withdrawn": False}


@dataclass(frozen=True)
class Speaker:
    """A voice that can be cast: a stock voice, or a person whose audio is cloned."""

    id: str  # fit to publish
    name: str
    sex: Sex
    audio: Path | None = None  # None for a stock voice

    @property
    def stock_voice(self) -> str | None:
        """The name of the stock voice, or None for a speaker of a voice bank."""
        return None if self.audio else self.name

    @property
    def sources(self) -> tuple[str]:
        """The label by which a takedown finds this voice's entries in the cache."""
        return (f"voice:{self.id}",)


class Bank(NamedTuple):
    """The speakers that a build can draw on."""

    speakers: tuple[Speaker, ...]
    refusing: tuple[str, ...] = ()  # the names of those who do not consent


def stock_bank(language: Language) -> Bank:
    """The stock voices of a language, as speakers."""
    voices = stock_of(language).voices
    return Bank(tuple(Speaker(name, name, voice.sex) for name, voice in voices.items()))


def read_bank(path: Path) -> Bank:
    """Reads and checks a voice bank: a table of speakers, with their audio and consent."""
    text, example = read_text(path, MAX_BANK_BYTES), ",".join(_COLUMNS)
    speakers: dict[str, Speaker] = {}
    refusing, seen = [], set()
    for where, cells in table_entries(text, path, _is_header, example):
        row = {column_name(name): value for name, value in cells.items()}
        name = clean(_cell(row, "speaker", where))
        if name_key(name) in seen:
            raise InputError(f"{where}: {name} has a row already. Keep one.")
        seen.add(name_key(name))
        if not _CONSENTS[_one_of(row, "consent", _CONSENTS, "yes, no or withdrawn", where)]:
            refusing.append(name)  # their audio is not opened, and may be gone
            continue
        _cell(row, "consent_record", where)
        sex = _SEXES[_one_of(row, "sex", _SEXES, "female, male or other", where)]
        audio = _audio(_cell(row, "audio", where), path.parent, where)
        speaker = Speaker(f"voice-{file_sha256(audio)[:10]}", name, sex, audio)
        if (other := speakers.setdefault(speaker.id, speaker)) is not speaker:
            raise InputError(
                f"{where}: {name} has the same audio as {other.name}. Give each their own."
            )
    return Bank(tuple(speakers[key] for key in sorted(speakers)), tuple(refusing))


def _is_header(cells: Collection[str]) -> bool:
    return {"speaker", "audio"} <= set(map(column_name, cells))


def _cell(row: dict[str, str], column: str, where: str) -> str:
    if not clean(value := row.get(column_name(column), "")):
        raise InputError(f"{where}: has no {column}. A bank needs {', '.join(_COLUMNS)}.")
    return value


def _one_of(
    row: dict[str, str], column: str, known: Collection[str], advice: str, where: str
) -> str:
    value = _cell(row, column, where)
    if name_key(value) not in known:
        raise InputError(f"{where}: {column} is `{value[:40]}`. Write {advice}.")
    return name_key(value)


def _audio(typed: str, folder: Path, where: str) -> Path:
    """Finds a speaker's audio file, and refuses one that is too short to clone from."""
    audio = folder / expand_home(typed)
    if not audio.exists():
        audio = folder / PureWindowsPath(typed).as_posix()
    try:
        seconds = audio_seconds(audio)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    if seconds < MIN_REFERENCE_SECONDS:
        raise InputError(
            f"{where}: {typed} lasts {seconds:.1f} s. A voice needs {MIN_REFERENCE_SECONDS:g} s."
        )
    return audio


class _Register(RightsFile):
    """The ids that each name has had in a work folder. It is private.

    A release knows a speaker of a bank only by an id, which changes with their audio file.
    """

    ids: dict[str, list[str]] = Field(default_factory=dict)  # by name

    @classmethod
    def of(cls, work: WorkFolder) -> "_Register":
        return read_stored(cls, _register_path(work)) or cls()


def _register_path(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "voices.json"


def note_speakers(work: WorkFolder, bank: Bank) -> list[str]:
    """Records the bank's speakers in the work folder, which must come before any take.

    Returns the names of those who have withdrawn their consent, and are not taken down yet.
    """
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
    """Works out what a takedown of these speakers must remove, and changes nothing.

    It also covers the takedowns in `withdrawals` that are not finished.
    """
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
