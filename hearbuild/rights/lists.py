"""The speakers and recordings that stay out of a build: users' lists, and takedowns.

Start at `Restrictions`, which applies both to a recording. A work folder remembers each list that
it was given until the user lifts an entry, so that leaving out a flag lets no voice back in.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hearbuild.errors import InputError
from hearbuild.settings import Settings
from hearbuild.settings.groups import LIST_SUFFIX, RightsSettings
from hearbuild.settings.loading import read_config
from hearbuild.storage.files import MEBIBYTE, expand_home, read_text, write_bytes
from hearbuild.storage.text import clean, name_key
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.timeline import Barrier, Recording, Sound, Span, Utterance

_MAX_LIST_BYTES = 4 * MEBIBYTE

_COMMENT = re.compile(r"(^|\s)#(\s.*|$)|^\s*#.*")
_BULLET = re.compile(r"^(?:[-*\u2022]|\d+[.)]) ")
_AROUND = " ,;\"'\u2018\u201c\u201d"
_AUDIO_SUFFIX = re.compile(r"\.(wav|flac|mp3|ogg|opus|sph)$")
_OTHER_FILES = (".csv", ".tsv", ".json", ".jsonl", ".yaml", ".yml", ".xlsx", ".lst", ".list")
_MARGIN_SECONDS = 0.2  # Transcript times are not exact.

EXCLUDED_SPEAKER = "excluded_speaker"
# The published HEAR names Bmr019 and counts six. These are ICSI's usual test set for summaries.
IN_PUBLISHED_HEAR = frozenset(
    f"icsi/{name}" for name in ("Bed004", "Bed009", "Bed016", "Bmr005", "Bmr019", "Bro018")
)

_LISTS = ("do_not_clone", "exclude_speakers", "exclude_recordings", "blocklist")


class Names:
    """Names that a user typed, which tell by `in` whether they cover a full id.

    An id is named in full (`ami/MEE071`) or by its last parts, in any letter case.
    """

    def __init__(self, typed: Iterable[str] = ()) -> None:
        self._typed = {key: name for name in typed if (key := _key(name))}

    def __bool__(self) -> bool:
        return bool(self._typed)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Names) and self._typed.keys() == other._typed.keys()

    def __contains__(self, full_id: str) -> bool:
        return bool(self._typed) and not self._typed.keys().isdisjoint(_forms(full_id))

    def has(self, name: str) -> bool:
        """Whether that very name is among them, and not just one that covers it."""
        return _key(name) in self._typed

    def other_than(self, other: "Names") -> list[str]:
        """The names, as typed, that `other` does not have."""
        return [name for key, name in self._typed.items() if key not in other._typed]

    def unmatched(self, ids: Iterable[str]) -> list[str]:
        """The names, as typed, that cover none of these ids."""
        forms = {form for full_id in ids for form in _forms(full_id)}
        return [name for key, name in self._typed.items() if key not in forms]


class RightsFile(BaseModel):
    """A private file under `rights/`."""

    format_version: Literal[1] = 1

    def write(self, path: Path) -> None:
        write_bytes(path, self.model_dump_json().encode() + b"\n")


class Trace(BaseModel, frozen=True):
    """How to know a recording again, and what of it is withdrawn. It describes no voice."""

    recording: str
    fingerprint: str
    seconds: float
    contour: str
    envelope: str = ""  # empty where only a manifest's prints were left
    is_whole: bool
    stretches: tuple[Span, ...] = ()  # a speaker's, where they are known


class Withdrawal(BaseModel):
    """One takedown's request."""

    model_config = ConfigDict(frozen=True)

    speakers: tuple[str, ...] = ()
    recordings: tuple[str, ...] = ()
    fingerprints: tuple[str, ...] = ()  # of those recordings, so that a new name does not help
    traces: tuple[Trace, ...] = ()
    finished: bool = False


class Withdrawals(RightsFile):
    """Every takedown of a work folder, oldest first."""

    takedowns: list[Withdrawal] = Field(default_factory=list)

    @classmethod
    def of(cls, work: Path | None) -> Self:
        """The takedowns of a work folder. There are none without one."""
        return (work and read_stored(cls, cls.path(work))) or cls()

    def save(self, work: Path) -> None:
        self.write(self.path(work))

    @staticmethod
    def path(work: Path) -> Path:
        return rights_folder(work) / "withdrawn.json"

    def lacking(self, takedowns: Iterable[Withdrawal]) -> list[Withdrawal]:
        """Those of `takedowns` that name a new speaker or recording, marked as unfinished."""
        known = Withdrawals(takedowns=list(self.takedowns))
        for each in takedowns:
            speakers, recordings = known.names
            is_new = [
                *filterfalse(speakers.has, each.speakers),
                *filterfalse(recordings.has, each.recordings),
            ]
            if is_new:
                known.takedowns.append(each.model_copy(update={"finished": False}))
        return known.takedowns[len(self.takedowns) :]

    def finished(self) -> "Withdrawals":
        """The same takedowns, all marked as finished."""
        done = [each.model_copy(update={"finished": True}) for each in self.takedowns]
        return Withdrawals(takedowns=done)

    @property
    def traces(self) -> list[Trace]:
        return [trace for takedown in self.takedowns for trace in takedown.traces]

    @property
    def names(self) -> tuple[Names, Names]:
        """The speakers and the recordings that are withdrawn."""
        return self.speakers, self.recordings

    @property
    def speakers(self) -> Names:
        return Names(name for takedown in self.takedowns for name in takedown.speakers)

    @property
    def recordings(self) -> Names:
        return Names(name for takedown in self.takedowns for name in takedown.recordings)


class Restrictions:
    """The `rights` lists of the settings, and the takedowns of the work folder."""

    def __init__(self, settings: Settings, work: Path | None) -> None:
        self.rights = settings.rights
        self.withdrawn_speakers, self.withdrawn_recordings = Withdrawals.of(work).names
        self.do_not_clone = Names(listed(self.rights.do_not_clone))
        self.speakers = Names(listed(self.rights.exclude_speakers))
        self.recordings = Names(listed(self.rights.exclude_recordings))
        is_for_training = settings.preset == "cash" and (settings.split or "").lower() != "all"
        self.held_out = IN_PUBLISHED_HEAR if is_for_training else frozenset()

    def excludes(self, key: str) -> bool:
        """Whether the recording with this `Recording.key` must not even be read."""
        return key in self.recordings or key in self.withdrawn_recordings or key in self.held_out

    def apply(self, recording: Recording) -> Recording:
        """The recording with its listed speakers marked, and barriers over excluded speech."""
        if not (self.do_not_clone or self.speakers or self.withdrawn_speakers):
            return recording
        speakers = speakers_in(recording)
        unclonable, barred, withdrawn = (
            frozenset(speaker for speaker in speakers if f"{recording.key}/{speaker}" in names)
            for names in (self.do_not_clone, self.speakers, self.withdrawn_speakers)
        )
        # Clips are cut around a listed speaker. A takedown sets no barrier, since the clips that
        # it spared must be cut as before, to keep their takes.
        events: Iterable[Utterance | Sound] = (*recording.utterances, *recording.sounds)
        barriers = [
            Barrier(max(0, e.start - _MARGIN_SECONDS), e.end + _MARGIN_SECONDS, EXCLUDED_SPEAKER)
            for e in events
            if e.speaker in barred
        ]
        return replace(
            recording,
            barriers=tuple(sorted((*recording.barriers, *barriers))),
            unclonable=unclonable | barred | withdrawn,
            excluded=barred | withdrawn,
        )

    def check(self, recordings: Sequence[Recording], skipped: Iterable[str]) -> list[str]:
        """Refuses a list entry that names nothing that was read. Returns warnings."""
        keys = {recording.key for recording in recordings}.union(skipped)
        warnings = self._check("exclude_recordings", self.recordings, keys, "recording")
        if recordings and (self.rights.do_not_clone or self.rights.exclude_speakers):
            voices = {r.voice_id(speaker) for r in recordings for speaker in speakers_in(r)}
            warnings += self._check("do_not_clone", self.do_not_clone, voices, "speaker")
            warnings += self._check("exclude_speakers", self.speakers, voices, "speaker")
        return warnings

    def _check(self, setting: str, names: Names, ids: set[str], kind: str) -> list[str]:
        if getattr(self.rights, setting) and not names:
            return [f"rights.{setting}: the list is empty."]
        if not (names and (unmatched := names.unmatched(ids))):
            return []
        more = f", nor do {len(unmatched) - 1} more entries" if unmatched[1:] else ""
        problem = (
            f"rights.{setting}: {unmatched[0][:80]!r} names no {kind} in the chosen split{more}."
            f"{suggestion(unmatched[0], ids)}"
        )
        if self.rights.allow_unmatched:
            return [problem]
        raise InputError(
            f"{problem} If the list covers more than this build, set rights.allow_unmatched=true. "
            "If the entry is from an earlier build and no longer holds, name it in rights.lift."
        )


class _KeptLists(RightsFile):
    """The lists that a folder remembers.

    A list's file is stored with its lines, so that a name stays if the file loses it.
    """

    entries: dict[str, list[str]] = Field(default_factory=dict)  # by setting
    disjoint_from: list[Path] = Field(default_factory=list)
    allow_unmatched: bool = False
    lifted: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, work: WorkFolder) -> Self:
        """Reads them. An earlier hearbuild's folder has them only in its saved settings."""
        if stored := read_stored(cls, _lists_path(work)):
            return stored
        kept = cls()
        for path in (work.released_settings, work.settings):
            with suppress(InputError, ValueError):
                kept = kept._with(
                    RightsSettings.model_validate(read_config(path).get("rights", {}))
                )
        return kept

    def _with(self, rights: RightsSettings) -> Self:
        entries = {
            name: _once([*self.entries.get(name, ()), *_with_lines(getattr(rights, name))])
            for name in _LISTS
        }
        return type(self)(
            entries=entries,
            disjoint_from=list(dict.fromkeys([*self.disjoint_from, *rights.disjoint_from])),
            allow_unmatched=self.allow_unmatched or rights.allow_unmatched,
            lifted=self.lifted,
        )


def with_kept_lists(settings: Settings, work: WorkFolder) -> Settings:
    """The settings with every entry that the folder remembers, less those in `rights.lift`."""
    kept, rights = _KeptLists.of(work), settings.rights
    lifted, lifted_paths = Names(_with_lines(rights.lift)), _as_paths(rights.lift)
    _check_lifted(rights, kept)
    changes: dict[str, object] = {}
    for name in _LISTS:
        earlier = [each for each in kept.entries.get(name, ()) if not lifted.has(each)]
        files = (each for each in earlier if _is_file(each) and _is_free_of(each, lifted))
        own = _once([*(each for each in getattr(rights, name) if not lifted.has(each)), *files])
        given = Names(listed(own))
        lacking = (each for each in earlier if not (_is_file(each) or given.has(each)))
        if (entries := (*own, *lacking)) != getattr(rights, name):
            changes[name] = entries
    if changes and kept.allow_unmatched and "rights.allow_unmatched" not in settings.chosen:
        changes["allow_unmatched"] = True
    others = dict.fromkeys([*rights.disjoint_from, *kept.disjoint_from])
    apart = tuple(each for each in others if each not in lifted_paths)
    if apart != rights.disjoint_from:
        changes["disjoint_from"] = apart
    return settings.with_rights(**changes)


def keep_lists(settings: Settings, work: WorkFolder) -> None:
    """Makes the folder remember these lists.

    Give it the result of `with_kept_lists`, once the entries are known to be no typos.
    """
    before = _KeptLists.of(work)
    kept = _KeptLists(lifted=_once([*before.lifted, *settings.rights.lift]))._with(settings.rights)
    if kept != before or not _lists_path(work).exists():
        kept.write(_lists_path(work))


def check_no_takedown_is_open(work: Path) -> None:
    """Refuses a work folder in which a takedown was interrupted."""
    if not all(takedown.finished for takedown in Withdrawals.of(work).takedowns):
        raise InputError(
            f"{work}: a takedown has not finished here. Finish it with `hearbuild takedown {work}`."
        )


def listed(entries: Iterable[str]) -> Iterator[str]:
    """A setting's entries, with each list file's lines in its place."""
    for entry in entries:
        if entry.lower().endswith(_OTHER_FILES):
            raise InputError(f"{entry}: a list is a {LIST_SUFFIX} file with one name a line.")
        if not entry.lower().endswith(LIST_SUFFIX):
            yield entry
            continue
        for line in read_text(Path(entry), _MAX_LIST_BYTES).splitlines():
            if name := _BULLET.sub("", clean(_COMMENT.sub("", line))).strip(_AROUND):
                yield name


def suggestion(name: str, ids: Collection[str]) -> str:
    """A sentence that offers the id most like a name that matched none, or an empty string."""
    by_last_part = {_key(full_id).rpartition("/")[2]: full_id for full_id in sorted(ids)}
    close = difflib.get_close_matches(_key(name).rpartition("/")[2], by_last_part, n=1)
    return f" Did you mean {by_last_part[close[0]]}?" if close else ""


def speakers_in(recording: Recording) -> set[str]:
    """A recording's speakers, also those who only laugh or cough."""
    return {u.speaker for u in recording.utterances} | {s.speaker for s in recording.sounds}


def rights_folder(work: Path) -> Path:
    """The private folder of lists, takedowns and aliases in a work folder."""
    return expand_home(work) / "rights"


_File = TypeVar("_File", bound=RightsFile)


def read_stored(model: type[_File], path: Path) -> _File | None:
    """Reads a file under `rights/`. None if it is absent, but a damaged one is refused."""
    try:
        return model.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError as error:
        raise InputError(
            f"{path}: is damaged, or from a newer hearbuild. Restore it, or upgrade."
        ) from error


def _key(name: str) -> str:
    return _AUDIO_SUFFIX.sub("", name_key(name).strip(_AROUND).replace("\\", "/"))


def _forms(full_id: str) -> list[str]:
    """Each name that covers this id."""
    parts = _key(full_id).split("/")
    return [f"{parts[0]}/{parts[-1]}", *("/".join(parts[n:]) for n in range(len(parts)))]


def _check_lifted(rights: RightsSettings, kept: _KeptLists) -> None:
    known = [each for own in kept._with(rights).entries.values() for each in own]
    for entry in rights.lift:
        is_path = _as_paths([entry]) <= {*kept.disjoint_from, *rights.disjoint_from}
        if not (is_path or Names([*known, *kept.lifted]).has(entry)):
            raise InputError(
                f"rights.lift: {entry[:80]!r} is on none of this folder's lists. Write it as it "
                f"was listed.{suggestion(entry, known)} A takedown cannot be lifted."
            )
    lifted = Names(rights.lift)
    for file in (each for name in _LISTS for each in getattr(rights, name) if _is_file(each)):
        if not lifted.has(file) and any(map(lifted.has, listed([file]))):
            raise InputError(f"{file}: still has a name that rights.lift lifts. Remove it there.")


def _with_lines(entries: Sequence[str]) -> list[str]:
    files = (each for each in entries if _is_file(each) and Path(each).is_file())
    return [*entries, *listed(files)]


def _is_file(entry: str) -> bool:
    return entry.lower().endswith(LIST_SUFFIX)


def _is_free_of(file: str, lifted: Names) -> bool:
    return Path(file).is_file() and not any(map(lifted.has, listed([file])))


def _as_paths(entries: Sequence[str]) -> set[Path]:
    return {expand_home(each).absolute() for each in entries}


def _once(entries: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(entries))


def _lists_path(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "lists.json"
