"""JSON lists of segments: SegLST, WhisperX's output, and a diarizer's turns."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

from hearbuild.corpora.documents import Seconds, checked, span_at
from hearbuild.corpora.draft import Segment, TimedWord
from hearbuild.corpora.formats.transcript import Transcript
from hearbuild.corpora.tokens import NO_TIME

# WhisperX leaves a word that it could not align without times, or with NaN for them.
_MaybeSeconds = Annotated[Seconds | None, BeforeValidator(lambda v: None if v != v else v)]


class JsonObject(BaseModel):
    """Takes a number where a name is expected, as for a speaker called 1."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class _JsonWord(JsonObject):
    text: str = Field(validation_alias=AliasChoices("word", "text"))
    start: _MaybeSeconds = None
    end: _MaybeSeconds = None
    speaker: str | None = None


class _JsonSegment(JsonObject):
    start: Seconds = Field(validation_alias=AliasChoices("start", "start_time"))
    end: Seconds = Field(validation_alias=AliasChoices("end", "end_time"))
    speaker: str | None = Field(None, validation_alias=AliasChoices("speaker", "speaker_id"))
    session_id: str | None = None
    text: str | None = None
    words: list[_JsonWord] | None = None


_SEGMENT = TypeAdapter(_JsonSegment)


def parse_segments(items: list[Any], path: Path, is_whisper: bool) -> Transcript:
    transcript = Transcript(path, "whisperx" if is_whisper else "seglst", model_labelled=is_whisper)
    for number, item in enumerate(items, start=1):
        where = f"{path}, segment {number}"
        if isinstance(item, dict) and isinstance(item.get("words"), str):
            item = item | {"text": item["words"], "words": None}  # SegLST's name for the text
        given = checked(_SEGMENT, item, where)
        words = tuple(
            TimedWord(
                word.text,
                NO_TIME if word.start is None else word.start,
                NO_TIME if word.end is None else word.end,
                word.speaker,
            )
            for word in given.words or ()
        )
        text = given.text or " ".join(word.text for word in words) or given.text
        segment = Segment(given.speaker, span_at(given.start, given.end, where), text, words)
        transcript.session(given.session_id).segments.append(segment)
    return transcript
