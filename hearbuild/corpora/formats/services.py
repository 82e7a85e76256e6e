"""The JSON of transcription services: each is a list of timed words for every audio channel."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field

from hearbuild.corpora.documents import Seconds, checked, span_at
from hearbuild.corpora.draft import Segment, TimedWord
from hearbuild.corpora.formats.transcript import Transcript
from hearbuild.corpora.tokens import MAX_PAUSE_SECONDS, ends_sentence
from hearbuild.errors import InputError
from hearbuild.timeline import Span

_Item = dict[str, Any]
_Channels = list[list[_Item]]
_ASSEMBLYAI_KEYS = {"audio_duration", "audio_url", "acoustic_model", "speech_model", "status"}


class _ServiceWord(BaseModel):
    """Under any service's names for its fields."""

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


def _assemblyai(tree: _Item) -> _Channels:
    turns = _at(tree, "utterances")
    words = [{"speaker": t.get("speaker")} | word for t in turns for word in _at(t, "words")]
    words = words or _at(tree, "words")
    if not tree.keys() & _ASSEMBLYAI_KEYS or not words:
        return []
    if not all(str(word.get("start")).removesuffix(".0").isdecimal() for word in words[:20]):
        return []  # whole milliseconds are what tells it from other lists of words
    return [[w | {key: f"{w.get(key)}e-3" for key in ("start", "end")} for w in words]]


def _deepgram(tree: _Item) -> _Channels:
    channels = _at(tree, "results", "channels")
    return [_at(best, "words") for each in channels for best in _at(each, "alternatives")[:1]]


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


def _at(tree: Any, *keys: str) -> list[_Item]:
    """The objects that are listed under these keys, without their null fields."""
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    items = [item for item in tree if isinstance(item, dict)] if isinstance(tree, list) else []
    return [{key: value for key, value in item.items() if value is not None} for item in items]


def parse_service(tree: _Item, path: Path) -> Transcript | None:
    """None if it is no service's that we know."""
    services = (_deepgram, _amazon, _elevenlabs, _assemblyai)
    if not (channels := next(filter(None, (service(tree) for service in services)), None)):
        return None
    words = [word for n, items in enumerate(channels) for word in _words(items, n, path)]
    _name_by_channel(words, path)
    transcript = Transcript(path, model_labelled=True, yields=True)
    transcript.session().segments += map(_segment, _sentences(words))
    return transcript


def _words(items: list[_Item], channel: int, path: Path) -> list[_ServiceWord]:
    words: list[_ServiceWord] = []
    for number, item in enumerate(items, start=1):
        where = f"{path}, word {number}"
        if item.get("type") == "punctuation":
            for word in words[-1:]:
                word.text += checked(
                    _ServiceWord, item | {"start": 0, "end": 0, "channel": 0}, where
                ).text
        elif item.get("type") != "spacing":
            words.append(checked(_ServiceWord, {"channel": channel} | item, where))
            span_at(words[-1].start, words[-1].end, where)
    return words


def _name_by_channel(words: list[_ServiceWord], path: Path) -> None:
    """Without speakers each channel is one, and with them each channel may count from 0 again."""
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


def _sentences(words: list[_ServiceWord]) -> Iterator[list[_ServiceWord]]:
    """Short runs, so that a word that clips must avoid takes few others with it."""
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
    yield from [run] if run else ()


def _segment(run: list[_ServiceWord]) -> Segment:
    span = Span(run[0].start, max(word.end for word in run))
    if run[0].type == "audio_event":
        return Segment(run[0].speaker, span, " ".join(f"[{w.text.strip('()[] ')}]" for w in run))
    timed = tuple(TimedWord(word.text, word.start, word.end) for word in run)
    return Segment(run[0].speaker, span, " ".join(word.text for word in run), timed)
