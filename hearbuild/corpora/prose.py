"""The text of a user's transcript: words, and the notes that people put among them."""

import re
from dataclasses import dataclass, field

from hearbuild.corpora.cleaning import clean
from hearbuild.corpora.draft import count_words, is_singing
from hearbuild.corpora.sentences import add_sign, ends_sentence
from hearbuild.corpora.spelling import join_letters
from hearbuild.corpora.tokens import Token, split_punctuation
from hearbuild.timeline import UNINTELLIGIBLE, Mark

_PIECE = re.compile(
    r"\[[^][]*\]|<[^<>]*>|\{[^{}]*\}|\(\([^()]*\)\)|\([^()]*\)|\*[a-z ]{4,20}\*|[^][<>{}()\s]+"
)
_NOTES = {
    "speech": r"(inaudible|unintelligible|indistinct|indiscernible|unclear|cross ?-?talk|foreign"
    r"|mumbl|overlap|speak(s|ing) ).*|unk|spn|spoken.noise|x{2,}|\?+|",
    "censored": r"(bleep|beep|censor|redact)\w*",
    "sound": r"(\w+ )?(laugh|chuckl|giggl|cough|sigh|sneez|yawn|gasp|groan)\w*( \w+)?"
    r"|clears? (\w+ )?throat|hum(s|ming)?|vocali[sz]ed.noise",
    "noise": r"(\w+ )?(noise|music|applause|static)( \w+)?",
    "nothing": r"(long |short )?(pause|silence)|sil|sp|breath\w*|blank_audio|\.+|\d+\.\d+",
}
_INTERJECTION = re.compile(r"[^\W\d][\w .']{0,30}: +\S")  # [Bob: mm-hmm]
_SPREADSHEET_ERRORS = ("#NAME?", "#VALUE!", "#REF!", "#ERROR!", "#N/A")
_TITLES = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St")


@dataclass
class Prose:
    tokens: list[Token] = field(default_factory=list)
    sounds: list[str] = field(default_factory=list)
    has_noise: bool = False
    barred_for: str | None = None
    noted_words: int = 0  # in notes that we do not know: they may have been said, or not


def kind_of_note(note: str) -> str | None:
    note = note.strip().lower()
    if len(note) > 80:
        return None
    if is_singing(note):
        return "singing"
    return next((kind for kind, form in _NOTES.items() if re.fullmatch(form, note)), None)


def parse_prose(text: str) -> Prose:
    prose = Prose(barred_for="singing" if re.search("[♪♫]", text) else None)
    text = clean(text)
    for piece in _PIECE.findall(UNINTELLIGIBLE if text in ("?", "??") else text):
        if piece[0] in "[<{(" or (piece[0] == piece[-1] == "*" and piece.strip("*")):
            _read_note(prose, piece)
        else:
            _read_word(prose, piece, ())
    return prose


def _read_note(prose: Prose, piece: str) -> None:
    note = piece.strip("[]<>{}()* ")
    match kind_of_note(note):
        case "speech":
            prose.tokens.append(Token(UNINTELLIGIBLE))
        case "sound":
            prose.sounds.append(note.lower())
        case "noise":
            prose.has_noise = True
        case "singing" | "censored" as reason:
            prose.barred_for = reason
        case None if _INTERJECTION.match(note):
            prose.barred_for = "unknown_speaker"
            prose.noted_words += count_words(note)
        case None if piece[0] in "(*":
            # Transcribers put a best guess, or an aside, in round brackets.
            for word in note.split():
                _read_word(prose, word, (Mark.UNCERTAIN,))
        case None:
            prose.tokens.append(Token(UNINTELLIGIBLE))
            prose.noted_words += count_words(note)


def _read_word(prose: Prose, piece: str, marks: tuple[Mark, ...]) -> None:
    before, word, after = split_punctuation(piece)
    if word.lower() == "xxx" or piece in ("@@", "???", *_SPREADSHEET_ERRORS):
        prose.tokens.append(Token(UNINTELLIGIBLE))
    elif "**" in piece.strip("*") or piece.startswith("***") or piece.endswith("***"):
        prose.barred_for = "censored"
        prose.tokens += [Token(word)] if word else []
    elif word:
        written, spoken = join_letters(word) if re.match("[A-Z]_", word) else (word, None)
        token = Token(written, spoken=spoken, marks=marks, before=before, after=after)
        token.marks += (Mark.CUT_OFF,) if word.endswith("-") else ()
        token.ends_utterance = ends_sentence(after) and word not in _TITLES and "." not in word
        prose.tokens.append(token)
    elif prose.tokens:
        add_sign(prose.tokens[-1], piece)
