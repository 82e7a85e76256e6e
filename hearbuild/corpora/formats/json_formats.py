"""JSON transcripts: SegLST, WhisperX, a diarizer's turns, Lhotse and transcription services.

Each service gives a list of timed words for every audio channel. Lhotse itself is not used: it
imports torch, and runs the shell commands that a manifest names.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field

from hearbuild.corpora.documents import (
    MAX_SECONDS,
    Seconds,
    checked,
    parse_json,
    quoted,
    span_at,
    to_seconds,
)
from hearbuild.corpora.draft import NotATranscriptError, Segment, TimedWord, Transcript
from hearbuild.corpora.tokens import MAX_PAUSE_SECONDS, NO_TIME, ends_sentence
from hearbuild.errors import InputError
from hearbuild.timeline import UNINTELLIGIBLE, Span

_Item = dict[str, Any]
_Channels = list[list[_Item]]
_ASSEMBLYAI_KEYS = {"audio_duration", "audio_url", "acoustic_model", "speech_model", "status"}


# WhisperX leaves a word that it could not align without times, or with NaN for them.
_WordTime = Annotated[
    float, BeforeValidator(lambda v: NO_TIME if v is None or v != v else to_seconds(v))
]
# In a cut, a supervision that began before it starts at a negative time.
_Offset = Annotated[float, Field(ge=-MAX_SECONDS, le=MAX_SECONDS)]
# One object a line. Files of either ending come in either form.
_JSON_LINES = re.compile(r"\s*\{.*\}[ \t]*\n[\s\ufeff]*\{")
_START, _END = AliasChoices("start", "start_time"), AliasChoices("end", "end_time")


class _ServiceWord(BaseModel):
    """A timed word, under any service's names for its fields."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str = Field(
        validation_alias=AliasChoices(
            "punctuated_word", "text", "word", AliasPath("alternatives", 0, "content")
        )
    )
    start: Seconds = Field(validation_alias=AliasChoices("start", "start_time"))
    end: Seconds = Field(validation_alias=AliasChoices("end", "end_time"))
    speaker: str | None = Field(
        None, validation_alias=AliasChoices("speaker", "speaker_id", "speakerId", "speaker_label")
    )
    channel: str = Field(validation_alias=AliasChoices("channel_index", "channel_label", "channel"))
    type: str = "word"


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


class _LhotseSource(_JsonObject):
    type: str
    source: str


class _LhotseRecording(_JsonObject):
    id: str
    sources: list[_LhotseSource]
    transforms: list[dict[str, Any]] | None = None


def parse_json_transcript(text: str, path: Path) -> Transcript:
    """Parses JSON or JSON lines, and tells the format from its keys.

    Raises `NotATranscriptError` for other JSON, which may well lie among the recordings.
    """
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
    if isinstance(tree, dict) and not _is_segment(tree) and (known := _parse_service(tree, path)):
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
    """Whether the item is meant as a segment, even if it lacks one of its times."""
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


def _parse_service(tree: _Item, path: Path) -> Transcript | None:
    """Reads the response of Deepgram, Amazon, ElevenLabs or AssemblyAI. None if it is no such."""
    services = (_deepgram, _amazon, _elevenlabs, _assemblyai)
    if not (channels := next(filter(None, (service(tree) for service in services)), None)):
        return None
    words = [word for n, items in enumerate(channels) for word in _words(items, n, path)]
    _name_by_channel(words, path)
    transcript = Transcript(path, model_labelled=True, yields=True)
    transcript.session().segments += map(_segment, _sentences(words))
    return transcript


def _deepgram(tree: _Item) -> _Channels:
    channels = _at(tree, "results", "channels")
    return [_at(best, "words") for each in channels for best in _at(each, "alternatives")[:1]]


def _at(tree: Any, *keys: str) -> list[_Item]:
    """The objects that are listed under these keys, without their null fields."""
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    items = [item for item in tree if isinstance(item, dict)] if isinstance(tree, list) else []
    return [{key: value for key, value in item.items() if value is not None} for item in items]


def _amazon(tree: _Item) -> _Channels:
    # Older output names a word's speaker only in a list of its own.
    turns = _at(tree, "results", "speaker_labels", "segments")
    labels = {str(item.get("start_time")): item for turn in turns for item in _at(turn, "items")}
    channels: list[Any] = _at(tree, "results", "channel_labels", "channels")
    return [
        [labels.get(str(item.get("start_time")), {}) | item for item in items]
        for channel in channels or [tree.get("results")]
        if (items := _at(channel, "items"))
    ]


def _elevenlabs(tree: _Item) -> _Channels:
    channels = [_at(each, "words") for each in _at(tree, "transcripts") or [tree]]
    return channels if any(w.get("type") == "word" for words in channels for w in words) else []


def _assemblyai(tree: _Item) -> _Channels:
    turns = _at(tree, "utterances")
    words = [{"speaker": t.get("speaker")} | word for t in turns for word in _at(t, "words")]
    words = words or _at(tree, "words")
    if not tree.keys() & _ASSEMBLYAI_KEYS or not words:
        return []
    if not all(str(word.get("start")).removesuffix(".0").isdecimal() for word in words[:20]):
        return []  # whole milliseconds are what tells it from other lists of words
    return [[w | {key: f"{w.get(key)}e-3" for key in ("start", "end")} for w in words]]


def _words(items: list[_Item], channel: int, path: Path) -> list[_ServiceWord]:
    words: list[_ServiceWord] = []
    for number, item in enumerate(items, start=1):
        where = f"{path}, word {number}"
        if item.get("type") == "punctuation":
            if words:
                sign = checked(_ServiceWord, item | {"start": 0, "end": 0, "channel": 0}, where)
                words[-1].text += sign.text
        elif item.get("type") != "spacing":
            words.append(checked(_ServiceWord, {"channel": channel} | item, where))
            span_at(words[-1].start, words[-1].end, where)
    return words


def _name_by_channel(words: list[_ServiceWord], path: Path) -> None:
    """Names the speakers after their channels, where there are several.

    Without speakers each channel is one, and with them each channel may count from 0 again.
    """
    if len({word.channel for word in words}) < 2:
        return
    if 4 * len({(word.text, round(word.start, 1)) for word in words}) < 3 * len(words):
        raise InputError(
            f"{path}: its channels hold the same words, so they are not one for each speaker. "
            "Transcribe it as one channel, with speaker labels."
        )
    voices = {(word.channel, word.speaker) for word in words if word.speaker}
    is_shared = len({speaker for _, speaker in voices}) < len(voices)
    for word in words:
        if not voices:
            word.speaker = f"channel {word.channel}"
        elif is_shared and word.speaker:
            word.speaker = f"channel {word.channel} speaker {word.speaker}"


def _segment(run: list[_ServiceWord]) -> Segment:
    span = Span(run[0].start, max(word.end for word in run))
    if run[0].type == "audio_event":
        return Segment(run[0].speaker, span, " ".join(f"[{w.text.strip('()[] ')}]" for w in run))
    timed = tuple(TimedWord(word.text, word.start, word.end) for word in run)
    return Segment(run[0].speaker, span, " ".join(word.text for word in run), timed)


def _sentences(words: list[_ServiceWord]) -> Iterator[list[_ServiceWord]]:
    """Cuts the words into short runs, so that a word that clips avoid costs few others."""
    run: list[_ServiceWord] = []
    for word in words:
        if run and (
            (run[-1].speaker, run[-1].type) != (word.speaker, word.type)
            or ends_sentence(run[-1].text[-1:])
            or not run[-1].start <= word.start <= run[-1].end + MAX_PAUSE_SECONDS
        ):
            yield run
            run = []
        run.append(word)
    if run:
        yield run
