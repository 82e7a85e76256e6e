"""The AMI Meeting Corpus: its manual annotations, and its audio where that is at hand."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from xml.etree.ElementTree import Element

from hearbuild.corpora import documents
from hearbuild.corpora.corpus import (
    Catalogue,
    Corpus,
    Credit,
    FileIndex,
    MissingError,
    RemoteAudio,
    Site,
    Source,
    corpus_root,
    safe_name,
    tracks_of,
)
from hearbuild.corpora.documents import read_xml
from hearbuild.corpora.draft import Draft
from hearbuild.corpora.tokens import (
    NO_TIME,
    Token,
    ends_sentence,
    join_letters,
    place_sound,
    place_words,
)
from hearbuild.errors import InputError
from hearbuild.settings.groups import AmiPartition, Microphone, ReadingSettings
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span

_OWN_FOLDERS = re.compile(
    r"ami_public_manual.*|amicorpus|annotations|words|segments|corpusresources|audio"
    r"|wav_db|[eit][bns]\d{4}[a-e]?"
)
_HELD_OUT: dict[str, tuple[str, ...]] = {
    "dev": ("ES2011", "IS1008", "TS3004", "IB"),
    "test": ("ES2004", "IS1009", "TS3003", "EN2002"),
}
# The partition for speech recognition trains on these too.
_ALSO_HELD_OUT = {"dev": ("ES2003", "TS3006"), "test": ("ES2014", "TS3007")}
_IN_NO_SPLIT = "IB4005"  # It shares speakers with both train and dev.
_INNER_PUNCTUATION = re.compile(r"([,.?])(?=[A-Za-z'])")


def ami_split(meeting: str, partition: AmiPartition) -> str | None:
    """The split of a meeting in one of the standard partitions, if it is in any."""
    meeting = meeting.upper()
    is_scenario = meeting.startswith(("ES", "IS", "TS"))
    if meeting == _IN_NO_SPLIT or (partition == "scenario-only" and not is_scenario):
        return None
    for split, series in _HELD_OUT.items():
        if partition != "full-corpus-asr":
            series += _ALSO_HELD_OUT[split]
        if meeting.startswith(series):
            return split
    return "train"


def _catalogue(folder: Path, settings: ReadingSettings) -> Catalogue:
    files = FileIndex(corpus_root(folder, _OWN_FOLDERS))
    listing = files.named("meetings.xml")
    if listing is None:
        raise InputError(
            f"{folder}: holds no AMI annotations (corpusResources/meetings.xml). Unpack "
            f"ami_public_manual_1.6.2.zip there, or run `hearbuild download ami {folder}`."
        )
    speakers = {
        name: meeting.findall("speaker")
        for meeting in read_xml(listing).iter("meeting")
        if (name := meeting.get("observation"))
    }
    words: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in files.ending(".words.xml"):
        meeting, _, agent = path.name[: -len(".words.xml")].rpartition(".")
        if meeting in speakers:
            words[meeting][agent] = path
    sources = []
    for name in speakers:
        read = partial(
            _read,
            meeting=name,
            speakers=speakers[name],
            words=words[name],
            files=files,
            microphone=settings.microphone,
        )
        sources.append(Source(name, ami_split(name, settings.ami_partition), read))
    return Catalogue(sources)


def _read(
    meeting: str,
    speakers: Sequence[Element],
    words: dict[str, Path],
    files: FileIndex,
    microphone: Microphone,
) -> Draft:
    """Reads one meeting. `words` has each speaker's file, by the letter that AMI gives them."""
    names = {s.get("nxt_agent", ""): s.get("global_name", "") for s in speakers}
    # One absent speaker would leave a timeline that looks whole and is not.
    if absent := sorted(names.keys() - words.keys()):
        raise MissingError(
            "missing_transcript", f"{files.folder}: has no {meeting}.{absent[0]}.words.xml."
        )
    draft = Draft()
    for agent, path in words.items():
        segments = files.named(f"{meeting}.{agent}.segments.xml")
        if speaker := names.get(agent):
            _read_speaker(draft, speaker, path, segments)
            draft.note_sex(speaker, speaker[0])
        else:
            unlisted = Draft()
            _read_speaker(unlisted, agent, path, segments)
            draft.drops += unlisted.drops
            draft.set_aside(unlisted.utterances, "unknown_speaker")
    found = {name: files.track(f"{meeting}.{name}") for name in _signals(speakers, microphone)}
    draft.audio = tracks_of(*found.values())
    lacking = ", ".join(f"{meeting}.{name}.wav" for name, track in found.items() if not track)
    draft.audio_hint = f"{files.folder}: has no {lacking}"
    if microphone != "far":
        worn = {s.get("global_name", ""): files.track(f"{meeting}.{_headset(s)}") for s in speakers}
        draft.headsets = {speaker: track for speaker, track in worn.items() if track}
    return draft


def _signals(speakers: Sequence[Element], microphone: Microphone) -> list[str]:
    """The names of the audio files that are summed for this choice of microphone."""
    if microphone == "headsets":
        return sorted(map(_headset, speakers))
    return ["Mix-Headset" if microphone == "mix" else "Array1-01"]


def _headset(speaker: Element) -> str:
    # Only meetings.xml has the channels right: neither the letter nor the segments always do.
    return f"Headset-{speaker.get('channel')}"


def _read_speaker(draft: Draft, speaker: str, path: Path, segments_path: Path | None) -> None:
    segments = list(read_xml(segments_path)) if segments_path else []
    segments_path = segments_path or path
    said: list[Token] = []
    for segment, elements in documents.runs(list(read_xml(path)), segments, segments_path):
        stated = documents.span_of(segment, segments_path, "transcriber_start", "transcriber_end")
        after_last = said[-1].end if said else 0.0
        span = documents.bounds(stated, elements, path) or Span(after_last, after_last)
        tokens, sounds = _read_elements(draft, elements, said[-1] if said else None, path)
        place_words(tokens, span)
        for position, times, description in sounds:
            draft.add_sound(speaker, place_sound(times, position, tokens, span), description)
        said += tokens
    draft.add_sentences(speaker, said)


def _read_elements(
    draft: Draft, elements: Sequence[Element], last: Token | None, path: Path
) -> tuple[list[Token], list[tuple[int, Span, str]]]:
    """One segment's words, and its sounds, each with the index of the word that follows it.

    `last` is the speaker's previous word, which takes any punctuation that opens the segment.
    """
    tokens: list[Token] = []
    sounds = []
    end_text, end = None, NO_TIME
    for element in elements:
        tag, text = element.tag, element.text or ""
        if tag == "w" and (element.get("punc") == "true" or not text.strip(".,?!:;- \n")):
            if element.get("punc") != "true":
                draft.drops["only_punctuation"] += 1
            if last:
                last.after += text.strip()
                last.ends_utterance |= ends_sentence(text)
        elif tag in ("w", "gap", "vocalsound"):
            # Most words start where the last one ended.
            follows_on = element.get("starttime") == end_text
            start = end if follows_on else documents.time_of(element, "starttime", path)
            end_text, end = element.get("endtime"), documents.time_of(element, "endtime", path)
            if tag == "vocalsound" and not (kind := element.get("type", "")).startswith("whisper"):
                sounds.append((len(tokens), Span(start, end), kind))
                continue
            last = Token(text if tag == "w" else UNINTELLIGIBLE, start, end)
            if tag == "w" and not text.isalpha():
                last.text, last.spoken, last.after, last.marks = _tidied(text)
                last.ends_utterance = ends_sentence(last.after)
            if element.get("trunc") == "true":
                last.text = last.text.rstrip("-") + "-"
                last.marks = (Mark.CUT_OFF,)
            tokens.append(last)
    return tokens, sounds


@lru_cache(maxsize=4096)
def _tidied(typed: str) -> tuple[str, str | None, str, tuple[Mark, ...]]:
    """The written and the spoken form, the punctuation that was typed into the word, and marks."""
    text = " ".join(typed.replace("*", "").split()).lstrip(".,") or typed
    word = text.rstrip(".,?!") or text
    written, spoken = join_letters(_INNER_PUNCTUATION.sub(r"\1 ", word))
    return written, spoken, text[len(word) :], (Mark.UNCERTAIN,) if "@" in word else ()


def _list_audio(files: FileIndex, settings: ReadingSettings) -> RemoteAudio:
    listing = files.named("meetings.xml")
    offered = {}
    for meeting in read_xml(listing).iter("meeting") if listing else ():
        name = safe_name(meeting.get("observation"))
        signals = _signals(meeting.findall("speaker"), settings.microphone)
        places = [f"amicorpus/{name}/audio/{name}.{safe_name(signal)}.wav" for signal in signals]
        offered[name] = ami_split(name, settings.ami_partition), places
    return offered


AMI = Corpus(
    name="ami",
    credit=Credit(
        title="AMI Meeting Corpus",
        citation="Carletta et al. (2005), The AMI Meeting Corpus: A Pre-announcement",
        licence="CC BY 4.0",
    ),
    catalogue=_catalogue,
    has_word_times=True,
    site=Site(
        archives=("AMICorpusAnnotations/ami_public_manual_1.6.2.zip",),
        list_audio=_list_audio,
        audio_prefix="AMICorpusMirror/",
    ),
)
