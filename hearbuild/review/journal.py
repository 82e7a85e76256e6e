"""What reviewers do, as the work folder stores it: a journal of events, and the review's paths.

An event holds no audio, transcript or speaker's id. Each server appends to a file of its own, so no
lock is needed, and copying the files merges reviews.
"""

import codecs
import json
import os
import secrets
import uuid
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field

from hearbuild.errors import InputError
from hearbuild.release.reading import Release, work_folder_of
from hearbuild.storage.files import private_folder, write_once
from hearbuild.storage.workfolder import WorkFolder

REVIEW_FORMAT_VERSION = 1

_TICK = timedelta(microseconds=1)  # the least by which a new event is later than the last
Overlap = Literal["overlap", "nonoverlap"]


class Reviewer(BaseModel, frozen=True):
    """Who made a decision. A program that gives a person's name is still another reviewer."""

    name: str
    kind: Literal["person", "program"]

    @property
    def is_person(self) -> bool:
        return self.kind == "person"

    @property
    def label(self) -> str:
        return self.name if self.is_person else f"{self.name} (program)"


class Answer(BaseModel, frozen=True):
    """A blind answer to each row of one question."""

    kind: Literal["answer"] = "answer"
    question_id: str
    choices: dict[str, int | None]  # by row hash; None for "cannot tell"


class Lock(BaseModel, frozen=True):
    """The reviewer's earlier answers on this clip are final."""

    kind: Literal["lock"] = "lock"


class Pick(BaseModel, frozen=True):
    """A blind pick of a take's voice from the lineup."""

    kind: Literal["pick"] = "pick"
    take: str
    voice: str | None  # a timeline label; None for "cannot tell"
    right: bool


class Verdict(BaseModel, frozen=True):
    """A reviewer's judgement of one question.

    A check is None where the reviewer had already found a reason to reject.
    """

    kind: Literal["verdict"] = "verdict"
    question_id: str
    rows: tuple[str, ...]  # hashes
    solvable: bool | None
    one_answer: bool | None
    options_match: bool | None
    voice_preserved: dict[str, bool]  # by take hash
    overlap: Overlap | None
    comment: str
    settles: bool = False  # a person has weighed the others' verdicts, and this is the outcome
    overrules: tuple[str, ...] = ()  # the keys of the objections that no longer count

    @property
    def checks(self) -> tuple[bool | None, ...]:
        return self.solvable, self.one_answer, self.options_match

    @property
    def rejects(self) -> bool:
        return False in (*self.checks, *self.voice_preserved.values())


class Undo(BaseModel, frozen=True):
    """Takes back the event with this id."""

    kind: Literal["undo"] = "undo"
    event: str


Action = Answer | Lock | Pick | Verdict | Undo


class Event(BaseModel, frozen=True):
    """One line of the journal: who did what in which clip, and when."""

    format_version: int = REVIEW_FORMAT_VERSION
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    time: AwareDatetime
    reviewer: Reviewer
    clip_id: str
    action: Annotated[Action, Field(discriminator="kind")]


class Journal:
    """All the events in a folder. Each server appends to a file of its own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own: Path | None = None
        self._stamps: dict[Path, tuple[int, int] | None] = {}
        self._files: dict[Path, list[Event]] = {}
        self._latest = datetime.min.replace(tzinfo=UTC)
        self.written: dict[str, Event] = {}
        """By id, oldest first, with the undos and what they took back."""
        self.events: list[Event] = []
        """Those that have not been undone, oldest first."""
        self.by_clip: dict[str, list[Event]] = {}
        self.overruled = frozenset[str]()
        """The keys of the objections that someone's latest verdict on a question overrules."""
        self.refresh()

    @property
    def clips_with_a_refused_voice(self) -> set[str]:
        """The clips in which someone said no to a voice, also if that has since been changed."""
        return {
            event.clip_id
            for event in self.events
            if isinstance(event.action, Verdict) and False in event.action.voice_preserved.values()
        }

    def refresh(self) -> None:
        """Takes in what other servers have written."""
        stamps = {path: file_stamp(path) for path in self._folder.glob("[!.]*.jsonl")}
        if stamps != self._stamps:
            self._files = {
                path: self._files[path] if stamp == self._stamps.get(path) else _read(path)
                for path, stamp in stamps.items()
                if stamp
            }
            if self._own and stamps.get(self._own) != self._stamps.get(self._own):
                self._own = None  # Someone else has changed it, and may have left half a line.
            self._stamps = stamps
            self._merge()

    def add(
        self, reviewer: Reviewer, clip_id: str, action: Action, event_id: str | None = None
    ) -> None:
        """Appends an event, and returns once the disk has it."""
        # Later than all that is known, even if this machine's clock is behind another's.
        time = max(datetime.now(UTC), self._latest + _TICK)
        event_id = event_id or uuid.uuid4().hex
        event = Event(id=event_id, time=time, reviewer=reviewer, clip_id=clip_id, action=action)
        is_new = self._own is None
        path = self._own or self._folder / f"{time:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}.jsonl"
        self._own = None  # If this write fails half way, the next starts a new file.
        self._folder.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(event.model_dump_json().encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        if is_new:
            for folder in list(path.parents)[:3]:
                _sync_folder(folder)
        self._own = path
        self._stamps[path] = file_stamp(path)
        self._files.setdefault(path, []).append(event)
        self._merge()

    def _merge(self) -> None:
        unique = {event.id: event for events in self._files.values() for event in events}
        events = sorted(unique.values(), key=lambda event: (event.time, event.id))
        undone = {event.action.event for event in events if isinstance(event.action, Undo)}
        self._latest = events[-1].time if events else self._latest
        self.written = {event.id: event for event in events}
        self.events = [e for e in events if e.id not in undone and e.action.kind != "undo"]
        by_clip, overrules = defaultdict(list), {}
        for event in self.events:
            by_clip[event.clip_id].append(event)
            if isinstance(event.action, Verdict):
                overrules[event.reviewer, event.action.question_id] = event.action.overrules
        self.by_clip = dict(by_clip)
        self.overruled = frozenset(key for keys in overrules.values() for key in keys)


class ReviewFolder:
    """The paths of the queue, the reviewers' decisions and the remembered hashes of rows."""

    def __init__(self, work: WorkFolder) -> None:
        self.work = work
        self.queue = work.review / "queue.jsonl"
        self.decisions = work.review / "decisions"
        self.hashes = work.review / "hashes"
        self.released_hashes = work.review / "released-hashes"

    def token(self) -> str:
        """The secret in the page's link, since other users of the machine reach loopback too.

        It is stored, so that links outlast a restart.
        """
        private_folder(self.work.root)
        path = private_folder(self.work.review) / "token"
        write_once(path, secrets.token_urlsafe(24).encode())
        if not (token := path.read_text().strip()):
            raise InputError(f"{path}: is empty. Delete it, to get a new token.")
        return token


def existing_work_folder(path: Path) -> WorkFolder:
    """The work folder that `path` is, or whose release it is, if it can be reviewed."""
    work = work_folder_of(path)
    if work is None:
        raise InputError(f"{path}: is not a hearbuild work folder. Name the --out of a build.")
    release = Release.of(work)
    release.refuse_benchmark()
    release.check_takedowns()
    return work


def check_format(version: object, path: Path) -> None:
    """Refuses a file of the review that has another format than this hearbuild's."""
    if version != REVIEW_FORMAT_VERSION:
        raise InputError(
            f"{path}: has review format {version!r}, and this hearbuild reads format "
            f"{REVIEW_FORMAT_VERSION}. Upgrade hearbuild."
        )


def file_stamp(path: Path) -> tuple[int, int] | None:
    """A value that changes when the file does. None if there is no such file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns


def _read(path: Path) -> list[Event]:
    lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    events = []
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip():
                values = json.loads(line)
                check_format(values["format_version"], path)
                events.append(Event.model_validate(values))
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            # Any other line was acknowledged, and passing over it could ship a rejected row.
            if line.endswith((b"\n", b"\r")):
                raise InputError(
                    f"{path}, line {number}: is not a review decision. Restore the file, or "
                    "delete that line."
                ) from error
    return events


def _sync_folder(folder: Path) -> None:
    """A new file survives a power cut only once its folder is on disk too."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
