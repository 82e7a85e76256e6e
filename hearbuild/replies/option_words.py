"""Which options a text names without a letter: by their words, as a count or as a time range."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

LETTERS = "ABCDEF"  # `fts` has up to six options
HEDGE = "?"
"""In place of a letter, where a text chooses several. None is where it chooses nothing."""

_LONE_LETTER = re.compile(r"[\W_]*+(?:(?:option|voice)\W++)?([a-f])[\W_]*+", re.IGNORECASE)
_WORD = re.compile(r"\d++(?:[.:]\d++)*+(?!\w)|[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]++")

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
_DIGIT_WORD = f"(?:{'|'.join(_SMALL.split()[1:10])})"
_BELOW_100 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -]{_DIGIT_WORD})?|{_SMALL.replace(' ', '|')})"
# "One" is also a pronoun: "no one", "a tough one".
_SPELLED = re.compile(
    r"(?P<pronoun>\b(?:no|th(?:is|at)|each|which|(?:an?|the)(?: (?!is|of)\w{1,12})?) one\b"
    r"(?! (?:hundred|minute|speaker|person|voice)))"
    rf"|\b(?:(?:a|{_DIGIT_WORD}) hundred(?: (?:and )?{_BELOW_100})?|{_BELOW_100})\b"
)

_PEOPLE = (
    r"(?:(?:distinct|different|unique|separate|individual|total),? ){0,2}"
    r"(?:speakers?|people|persons?|voices?|individuals?|participants?|talkers?)\b"
)
_SEX = r"(?:m[ae]n|wom[ae]n|(?:fe)?males?)\b"
_NUMBER = re.compile(r"(?<![a-z\d])(?<!\d[.:])\d++(?![.:]\d|[a-z])")
_QUOTED = re.compile(r'["\u201c][^"\u201c\u201d]{0,200}["\u201d]')
_NO_COUNT_BEFORE = re.compile(
    r"(?:\b(?:speaker|option|voice|person|not|thought|rather than)"
    r" |\b(?:of|among)(?: the| these)? |n't )\Z"
)
_NO_COUNT_AFTER = re.compile(
    r"[ -](?:times?|seconds?|minutes?|s|turns?|words?|utterances?)\b"
    rf"| of the {_PEOPLE} (?:are|is)(?: an?)? {_SEX}"
)
_VAGUE_BEFORE = re.compile(
    r"\b(?:at least|at most|(?:more|fewer|less) than|up to|over|under|between|or) \Z"
)
_VAGUE_AFTER = re.compile(
    rf"(?: {_PEOPLE})?(?:,? \(?(?:(?:or|maybe|perhaps|possibly),? ){{1,2}}(?:\d|more|fewer|less)"
    r"| ?(?:to|[-/]) ?\d|\+(?! ?\d))"
)
_TOTAL_BEFORE = re.compile(
    rf"(?:\b(?:total|count|(?:number|count) of {_PEOPLE}[^.,\d]{{0,40}}?)(?: is:?| of|:)"
    r"|\b(?:in total|altogether|in all),?(?: there are| i hear)?|=) \Z"
)
_TOTAL_AFTER = re.compile(rf"(?: {_PEOPLE})? (?:in total|total\b|altogether|in all\b|overall)")
_PART_AFTER = re.compile(rf"(?: {_PEOPLE})?(?: (?:are|is)(?: an?)?)? {_SEX}")
_AMONG_AFTER = re.compile(r" of (?:them|whom|which)\b")
_COUNT_AFTER = re.compile(rf" {_PEOPLE}| ?(?:[.,;:!()]|$)| (?:because|since|say|speak|do)\b")
_ADDITION = re.compile(
    r"\b(?:another|plus|joins?|joined|\d (?:more|others?)"
    rf"|(?:and|then) an? (?:second|third|fourth|fifth|sixth|{_SEX}))\b"
)

_SECONDS = r" ?(?:seconds?|secs?|s)\b"
_MINUTES = r" ?(?:minutes?|mins?)\b"
_TIME = (
    rf"\d{{1,3}}{_MINUTES}(?:,? (?:and )?\d{{1,2}}{_SECONDS})?"
    r"|\d{1,5}(?::\d\d){0,2}(?:\.\d{1,6})?"
)
_RANGE = re.compile(
    r"(?P<not>(?:\bnot|n't|\brather than) (?:(?:from|in|during) )?)?(?P<or>\bor (?:from )?)?"
    rf"(?P<between>\bbetween )?(?<![\w.:])(?P<start>{_TIME})(?P<unit>{_SECONDS})?"
    r" ?(?:-{1,2}>?|~|to|until|till|through|and (?:ends|ending|stops) at|(?(between)and|to)) ?"
    rf"(?P<end>{_TIME})(?![.:]?\d)(?P<minutes>{_MINUTES})?"
    rf"(?P<then_or>(?=(?:{_SECONDS})?,? or (?:from |between )?\d))?"
)
_ONLY_AMOUNT = re.compile(
    rf"(?:\W|\d|\b(?:from|between|to|and|only|in total)\b|{_PEOPLE}|{_SECONDS})*+"
)


def of_whole_text(text: str, options: Sequence[str]) -> str | None:
    """The option named by a text that is only a letter, an option's words, or both."""
    if lone := _LONE_LETTER.fullmatch(text):
        return lone[1].upper()
    lettered = list(zip(LETTERS, options, strict=False))
    if exact := [letter for letter, option in lettered if option == text]:
        return agreed(exact)
    if not lettered or not (said := _words(text)).strip():
        return None
    if same := [
        letter
        for letter, option in lettered
        if said in (_option_words(option), _option_words(f"{letter} {option}"))
    ]:
        return agreed(same)
    is_amount = _are_amounts(tuple(options)) and _ONLY_AMOUNT.fullmatch(_in_figures(text))
    return of_sentences(text, options) if is_amount else None


def of_sentences(text: str, options: Sequence[str]) -> str | None:
    """The option that a text names among other words: by quoting it, or as a count or a range."""
    if not _are_amounts(tuple(options)):
        return _of_quoted_option(text, options)
    said = _in_figures(text)
    lettered = list(zip(LETTERS, options, strict=False))
    if options[0].isdigit():
        count = _count_in(said)
        return HEDGE if count == HEDGE else agreed([own for own, n in lettered if n == count])
    letters = {_range_of(option): letter for letter, option in lettered}
    # A range that is no option may be the clip's own, or the evidence.
    return agreed(
        [
            HEDGE if found["or"] or found["then_or"] is not None else letters.get(_bounds(found))
            for found in _RANGE.finditer(said)
            if not found["not"]
        ]
    )


def agreed(letters: Sequence[str | None]) -> str | None:
    """The one letter among `letters`, `HEDGE` if there are several, or None if there is none."""
    named = set(letters) - {None}
    return HEDGE if len(named) > 1 else next(iter(named), None)


def _of_quoted_option(text: str, options: Sequence[str]) -> str | None:
    # "Voice A or B" holds the text of one option, and is left to the rules for letters.
    texts = {
        letter: words
        for letter, option in zip(LETTERS, options, strict=False)
        if (words := _option_words(option)).strip() and not _LONE_LETTER.fullmatch(option)
    }
    if not texts:
        return None
    said = _words(text)

    def is_named(words: str) -> bool:
        # "Green tea" does not also name "Tea".
        rest = said.replace(f" not{words}", " ")
        for longer in (other for other in texts.values() if other != words and words in other):
            rest = rest.replace(longer, " ")
        return words in rest

    return agreed([letter for letter, words in texts.items() if is_named(words)])


def _count_in(said: str) -> str | None:
    """How many people there are in all. Parts are never added up: the reply must say the sum."""
    unquoted = _QUOTED.sub("", said)
    said = unquoted if _NUMBER.search(unquoted) else said
    totals, counts, parts = list[str](), list[str](), list[str]()
    is_unclear, previous_end = bool(_ADDITION.search(said)), 0
    for number in _NUMBER.finditer(said):
        before, end = said[max(0, number.start() - 80) : number.start()], number.end()
        if _NO_COUNT_AFTER.match(said, end):
            continue
        if _VAGUE_BEFORE.search(before) or _VAGUE_AFTER.match(said, end):
            return HEDGE
        if _PART_AFTER.match(said, end):
            parts.append(number[0])
        elif _TOTAL_BEFORE.search(before) or _TOTAL_AFTER.match(said, end):
            totals.append(number[0])
        elif _NO_COUNT_BEFORE.search(before) or (counts and _AMONG_AFTER.match(said, end)):
            continue
        elif _COUNT_AFTER.match(said, end) or said.startswith(" of the", end):
            # "Two speakers argue and two speakers listen" is not two.
            is_unclear |= bool(counts) and " and " in said[previous_end:end]
            counts.append(number[0])
            previous_end = end
        else:
            is_unclear = True
    if totals:
        return agreed(totals)
    count = agreed(counts)
    if count in (None, HEDGE):
        return count
    # Parts that follow a count must be all of it, or they may be further people.
    adds_up = not parts or f"{sum(map(float, parts)):g}" == count or " including " in said
    return count if adds_up and not is_unclear else None


@lru_cache(maxsize=64)
def _are_amounts(options: tuple[str, ...]) -> bool:
    return bool(options) and (all(map(str.isdigit, options)) or all(map(_range_of, options)))


@lru_cache(maxsize=64)
def _range_of(option: str) -> tuple[float, float] | None:
    said = _in_figures(option)
    found = _ONLY_AMOUNT.fullmatch(said) and _RANGE.search(said)
    return _bounds(found) if found else None


def _bounds(found: re.Match[str]) -> tuple[float, float]:
    """A range's start and end in seconds.

    A start with no unit of its own has the end's, as in "1 to 2 minutes".
    """
    start, end = found["start"], found["end"] + (found["minutes"] or "")
    if not found["unit"] and start.replace(".", "").isdigit() and re.search(f"{_MINUTES}$", end):
        start += " minutes"
    return _seconds(start), _seconds(end)


def _seconds(time: str) -> float:
    figures = [float(figure) for figure in re.findall(r"[\d.]+", time)]
    if "min" in time:
        return 60 * figures[0] + sum(figures[1:])
    return round(sum(figure * 60.0**place for place, figure in enumerate(figures[::-1])), 6)


def _in_figures(text: str) -> str:
    """The text in lower case on one line, with numbers as figures and one kind of dash."""

    def figures(spelled: re.Match[str]) -> str:
        if spelled["pronoun"]:
            return spelled[0]
        value = 0
        for word in re.split("[ -]", spelled[0]):
            value = (value or 1) * 100 if word == "hundred" else value + _VALUES.get(word, 0)
        return str(value)

    said = re.sub(r"[\u2010-\u2015\u2212]", "-", re.sub(r"[*_$]", "", text.casefold()))
    said = " ".join(re.sub(r"(?<=\w)\n", ". ", said).split()).replace("\u2019", "'")
    said = re.sub(r"\ba single\b", "1", said)
    said = re.sub(r"(?<=\d) point (?=\d)", ".", _SPELLED.sub(figures, said))
    return re.sub(r"(?<=\d)\.0+(?!\d)", "", said)


def _words(text: str) -> str:
    """The text's words between spaces, so that `in` matches whole ones, less a leading article."""
    found = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    words = [str(_VALUES.get(word, word)).removesuffix(".0") for word in found]
    if len(words) > 1 and words[0] in ("a", "an", "the"):
        words = words[1:]
    return f" {' '.join(words)} "


_option_words = lru_cache(maxsize=64)(_words)
