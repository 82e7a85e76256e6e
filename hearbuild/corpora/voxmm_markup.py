"""The markup in VoxMM's segment texts."""

import re

from hearbuild.corpora.cleaning import clean
from hearbuild.corpora.sentences import add_sign
from hearbuild.corpora.tokens import Token
from hearbuild.timeline import UNINTELLIGIBLE, Mark

_NUMERAL = re.compile(r"\([^()]*/([^()/]*)\)")
_ABBREVIATION = re.compile(r"!([^\W_][\w.&' -]{0,30}?)(?<! )!")
_PIECE = re.compile(r"\([^()]*\)|[][{}<>]|[^][{}<>()\s]+|[()]")
_OPENERS = {"]": "[", "}": "{", ">": "<"}
_MARKS = {"[": Mark.UNCERTAIN, "<": Mark.CUT_OFF}


def parse_markup(text: str) -> list[Token]:
    """The words as they were said. Markup that does not close marks them as uncertain."""
    text = _NUMERAL.sub(r"\1", clean(text))
    text = _ABBREVIATION.sub(lambda match: f"!{''.join(match[1].split())}!", text)
    tokens: list[Token] = []
    opened: list[str] = []
    is_balanced = True
    for piece in _PIECE.findall(text):
        if piece in ("[", "{", "<"):
            opened.append(piece)
        elif piece in _OPENERS:
            is_balanced &= bool(opened) and opened.pop() == _OPENERS[piece]
        elif piece in ("(", ")"):
            is_balanced = False
        elif piece.startswith("("):
            # (inaudible), or a note that we do not know: either way the words are not given.
            tokens.append(Token(UNINTELLIGIBLE))
        elif any(map(str.isalnum, piece)):
            tokens.append(_word(piece, tuple(_MARKS[o] for o in opened[-3:] if o in _MARKS)))
        elif tokens:
            add_sign(tokens[-1], piece)
    if tokens and (opened or not is_balanced):
        tokens[0].marks += (Mark.UNCERTAIN,)
    _hyphenate_fragments(tokens)
    return tokens


def _word(piece: str, marks: tuple[Mark, ...]) -> Token:
    written = _ABBREVIATION.sub(lambda match: match[1].upper(), piece)
    spoken = _ABBREVIATION.sub(lambda m: " ".join(filter(str.isalnum, m[1].upper())), piece)
    return Token(written, spoken=spoken if spoken != written else None, marks=marks)


def _hyphenate_fragments(tokens: list[Token]) -> None:
    """A disfluency holds whole words too; a fragment is the start of the word that follows."""
    fluent = ""
    for token in reversed(tokens):
        word = token.text.lower()
        if Mark.CUT_OFF not in token.marks:
            fluent = word
        elif word.isalpha() and fluent.startswith(word) and fluent[len(word) :][:1].isalpha():
            token.text += "-"
