"""ICSI's NXT annotations: timed words, many of them split into pieces."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from hearbuild.corpora import nite
from hearbuild.corpora.documents import read_xml
from hearbuild.corpora.icsi.segments import Segment
from hearbuild.corpora.sentences import ends_sentence
from hearbuild.corpora.spelling import join_letters
from hearbuild.corpora.tokens import NO_TIME, Token
from hearbuild.errors import InputError
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span

_CLITIC = re.compile(r"""['"](s|re|m|ll|ve|d|t)""", re.IGNORECASE)
_CAPITALS = re.compile(r"[A-Z](?=[A-Z])|(?<=[A-Z])[A-Z]")


def read_nxt(words_path: Path, segments_path: Path) -> Iterator[Segment]:
    """One file of words. The speaker is named by each segment, not by the file."""
    listed = list(read_xml(segments_path).iter("segment"))
    for element, pieces in nite.runs(list(read_xml(words_path)), listed, segments_path):
        attributes = {} if element is None else element.attrib
        stated = Span(NO_TIME, NO_TIME)
        if element is not None:
            stated = nite.span_of(element, segments_path)
        span = nite.bounds(stated, pieces, words_path)
        if span is None:
            if any(piece.tag == "w" for piece in pieces):
                raise InputError(
                    f"{words_path}, {pieces[0].get(nite.ID)}: these words have no time, nor a "
                    "segment with one. Unpack the annotations again."
                )
            continue
        segment = Segment(
            attributes.get("participant"),
            span,
            is_digit_task=attributes.get("digittask") == "true",
            is_off_microphone=attributes.get("closemic") == "false",
        )
        _join_pieces(segment, pieces, words_path)
        yield segment


def _join_pieces(segment: Segment, pieces: Sequence[Element], path: Path) -> None:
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
            token = _word(piece, text, Span(start, end))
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


def _word(piece: Element, text: str, times: Span) -> Token:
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
