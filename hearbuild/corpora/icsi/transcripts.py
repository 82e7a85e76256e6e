"""ICSI's two forms of transcript: MRT has segments of text, and NXT has timed words."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from hearbuild.corpora import nite
from hearbuild.corpora.documents import read_xml, span_at
from hearbuild.corpora.draft import LAUGH, Draft, is_laughing, is_singing
from hearbuild.corpora.tokens import (
    NO_TIME,
    Token,
    ends_sentence,
    join_letters,
    place_sound,
    place_words,
    split_punctuation,
    utterance_of,
)
from hearbuild.errors import InputError
from hearbuild.settings.reading import Microphone
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span

_DIGITS = re.compile(r"zero|oh?|one|two|three|four|five|six|seven|eight|nine", re.IGNORECASE)
_MIN_DIGITS = 4
_PASSER_BY = re.compile(r"..9\d\d")  # One of them is a speech synthesiser.
_BREATHING = re.compile(r"breath|mouth|sniff|swallow|closure|inhal|exhal|lip|click|tongue")
_UNWRITTEN_SPEECH = re.compile(
    r"utterance$|inaudible|untranscribed|not transcribed|unspecified|uncodeable (speech|word)"
)
_PIECE = re.compile(r"@+|[^\s@]+")
_TABLE_MICROPHONE = "c2"
_CLITIC = re.compile(r"""['"](s|re|m|ll|ve|d|t)""", re.IGNORECASE)
_CAPITALS = re.compile(r"[A-Z](?=[A-Z])|(?<=[A-Z])[A-Z]")


@dataclass
class IcsiSegment:
    """A segment of either form."""

    speaker: str | None
    span: Span
    is_digit_task: bool = False
    is_off_microphone: bool = False
    is_timed: bool = False  # whether any of its words has a time
    tokens: list[Token] = field(default_factory=list)
    sounds: list[tuple[int, str]] = field(default_factory=list)  # with the next token's index
    comments: list[str] = field(default_factory=list)
    has_noise: bool = False

    def note(self, tag: str, description: str) -> None:
        """Take in an element that holds no words."""
        description = description.lower()
        match tag.lower():
            case "vocalsound" if _UNWRITTEN_SPEECH.search(description):
                self.tokens.append(Token(UNINTELLIGIBLE))
            # A breath gives no voice away, and the headsets pick up thousands.
            case "vocalsound" if is_laughing(description) or not _BREATHING.search(description):
                self.sounds.append((len(self.tokens), description))
            case "comment" if description.startswith("uncodeable vocal"):
                self.sounds.append((len(self.tokens), "mumble"))
            case "comment":
                self.comments.append(description)
            case "nonvocalsound":
                self.has_noise = True


def add_icsi_segments(draft: Draft, segments: Iterable[IcsiSegment]) -> None:
    timed: dict[str, list[Token]] = defaultdict(list)
    noises = []
    for segment in sorted(segments, key=lambda segment: segment.span):
        if reason := _reason_to_drop(segment):
            words = sum(token.text != UNINTELLIGIBLE for token in segment.tokens)
            draft.bar(segment.span, reason, words)
            continue
        if segment.has_noise:
            noises.append(segment.span)
        if segment.speaker:
            timed[segment.speaker] += _add_segment(draft, segment.speaker, segment)
    for speaker, tokens in timed.items():
        draft.add_sentences(speaker, tokens)
        if tokens or any(utterance.speaker == speaker for utterance in draft.utterances):
            draft.note_sex(speaker, speaker[0])
    draft.mark(noises, Mark.NOISE)


def _add_segment(draft: Draft, speaker: str, segment: IcsiSegment) -> list[Token]:
    """Returns the timed tokens, whose sentence may go on in the next segment."""
    tokens, span = segment.tokens, segment.span
    if tokens and (segment.is_off_microphone or _PASSER_BY.fullmatch(speaker)):
        # In the headset mix such a voice is faint or absent: no listener could be held to it.
        draft.bar(span, "off_microphone")
    if any(is_laughing(comment) and "while" in comment for comment in segment.comments):
        draft.add_sound(speaker, span, LAUGH)
    if segment.is_timed:
        place_words(tokens, span)
    elif tokens:
        draft.utterances.append(utterance_of(speaker, span, tokens))
        tokens = []
    for position, description in segment.sounds:
        extent = place_sound(Span(NO_TIME, NO_TIME), position, tokens, span) if tokens else span
        draft.add_sound(speaker, extent, description)
    return tokens


def _reason_to_drop(segment: IcsiSegment) -> str | None:
    comments, tokens = segment.comments, segment.tokens
    if "censored" in comments:
        return "censored"
    if (
        segment.is_digit_task
        or "digits" in comments
        or (len(tokens) >= _MIN_DIGITS and all(_DIGITS.fullmatch(t.text) for t in tokens))
        or (not segment.speaker and any("digit" in comment for comment in comments))
    ):
        return "digit_reading"
    if any(map(is_singing, comments)):
        return "singing"
    if any("speaker attribution" in comment for comment in comments):
        return "unknown_speaker"
    if not segment.speaker and (tokens or segment.sounds):
        return "unknown_speaker"
    if not tokens and any(map(_UNWRITTEN_SPEECH.search, comments)):
        return "untranscribed"
    return None


@dataclass(frozen=True)
class MrtFile:
    """A meeting's original transcript, which alone says who wore which microphone."""

    segments: list[IcsiSegment]
    channels: dict[str, set[str]]  # by speaker: every channel that they spoke into
    table_channels: list[str]

    def channels_of(self, microphone: Microphone) -> list[str]:
        if microphone == "far":
            return self.table_channels[:1]
        return sorted(set().union(*self.channels.values()))


def read_mrt(path: Path) -> MrtFile:
    root = read_xml(path)
    if root.find("Transcript") is None:
        raise InputError(f"{path}: has no Transcript element. Use the corpus's own file.")
    channels: dict[str, set[str]] = {}
    for element in (*root.iter("Participant"), *root.iter("Segment")):
        speaker = element.get("Name") or element.get("Participant")
        if speaker and (channel := element.get("Channel")):
            channels.setdefault(speaker, set()).add(channel)
    numbered = enumerate(root.iter("Segment"), start=1)
    segments = [_mrt_segment(element, f"{path}, segment {n}") for n, element in numbered]
    table = [e.get("Name", "") for e in root.iter("Channel") if e.get("Mic") == _TABLE_MICROPHONE]
    return MrtFile(segments, channels, table)


def _mrt_segment(element: Element, where: str) -> IcsiSegment:
    segment = IcsiSegment(
        element.get("Participant"),
        span_at(element.get("StartTime"), element.get("EndTime"), where),
        is_digit_task=element.get("DigitTask") == "true",
        is_off_microphone=element.get("CloseMic") == "false",
    )
    _read_content(segment, element, ())
    return segment


def _read_content(segment: IcsiSegment, element: Element, marks: tuple[Mark, ...]) -> None:
    _read_text(segment, element.text or "", marks)
    for child in element:
        segment.note(child.tag, child.get("Description", ""))
        _read_content(segment, child, (Mark.UNCERTAIN,) if child.tag == "Uncertain" else marks)
        _read_text(segment, child.tail or "", marks)


def _read_text(segment: IcsiSegment, text: str, marks: tuple[Mark, ...]) -> None:
    for piece in _PIECE.findall(text):
        before, word, after = split_punctuation(piece)
        if piece.startswith("@"):
            segment.tokens.append(Token(UNINTELLIGIBLE))
        elif word:
            written, spoken = join_letters(word)
            cut_off = (Mark.CUT_OFF,) if word.endswith("-") else ()
            token = Token(written, spoken=spoken, marks=marks + cut_off)
            token.before, token.after = before.replace('"', ""), after.replace('"', "")
            segment.tokens.append(token)
        elif segment.tokens:
            # A lone "-" marks a restart. Quotation marks are not heard, and often do not pair up.
            segment.tokens[-1].after += re.sub(r"[^.,?!]", "", piece)


def read_nxt(words_path: Path, segments_path: Path) -> Iterator[IcsiSegment]:
    """One file of words. The speaker is named by each segment, not by the file."""
    listed = list(read_xml(segments_path).iter("segment"))
    for element, pieces in nite.runs(list(read_xml(words_path)), listed, segments_path):
        attributes = {} if element is None else element.attrib
        span = nite.bounds(nite.span_of(element, segments_path), pieces, words_path)
        if span is None:
            if any(piece.tag == "w" for piece in pieces):
                raise InputError(
                    f"{words_path}, {pieces[0].get(nite.ID)}: these words have no time, nor a "
                    "segment with one. Unpack the annotations again."
                )
            continue
        segment = IcsiSegment(
            attributes.get("participant"),
            span,
            is_digit_task=attributes.get("digittask") == "true",
            is_off_microphone=attributes.get("closemic") == "false",
        )
        _join_pieces(segment, pieces, words_path)
        yield segment


def _join_pieces(segment: IcsiSegment, pieces: Sequence[Element], path: Path) -> None:
    tokens = segment.tokens
    previous = ""  # the class of the piece before, while the word that it is in may go on
    for piece in pieces:
        kind, text = piece.get("c", "W"), (piece.text or "").strip()
        if piece.tag != "w":
            segment.note(piece.tag, piece.get("description", ""))
            previous = ""
            continue
        start, end = nite.span_of(piece, path)
        if text == "@":
            if previous != "@":
                tokens.append(Token(UNINTELLIGIBLE))
            previous = "@"
        elif any(map(str.isalnum, text)):
            segment.is_timed |= not (math.isnan(start) and math.isnan(end))
            token = _nxt_word(piece, text, Span(start, end))
            if previous not in ("", "@") and _goes_on(tokens[-1], previous, token):
                _append(tokens[-1], token, is_spelt=previous == "LET")
            else:
                tokens.append(token)
            previous = "" if token.after else kind
        elif previous not in ("", "@") and (text == "-" or (kind, text) == ("QUOTE", "'")):
            _append(tokens[-1], Token(text, end=end), is_spelt=False)
            # A hyphen of class SYM ends a word that was cut off.
            tokens[-1].marks += (Mark.CUT_OFF,) if kind == "SYM" else ()
            previous = "" if kind == "SYM" else kind
        else:
            if tokens and kind in (".", "CM"):
                tokens[-1].after += text
                tokens[-1].ends_utterance |= ends_sentence(text)
            previous = previous if kind in ("LQUOTE", "RQUOTE", "QUOTE") else ""


def _nxt_word(piece: Element, text: str, times: Span) -> Token:
    token = Token(text.rstrip(".").replace('"', "'"), times.start, times.end)
    if text.endswith("."):
        token.after, token.ends_utterance = ".", True
    if piece.get("t") == "PLET":
        token.spoken = join_letters(_CAPITALS.sub(r"\g<0>_", token.text))[1]
    if piece.get("c") == "TRUNCW":
        token.text += "-"
        token.marks = (Mark.CUT_OFF,)
    return token


def _goes_on(word: Token, previous: str, piece: Token) -> bool:
    if previous == "HYPH" or _CLITIC.fullmatch(piece.text.rstrip("-")):
        return True
    # The aligner timed P_Z_Ms and ma'am as one word, so their later pieces have no start.
    return previous in ("LET", "QUOTE") and math.isnan(piece.start) and not math.isnan(word.start)


def _append(word: Token, piece: Token, is_spelt: bool) -> None:
    gap = " " if is_spelt and piece.text[0].isalnum() else ""
    if gap or word.spoken or piece.spoken:
        word.spoken = (word.spoken or word.text) + gap + (piece.spoken or piece.text)
    word.text += "" if piece.text == "-" and word.text.endswith("-") else piece.text
    word.start = piece.start if math.isnan(word.start) else word.start
    word.end = word.end if math.isnan(piece.end) else piece.end
    word.marks += piece.marks
    word.after, word.ends_utterance = piece.after, piece.ends_utterance
