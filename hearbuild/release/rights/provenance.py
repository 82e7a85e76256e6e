"""The private record of whose voices, and which recordings, each row of the release holds."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from hearbuild.audio import sphere
from hearbuild.corpora.naming import speakers_in
from hearbuild.corpora.withdrawals import RightsFile, read_stored, rights_folder
from hearbuild.planning.records import RowRecord
from hearbuild.planning.rows import Row
from hearbuild.release.finishing import restore_folder
from hearbuild.release.manifest import MANIFEST_FILE
from hearbuild.storage.hashing import file_sha256
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.timeline import Clip, Recording

SpeakerKey = tuple[str, str]  # a `Recording.key`, and the corpus's id of a speaker in it


class RecordingVoices(BaseModel):
    voices: list[str]
    unpacked: bool  # the user's SPHERE cache may hold a copy

    @classmethod
    def of(cls, recording: Recording) -> "RecordingVoices":
        tracks = {*recording.audio, *recording.headsets.values()}
        return cls(
            voices=sorted(map(recording.voice_id, speakers_in(recording))),
            unpacked=any(sphere.shortened(track.path) for track in tracks),
        )


class ClipSources(BaseModel):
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


class RowSources(BaseModel):
    """What a row holds beyond its clip: a clone, a reference, or five options."""

    voices: list[str] = []
    recordings: list[str] = []
    unknown: bool = False  # a voice that could be any of the corpus's

    @classmethod
    def of(
        cls, speakers: Sequence[SpeakerKey], recordings: Mapping[str, Recording]
    ) -> "RowSources":
        return cls(
            voices=sorted({recordings[key].voice_id(speaker) for key, speaker in speakers}),
            recordings=sorted({key for key, _ in speakers}),
        )


class Provenance(RightsFile):
    recordings: dict[str, RecordingVoices] = Field(default_factory=dict)  # those that were read
    clips: dict[str, ClipSources] = Field(default_factory=dict)
    rows: dict[str, RowSources] = Field(default_factory=dict)

    @classmethod
    def of(cls, rows: Iterable[Row], recordings: Mapping[str, Recording]) -> "Provenance":
        heard = cls(recordings={key: RecordingVoices.of(each) for key, each in recordings.items()})
        for row in rows:
            if row.clip.id not in heard.clips:
                heard.clips[row.clip.id] = ClipSources.of(row.clip, recordings[row.clip.recording])
            heard.rows[row.question_id] = RowSources.of(added_speakers(row), recordings)
        return heard

    def only(self, records: Sequence[RowRecord]) -> "Provenance":
        return Provenance(
            recordings=self.recordings,
            clips={record.clip_id: self.clips[record.clip_id] for record in records},
            rows={record.question_id: self.rows[record.question_id] for record in records},
        )


def added_speakers(row: Row) -> list[SpeakerKey]:
    samples = (row.reference_voice, *row.option_voices)
    speakers = [(sample.recording, sample.speaker) for sample in samples if sample]
    if row.swap:
        speakers.append((row.swap.target_recording, row.swap.target_speaker))
    return speakers


class _Replaced(RightsFile):
    """The record of the release that a build is about to replace, in case it never does."""

    manifest_sha256: str
    heard: Provenance | None


def load_provenance(work: WorkFolder) -> Provenance | None:
    """Of the release that is there now. None if the build kept no record."""
    replaced = read_stored(_Replaced, _replaced_path(work))
    if replaced and replaced.manifest_sha256 == _manifest_hash(work):
        return replaced.heard
    return read_stored(Provenance, _path(work))


def save_for_next_release(work: WorkFolder, heard: Provenance) -> None:
    restore_folder(work.release)
    if current := _manifest_hash(work):
        _Replaced(manifest_sha256=current, heard=load_provenance(work)).write(_replaced_path(work))
    else:
        _replaced_path(work).unlink(missing_ok=True)
    heard.write(_path(work))


def save_for_this_release(work: WorkFolder, heard: Provenance) -> None:
    heard.write(_path(work))
    _replaced_path(work).unlink(missing_ok=True)


def _manifest_hash(work: WorkFolder) -> str | None:
    manifest = work.release / MANIFEST_FILE
    return file_sha256(manifest) if manifest.is_file() else None


def _path(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "heard.json"


def _replaced_path(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "heard.replaced.json"
