"""Lhotse's manifests of recordings, supervisions and cuts.

Lhotse itself is not used: it imports torch, and runs the shell commands that a manifest names.
"""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter

from hearbuild.corpora.documents import MAX_SECONDS, Seconds, checked, span_at
from hearbuild.corpora.draft import Segment, TimedWord
from hearbuild.corpora.formats.segments_json import JsonObject
from hearbuild.corpora.formats.transcript import Transcript
from hearbuild.errors import InputError
from hearbuild.timeline import UNINTELLIGIBLE, Span

# In a cut, a supervision that began before it starts at a negative time.
_Offset = Annotated[float, Field(ge=-MAX_SECONDS, le=MAX_SECONDS)]


def _as_list(item: Any) -> Any:
    if isinstance(item, dict):
        return [item.get(key) for key in ("symbol", "start", "duration")]
    return item[:3] if isinstance(item, list) else item


class _AudioSource(JsonObject):
    type: str
    source: str


class _LhotseRecording(JsonObject):
    id: str
    sources: list[_AudioSource]
    transforms: list[dict[str, Any]] | None = None


class _Supervision(JsonObject):
    recording_id: str
    start: _Offset
    duration: Seconds
    text: str | None = None
    speaker: str | None = None
    gender: str | None = None
    alignment: (
        dict[str, list[Annotated[tuple[str, _Offset, _Offset], BeforeValidator(_as_list)]]] | None
    ) = None


class _Cut(JsonObject):
    start: Seconds
    duration: Seconds
    recording: _LhotseRecording
    supervisions: list[_Supervision] = Field(default_factory=list)


_RECORDING = TypeAdapter(_LhotseRecording)
_SUPERVISION = TypeAdapter(_Supervision)
_CUT = TypeAdapter(_Cut)


def is_manifest(item: dict[str, Any]) -> bool:
    is_supervision = {"recording_id", "duration"} <= item.keys() and "storage_type" not in item
    return is_supervision or bool(item.keys() & {"sources", "supervisions", "tracks"})


def parse_manifest(items: list[Any], path: Path) -> Transcript:
    transcript = Transcript(path, "lhotse")
    for number, item in enumerate(items, start=1):
        where = f"{path}, item {number}"
        keys = item.keys() if isinstance(item, dict) else ()
        if "tracks" in keys:
            raise InputError(f"{where}: is a mixed cut. Write its audio out, or use plain cuts.")
        if "sources" in keys:
            _add_recording(transcript, checked(_RECORDING, item, where), where)
        elif "supervisions" in keys:
            transcript.format = "lhotse cuts"
            cut = checked(_CUT, item, where)
            _add_recording(transcript, cut.recording, where)
            covered = Span(cut.start, round(cut.start + cut.duration, 3))
            transcript.session(cut.recording.id).covered.append(covered)
            for supervision in cut.supervisions:
                _add_supervision(transcript, cut.recording.id, supervision, cut.start, where)
        else:
            supervision = checked(_SUPERVISION, item, where)
            _add_supervision(transcript, supervision.recording_id, supervision, 0.0, where)
    return transcript


def _add_recording(transcript: Transcript, recording: _LhotseRecording, where: str) -> None:
    if any(step.get("name") in ("Speed", "Tempo") for step in recording.transforms or ()):
        raise InputError(
            f"{where}: its speed is changed, so its times are not its audio's. "
            "Use the manifest from before augmentation."
        )
    are_files = all(source.type == "file" for source in recording.sources)
    files = [source.source for source in recording.sources] if are_files else []
    transcript.session(recording.id).audio = files


def _add_supervision(
    transcript: Transcript, name: str, said: _Supervision, offset: float, where: str
) -> None:
    span = span_at(offset + said.start, offset + said.start + said.duration, where)
    words = tuple(
        TimedWord(symbol, round(start, 3), round(start + duration, 3))
        for symbol, start, duration in (said.alignment or {}).get("word", ())
    )
    # Lhotse's versions disagree on whether word times in a cut are shifted with it.
    if not all(span.start - 0.1 <= word.start <= word.end <= span.end + 0.1 for word in words):
        words = ()
    if any(word.start < 0 for word in words):
        words = ()
    text = None if said.text is None else said.text or UNINTELLIGIBLE
    session = transcript.session(name)
    session.segments.append(Segment(said.speaker, span, text, words))
    if said.speaker and said.gender:
        session.sexes[said.speaker] = said.gender
