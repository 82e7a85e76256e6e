"""From the entries of a user's transcript to utterances, sounds and barriers."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from hearbuild.corpora.cleaning import clean, name_key
from hearbuild.corpora.draft import Draft
from hearbuild.corpora.entries import Entry
from hearbuild.corpora.prose import Prose, parse_prose
from hearbuild.corpora.sentences import add_sentences, utterance_of
from hearbuild.corpora.tokens import Token, place_words
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span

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


def known_speaker(name: str | None) -> str | None:
    name = clean(name or "")
    return None if _NOBODY.fullmatch(name.lower()) else name


def spellings(draft: Draft, names: Iterable[str | None]) -> dict[str | None, str | None]:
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
    """Whether it is "Ann & Bob" among Ann's and Bob's entries, and not one "Lee, Ann"."""
    parts = [name_key(part) for part in _JOINER.split(name)]
    return len(parts) > 1 and (any if "," not in name else all)(part in keys for part in parts)


def add_entries(draft: Draft, entries: Sequence[Entry]) -> None:
    speakers = spellings(draft, (name for entry in entries for name in entry.names))
    timed: dict[str, list[Token]] = defaultdict(list)
    last_tokens: list[Token] = []
    noises = []
    seen = set()
    for entry in sorted(entries, key=lambda e: (e.span, e.speaker or "", e.text or "")):
        speaker, span = speakers[entry.speaker], entry.span
        prose = parse_prose(entry.text or "")
        words = sum(token.text != UNINTELLIGIBLE for token in prose.tokens)
        if (speaker, span, entry.text) in seen:
            draft.drops["repeated_entry"] += words + prose.noted_words
            continue
        seen.add((speaker, span, entry.text))
        draft.drops["bracketed_note"] += prose.noted_words
        noises += [span] if prose.has_noise else []
        said = [(speakers[name] or speaker, token) for name, token in timed_tokens(entry)]
        if not said and {speakers[name] for name in entry.names} - {speaker, None}:
            speaker = None  # its words name another voice, and have no times to part them by
        is_attributed = speaker or any(name for name, _ in said)
        if reason := _reason_to_drop(prose, span, words, bool(is_attributed)):
            end = span.end if span.seconds else span.start + _SECONDS_A_WORD * max(words, 1)
            draft.bar(Span(span.start, round(end, 3)), reason, words)
            continue
        for sound in prose.sounds if speaker else ():
            draft.add_sound(speaker or "", span, sound)
        for name, token in said:
            if name:
                timed[name].append(token)
            else:
                count = int(token.text != UNINTELLIGIBLE)
                draft.bar(Span(token.start, token.end), "unknown_speaker", count)
        if said:
            # One word an entry is a word tier, whose entries are no sentences.
            last_tokens += [said[-1][1]] if entry.words[0][:3] != (entry.text, *span) else []
        elif speaker and prose.tokens:
            draft.utterances.append(utterance_of(speaker, span, prose.tokens))
    if not any(token.ends_utterance for tokens in timed.values() for token in tokens):
        for token in last_tokens:
            token.ends_utterance = True
    for name, tokens in timed.items():
        add_sentences(draft, name, tokens)
    draft.mark(noises, Mark.NOISE)


def _reason_to_drop(prose: Prose, span: Span, words: int, is_attributed: bool) -> str | None:
    if prose.barred_for:
        return prose.barred_for
    if prose.noted_words and not words:
        return "bracketed_note"
    if not is_attributed and (prose.tokens or prose.sounds):
        return "unknown_speaker"
    return "no_duration" if prose.tokens and not span.seconds else None


def timed_tokens(entry: Entry) -> list[tuple[str | None, Token]]:
    """The entry's words with their own speakers; none, unless its word list is timed and whole."""
    if all(math.isnan(word.start) for word in entry.words):
        return []
    written = parse_prose(entry.text or "").tokens
    listed = [word for word in entry.words for _ in parse_prose(word.text).tokens]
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
    place_words(written, entry.span)
    return [(word.speaker, token) for word, token in zip(listed, written, strict=True)]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, clean(text))).casefold()
