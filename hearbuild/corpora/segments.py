"""From segments of ordinary text, with notes such as [laughs], to utterances and sounds."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from hearbuild.corpora.draft import Draft, Segment, count_words, is_singing
from hearbuild.corpora.text import clean, name_key
from hearbuild.corpora.tokens import (
    Token,
    add_sign,
    ends_sentence,
    join_letters,
    place_words,
    split_punctuation,
    utterance_of,
)
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span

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
_NOBODY = re.compile(
    r"\W*+(|n/?a|nan|none|null|unk|all|both|everyone|everybody|several|audience|group|crosstalk"
    r"|others|inaudible|noise|music|laughter|applause"
    r"|(speaker.)?(unknown|unidentified|multiple)(.(speakers?|voice|male|female|man|woman))?)\W*"
    r"|-1(\.0)?|.*\?\W*"  # a diarizer's "nobody", and a transcriber's guess
)
_JOINER = re.compile(r"[&+/,;]|\band\b")
# What a script or a spreadsheet adds to a name that is the same: "Ann (cont'd)", "1.0".
_NAME_TAIL = re.compile(r"(?<=\S) ?\(cont(?:'?d|inued|inuing)?\.?\)$|(?<=\d)\.0$", re.IGNORECASE)
_SECONDS_A_WORD = 0.4


@dataclass
class ParsedText:
    """A segment's text, parted into words and the notes that people put among them."""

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


def parse_text(text: str) -> ParsedText:
    parsed = ParsedText(barred_for="singing" if re.search("[♪♫]", text) else None)
    text = clean(text)
    for piece in _PIECE.findall(UNINTELLIGIBLE if text in ("?", "??") else text):
        if piece[0] in "[<{(" or (piece[0] == piece[-1] == "*" and piece.strip("*")):
            _read_note(parsed, piece)
        else:
            _read_word(parsed, piece, ())
    return parsed


def _read_note(parsed: ParsedText, piece: str) -> None:
    note = piece.strip("[]<>{}()* ")
    match kind_of_note(note):
        case "speech":
            parsed.tokens.append(Token(UNINTELLIGIBLE))
        case "sound":
            parsed.sounds.append(note.lower())
        case "noise":
            parsed.has_noise = True
        case "singing" | "censored" as reason:
            parsed.barred_for = reason
        case None if _INTERJECTION.match(note):
            parsed.barred_for = "unknown_speaker"
            parsed.noted_words += count_words(note)
        case None if piece[0] in "(*":
            # Transcribers put a best guess, or an aside, in round brackets.
            for word in note.split():
                _read_word(parsed, word, (Mark.UNCERTAIN,))
        case None:
            parsed.tokens.append(Token(UNINTELLIGIBLE))
            parsed.noted_words += count_words(note)


def _read_word(parsed: ParsedText, piece: str, marks: tuple[Mark, ...]) -> None:
    before, word, after = split_punctuation(piece)
    if word.lower() == "xxx" or piece in ("@@", "???", *_SPREADSHEET_ERRORS):
        parsed.tokens.append(Token(UNINTELLIGIBLE))
    elif "**" in piece.strip("*") or piece.startswith("***") or piece.endswith("***"):
        parsed.barred_for = "censored"
        parsed.tokens += [Token(word)] if word else []
    elif word:
        written, spoken = join_letters(word) if re.match("[A-Z]_", word) else (word, None)
        token = Token(written, spoken=spoken, marks=marks, before=before, after=after)
        token.marks += (Mark.CUT_OFF,) if word.endswith("-") else ()
        token.ends_utterance = ends_sentence(after) and word not in _TITLES and "." not in word
        parsed.tokens.append(token)
    elif parsed.tokens:
        add_sign(parsed.tokens[-1], piece)


def known_speaker(name: str | None) -> str | None:
    """None for a name that stands for nobody in particular, such as "unknown" or "all"."""
    name = clean(name or "")
    return None if _NOBODY.fullmatch(name.lower()) else name


def speaker_names(draft: Draft, names: Iterable[str | None]) -> dict[str | None, str | None]:
    """Each name as typed, to its speaker: "Ann" and "ann " are one voice, and "?" is nobody."""
    first: dict[str, str] = {}
    speakers: dict[str | None, str | None] = {None: None}
    typed = sorted({name for name in names if name is not None})
    keys = set(map(name_key, typed))
    for name in typed:
        known = known_speaker(name)
        if known and _is_several(known, keys):
            known = None
        speakers[name] = known and first.setdefault(name_key(_NAME_TAIL.sub("", known)), known)
        if speakers[name] != known:
            draft.warnings.append(f"{known!r} and {speakers[name]!r} are taken as one speaker.")
    return speakers


def _is_several(name: str, keys: set[str]) -> bool:
    """Whether it is "Ann & Bob" among Ann's and Bob's segments, and not one "Lee, Ann"."""
    parts = [name_key(part) for part in _JOINER.split(name)]
    return len(parts) > 1 and (any if "," not in name else all)(part in keys for part in parts)


def add_segments(draft: Draft, segments: Sequence[Segment]) -> None:
    """Each becomes utterances and sounds, or a barrier if it cannot be used."""
    speakers = speaker_names(draft, (name for each in segments for name in each.names))
    timed: dict[str, list[Token]] = defaultdict(list)
    last_tokens: list[Token] = []
    noises = []
    seen = set()
    for segment in sorted(segments, key=lambda e: (e.span, e.speaker or "", e.text or "")):
        speaker, span = speakers[segment.speaker], segment.span
        parsed = parse_text(segment.text or "")
        words = sum(token.text != UNINTELLIGIBLE for token in parsed.tokens)
        if (speaker, span, segment.text) in seen:
            draft.drops["repeated_entry"] += words + parsed.noted_words
            continue
        seen.add((speaker, span, segment.text))
        draft.drops["bracketed_note"] += parsed.noted_words
        noises += [span] if parsed.has_noise else []
        said = [(speakers[name] or speaker, token) for name, token in timed_tokens(segment)]
        if not said and {speakers[name] for name in segment.names} - {speaker, None}:
            speaker = None  # its words name another voice, and have no times to part them by
        is_attributed = speaker or any(name for name, _ in said)
        if reason := _reason_to_drop(parsed, span, words, bool(is_attributed)):
            end = span.end if span.seconds else span.start + _SECONDS_A_WORD * max(words, 1)
            draft.bar(Span(span.start, round(end, 3)), reason, words)
            continue
        for sound in parsed.sounds if speaker else ():
            draft.add_sound(speaker or "", span, sound)
        for name, token in said:
            if name:
                timed[name].append(token)
            else:
                count = int(token.text != UNINTELLIGIBLE)
                draft.bar(Span(token.start, token.end), "unknown_speaker", count)
        if said:
            # One word a segment is a word tier, whose segments are no sentences.
            last_tokens += [said[-1][1]] if segment.words[0][:3] != (segment.text, *span) else []
        elif speaker and parsed.tokens:
            draft.utterances.append(utterance_of(speaker, span, parsed.tokens))
    if not any(token.ends_utterance for tokens in timed.values() for token in tokens):
        for token in last_tokens:
            token.ends_utterance = True
    for name, tokens in timed.items():
        draft.add_sentences(name, tokens)
    draft.mark(noises, Mark.NOISE)


def _reason_to_drop(parsed: ParsedText, span: Span, words: int, is_attributed: bool) -> str | None:
    if parsed.barred_for:
        return parsed.barred_for
    if parsed.noted_words and not words:
        return "bracketed_note"
    if not is_attributed and (parsed.tokens or parsed.sounds):
        return "unknown_speaker"
    return "no_duration" if parsed.tokens and not span.seconds else None


def timed_tokens(segment: Segment) -> list[tuple[str | None, Token]]:
    """The segment's words with their speakers; none, unless its word list is timed and whole."""
    if all(math.isnan(word.start) for word in segment.words):
        return []
    written = parse_text(segment.text or "").tokens
    listed = [word for word in segment.words for _ in parse_text(word.text).tokens]
    if len(listed) != len(written):
        return []
    for index, (word, token) in enumerate(zip(listed, written, strict=True)):
        if _letters(token.text) not in _letters(word.text) and token.text != UNINTELLIGIBLE:
            return []
        # Where one listed word holds several, its times are the outer edges of them all.
        if index == 0 or listed[index - 1] is not word:
            token.start = word.start
        if index == len(listed) - 1 or listed[index + 1] is not word:
            token.end = word.end
    place_words(written, segment.span)
    return [(word.speaker, token) for word, token in zip(listed, written, strict=True)]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, clean(text))).casefold()
