"""The private record of whose voices, and which recordings, each row of the release holds.

`Provenance` is that record, by which a takedown finds its rows. `Aliases` gives public names to a
user's own recordings, whose file names may tell who is in them.
"""

import json
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self, TypeVar

import pyarrow as pa
from pydantic import BaseModel, Field

from hearbuild.audio.io import is_read_in_place
from hearbuild.planning.rows import Row
from hearbuild.rights.lists import RightsFile, read_stored, rights_folder, speakers_in
from hearbuild.rights.traces import SourceFingerprint
from hearbuild.settings.groups import PUBLIC_CORPORA
from hearbuild.storage.files import JsonLine, read_jsonl, user_state, write_once
from hearbuild.storage.hashing import digest, file_sha256
from hearbuild.storage.workfolder import MANIFEST_FILE, WorkFolder
from hearbuild.table import column, columns, with_column
from hearbuild.timeline import Clip, Recording

_SALTED = re.compile(r"recording-[0-9a-f]{16}")

_SpeakerKey = tuple[str, str]  # a `Recording.key`, and the corpus's id of a speaker in it
_Entry = TypeVar("_Entry", bound=BaseModel)


class RecordingVoices(BaseModel):
    """Who is heard in a recording."""

    voices: list[str]
    in_place: bool = False  # or else the user's cache may hold a decoded copy

    @classmethod
    def of(cls, recording: Recording) -> "RecordingVoices":
        tracks = {*recording.audio, *recording.headsets.values()}
        return cls(
            voices=sorted(map(recording.voice_id, speakers_in(recording))),
            in_place=all(each.path.is_file() and is_read_in_place(each.path) for each in tracks),
        )


class ClipSources(BaseModel):
    """The recording of a clip, and who is heard in the clip."""

    recording: str
    speakers: list[str]
    others: list[str]  # who only laugh or cough in it, or may do so

    @classmethod
    def of(cls, clip: Clip, recording: Recording) -> "ClipSources":
        others = {sound.speaker for sound in clip.sounds} - clip.labels.keys()
        return cls(
            recording=recording.key,
            speakers=sorted(map(recording.voice_id, clip.labels)),
            others=sorted(map(recording.voice_id, others)),
        )


class RowSources(BaseModel, frozen=True):
    """What a row holds beyond its clip: a clone, a reference, or five options."""

    voices: tuple[str, ...] = ()
    recordings: tuple[str, ...] = ()
    unknown: bool = False  # a voice that could be any of the corpus's

    @classmethod
    def of(
        cls, speakers: Sequence[_SpeakerKey], recordings: Mapping[str, Recording]
    ) -> "RowSources":
        voices = {recordings[key].voice_id(speaker) for key, speaker in speakers}
        keys = {key for key, _ in speakers}
        return cls(voices=tuple(sorted(voices)), recordings=tuple(sorted(keys)))


class Aliases(RightsFile):
    """The public names of a user's own recordings, which are hashes with a private salt.

    With no salt, a hash would confirm a guess at a name. So would the ids of clips and takes.
    """

    salt: str = Field(min_length=1)
    unsalted: tuple[str, ...] = ()  # recordings whose ids an earlier hearbuild gave out
    names: dict[str, str] = Field(default_factory=dict)  # by alias, for the user to look up

    @classmethod
    def of(cls, work: WorkFolder) -> Self:
        """The folder's aliases, or else new ones with the user's salt. It writes nothing there."""
        stored = read_stored(cls, _aliases_path(work))
        return stored or cls(salt=_users_salt(), unsalted=_given_out(work))

    def kept_in(self, work: WorkFolder) -> "Aliases":
        """Stores these unless the folder has its own, and returns the folder's.

        Partitions of one build may begin at the same moment, and must agree.
        """
        write_once(_aliases_path(work), self.model_dump_json().encode() + b"\n")
        return Aliases.of(work)

    def alias(self, key: str) -> str | None:
        """The public name of the recording with this key. None if its corpus is public."""
        is_public = key.partition("/")[0] in PUBLIC_CORPORA
        return None if is_public else f"recording-{digest(self.salt, key, length=16)}"

    def public_keys(self, key: str) -> set[str]:
        """The keys that a release of any age may have for the recording with this one."""
        names = (f"recording-{digest(key, length=12)}", self.alias(key))
        return {key, *(f"{key.partition('/')[0]}/{name}" for name in names if name)}

    def applied_to(self, recordings: Iterable[Recording]) -> tuple[Recording, ...]:
        """The recordings, each of the user's own with its alias and salt."""
        return tuple(
            replace(each, alias=alias, salt="" if each.key in self.unsalted else self.salt)
            if (alias := self.alias(each.key))
            else each
            for each in recordings
        )


class Provenance(RightsFile):
    """Who is heard in each recording, clip and row, by its key or id.

    It is stored as `rights/heard.json`.
    """

    recordings: dict[str, RecordingVoices] = Field(default_factory=dict)  # those that were read
    clips: dict[str, ClipSources] = Field(default_factory=dict)
    rows: dict[str, RowSources] = Field(default_factory=dict)

    @classmethod
    def read(cls, work: WorkFolder) -> "Provenance":
        """The folder's record, which covers its release and may cover more. Empty if it is lost."""
        manifest = work.release / MANIFEST_FILE
        replaced = read_stored(_Replaced, _replaced_path(work))
        if replaced and manifest.is_file() and replaced.manifest_sha256 == file_sha256(manifest):
            return replaced.heard or cls()
        return read_stored(cls, _heard_path(work)) or cls()

    @classmethod
    def of_recordings(cls, recordings: Mapping[str, Recording]) -> "Provenance":
        """A record of these recordings, with no rows yet."""
        return cls(recordings={key: RecordingVoices.of(each) for key, each in recordings.items()})

    def with_rows(self, rows: Iterable[Row], recordings: Mapping[str, Recording]) -> "Provenance":
        """A record with the same recordings, and just these planned rows."""
        own = Provenance(recordings=self.recordings)
        for row in rows:
            if row.clip.id not in own.clips:
                own.clips[row.clip.id] = ClipSources.of(row.clip, recordings[row.clip.recording])
            own.rows[row.question_id] = RowSources.of(_added_speakers(row), recordings)
        return own

    def save(self, work: WorkFolder) -> None:
        self.write(_heard_path(work))
        _replaced_path(work).unlink(missing_ok=True)

    def only(self, rows: pa.Table) -> "Provenance":
        """The part of the record that is about these rows."""
        return Provenance(
            recordings=self.recordings,
            clips={name: self.clips[name] for name in column(rows, "clip_id")},
            rows={name: self.rows[name] for name in column(rows, "question_id")},
        )

    def joined(self, other: "Provenance") -> "Provenance":
        """Both records in one. An entry that both have lists the voices and recordings of both."""
        return Provenance(
            recordings=_joined(self.recordings, other.recordings),
            clips=_joined(self.clips, other.clips),
            rows=_joined(self.rows, other.rows),
        )

    def covering(self, rows: pa.Table, work: WorkFolder) -> "Provenance":
        """The record with an entry for every row. One that had none could hold any voice."""
        named = columns(rows, "question_id", "clip_id", "source_corpus", "recording_id")
        if not (lacking := [each for each in named if each[0] not in self.rows]):
            return self
        mapped = {line["clip_id"]: line for line in speaker_lines(work)}
        guessed = Provenance()
        for question_id, clip_id, corpus, public_id in lacking:
            line = mapped.get(clip_id, {"recording": f"{corpus}/{public_id}", "speakers": {}})
            guessed.rows[question_id] = RowSources(unknown=True)
            guessed.clips[clip_id] = ClipSources(
                recording=line["recording"], speakers=voices_of_clip(line), others=[]
            )
        return guessed.joined(self)

    def voices_in(self, clip_id: str, question_id: str) -> list[str]:
        """Every voice of a row: in its clip, as a clone or as a sample."""
        clip = self.clips[clip_id]
        return [*clip.speakers, *clip.others, *self.rows[question_id].voices]

    def recordings_in(self, clip_id: str, question_id: str) -> list[str]:
        """The keys of the recordings that a row draws on, which hold their private names."""
        return [self.clips[clip_id].recording, *self.rows[question_id].recordings]

    @property
    def recording_of_clip(self) -> dict[str, str]:
        return {name: clip.recording for name, clip in self.clips.items()}

    @property
    def recordings_used(self) -> list[str]:
        """The keys of the recordings that give the rows a clip, a sample or a cloned voice."""
        added = (key for row in self.rows.values() for key in row.recordings)
        return sorted({clip.recording for clip in self.clips.values()}.union(added))

    def among(
        self, sources: Sequence[SourceFingerprint], aliases: Aliases, *, rename: bool = False
    ) -> list[SourceFingerprint]:
        """Those of a manifest's sources that the rows draw on, each once.

        With `rename`, one that an earlier hearbuild called by its own name gets its alias.
        """
        places = {name: key for key in self.recordings_used for name in aliases.public_keys(key)}
        used = {(places[s.key], s.fingerprint): s for s in sources if s.key in places}
        return [
            used[place].model_copy(update={"recording_id": alias})
            if rename and (alias := aliases.alias(place[0]))
            else used[place]
            for place in sorted(used)
        ]

    def aliased(self, rows: pa.Table, aliases: Aliases) -> pa.Table:
        """The rows with the alias of each of the user's own recordings, which old rows may lack."""
        by_clip = {name: aliases.alias(clip.recording) for name, clip in self.clips.items()}
        named = columns(rows, "clip_id", "recording_id")
        return with_column(rows, "recording_id", [by_clip[clip] or name for clip, name in named])


class _Replaced(RightsFile):
    """Left by the first release's builds, for the case that they were killed while packing."""

    manifest_sha256: str
    heard: Provenance | None


def with_aliases(recordings: tuple[Recording, ...], work: WorkFolder) -> tuple[Recording, ...]:
    """Gives the recordings their aliases, and stores the salt and the map back in the folder."""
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


def speaker_lines(work: WorkFolder) -> Iterator[JsonLine]:
    """The lines of the folder's `speakers.jsonl` that are not damaged."""
    kinds = {"clip_id": str, "recording": str, "speakers": dict}
    lines = read_jsonl(work.speakers)
    return (line for line in lines if all(isinstance(line.get(k), kinds[k]) for k in kinds))


def voices_of_clip(line: JsonLine) -> list[str]:
    """The voice ids in a line of `speakers.jsonl`.

    The line does not say if a user's ids hold across recordings, so they count as local.
    """
    corpus = line["recording"].partition("/")[0]
    scope = corpus if corpus in PUBLIC_CORPORA else line["recording"]
    return sorted(f"{scope}/{speaker}" for speaker in line["speakers"].values())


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


def _joined(first: Mapping[str, _Entry], second: Mapping[str, _Entry]) -> dict[str, _Entry]:
    joined = {**first, **second}
    for key in first.keys() & second.keys():
        both = {
            name: type(names)(sorted({*names, *getattr(second[key], name)}))
            for name, names in first[key]
            if isinstance(names, list | tuple)
        }
        joined[key] = second[key].model_copy(update=both)
    return joined


def _added_speakers(row: Row) -> list[_SpeakerKey]:
    """The speakers that a row adds to its clip: those of its samples and of its clone."""
    samples = (row.reference_voice, *row.option_voices)
    speakers = [(sample.recording, sample.speaker) for sample in samples if sample]
    if row.swap:
        speakers.append((row.swap.target_recording, row.swap.target_speaker))
    return speakers


def _heard_path(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "heard.json"


def _replaced_path(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "heard.replaced.json"
