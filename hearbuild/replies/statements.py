"""The answers that a text states, and the one that stands after its corrections and hedges."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from .option_words import HEDGE, agreed, of_sentences, of_whole_text

_REACH = 300  # characters around a statement that can change its meaning


class Rank(IntEnum):
    """How firmly an answer is stated. Only a correction overrules a firmer one."""

    LABEL = 1  # "C. She sounds the same"
    SENTENCE = 2  # "The answer is C"
    FINAL = 3  # "Final answer: C"
    FIELD = 4  # {"Answer": "C"}
    BLOCK = 5  # <answer>C</answer>


class Statement(NamedTuple):
    """One answer that a text gives."""

    before: str  # the text since the statement before it
    letter: str  # or HEDGE
    rank: Rank


class _Found(NamedTuple):
    start: int
    end: int
    letter: str
    rank: Rank


# `\b` would not part a letter from Chinese text.
_START, _END = r"(?<![0-9A-Za-z\u00c0-\u024f])", r"(?![0-9A-Za-z\u00c0-\u024f])"
# "A" is also a word, so before another word it counts only where an article could not stand.
_AS_ARTICLE = r"[ \t]++(?!(?:because|since|as|and|or|but|for|which|is|was|given|based|due)\b)[a-z]"
_CAPITAL = rf"{_START}(?:[B-F]|A(?!{_AS_ARTICLE})){_END}(?!\.[A-Za-z]\.)"
_NOUN = r"(?i:option|choice|voice|letter)"
_OPENING = r"""[\s"'`*_$:=>({\[\u201c\u2018-]{0,12}+"""
_CLOSING = r"""["'`*_$)}\]\u201d\u2019]{0,6}+"""
_CLAUSE_END = r"(?=[ \t]*+(?:[.,;!\n\u3002]|\Z)| (?:because|since|after all|instead)\b)"
_LETTER = (
    rf"{_OPENING}(?:(?:the )?{_NOUN}{_OPENING})?"
    rf"""(?P<letter>{_CAPITAL}|{_START}[a-f](?=["')\]<}}]|[^\w\n]{{0,9}}+(?:\n|\Z)| or [a-f]\b))"""
)
_NEXT_LETTER = re.compile(_LETTER)
_LAST_LETTER = re.compile(_LETTER + _CLOSING + _CLAUSE_END)
_ANY_LETTER = re.compile(
    rf"(?<![Ss]peaker )(?<![A-Z]_)(?:{_CAPITAL}|(?<=[a-z] )A\b)(?!_[A-Z])"
    r"|(?<=\()[a-f](?=\))|(?<= or )[b-f]\b"
)

_FIELD_END = r"""(?=[ \t]{0,20}+(?:[}\n]|$|,\s{0,20}+(?:}|["'][\w ]{1,40}["']\s?:)))"""
_FIELD = re.compile(
    r"""["'](?:final[_ ]?)?answer["']\s{0,20}+:\s{0,20}+"""
    rf"""("(?:[^"\\]|\\.){{0,1000}}+"|[^{{}}\n]{{0,1000}}?){_FIELD_END}""",
    re.IGNORECASE,
)
_IS = r"(?:is|(?:would|should|must|has to) be|seems to be)(?: (?:actually|therefore|likely))?\b"
_TAKING_BACK = (
    r"wait|actually|correction|sorry|I mean[t]?|make that|on second thoughts?|no(?=[,.!])"
)
_INTRODUCTION = re.compile(
    rf"\b(?P<final>final\s)?answer(?: (?:given|provided|here|to (?:the|this|your) question))?\b"
    rf"(?P<verb>\*{{0,2}}(?::|\s{_IS})| to\b)?"
    rf"|\\boxed\{{|\b(?:option|choice)(?: {_IS}|(?<=correct option):)"
    r"|\bI(?:'d|'ll| would| will)? (?:choose|pick|select|go with)\b"
    r"|\b(?:réponse|antwort)(?: est?| ist| ?:)"
    rf"|\b(?P<correction>{_TAKING_BACK})\b[\s,.:!\u2014-]{{0,5}}+"
    rf"(?:(?:I think )?(?:(?:it|that)(?:'s| {_IS})|there (?:are|is)|I hear))?",
    re.IGNORECASE,
)
_CLAUSE = re.compile(rf"{_OPENING}((?:[^.\n]|\.(?=\d)){{1,{_REACH}}})")
# "The answer to 'Which is it? (A) ... (B) ...' is: C"
_QUOTED_QUESTION = re.compile(
    r"""(?<=answer) (?:to|of|for) ["'\u201c\u2018](?:(?!answer (?:to|of|for) ).)*?"""
    r"""(?:["'\u201d\u2019?] is\b|\sis(?=:))""",
    re.IGNORECASE | re.DOTALL,
)
# "(D) 3", "B.The second" or a letter on a line of its own, but not "A woman says it".
_LABEL = re.compile(
    r"^[^\w\n]{0,3}(?:Option (?=[A-F]:))?(?P<letter>[A-F]|[a-f](?=\)|\. |\.?$))"
    r"(?=[).:*\]\u3001\u3002]++(?![A-Za-z]\.| (?:is (?!(?:the )?(?:correct|right|answer))|has ))"
    r"|[ \t]*+$|,? (?:[-\u2013\u2014] |because\b|since\b)|, not\b"
    r"|,? is (?:the )?(?:correct|right|answer)\b)",
    re.MULTILINE,
)
_CONCLUSION = re.compile(
    rf"(?:\A|(?<=[.!?\n\u3002])|\b(?i:(?:so|therefore|thus),?|(?:it|that)(?:'s| {_IS})) )"
    rf"{_LETTER}{_CLOSING}[.!\u3002]?\Z"
)
_VERDICT = re.compile(
    rf"(?<![Ss]peaker ){_START}(?P<letter>[A-F]){_CLOSING} "
    r"(?:is (?:the )?(?:correct|right|best|better|answer)|(?:fits|matches) (?:best|better))"
    rf"(?: (?:answer|option|choice|match|one))?{_CLAUSE_END}"
)
_UNREAL = re.compile(r"\b(?:[Ii]f [^.\n]*?\b(?:were|had)|[Hh]ad)\b[^.\n]*\Z")
_MARKED_BEFORE = re.compile(rf"(?:{_NOUN} ?|\(|\[|\*\*|\b(?:is|be|it's|It's):? )\Z")
_MARKED_AFTER = re.compile(r" (?:is (?:the )?(?:correct|right|best|answer)|matches)\b")

# A question with its options: the prompt's, or one that the model makes up after its answer.
_OPTION_LIST = r"\W?A[).:] .*+\n\W?B[).:] .*+(?:\n\W?[C-F][).:] .*+){0,4}"
_QUESTION = re.compile(
    rf"^(?:.*+(?<=[?\uff1f])\n{{1,2}}(?: ?(?:Options|Choices):\n)?| ?(?:Options|Choices):\n)"
    rf"{_OPTION_LIST}|^\W{{0,4}}(?:Question|Q) ?\d{{0,3}}:.*+(?:\n{_OPTION_LIST})?",
    re.MULTILINE,
)
_CORRECTS = re.compile(
    rf"\b(?:{_TAKING_BACK}|second listen|again|reconsider\w*|reflection|mistake|I was wrong"
    r"|scratch that|chang\w+ my)\b",
    re.IGNORECASE,
)
_DOUBT = (
    r"(?:or|alternatively|otherwise|maybe|perhaps|possibl[ey]|(?:could|might|may)(?: also)? be)"
)
_OFFERS_ANOTHER = re.compile(
    rf"(?:\b(?:{_DOUBT}|also)\b(?:[^\w.?!]++\w++){{0,3}}|\band(?: the)?|/)[^\w.?!]*+\Z"
    r"|\b(?:if|unless)\b[^.?!\n]*+\Z",
    re.IGNORECASE,
)
_JOINS = re.compile(
    rf"(?:\b{_DOUBT}(?: it(?:'s| is))?)[,\s]*+{_OPENING}(?:{_NOUN}{_OPENING})?\Z",
    re.IGNORECASE,
)
_LISTS = re.compile(rf"{_CLOSING} ?(?:[,/&|+\u3001]|,? ?and)?{_OPENING}(?:{_NOUN}{_OPENING})?")
_HAS_VERB = re.compile(rf"{_CLOSING} (?!(?:are|both|because|since|or|and)\b)[a-z]")
_IS_POSSIBLE = re.compile(
    rf"{_CLOSING} (?:is (?:also|equally) (?:possible|plausible|correct|likely))"
)
_NEXT_IN_LIST = re.compile(r"[).:] (?!is |has |was )")  # "(A) 3 (B) 4"
_ARGUES = re.compile(r"\b(?:because|since|not|than|unlike)\b")
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|nor|neither|never|unlike|except|than|instead of|rules? out|whether"
    r"|(?<!is )(?:wrong|incorrect)|previous|earlier|thought|(?:might|may|not) think)"
    r"|n't(?: think)?|\b(?:if|whether) it is)"
    r"(?: (?:be|that|the|it(?:'s| is| was)|answer is|choose|pick|select))*+"
    rf"{_OPENING}(?:{_NOUN}{_OPENING})?\Z",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    rf"{_CLOSING} (?:(?:is|was) (?:wrong|incorrect)|(?:is|was|does|did|can)(?: ?not|n?'t))"
)
_FILLER = re.compile(r"\b(?:the|my|is|correct|right|option|voice|json)\b|[\W\d_]", re.IGNORECASE)


def of_text(text: str, options: Sequence[str]) -> str | None:
    """The letter that `text` chooses, `HEDGE`, or None. The text must hold no tags or reasoning."""
    if letter := of_whole_text(text, options):
        return letter
    text = _QUOTED_QUESTION.sub(" is", text)
    # What a question's line or options say is no choice.
    before, *after = _QUESTION.split(text, maxsplit=1)
    if after and (letter := _of_prose(before.strip(), options, is_firm=True)):
        return letter
    rest = _QUESTION.split(after[0], maxsplit=1)[0].strip() if after else ""
    return _of_prose(rest or before, options)


def _of_prose(text: str, options: Sequence[str], is_firm: bool = False) -> str | None:
    """The letter that prose chooses. With `is_firm`, a mention in passing does not count."""
    if letter := of_whole_text(text, options) or last_word(statements_in(text, options)):
        return letter
    if is_firm:
        return None
    worded = of_sentences(text, options)
    for option in options:
        if option.count(" ") > 1:  # a letter in an option's own words names nothing
            text = text.replace(option, " ")
    mentioned = _of_mentions(text)
    # A reply may well quote other options while it names one by its letter.
    return mentioned if mentioned and worded == HEDGE else agreed([mentioned, worded])


def last_word(statements: Iterable[Statement]) -> str | None:
    """The answer that stands at the end. Answers that are offered side by side are a `HEDGE`."""
    held, firmest = None, Rank.LABEL
    for before, letter, rank in statements:
        if held and _QUESTION.search(before):
            break
        if held in (None, letter):
            held, firmest = letter, max(firmest, rank)
        elif _CORRECTS.search(before):
            held, firmest = letter, rank
        elif firmest == Rank.BLOCK != rank:
            continue
        elif _OFFERS_ANOTHER.search(before[-_REACH:]):
            held = HEDGE
        elif rank >= firmest:
            is_revised = rank > firmest or (rank > Rank.LABEL and _FILLER.sub("", before))
            held, firmest = letter if is_revised else HEDGE, rank
    return held


def statements_in(text: str, options: Sequence[str]) -> list[Statement]:
    """Every answer that the text states, in the text's order."""
    found = [*_fields(text, options), *_introduced(text, options), *_verdicts(text), *_labels(text)]
    apart: list[_Found] = []
    for each in sorted(found, key=lambda each: (each.start, -each.rank)):
        if not apart or each.start >= apart[-1].end:
            apart.append(each)
    statements, end = [], 0
    for each, following in pairwise([*apart, _Found(len(text), len(text), "", Rank.LABEL)]):
        after = text[each.end : min(following.start, each.end + _REACH)]
        letter = HEDGE if _is_hedged(each, after) else each.letter
        statements.append(Statement(text[end : each.start], letter, each.rank))
        end = each.end
    return statements


def _fields(text: str, options: Sequence[str]) -> list[_Found]:
    """The answers given as a JSON field, such as `"Answer": "C"`."""
    fields = list(_FIELD.finditer(text))
    letters = {value: _of_prose(_unquoted(value), options) for value in {f[1] for f in fields}}
    # A field that names nothing may be the form's example. Alone, it is a refusal to choose.
    has_letter = any(letters.values())
    return [
        _Found(*field.span(), letters[field[1]] or HEDGE, Rank.FIELD)
        for field in fields
        if letters[field[1]] or not has_letter
    ]


def _unquoted(field: str) -> str:
    """A field's value, with no quotes around a key in it, so that it holds no further field."""
    with suppress(ValueError):
        if field.startswith('"'):
            field = str(json.loads(field))
    return re.sub(r"""["'](?=\s{0,20}+:)""", "", field).strip()


def _introduced(text: str, options: Sequence[str]) -> Iterable[_Found]:
    """The answers that follow "the answer is", "actually" and the like."""
    found = list(_INTRODUCTION.finditer(text))
    limits = [*(words.start() for words in found[1:]), len(text)]
    for words, limit in zip(found, limits, strict=False):
        is_correction, at = bool(words["correction"]), words.end()
        rank = Rank.FINAL if words["final"] else Rank.SENTENCE
        # A correction's own words stay in the text before it, where `last_word` looks for them.
        start = at if is_correction else words.start()
        if named := (_LAST_LETTER if is_correction else _NEXT_LETTER).match(text, at):
            letter, end = named["letter"].upper(), named.end("letter")
        elif not (options and (is_correction or words["verb"])):
            continue
        elif clause := _CLAUSE.match(text, at, limit):
            read = of_whole_text if is_correction else of_sentences
            letter, end = read(clause[1], options) or "", clause.end()
        else:
            continue
        # "If it were lower, the answer would be B"
        is_unreal = "would be" in words[0] and _UNREAL.search(text[max(0, at - 120) : at])
        if letter and not is_unreal and not _is_denied(text, words.start(), end):
            yield _Found(start, end, letter, rank)


def _verdicts(text: str) -> Iterable[_Found]:
    """The answers of the form "C is correct"."""
    for verdict in _VERDICT.finditer(text):
        start, end = verdict.span("letter")
        if not _is_denied(text, start, end):
            is_second = _JOINS.search(text[max(0, start - 40) : start])
            yield _Found(start, end, HEDGE if is_second else verdict["letter"], Rank.SENTENCE)


def _labels(text: str) -> Iterable[_Found]:
    """A letter that opens the text, and one that closes it."""
    if _LABEL.match(text):
        labels = [m for m in _LABEL.finditer(text) if not _is_denied(text, *m.span("letter"))]
        # Lines that go through the options correct nothing, whatever they say.
        if letter := agreed([label["letter"].upper() for label in labels]):
            yield _Found(*labels[0].span("letter"), letter, Rank.LABEL)
    if closing := _CONCLUSION.search(text, max(0, len(text) - 40)):
        start, end = closing.span("letter")
        if not _is_denied(text, start, end) and not _JOINS.search(text[max(0, start - 40) : start]):
            yield _Found(start, end, closing["letter"].upper(), Rank.LABEL)


def _is_denied(text: str, start: int, end: int) -> bool:
    return bool(
        _DENIED_BEFORE.search(text[max(0, start - 40) : start]) or _DENIED_AFTER.match(text, end)
    )


def _is_hedged(stated: _Found, after: str) -> bool:
    """Whether the next other letter is offered too: "C or D", but not "C, and D is a man"."""
    others = (m for m in _ANY_LETTER.finditer(after) if m[0].upper() != stated.letter)
    if not (other := next(others, None)):
        return False
    between = after[: other.start()]
    if _JOINS.search(between[-40:]) or _IS_POSSIBLE.match(after, other.end()):
        return True
    if "\n" not in between and _LISTS.fullmatch(between):
        return not _HAS_VERB.match(after, other.end())
    is_next = stated.rank == Rank.LABEL and ord(other[0]) == ord(stated.letter) + 1
    return is_next and bool(_NEXT_IN_LIST.match(after, other.end())) and not _ARGUES.search(between)


def _of_mentions(text: str) -> str | None:
    """A letter that is plainly an option's, as in "option C" or "(C)", if no other is in play."""
    letters, is_marked = [], False
    for found in _ANY_LETTER.finditer(text):
        start, end = found.span()
        if not _is_denied(text, start, end):
            letters.append(found[0].upper())
            before = text[max(0, start - 40) : start]
            is_marked |= bool(_MARKED_BEFORE.search(before) or _MARKED_AFTER.match(text, end))
            if _JOINS.search(before) and re.search(r"\bn?or\b", before[-12:]):
                return HEDGE
    return agreed(letters) if is_marked or len(set(letters)) > 1 else None
