"""Cutting a text into words, numbers and signs, each with the ways to read it aloud."""

import re
import unicodedata
from collections.abc import Callable

from hearbuild.languages.english import numbers
from hearbuild.languages.english.vocabulary import word_readings
from hearbuild.languages.patterns import Patterns, WrittenForm, chain, inflect, table

_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc`\u00b4", "'")
    | dict.fromkeys("\u2010\u2011\u2013\u2212", "-")
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff", "")
    | {fraction: f" {fraction}" for fraction in "¼½¾⅓⅔⅛"}
    | {"²": " squared ", "³": " cubed ", "œ": "oe", "æ": "ae", "…": " "}
)
_ACCENTS = re.compile("[\u0300-\u036f]")
_LETTER_PLURAL = re.compile(r"(?<![A-Za-z])([A-Z])[._]'?s\b")  # T_V_s, T.V.'s
_DECIMAL_COMMA = re.compile(r"(€[0-9]{1,3}),(?=[0-9]{2}\b)|(?<=[0-9]),(?=[0-9]{2} ?(?:€|[Ee]uro))")
_SPACED_RESPONSE = re.compile(r"\b(mm+(?= hmm?\b)|uh(?= huh\b)) ", re.IGNORECASE)

_SIGNS = table(
    """
    %: percent, per cent; &: and; +: plus; =: equals, equal to; @: at|; #: number|hash|sharp|;
    °: degrees|degree; ¢: cents|cent; \u00d7: times|by; /: |slash|per|or|over; *: |times|star;
    """
) | {sign: [unit] for sign, (unit, _) in numbers.CURRENCIES.items()}
_SCALES = table(
    "k thousand: thousand|k; m million: million; b bn billion: billion; trillion: trillion"
)
_CURRENCY_NAMES = {"dollar": "$", "euro": "€", "pound": "£"}

_WHOLE = r"(?:[0-9]{1,3}(?:,[0-9]{3}(?![0-9])){1,5}|[0-9]{1,30})"
_NUMBER = rf"(?:{_WHOLE}(?:\.[0-9]{{1,30}}){{0,3}}|(?<![\w.])\.[0-9]{{1,30}})"
_CURRENCY = f"[{''.join(numbers.CURRENCIES)}]"
_SCALE = f"(?ai:{'|'.join(_SCALES)})"
_RANGE_GOES_ON = re.compile(rf",? (?:to |or |and )?{_CURRENCY}")
_MONTH = "(?:Jan|Febr)uary|March|April|May|June|July|August|(?:Septem|Octo|Novem|Decem)ber"
_DAY = r"[1-3]?[0-9](?![\w:%]|[.,][0-9])"
_Match = re.Match[str]


def _money(match: _Match) -> Patterns:
    sign, amount, scale = match["sign"], match["amount"], match["scale"]
    readings = numbers.money(sign, amount, _scale(scale))
    readings += [] if scale else numbers.bare_price(amount)
    if _RANGE_GOES_ON.match(match.string, match.end()):  # "$5 to $9": five to nine dollars
        readings += numbers.decimal(amount)
    return readings


def _money_range(match: _Match) -> Patterns:
    """For "$5-9"."""
    highest = numbers.money(match["shared"], match["highest"], _scale(match["scales"]))
    return chain(numbers.decimal(match["lowest"])[:3], "to|", highest)


def _scale(word: str | None) -> str:
    return _SCALES[word.lower()][0] if word else ""


def _named_money(match: _Match) -> Patterns:
    """Whisper writes "12.50 euros" for "twelve euros fifty" too."""
    name = match["name"].lower()
    return numbers.money(_CURRENCY_NAMES.get(name, name), match["price"])


def _day(match: _Match) -> Patterns:
    return numbers.whole(match[0]) + chain("|the", numbers.ordinal(match[0]))


def _word(match: _Match, in_capitals: bool) -> Patterns:
    before = match.string[max(0, match.start() - 2) : match.start()]
    after_number = before.rstrip(" -")[-1:].isdigit() or "°" in before
    return word_readings(match[0], after_number, in_capitals)


# The first that matches at a place is taken. What none matches is punctuation.
_FORMS: dict[str, Callable[[_Match], Patterns]] = {
    rf"(?P<shared>{_CURRENCY})(?P<lowest>{_NUMBER})-{_CURRENCY}?(?P<highest>{_NUMBER})"
    rf"(?: ?(?P<scales>{_SCALE})\b)?": _money_range,
    rf"(?P<sign>{_CURRENCY}) ?(?P<amount>{_NUMBER})(?: ?(?P<scale>{_SCALE})\b)?": _money,
    rf"(?P<price>{_WHOLE}\.[0-9]{{2}}) ?(?P<name>{_CURRENCY}|(?ai:{'|'.join(_CURRENCY_NAMES)}))"
    r"s?(?!\w)": _named_money,
    r"(?P<hours>[0-9]{1,2}):(?P<minutes>[0-9]{2})(?![0-9])": lambda match: numbers.clock(
        match["hours"], match["minutes"]
    ),
    r"(?P<mixed>(?<=[0-9] ))?(?P<above>[0-9]{1,4})/(?P<below>[0-9]{1,4})(?![0-9]|\.[0-9])"
    r"(?:(?:rd|th)s?\b)?": lambda match: chain(
        "" if match["mixed"] is None else "and|", numbers.fraction(match["above"], match["below"])
    ),
    rf"(?P<rank>{_WHOLE})(?i:st|nd|rd|th)\b": lambda match: numbers.ordinal(match["rank"]),
    rf"(?P<many>{_WHOLE})'?s\b": lambda match: [
        *inflect(numbers.whole(match["many"]), numbers.plural),
        *chain(numbers.whole(match["many"]), "seconds|second|s"),
    ],
    rf"{_DAY}(?= (?:{_MONTH})\b)": lambda match: chain(_day(match), "|of"),
    _NUMBER: lambda match: numbers.decimal(match[0]),
    r"(?<=[0-9%])(?:-| - |:)(?=[0-9])": lambda _: ["|to"],
    rf"(?<![^\s(])-(?=[0-9]|{_CURRENCY})": lambda _: ["minus|negative"],
    r"(?<!\.)\.(?=[a-z]{2})": lambda _: ["|dot"],
    r"(?<= )x(?= [0-9])": lambda _: ["x|times|by"],
    r"No\.(?= ?[0-9])": lambda _: ["number|no"],
    r"(?i:uh uh)(?![\w'-])": lambda _: ["|uh-uh"],
    f"[{re.escape(''.join(_SIGNS))}]": lambda match: _SIGNS[match[0]],
}
_LETTERS = r"(?P<word>(?:(?<!\w)')?[^\W0-9]+(?:['-][^\W0-9]+)*'?)"
_READERS = {f"form{n}": reader for n, reader in enumerate(_FORMS.values())}
_TOKEN = re.compile(
    "|".join([*(f"(?P<form{n}>{form})" for n, form in enumerate(_FORMS)), _LETTERS])
)
_IS_DAY, _IS_MONTH = re.compile(_DAY).fullmatch, re.compile(_MONTH).fullmatch


def tokens_of(text: str) -> list[WrittenForm]:
    """Brackets and other punctuation are silent, but the words inside them are kept."""
    text = _tidied(text)
    # A few capitals are an acronym; a sentence of them is just how some corpora write.
    in_capitals = text.isupper() and sum(len(word) > 1 for word in text.split()) > 3
    tokens: list[WrittenForm] = []
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "word":
            readings = _word(match, in_capitals)
        elif tokens and _IS_MONTH(tokens[-1].text) and _IS_DAY(match[0]):
            readings = _day(match)
        else:
            readings = _READERS[str(match.lastgroup)](match)
        tokens.append(WrittenForm(match[0], readings))
    return tokens


def _tidied(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text.translate(_LOOKALIKES))
        text = _ACCENTS.sub("", text).replace("\u2044", "/")
    text = _LETTER_PLURAL.sub(r"\1's", text).replace("_", " ")
    text = _DECIMAL_COMMA.sub(r"\1.", text)
    return _SPACED_RESPONSE.sub(r"\1-", " ".join(text.split()))
