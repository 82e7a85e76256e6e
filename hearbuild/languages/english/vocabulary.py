"""How English words and figures are read aloud.

`word_readings` covers fillers, contractions, abbreviations and letters, and `whole`, `decimal` and
the functions after them cover numbers. Each gives patterns, as `languages/readings.py` defines
them, with the usual reading first.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from hearbuild.languages.readings import Patterns, chain, inflect, table, word_set

_SMALL = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
]
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = {"trillion": 10**12, "billion": 10**9, "million": 10**6, "thousand": 1000, "hundred": 100}
_MOST_DIGITS = 15
_ZERO = "zero|oh|o|nought|naught"
_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_PARTS = {"5": "a half", "25": "a quarter", "75": "three quarters"}
# The unit and its hundredth.
CURRENCIES = {
    "$": ("dollars|dollar", "cents|cent"),
    "€": ("euros|euro", "cents|cent"),
    "£": ("pounds|pound", "pence|p|penny"),
    "¥": ("yen", "sen"),
    "₹": ("rupees|rupee", "paise"),
}

# Hesitations. Whisper writes them or not as it pleases, so they are read as nothing.
_FILLER = re.compile(r"u+h+m*|u+m+|e+r+m+|er|e+h+m*|a+h+|h+m+|mm+")
# These answer yes or no, so they are words, and each is another word.
_RESPONSES = {
    "mm-hmm": re.compile(r"(?:[hu]?m+-?h+m+)(?:-h+m+)*"),
    "mm-mm": re.compile(r"h?m+-m+"),
    "uh-huh": re.compile(r"[ua]h-?huh"),
    "uh-uh": re.compile(r"[hn]?uh-uh"),
}
RESPONSES = frozenset(_RESPONSES)

_WORDS = table(
    """
    ok okay: okay, o k; 'kay: okay|kay|k; alright: all right; yeh: yeah; yup: yep; ah-ha a-ha: aha;
    woah: whoa; err: |err; o'clock: oclock, o clock; percent: percent, per cent;
    nought naught: nought|naught;
    'cause cuz coz: because|cause; cos: cos|because|cause; 'em: them|em; 'bout: about|bout;
    'til 'till til: till|until; 'round: around|round; 'scuse: excuse; 'fraid: afraid;
    gonna: going to; wanna: want to|a; gotta: got to|a; kinda: kind of; sorta: sort of;
    outta: out of; lotta: lot of; oughta: ought to; hafta: have to; lemme: let me; gimme: give me;
    dunno: do not know; gotcha: got you; coulda: could have; shoulda: should have;
    woulda: would have; imma i'ma: i am going to; y'all: you all; y'know: you know; ya: you|ya;
    d'you: do you; c'mon: come on; ma'am: maam|madam; 'tis tis: it is; 'twas twas: it was;
    let's: let us, lets; can't cannot: can not; won't: will not; shan't: shall not; ain't: aint;
    nevertheless: nevertheless, never the less; nonetheless: nonetheless, none the less;
    mr: mister; mrs missis: missus; ms: ms|miz, m s; dr: doctor|drive; st: saint|street;
    prof: professor|prof; jr: junior; sr: senior; capt: captain; lt: lieutenant; sgt: sergeant;
    col: colonel|col; gen: general|gen; gov: governor|gov; sen: senator|sen; rev: reverend|rev;
    rep: rep|representative; hon: honorable|hon; esq: esquire; mt: mount; vs: versus;
    etc etcetera: et cetera; dept: department; ltd: limited; approx: approximately|approx;
    """
)
_UNITS = table(
    """
    hz: hertz; khz: kilohertz; mhz: megahertz; ghz: gigahertz; db: decibels|decibel;
    km: kilometers|kilometer; cm: centimeters|centimeter; kg: kilograms|kilogram|kilos|kilo;
    mg: milligrams|milligram; ml: milliliters|milliliter; kb: kilobytes|kilobyte|kilobits|kilobit;
    mb: megabytes|megabyte|megabits|megabit|megs|meg; gb: gigabytes|gigabyte|gigs|gig;
    tb: terabytes|terabyte; kw: kilowatts|kilowatt; mph: miles per|an hour; ft: feet|foot;
    lb lbs: pounds|pound; oz: ounces|ounce; kph kmh: kilometers per|an hour;
    """
)
# Elsewhere these are letters, words or fillers.
_AFTER_A_NUMBER = table(
    """
    mm: millimeters|millimeter|mil, m m; ms: milliseconds|millisecond; m: meters|meter|million;
    g: grams|gram; k: thousand; bn b: billion; v: volts|volt; w: watts|watt; l: liters|liter;
    s sec secs: seconds|second; min mins: minutes|minute; h hr hrs: hours|hour; p: pence;
    c: cents|cent|celsius|centigrade; f: fahrenheit; x: times|by; am: a m;
    """
)
_CLITICS = table("n't: not; 're: are; 've: have; 'll: will; 'm: am; 'd: would|had; 's: is|has")
_CLITIC = re.compile(rf"(.+?)({'|'.join(_CLITICS)})", re.IGNORECASE)
_ASKING = frozenset({"what", "where", "when", "who", "why", "how"})
_ASKED = {"'d": "|did", "'s": "|does"}
_ROMAN = table(
    """
    II: two, |the second; III: three, |the third; IV: four, |the fourth; V: |the fifth;
    VI: six, |the sixth; VII: seven, |the seventh; VIII: eight, |the eighth; IX: nine, |the ninth;
    XI: eleven, |the eleventh; XII: twelve, |the twelfth; XIII: thirteen, |the thirteenth;
    XIV: fourteen, |the fourteenth; XV: fifteen, |the fifteenth; XVI: sixteen, |the sixteenth;
    """
)
# In capitals among small letters, these are never the common word.
_ONLY_LETTERS = frozenset({"AM", "IT", "US"})
_NO_VOWEL = re.compile(r"[b-df-hj-np-tv-xz]{2,}")
_CASE_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These bound the work on one word.
_MOST_LETTERS = 40
_MOST_PATTERNS = 32

_SPELLINGS = table(
    "cheque: check; cheques: checks; storey: story; storeys: stories; cypher: cipher; gaol: jail"
)
_ISE = re.compile(r"(?<=[a-z]{4})is(?=(?:e|e[dsr]|ers|ing|able|ations?)$)")

# Words that sound otherwise at the end of a longer one: "not ice", "man age", "fat her".
_ENDINGS = word_set(
    "ability able ache age ages ally ant art ate ear eat her here ice ion king led lies lying red"
    " ring son ten ting uses"
)
_NO_COMPOUNDS = word_set(
    "bargain barrow betray breakfast cannon cupboard donkey fortune goodman hottest legend legends"
    " moderate monkey offend offended offending preface present profit proper tendon"
)
_PREFIXES = word_set("by co de e in on re un up x")
_STARTS_NO_WORD = re.compile(r"(?![gkp]n|ps)[b-df-hj-np-rt-xz][b-dfgjkmnpqstvxz]")  # "N best"
_SHORT_COMPOUNDS = word_set(
    "addon alot awhile builtin checkin hifi input into login logon maybe nearby noone onto plugin"
    " redo scifi signin standby today todo tomorrow tonight undo upon upto whereas whereby wifi"
)


@lru_cache(maxsize=1 << 15)
def word_readings(word: str, after_number: bool = False, in_capitals: bool = False) -> Patterns:
    """The ways to read a run of letters, with any apostrophes and hyphens.

    Args:
        after_number: It follows a number, and so may be a unit, as in "5 m".
        in_capitals: The whole text is in capitals, so they show no acronym.
    """
    if len(word) > _MOST_LETTERS:
        return (word.lower().replace("-", " ").replace("'", ""),)
    readings = _readings(word, in_capitals)
    if after_number:
        readings += _AFTER_A_NUMBER.get(word.lower(), [])
    return tuple(dict.fromkeys(readings))[:_MOST_PATTERNS]


def american(word: str) -> str:
    """One spelling for the British and the American word."""
    # An engine's own environment imports this module, and does not have breame.
    from breame.spelling import get_american_spelling

    listed: str = _SPELLINGS[word][0] if word in _SPELLINGS else get_american_spelling(word)
    return _ISE.sub("iz", listed)


def compound(first: str, second: str) -> str | None:
    """These two as one word, unless that would sound otherwise: "be at" is not "beat"."""
    word = first + second
    if min(len(first), len(second)) > 2:
        is_same = first != "the" and second not in _ENDINGS and word not in _NO_COMPOUNDS
    else:
        is_same = (
            word in _SHORT_COMPOUNDS
            or (first in _PREFIXES and len(second) > 3)
            or (second == "up" and len(first) > 2)
            or (len(first) == 1 and len(second) > 2 and bool(_STARTS_NO_WORD.match(word)))
        )
    return american(word) if is_same else None


def plural(word: str) -> str:
    """A word's plural. A letter keeps its apostrophe, or "A's" would be "as"."""
    if len(word) == 1:
        return word + "'s"
    if word.endswith("y") and word[-2] not in "aeiou":
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")


def one_by_one(symbols: Sequence[str]) -> list[str]:
    """Letters or digits in turn, and again with "double" and "triple" for repeats."""
    grouped, at = [], 0
    while at < len(symbols):
        count = next(n for n in (3, 2, 1) if list(symbols[at : at + n]) == [symbols[at]] * n)
        grouped.append(("", "double ", "triple|treble ")[count - 1] + symbols[at])
        at += count
    return list(dict.fromkeys([" ".join(symbols), " ".join(grouped)]))


def _readings(word: str, in_capitals: bool) -> list[str]:
    small = word.lower()
    for response, spelling in _RESPONSES.items():
        if spelling.fullmatch(small):
            return [response, *(_letters(word) if word.isupper() and word.isalpha() else [])]
    if small in _WORDS:
        may_be_letters = word.isalpha() and word[:-1].isupper()  # "DR", "Vs"
        return _WORDS[small] + (_plain(word, in_capitals) if may_be_letters else [])
    if word.startswith("'") or word.endswith("'"):
        bare = _readings(word.strip("'"), in_capitals)
        return bare + _readings(word[:-1] + "g", in_capitals) if small.endswith("in'") else bare
    if "-" in word:
        return _hyphenated(word.split("-"), in_capitals)
    if contraction := _CLITIC.fullmatch(word):
        return _contracted(contraction[1], contraction[2].lower(), in_capitals)
    return _plain(word.replace("'", ""), in_capitals)


def _hyphenated(parts: list[str], in_capitals: bool) -> list[str]:
    readings = [""]
    for part in parts:
        readings = chain(readings, word_readings(part, False, in_capitals))[: _MOST_PATTERNS - 4]
    if all(len(part) == 1 or _FILLER.fullmatch(part.lower()) for part in parts):
        return readings
    return readings + _readings("".join(parts).lower(), in_capitals)


def _contracted(stem: str, clitic: str, in_capitals: bool) -> list[str]:
    stems = [reading for reading in word_readings(stem, False, in_capitals) if reading]
    stems = stems or [stem.lower()]
    verb = _CLITICS[clitic][0] + (_ASKED.get(clitic, "") if stem.lower() in _ASKING else "")
    readings = chain(stems, verb)
    if clitic == "'s":  # A possessive sounds like a plural.
        readings += inflect(stems, plural) + inflect(stems, _with_s)
    return readings


def _with_s(word: str) -> str:
    return word + "s" if len(word) > 1 and not word.endswith("s") else plural(word)


def _plain(word: str, in_capitals: bool) -> list[str]:
    small = word.lower()
    is_acronym = word.isupper() and len(word) > 1
    if _FILLER.fullmatch(small):
        return _letters(word) if is_acronym and not in_capitals else [""]
    others = _UNITS.get(small, []) + _ROMAN.get(word, [])
    if in_capitals:
        return [small, *_letters(word), *others]
    if is_acronym:
        return _letters(word) + ([] if word in _ONLY_LETTERS else [small]) + others
    if word.endswith("s") and (word[:-1].isupper() or _NO_VOWEL.fullmatch(small[:-1])):
        others += inflect(_letters(word[:-1]), plural)
    elif not word[1:].islower() and len(parts := _CASE_PARTS.findall(word)) > 1:  # iPod, PhD
        others += _hyphenated(parts, in_capitals)
    return [small, *(_letters(word) if _NO_VOWEL.fullmatch(small) else []), *others]


def _letters(word: str) -> list[str]:
    return one_by_one(word.lower())


def whole(figures: str) -> list[str]:
    """The ways to read figures as an amount, a year or a code.

    Two digits are no code, so "12" is not "one two".
    """
    if figures.startswith("0"):
        return _digits(figures)
    readings = _cardinal(figures)
    if "," in figures or len(figures) < 3:
        return readings
    if len(figures) <= 4 and (last := int(figures[-2:])):
        readings.append(f"{_spelled(int(figures[:-2]))} {_pair(last)}")
    return readings + _digits(figures)


def decimal(figures: str) -> list[str]:
    """The ways to read any number, with or without decimal points."""
    units, *places = figures.split(".")
    if not places:
        return whole(units)
    if len(places) > 1:  # a version, an address or a date
        return [" point|dot| ".join(whole(part)[0] for part in (units, *places))]
    after, is_zero = places[0], not units.strip("0")
    before = [f"{_ZERO}|"] if is_zero else _cardinal(units)
    readings = chain(before, "point|dot", _digits(after))
    if len(after) == 2 and after[0] != "0":
        readings += chain(before, "point", _spelled(int(after)))
    if is_zero:
        return readings
    if part := _PARTS.get(after.rstrip("0")):
        readings += chain(before, "and", part)
    if len(after) == 2:  # Whisper writes prices and times so
        readings += chain(before, _pair(int(after)) if int(after) else "")
        if len(units) <= 2 and after in ("00", "15", "30", "45"):
            readings += clock(units, after)
    return readings


def ordinal(figures: str) -> list[str]:
    """The ways to read figures as an ordinal: "21" is "twenty first"."""
    return inflect(_cardinal(figures), _ordinal_word)


def clock(hours: str, minutes: str) -> list[str]:
    """The ways to read a time of day: "10:30" is "ten thirty" or "half past ten"."""
    hour, past = int(hours), int(minutes)
    this, following = _spelled(hour), _spelled(hour % 12 + 1)
    stated = f"|{_ZERO} {this}" if hours.startswith("0") else this
    if not past:
        is_24_hour = hour > 12 or hours.startswith("0")
        return [f"{stated} |oclock{'|hundred' if is_24_hour else ''}"]
    readings = [f"{stated} {_pair(past)}"]
    if past == 30:
        readings.append(f"half past| {this}")
    if past <= 30:
        readings += chain(_minutes(past), "past|after", this)
    elif past < 60:
        readings += chain(_minutes(60 - past), "to", following)
    return readings


def fraction(above: str, below: str) -> list[str]:
    """The ways to read two numbers with a slash: a fraction, but also "24/7" and "50/50"."""
    readings = chain(whole(above), ["|over|slash|by", "out of", "divided by"], whole(below))
    if len(above) > 3 or len(below) > 3 or not 0 < int(above) < int(below):
        return readings
    names = {2: ["half"], 4: ["quarter|fourth"]}.get(int(below)) or ordinal(below)
    if int(above) == 1:
        return [*chain("one|a|an", names), *(names if int(below) == 2 else []), *readings]
    return chain(_cardinal(above), inflect(names, lambda name: name + "s")) + readings


def money(sign: str, figures: str, scale: str = "") -> list[str]:
    """The ways to read an amount in the currency of this sign.

    `scale` is the pattern of a word such as "million", which is said before the unit.
    """
    unit, hundredth = CURRENCIES[sign]
    readings = chain(decimal(figures), scale, unit)
    if figures == "1":
        readings += chain("a", scale, unit)
    units, _, cents = figures.partition(".")
    if scale or len(cents) != 2 or not cents.isdigit() or not int(cents):
        return readings
    if not units.strip("0"):
        return [f"{_spelled(int(cents))} {hundredth}", *readings]
    amount = ["one|a"] if units == "1" else _cardinal(units)
    return [
        *chain(amount, unit, "|and", _spelled(int(cents)), f"|{hundredth}"),
        *readings,
        *chain(decimal(figures.removesuffix("0"))[:1], unit),
    ]


def bare_price(figures: str) -> list[str]:
    """A price read without its currency, since Whisper writes "$12.50" for "twelve fifty"."""
    units, _, cents = figures.partition(".")
    is_price = units.strip("0") and len(cents) == 2 and cents.isdigit() and int(cents)
    return chain(_cardinal(units), _pair(int(cents))) if is_price else []


def _spelled(number: int) -> str:
    if number < 20:
        return _SMALL[number]
    if number < 100:
        return _TENS[number // 10 - 2] + (f" {_SMALL[number % 10]}" if number % 10 else "")
    name, size = next(scale for scale in _SCALES.items() if number >= scale[1])
    return f"{_spelled(number // size)} {name}{_remainder(number % size)}"


def _remainder(number: int) -> str:
    return "" if not number else f" {'|and ' if number < 100 else ''}{_spelled(number)}"


def _pair(number: int) -> str:
    """The second half of a year, a time or a price: "oh five", "thirty"."""
    return _spelled(number) if number >= 10 else f"{_ZERO} {_SMALL[number]}"


def _digits(figures: str) -> list[str]:
    return one_by_one([_ZERO if digit == "0" else _SMALL[int(digit)] for digit in figures])


def _cardinal(figures: str) -> list[str]:
    """A whole number as an amount. It may have commas."""
    figures = figures.replace(",", "")
    if len(figures) > _MOST_DIGITS or not (number := int(figures)):
        return _digits(figures)
    usual = _spelled(number)
    # "A 100" is read "a hundred", so the first word may be missing.
    readings = [usual.replace("one", "one|a|", 1) if usual.startswith("one ") else usual]
    if 1000 < number < 10000 and number // 100 % 10:
        readings.append(f"{_spelled(number // 100)} hundred{_remainder(number % 100)}")
    for name, size in _SCALES.items():
        if size > 100 and number * 10 % size == 0 and size < number < 1000 * size and number % size:
            readings += chain(decimal(f"{number // size}.{number * 10 // size % 10}"), name)
        elif size > 1000 and 2 * number == size:
            readings.append(f"half a {name}")
    return readings


def _ordinal_word(word: str) -> str:
    return _ORDINALS.get(word) or (word[:-1] + "ieth" if word.endswith("y") else word + "th")


def _minutes(count: int) -> list[str]:
    return [f"{_spelled(count)} |minutes|minute", *(["|a quarter"] if count == 15 else [])]
