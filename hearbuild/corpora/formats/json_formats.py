"""JSON transcripts: SegLST, WhisperX's output, a diarizer's turns, and Lhotse's manifests.

Lhotse itself is not used: it imports torch, and runs the shell commands that a manifest names.
"""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from hearbuild.corpora.documents import (
    MAX_SECONDS,
    Seconds,
    checked,
    parse_json,
    quoted,
    span_at,
    to_seconds,
)
from hearbuild.corpora.draft import Segment, TimedWord
from hearbuild.corpora.formats.services import parse_service
from hearbuild.corpora.formats.transcript import NotATranscriptError, Transcript
from hearbuild.corpora.tokens import NO_TIME
from hearbuild.errors import InputError
from hearbuild.timeline import UNINTELLIGIBLE, Span

# WhisperX leaves a word that it could not align without times, or with NaN for them.
_WordTime = Annotated[
    float, BeforeValidator(lambda v: NO_TIME if v is None or v != v else to_seconds(v))
]
# In a cut, a supervision that began before it starts at a negative time.
_Offset = Annotated[float, Field(ge=-MAX_SECONDS, le=MAX_SECONDS)]
# One object a line. Files of either ending come in either form.
_JSON_LINES = re.compile(r"\s*\{.*\}[ \t]*\n[\s\ufeff]*\{")
_START, _END = AliasChoices("start", "start_time"), AliasChoices("end", "end_time")


class _JsonObject(BaseModel):
    """Takes a number where a name is expected, as for a speaker called 1."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class _JsonWord(_JsonObject):
    text: str = Field(validation_alias=AliasChoices("word", "text"))
    start: _WordTime = Field(NO_TIME, validation_alias=_START)
    end: _WordTime = Field(NO_TIME, validation_alias=_END)
    speaker: str | None = None


class _JsonSegment(_JsonObject):
    start: Seconds = Field(validation_alias=_START)
    end: Seconds = Field(validation_alias=_END)
    speaker: str | None = Field(None, validation_alias=AliasChoices("speaker", "speaker_id"))
    session_id: str | None = None
    text: str | None = Field(
        None, validation_alias=AliasChoices("text", "transcript", "utterance", "content")
    )
    words: list[_JsonWord] | None = None


def _parse_segments(items: list[Any], path: Path, is_whisper: bool) -> Transcript:
    transcript = Transcript(path, model_labelled=is_whisper)
    for number, item in enumerate(items, start=1):
        where = f"{path}, segment {number}"
        if isinstance(item, dict) and isinstance(item.get("words"), str):
            item = item | {"text": item["words"], "words": None}  # SegLST's name for the text
        elif isinstance(item, dict) and "word" in item and "words" not in item:
            item = item | {"words": [item]}  # a list of single words
        given = checked(_JsonSegment, item, where)
        words = tuple(TimedWord(w.text, w.start, w.end, w.speaker) for w in given.words or ())
        text = given.text or " ".join(word.text for word in words) or given.text
        segment = Segment(given.speaker, span_at(given.start, given.end, where), text, words)
        transcript.session(given.session_id).segments.append(segment)
    return transcript


def _as_list(item: Any) -> Any:
    if isinstance(item, dict):
        return [item.get(key) for key in ("symbol", "start", "duration")]
    return item[:3] if isinstance(item, list) else item


_AlignedWord = Annotated[tuple[str, _Offset, _Offset], BeforeValidator(_as_list)]


class _LhotseSource(_JsonObject):
    type: str
    source: str


class _LhotseRecording(_JsonObject):
    id: str
    sources: list[_LhotseSource]
    transforms: list[dict[str, Any]] | None = None


class _Supervision(_JsonObject):
    recording_id: str
    start: _Offset
    duration: Seconds
    text: str | None = None
    speaker: str | None = None
    gender: str | None = None
    alignment: dict[str, list[_AlignedWord]] | None = None


class _LhotseCut(_JsonObject):
    start: Seconds
    duration: Seconds
    recording: _LhotseRecording
    supervisions: list[_Supervision] = Field(default_factory=list)


def _parse_manifest(items: list[Any], path: Path) -> Transcript:
    transcript = Transcript(path)
    for number, item in enumerate(items, start=1):
        where = f"{path}, item {number}"
        keys = item.keys() if isinstance(item, dict) else ()
        if "tracks" in keys:
            raise InputError(f"{where}: is a mixed cut. Write its audio out, or use plain cuts.")
        if "sources" in keys:
            _add_recording(transcript, checked(_LhotseRecording, item, where), where)
        elif "supervisions" in keys:
            transcript.has_cuts = True
            cut = checked(_LhotseCut, item, where)
            _add_recording(transcript, cut.recording, where)
            covered = Span(cut.start, round(cut.start + cut.duration, 3))
            transcript.session(cut.recording.id).covered.append(covered)
            for supervision in cut.supervisions:
                _add_supervision(transcript, cut.recording.id, supervision, cut.start, where)
        else:
            supervision = checked(_Supervision, item, where)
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
    earliest, latest = max(0.0, span.start - 0.1), span.end + 0.1
    if not all(earliest <= word.start <= word.end <= latest for word in words):
        words = ()
    text = None if said.text is None else said.text or UNINTELLIGIBLE
    session = transcript.session(name)
    session.segments.append(Segment(said.speaker, span, text, words))
    if said.speaker and said.gender:
        session.sexes[said.speaker] = said.gender


def parse_json_transcript(text: str, path: Path) -> Transcript:
    """In whichever of the formats the text is."""
    if _JSON_LINES.match(text):
        lines = enumerate(text.split("\n"), start=1)
        items = [parse_json(line.lstrip("\ufeff"), path, n) for n, line in lines if line.strip()]
        return _parse_items(items, path)
    tree = parse_json(text, path)
    if isinstance(tree, dict) and isinstance(tree.get("segments"), list):
        if tree.keys() & {"metadata_version", "video_infos"}:
            raise InputError(f"{path}: is VoxMM's, with its own markup. Use --corpus voxmm=DIR.")
        if tree["segments"] and not _is_segment(tree["segments"][0]):
            raise _other_format(path, tree["segments"][0])
        return _parse_segments(tree["segments"], path, is_whisper=True)
    if isinstance(tree, dict) and not _is_segment(tree) and (known := parse_service(tree, path)):
        return known
    return _parse_items(tree if isinstance(tree, list) else [tree], path)


def _parse_items(items: list[Any], path: Path) -> Transcript:
    first = items[0] if items and isinstance(items[0], dict) else {}
    is_supervision = {"recording_id", "duration"} <= first.keys() and "storage_type" not in first
    if is_supervision or first.keys() & {"sources", "supervisions", "tracks"}:
        return _parse_manifest(items, path)
    if _is_segment(first):
        return _parse_segments(items, path, is_whisper=False)
    raise _other_format(path, first)


def _is_segment(item: object) -> bool:
    """Or meant as one: a segment that lacks one of its times is told so."""
    if not isinstance(item, dict):
        return False
    has_time = item.keys() & {"start_time", "end_time", "end"}
    return bool(has_time or ("start" in item and item.keys() & {"words", "speaker"}))


def _other_format(path: Path, first: object) -> NotATranscriptError:
    keys = (
        f" (it has the keys {quoted(list(first)[:9])})" if isinstance(first, dict) and first else ""
    )
    return NotATranscriptError(
        f"{path}: is none of the JSON formats that are read: SegLST, Lhotse, WhisperX, "
        f"AssemblyAI, Deepgram, Amazon Transcribe or ElevenLabs{keys}. "
        "List segments, each with start, end, speaker and text."
    )
