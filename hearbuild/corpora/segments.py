"""Turns segments of ordinary text into utterances and sounds, each with a certain speaker.

A wrong speaker gives a wrong answer. So a segment is kept out of clips if its speaker's name stands
for nobody or for several people, or if its text holds another speaker's turn.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from hearbuild.corpora.documents import quoted
from hearbuild.corpora.draft import Draft, Segment, TimedWord
from hearbuild.corpora.markup import ParsedText, kind_of_note, parse_text
from hearbuild.corpora.tokens import Token, place_words, utterance_of
from hearbuild.storage.text import clean, name_key
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span, SpanIndex, shared, union

Speakers = Mapping[str | None, str | None]
"""Each name as it is typed, to its speaker. None is nobody in particular."""

# Names that stand for nobody in particular.
_NOBODY = re.compile(
    r"\W*+(|n/?a|nan|none|null|unk|all|both|everyone|everybody|several|audience|group|crosstalk"
    r"|others|inaudible|noise|music|laughter|applause"
    r"|comments?|notes?|phones|noises|events?|silence|translation|gloss"  # an annotation tier
    r"|(speaker.)?(unknown|unidentified|multiple)(.(speakers?|voice|male|female|man|woman))?)\W*"
    r"|-1(\.0)?|.*\?\W*"  # a diarizer's "nobody", and a transcriber's guess
)
_JOINER = re.compile(r"[&+/,;]|\band\b")
# What a script or a spreadsheet adds to a name that is the same: "Ann (cont'd)", "1.0".
_NAME_TAIL = re.compile(r"(?<=\S) ?\(cont(?:'?d|inued|inuing)?\.?\)$|(?<=\d)\.0$", re.IGNORECASE)


# Speakers' labels inside a text, and the other signs that a second voice speaks in it.
_LONGEST_NAME = 60
_COLON = re.compile(r"(?<=[^\s:]) ?(?::(?:\*\*|</\w>)?(?:\s+|(?=[A-Z][a-z' ]))|\uff1a\s*)")
_BRACKETED = re.compile(r"(?:[\[({]|<(?:v )?)([^][(){}<>\n]{2,60})[])}>]:?\s*")
_NAME_START = re.compile(r"(?<![\w'])\w")
# What may stand between the end of a sentence and a label.
_OPENING = re.compile(
    r"(?:\A|[.?!…\n。\uff1f\uff01]|//|>>|\|)[-\u2013\u2014\s\"'”*\])]*(?:<\w>)?\Z"
)
_NUMBERED = re.compile(r"(?i:speaker|spkr?|sprecher)[ _-]?(?:\d{1,3}|[A-Z?])|S\d\d")
_LIKE_A_NAME = re.compile(r"[A-Z][\w'-]+(?: [A-Z\d][\w'-]*){0,2}")
# Before a name, these make it part of the sentence: "I told Bob: no."
_ADDRESSING = re.compile(
    r"\b(?:tell(?:s|ing)?|told|ask(?:s|ed|ing)?|says?|said|quote|thanks?|hi|hey|dear|is|was|and"
    r"|to|for|from|with|about|of|like)[ ,]+\Z",
    re.IGNORECASE,
)
# Before a colon, these are no names: "Question: Who pays?"
_ANNOUNCING = re.compile(
    r"(?:note|question|answer|example|problem|reason|result|summary|update|reminder|warning|tip"
    r"|step|option|plan|point|item|number|part|chapter|rule|subject|title|topic|agenda|quote|ps"
    r"|one|two|three|first|second|third|next|last|also|again|then|now|plus|but|and|or|so|well"
    r"|look|listen|remember|imagine|wait|see|sorry|thanks|please|yes|yeah|no|oh|ah|uh|um|ok|okay"
    r"|right|anyway|important|\w{4,}ly)\b",
    re.IGNORECASE,
)
# Captions mark a new voice with >>, or with a dash before its sentence.
_CAPTION_TURN = re.compile(
    r"[^\s>]\s++>>|(?:[?!]|(?<!\.)\.)\s++[-\u2013\u2014] ?[A-Z]|\S *+\n *+- ?[A-Z]"
)
_NOBODY_KNOWN = ""


_SECONDS_A_WORD = 0.4  # kept out of clips for each word of a segment that has no length
_SQUARE_NOTE = re.compile(r"\[([^][]*+)\]")
# Square brackets mean overlap if this share of the segments with them meet another speaker's.
_LEAST_SHARE_OVERLAPPED = 0.7


class _Label(NamedTuple):
    start: int
    end: int
    key: str  # of its name


def add_segments(draft: Draft, segments: Sequence[Segment]) -> None:
    """Adds the segments to the draft as utterances and sounds, or bars those that are of no use."""
    speakers = speaker_names(draft, (name for each in segments for name in each.names))
    timed: dict[str, list[Token]] = defaultdict(list)
    last_tokens: list[Token] = []
    noises = []
    seen = set()
    segments = _with_overlap_tags(list(_without_labels(segments, speakers)))
    for segment in sorted(segments, key=lambda e: (e.span, e.speaker or "", e.text or "")):
        speaker, span = speakers[segment.speaker], segment.span
        parsed = parse_text(segment.text or "")
        words = sum(token.text != UNINTELLIGIBLE for token in parsed.tokens)
        if (speaker, span, segment.text) in seen:
            draft.drops["repeated_entry"] += words + parsed.noted_words
            continue
        seen.add((speaker, span, segment.text))
        draft.drops["bracketed_note"] += parsed.noted_words
        draft.unknown_markup.update(parsed.unknown)
        if parsed.has_noise:
            noises.append(span)
        listed = timed_tokens(segment)
        owners = _speakers_of_words([word for word, _ in listed], speaker, speakers)
        said = [(owner, token) for owner, (_, token) in zip(owners, listed, strict=True)]
        if not said and any(w.speaker and speakers[w.speaker] != speaker for w in segment.words):
            speaker = None  # its words name another voice, and have no times to part them by
        is_attributed = speaker or any(name for name, _ in said)
        if reason := _reason_to_drop(parsed, span, words, bool(is_attributed)):
            end = span.end if span.seconds else span.start + _SECONDS_A_WORD * max(words, 1)
            draft.bar(Span(span.start, round(end, 3)), reason, words)
            continue
        if speaker:
            for sound in parsed.sounds:
                draft.add_sound(speaker, span, sound)
        for name, token in said:
            if name:
                timed[name].append(token)
            else:
                count = int(token.text != UNINTELLIGIBLE)
                draft.bar(Span(token.start, token.end), "unknown_speaker", count)
        if said:
            # One word a segment is a word tier, whose segments are no sentences.
            if segment.words[0][:3] != (segment.text, *span):
                last_tokens.append(said[-1][1])
        elif speaker and parsed.tokens:
            draft.utterances.append(utterance_of(speaker, span, parsed.tokens))
    if not any(token.ends_utterance for tokens in timed.values() for token in tokens):
        for token in last_tokens:
            token.ends_utterance = True
    for name, tokens in timed.items():
        draft.add_sentences(name, tokens)
    draft.mark(noises, Mark.NOISE)


def _with_overlap_tags(segments: list[Segment]) -> list[Segment]:
    """Turns square brackets into tags of overlap, in a transcript that uses them for that.

    CORAAL and conversation analysts do. A transcript is taken to if its unknown notes mostly come
    at the same time as another speaker's.
    """
    notes = {
        index: found
        for index, segment in enumerate(segments)
        if (found := [n for n in _SQUARE_NOTE.findall(segment.text or "") if not kind_of_note(n)])
    }
    spans = defaultdict(list)
    for index in notes:
        spans[segments[index].speaker].append(segments[index].span)
    at_once = SpanIndex(shared(span for own in spans.values() for span in union(own)))
    paired = [index for index in notes if at_once.meets(*segments[index].span)]
    is_one_event = len({note for index in paired for note in notes[index]}) < 2
    if is_one_event or len(paired) < _LEAST_SHARE_OVERLAPPED * len(notes):
        return segments

    def tagged(found: re.Match[str]) -> str:
        is_note = " " not in found[1] and kind_of_note(found[1])
        return found[0] if is_note else f"<ov>{found[1]}</ov>"

    return [s._replace(text=s.text and _SQUARE_NOTE.sub(tagged, s.text)) for s in segments]


def _reason_to_drop(parsed: ParsedText, span: Span, words: int, is_attributed: bool) -> str | None:
    if parsed.barred_for:
        return parsed.barred_for
    if parsed.noted_words and not words:
        return "bracketed_note"
    if not is_attributed and (parsed.tokens or parsed.sounds):
        return "unknown_speaker"
    return "no_duration" if parsed.tokens and not span.seconds else None


def timed_tokens(segment: Segment) -> list[tuple[TimedWord, Token]]:
    """The tokens of a segment's text with their times, each beside its entry in `segment.words`.

    Empty unless those entries are timed and match the whole text.
    """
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
    return list(zip(listed, written, strict=True))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, clean(text))).casefold()


def speaker_names(draft: Draft, names: Iterable[str | None]) -> Speakers:
    """Maps each name as typed to its speaker: "Ann" and "ann " are one voice, and "?" is nobody.

    The draft gets a warning for each pair of spellings that are taken as one.
    """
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
            draft.warnings.append(
                f"{quoted(known)} and {quoted(speakers[name])} are taken as one speaker."
            )
    return speakers


def _is_several(name: str, keys: set[str]) -> bool:
    """Whether it is "Ann & Bob" among Ann's and Bob's segments, and not one "Lee, Ann"."""
    parts = [name_key(part) for part in _JOINER.split(name)]
    return len(parts) > 1 and (any if "," not in name else all)(part in keys for part in parts)


def known_speaker(name: str | None) -> str | None:
    """The name, cleaned. None if it stands for nobody in particular, as "unknown" or "all" do."""
    name = clean(name or "")
    return None if _NOBODY.fullmatch(name.lower()) else name


def _speakers_of_words(
    words: Sequence[TimedWord], own: str | None, speakers: Speakers
) -> list[str | None]:
    """The speaker of each word of a segment whose speaker is `own`. None where that is a guess.

    A word that names nobody is its segment's, unless the segment holds several voices. Then, if it
    has no time or the others all name theirs, it must lie between two words of one speaker.
    """
    named = {speakers[word.speaker] for word in words if word.speaker}
    if named <= {own}:
        return [own] * len(words)
    stated = {
        index: speakers[word.speaker] if word.speaker else own
        for index, word in enumerate(words)
        if word.speaker or not (own in named or math.isnan(word.start))
    }
    found: list[str | None] = [None] * len(words)
    for (first, left), (last, right) in pairwise(stated.items()):
        found[first:last] = [left if left == right else None] * (last - first)
    return [stated.get(index, between) for index, between in enumerate(found)]


def _without_labels(segments: Sequence[Segment], speakers: Speakers) -> Iterator[Segment]:
    """Takes a speaker's own label ("Ann:") out of each text.

    A segment whose text holds another speaker's turn loses its speaker instead.
    """
    known = {name_key(name): speaker for name, speaker in speakers.items() if name and speaker}
    found = [_labels(segment.text or "", known) for segment in segments]
    known = _aliases([speakers[segment.speaker] for segment in segments], found) | known
    for segment, labels in zip(segments, found, strict=True):
        text, own = segment.text or "", speakers[segment.speaker]
        is_shared = any(known.get(label.key, _NOBODY_KNOWN) != own for label in labels)
        for label in reversed(labels) if not is_shared else ():
            # Within a sentence, one's own name may well be said.
            if _OPENING.search(_before(text, label.start)) or label.key[-1:].isdecimal():
                text = text[: label.start] + text[label.end :]
        is_shared = is_shared or bool(_CAPTION_TURN.search(text))
        if is_shared and not any(word.speaker for word in segment.words):
            yield segment._replace(speaker=None)
        elif labels and (labels[0].start == 0 or not segment.words):
            yield segment._replace(text=text)
        else:
            yield segment


def _labels(text: str, known: Mapping[str, str]) -> list[_Label]:
    """The speakers' labels in a text, in order, and none within another."""
    found = [
        _Label(each.start(), each.end(), name_key(each[1]))
        for each in _BRACKETED.finditer(text)
        if (_NUMBERED.fullmatch(each[1]) or (name_key(each[1]) in known and _is_telling(each[1])))
        and (":" in each[0] or not _ADDRESSING.search(_before(text, each.start())))
    ]
    found += filter(None, (_before_colon(text, each, known) for each in _COLON.finditer(text)))
    labels: list[_Label] = []
    for label in sorted(found):
        if not labels or label.start >= labels[-1].end:
            labels.append(label)
    return labels


def _is_telling(name: str) -> bool:
    """Whether a name can only be a speaker's. "B" or "1" may as well be a plan or a step."""
    return len(name) > 1 and not name.isdecimal()


def _before(text: str, position: int) -> str:
    return text[max(0, position - _LONGEST_NAME) : position]


def _before_colon(text: str, colon: re.Match[str], known: Mapping[str, str]) -> _Label | None:
    """The label that ends at a colon: the longest name there, unless it is part of the sentence."""
    earliest = max(0, colon.start() - _LONGEST_NAME)
    earliest = max(earliest, text.rfind(": ", earliest, colon.start()))
    for first in _NAME_START.finditer(text, earliest, colon.start()):
        name, before = text[first.start() : colon.start()].rstrip("*"), _before(text, first.start())
        opening, is_known = _OPENING.search(before), name_key(name) in known
        follows = text[colon.end() : colon.end() + 1]
        if _NUMBERED.fullmatch(name):
            is_label = True
        elif opening:
            is_stranger = _LIKE_A_NAME.fullmatch(name) and not _ANNOUNCING.match(name)
            is_label = is_known or bool(is_stranger and (follows.isupper() or "//" in opening[0]))
        else:
            is_called = before.endswith(", ") and not follows.isupper()
            is_said = is_called or _ADDRESSING.search(before)
            is_label = is_known and _is_telling(name) and not is_said
        if is_label:
            lead = len(before) - len(before.rstrip("-* "))
            start = 0 if lead == first.start() else first.start()
            return _Label(start, colon.end(), name_key(name))
    return None


def _aliases(owners: list[str | None], found: list[list[_Label]]) -> dict[str, str]:
    """Finds speakers' other names: a label that opens most of one's texts, and nobody else's."""
    totals = Counter(owners)
    openings = Counter(
        (labels[0].key, own)
        for own, labels in zip(owners, found, strict=True)
        if labels and labels[0].start == 0
    )
    users = Counter(key for key, _ in openings)
    return {
        key: own
        for (key, own), count in openings.items()
        if own and users[key] == 1 and count > max(1, totals[own] / 2)
    }
