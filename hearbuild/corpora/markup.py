"""Parting a segment's text into the words that were said and the markup among them.

Whatever has the look of markup is never a word. Where its meaning is not known, it is counted
for `inspect`, and keeps its utterance from being quoted or swapped.
"""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from hearbuild.corpora.draft import count_words, is_singing
from hearbuild.corpora.tokens import Token, add_sign, ends_sentence, join_letters, split_punctuation
from hearbuild.languages.readings import HAN, has_characters, pieces_of
from hearbuild.storage.text import clean
from hearbuild.timeline import UNINTELLIGIBLE, Mark

_MAX_NOTE_CHARACTERS = 80  # A longer text in brackets is no note that we know.
_LENGTH = r"[\d.,]+ ?(s|secs?|seconds?|ms|mins?|minutes?)?"
_TIME_OF_DAY = re.compile(r"(?:\bat |@ ?)?\d+(?::\d\d)+(?:\.\d+)?")


# Pairs of tags, by what they say of the words between them.
_PAIRS = {
    Mark.UNCERTAIN: "unsure uncertain unclear guess foreign",
    Mark.OVERLAP: "ov ol overlap",
    Mark.LAUGHTER: "laugh laughing laughter",
    Mark.NOISE: "noise static background distortion music",
    None: "pname name ne emph emphasis as aside disfluency s",
}
_MARKS_OF_PAIRS = {tag: (mark,) if mark else () for mark in _PAIRS for tag in _PAIRS[mark].split()}

_SPELLED_PUNCTUATION = {"COMMA": ",", "PERIOD": ".", "QUESTIONMARK": "?", "EXCLAMATIONPOINT": "!"}
"""GigaSpeech writes these in angle brackets."""


_Marks = tuple[Mark, ...]

# The brackets and signs that may stand around a note.
_NOTE_FORMS = (
    r"\[\[[^][]*+\]\]|\[[^][]*+\]",
    r"<(?![\s\d]\s?\d)[^<>]*+>",  # but not 5 < 6
    r"\{[^{}]*+\}",
    r"\(\([^()]*+\)\)|\([^()]*+\)",
    r"(?:\*\*[^*\s][^*]*+\*\*|\*[A-Za-z][A-Za-z ]{2,30}\*)(?![\w*])",
    r"/[^/\s][^/]{0,80}(?<! )/(?!\w)",
)
_BARE = r"[][<>{}()]?[^][<>{}()\s]++(?:[])}>](?![^\s.,?!]))?|\S"  # with a bracket that has no mate
_PIECE = re.compile(f"(?P<note>{'|'.join(_NOTE_FORMS)})|{_BARE}")
_GUESS_OPENERS = ("((", "/", "**")  # the last is the LDC's made-up word, and Markdown's bold
_TAG = re.compile(
    r"<(?P<end>/)?(?P<name>[A-Za-z][\w:-]*)(?: [^<>]*[^<>/])?>"
    r"|\[(?:/(?P<ended>[A-Za-z]+)|(?P<begun>[A-Za-z]+)/)\]"  # the LDC's [noise/] ... [/noise]
)
_MAX_OPEN_TAGS = 10
# Letters in brackets that touch a word were not said: th[e]-, (be)cause. A number is a variant.
_UNSAID_LETTERS = re.compile(
    r"(?<=[A-Za-z])[\[(]([a-z']{1,15}|\d)[])]|(?<![\w\])])[\[(]([a-z']{1,15})[])](?=[a-z])",
    re.IGNORECASE,
)
_SHORTENED = "\ue000"  # a private character, which stands in such a word until it is read
_CHAT_SCOPE = re.compile(r"<([^<>]*+)>(?= ?\[[/<>?!*:=%])")  # <we we> [/] we go
_CHAT_REMARK = re.compile(r"/{1,3}|/[-?]|!+|\*|(?:::?|[*=%+^-]) .*")
_CHAT_OVERLAP = re.compile(r"[<>]\d?")
_CHAT_ENDING = re.compile(r"\+[/.\"!,^+?…]*[.?!,^+\"…]")
_INTERJECTION = re.compile(r"[^\W\d][\w .']{0,30}: +\S")  # [Bob: mm-hmm]
# Conversation analysis: pitch, softness, overlap, length and latching.
_PROSODY = re.compile(
    r"[↑↓↗↘⌈⌉⌊⌋≈]|(?<!\d)°|(?<=[a-z]):++(?=[a-z])|(?<=[a-z])::+|(?<=[a-z.,?])=(?!\d)|^=(?=[A-Za-z])"
)
_MARKED_WORDS: list[tuple[re.Pattern[str], _Marks]] = [
    (re.compile(form), marks)
    for form, marks in [
        (r"(?:[%#]|&-?)((?i:u+[hm]+|e+r+m*|[aeo]h+|h?m+|huh|mhm))", ()),  # %um, &-uh
        (r"(?:[\^~&]|@(?=[A-Z]{2}))([A-Z][A-Za-z'-]*)", ()),  # the LDC's ^Name, ~FBI and @NATO
        (r"([A-Za-z'-]{2,})(?:_\d|@[a-z]{1,2}(?::[a-z]+)?)", ()),  # them_1, woof@o
        (r"&\+([A-Za-z']+)", (Mark.CUT_OFF,)),
        (r"(?:[+*]|&~)([A-Za-z'-]+)\+?", (Mark.UNCERTAIN,)),  # mispronounced, or made up
    ]
]
_PUNCTUATION = (
    ".,?!:;…\"'“”„«»\u2018-\u2010\u2011\u2013\u2014\u2015\u2212。、\uff0c\uff1f\uff01"
    "\uff1a\uff1b「」『』《》〈〉\u060c\u061b\u061f"
)
_WIDE_BRACKETS = str.maketrans("\uff08\uff09【】", "()[]")
_OTHERS_WORDS = re.compile(f"&([{HAN}]+)&")  # AISHELL-4's, which somebody else says meanwhile
_SPOKEN_SIGNS = frozenset("&+=%$£€¥/\u00d7÷±℃℉№㎡")
_NEVER_IN_A_WORD = re.compile(r"[][<>{}()|\\^~*_]|^#(?!\d)|^\$(?!\d)|^0[a-z]{3}|^\.?hh+$")
_NO_WORDS = re.compile(r"(?i:x{3,}|yyy)|www|@@+|\?{3,}|#(NAME\?|VALUE!|REF!|ERROR!|N/A)")
_STARRED_OUT = re.compile(r"[^\W\d_]\*+[^\W\d_]|^[^\W\d_]+\*\*|^\*{3}")
_TITLES = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St")
_MAX_LISTED_CHARACTERS = 40


class Note(Enum):
    """What is heard where a note stands."""

    SPEECH = auto()  # words that are not given
    CROSSTALK = auto()
    CENSORED = auto()
    SINGING = auto()
    SOUND = auto()  # the speaker's voice, with no word
    NOISE = auto()
    NOTHING = auto()


# What transcribers' notes mean, whichever brackets or signs a corpus puts around them.
_FORMS = {
    Note.CROSSTALK: r"(cross ?talk|overlap|talking over).*",
    Note.SPEECH: r"(inaudible|unintelligible|indistinct|indiscernible|indecipherable|unclear"
    r"|incomprehensible|foreign|mumbl|speak(s|ing) ).*"
    r"|unk|unknown|unin|unsure|uncertain|oov|spn|spoken noise|skip|x{2,}|\?+|",
    Note.CENSORED: r"(bleep|beep|censor|redact|anonymi[sz])\w*( \w+)?|\w+ redacted|pii"
    r"|rd \w+( \d+)?",  # CORAAL: /RD-NAME-2/
    Note.SOUND: r"(\w+ )?(laugh|chuckl|giggl|cough|sigh|sneez|yawn|gasp|groan|sniff)\w*( \w+)?"
    r"|(clears? (\w+ )?throat|throat( clear\w*)?|hum(s|ming)?|cry(ing)?|cries|sob(s|bing)?)"
    r"|大?笑声?|咳嗽|risas?|(se )?r[ií]en?|tos|[يت]?ضحك|سعال"
    r"|voc(al|ali[sz]ed)? ?(noise|sound)|mn|filllaugh"
    r"|hesitation|hes|fill(er|ed pause)?|u+[hm]+|e+r+m*|[ae]h+|h?m+m|hm",
    Note.NOISE: r"(\w+ )?(noise|music|applause|static|distortion)( \w+)?"
    r"|background|dtmf|nsn|cnoise|click|ring|typing",
    Note.NOTHING: rf"((long|short|brief|{_LENGTH}) )?(pause|silence)s?"
    rf"([:,= ]+(for |of )?{_LENGTH})?"
    r"|sil|sp|eps|no speech|blank audio|\.+|\d*\.\d+|\d+ ?(s|secs?|seconds)"
    r"|breath\w*|brth|[ie][nx]hal\w+|\.?h+x?|(lip ?)?smack|tsk?|whisper\w*|[be] aside|st",
}
_PATTERNS = {note: re.compile(form) for note, form in _FORMS.items()}


@dataclass
class ParsedText:
    """A segment's text, parted into words and the notes that people put among them."""

    tokens: list[Token] = field(default_factory=list)
    sounds: list[str] = field(default_factory=list)
    has_noise: bool = False
    barred_for: str | None = None
    unknown: list[str] = field(default_factory=list)  # markup that we do not know, as it is listed
    noted_words: int = 0  # in that markup: they may have been said, or not


def parse_text(text: str) -> ParsedText:
    """Parts a segment's text into words, sounds and markup, in any corpus's conventions."""
    reader = _Reader(ParsedText(barred_for="singing" if re.search("[♪♫]", text) else None))
    text = re.sub("[♪♫]", "", clean(text))
    if has_characters(text):
        text = _OTHERS_WORDS.sub(r"[\1]", text.translate(_WIDE_BRACKETS))
    text = _UNSAID_LETTERS.sub(_shorten, _CHAT_SCOPE.sub(r"\1", text))
    reader.read(UNINTELLIGIBLE if text in ("?", "??") else text, ())
    reader.finish()
    return reader.parsed


def _shorten(found: re.Match[str]) -> str:
    letters = found[1] or found[2]
    if len(letters) > 3 and kind_of_note(letters):
        return found[0]  # yes[laughs]
    return "" if letters.isdigit() else _SHORTENED


def kind_of_note(note: str) -> Note | None:
    """What a note means, from the text within its brackets. None if it is not one that we know."""
    if len(note) > _MAX_NOTE_CHARACTERS:
        return None
    plain = " ".join(re.sub(r"[_-]", " ", _TIME_OF_DAY.sub("", note.lower())).split())
    if not plain and note.strip():
        return Note.NOTHING  # only a time, or a dash for a pause
    if is_singing(plain):
        return Note.SINGING
    return next((kind for kind, form in _PATTERNS.items() if form.fullmatch(plain)), None)


def as_listed(markup: str) -> str:
    """Unknown markup as `inspect` lists it: short, and with every number as 0, to group alikes."""
    listed = re.sub(r"\d+(?:[.:]\d+)*", "0", markup[:200])
    is_short = len(listed) <= _MAX_LISTED_CHARACTERS
    return listed if is_short else f"{listed[: _MAX_LISTED_CHARACTERS - 3]}..."


class _Reader:
    """Reads a text piece by piece into a `ParsedText`, and keeps track of the open tags."""

    def __init__(self, parsed: ParsedText) -> None:
        self.parsed = parsed
        self._open: dict[str, _Marks] = {}
        self._owed: _Marks = ()  # by markup that came before any word

    def read(self, text: str, marks: _Marks) -> None:
        pieces = [(found, _TAG.fullmatch(found["note"] or "")) for found in _PIECE.finditer(text)]
        closed = {_name_of(tag) for _, tag in pieces if tag and _closes(tag)}
        for found, tag in pieces:
            if tag and _is_paired(
                tag, closed, touches_word=text[found.end() : found.end() + 1].isalnum()
            ):
                self._read_tag(tag)
                continue
            within = tuple({*marks, *(mark for own in self._open.values() for mark in own)})
            if found["note"]:
                self._read_note(found[0], within)
            else:
                self._read_bare(found[0], within)

    def finish(self) -> None:
        if self.parsed.tokens:
            self.parsed.tokens[0].marks += self._owed

    def _read_tag(self, tag: re.Match[str]) -> None:
        name = _name_of(tag)
        kind, is_known = kind_of_note(name), name in _MARKS_OF_PAIRS
        marks = _MARKS_OF_PAIRS.get(name, (Mark.UNCERTAIN,))
        if kind in (Note.CENSORED, Note.SINGING):
            self.parsed.barred_for = kind.name.lower()
        elif not (is_known or kind) and not (_closes(tag) and name in self._open):
            self.parsed.unknown.append(as_listed(tag[0]))
            self._mark_here(*marks)
        if not _closes(tag):
            if len(self._open) < _MAX_OPEN_TAGS:
                self._open[name] = marks
        elif self._open.pop(name, None) is None:
            self._mark_here(*marks)

    def _read_note(self, piece: str, marks: _Marks) -> None:
        is_guess = piece.startswith(_GUESS_OPENERS)
        inner = piece[2:-2] if piece.startswith(("((", "[[", "**")) else piece[1:-1]
        note = inner.strip("/%& ").removeprefix("=!").strip()
        if piece[0] == "[" and _CHAT_REMARK.fullmatch(inner):
            return
        if piece[0] == "[" and _CHAT_OVERLAP.fullmatch(inner):
            self._mark_here(Mark.OVERLAP)
        elif piece[0] == "<" and note in _SPELLED_PUNCTUATION:
            self._read_sign(_SPELLED_PUNCTUATION[note])
        elif piece[0] == "[" and note.lower().startswith("laughter-"):
            self.read(note.partition("-")[2], (*marks, Mark.LAUGHTER))
        elif kind := kind_of_note(note):
            self._add_note(kind, note, marks)
            if is_guess and kind in (Note.SOUND, Note.NOISE, Note.NOTHING):
                self._mark_here(Mark.UNCERTAIN)  # ((the music)) may be words after all
        elif _INTERJECTION.match(note):
            self.parsed.barred_for = "unknown_speaker"
            self.parsed.noted_words += count_words(note)
        elif is_guess:
            self.read(inner, (*marks, Mark.UNCERTAIN))
        else:
            self._add_unknown(piece)

    def _add_note(self, kind: Note, note: str, marks: _Marks) -> None:
        match kind:
            case Note.SPEECH:
                self.parsed.tokens.append(Token(UNINTELLIGIBLE, marks=marks))
            case Note.CROSSTALK:
                self.parsed.tokens.append(Token(UNINTELLIGIBLE, marks=(*marks, Mark.OVERLAP)))
            case Note.SOUND:
                self.parsed.sounds.append(note.lower())
            case Note.NOISE:
                self.parsed.has_noise = True
            case Note.SINGING | Note.CENSORED:
                self.parsed.barred_for = kind.name.lower()

    def _add_unknown(self, piece: str) -> None:
        self.parsed.unknown.append(as_listed(piece.replace(_SHORTENED, "")))
        if words := count_words(piece):
            self.parsed.tokens.append(Token(UNINTELLIGIBLE))
            self.parsed.noted_words += words
        else:
            self._mark_here(Mark.UNCERTAIN)

    def _mark_here(self, *marks: Mark) -> None:
        """Marks the word before this point, or else the first, for markup that leaves no token."""
        if self.parsed.tokens:
            self.parsed.tokens[-1].marks = tuple({*self.parsed.tokens[-1].marks, *marks})
        else:
            self._owed = tuple({*self._owed, *marks})

    def _read_bare(self, piece: str, marks: _Marks) -> None:
        if has_characters(piece) and len(parts := pieces_of(piece)) > 1:
            for part in parts:
                self._read_bare(part, marks)
            return
        if piece.isalpha() and not (_NO_WORDS.fullmatch(piece) or _NEVER_IN_A_WORD.match(piece)):
            self._add_word("", piece, "", marks)
            return
        if _SHORTENED in piece:
            piece, marks = piece.replace(_SHORTENED, ""), (*marks, Mark.UNCERTAIN)
        piece = piece if piece.startswith("&") else _PROSODY.sub("", piece)
        core = piece.rstrip(_PUNCTUATION)
        if _NO_WORDS.fullmatch(piece) or _NO_WORDS.fullmatch(core):
            self._add_note(Note.SPEECH, piece, marks)
        elif _STARRED_OUT.search(piece):
            self.parsed.barred_for = "censored"
            self.parsed.tokens += [Token(core) for _ in range(count_words(core))]
        elif piece.startswith("&*"):  # CHAT's word of another speaker
            self.parsed.barred_for = "unknown_speaker"
        elif not any(map(str.isalnum, piece)):
            self._read_sign(piece)
        elif not self._read_word(piece, core, marks):
            note = re.sub(r"^\W+|\W+$", "", core[:100]).replace(":", " ")
            if kind := kind_of_note(note):
                self._add_note(kind, note, marks)
                self._read_sign(piece[len(core) :])
            else:
                self._add_unknown(core)

    def _read_sign(self, sign: str) -> None:
        if _CHAT_ENDING.fullmatch(sign):
            if "/" in sign:
                self._mark_here(Mark.CUT_OFF)
            sign = sign[-1] if ends_sentence(sign[-1]) else ""
        if sign.strip("<>" + _PUNCTUATION) not in ("", *_SPOKEN_SIGNS):
            self._add_unknown(sign)
        elif self.parsed.tokens and (sign := sign.strip("<>")):
            add_sign(self.parsed.tokens[-1], sign)

    def _read_word(self, piece: str, core: str, marks: _Marks) -> bool:
        """Adds the piece if it is a word, perhaps with a known sign, and returns whether it was."""
        for form, own in _MARKED_WORDS:
            if found := form.fullmatch(core):
                ending = "-" if Mark.CUT_OFF in own else piece[len(core) :]
                piece, marks = found[1] + ending, (*marks, *own)
                break
        if "._" in piece:  # Fisher's t._v.
            piece = re.sub(r"\b([A-Za-z])\._?|(?<=_)([A-Za-z])\.", _as_letter, piece)
        before, word, after = split_punctuation(piece)
        written, spoken = join_letters(word) if re.match("[A-Z]_", word) else (word, None)
        is_amount = word[0].isdigit() or word[-1].isdigit()
        signs = "".join(_SPOKEN_SIGNS) + "°#" if is_amount else ""
        if (
            _NEVER_IN_A_WORD.search(written)
            or before.strip(_PUNCTUATION + signs + "¿¡")
            or before.endswith(("?", "!"))
            or after.strip(_PUNCTUATION + signs + ("+#" if len(word) == 1 else ""))
        ):
            return False
        self._add_word(before, written, after, marks, spoken)
        return True

    def _add_word(
        self, before: str, word: str, after: str, marks: _Marks, spoken: str | None = None
    ) -> None:
        token = Token(word, spoken=spoken, marks=marks, before=before, after=after)
        if word.endswith("-"):
            token.marks += (Mark.CUT_OFF,)
        token.ends_utterance = ends_sentence(after) and word not in _TITLES and "." not in word
        self.parsed.tokens.append(token)


def _name_of(tag: re.Match[str]) -> str:
    return (tag["name"] or tag["ended"] or tag["begun"]).lower()


def _closes(tag: re.Match[str]) -> bool:
    return bool(tag["end"] or tag["ended"])


def _is_paired(tag: re.Match[str], closed: set[str], touches_word: bool) -> bool:
    """Whether a tag is half of a pair, whose other half may be in another segment.

    Alone, <noise> and <name> are notes. `closed` names the tags that this text closes.
    """
    name = _name_of(tag)
    if name in closed or tag["begun"]:
        return True
    if name not in _MARKS_OF_PAIRS or name == "name":
        return False
    return not (kind := kind_of_note(name)) or (kind is Note.SPEECH and touches_word)


def _as_letter(found: re.Match[str]) -> str:
    return f"{(found[1] or found[2]).upper()}_"
