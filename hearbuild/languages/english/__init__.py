"""English: which lines are whole sentences, and how a text is cut into tokens to be read aloud.

`vocabulary.py` has the readings of each word and number.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

from hearbuild.audio.announcements import ANNOUNCEMENTS, announcement
from hearbuild.audio.io import Samples
from hearbuild.languages.english import vocabulary
from hearbuild.languages.language import WORD, Language
from hearbuild.languages.readings import Patterns, WrittenForm, chain, inflect, table, word_set
from hearbuild.timeline import UNINTELLIGIBLE

# The words that decide what is a backchannel, a phrase to count, or a whole sentence.
_FILLERS = word_set(
    "ah ahem eh ehm er erm hm hmm hmmm huh mhm mm mmm mm-hm mm-hmm mm-mm oh ooh uh uh-huh uh-uh uhh"
    " uhm um umm"
)
_ACKNOWLEDGEMENTS = word_set("alright aye kay ok okay right sure yeah yeh yep yes yup")
_FUNCTION_WORDS = word_set(
    "a about all also am an and any are aren't as at be because been being but by can can't cause"
    " could did didn't do does doesn't don't for from get go going gonna got had has have he he's"
    " her here him his how i i'd i'll i'm i've if in into is isn't it it'd it'll it's its just let"
    " let's like me might my no not now of off on one or our out she should so some than that"
    " that's the their them then there there's these they they'd they'll they're they've this"
    " those to too two up us very wanna was wasn't we we'd we'll we're we've well were what what's"
    " when where which who why will with won't would wouldn't you you'd you'll you're you've your"
)

# Alone, each sounds like another word; only its spelling would settle the count.
_HOMOPHONES = word_set(
    "board bored buy bye cell eight four hear hole hour knew know meat meet new peace piece plain"
    " plane read red sale sail sea see seen facts sell row site son sum sun wait way wear weak"
    " weather week weigh weight whether whole won wood write"
)
# Alone, each reads as half of a set phrase, such as "sort of".
_HALVES = word_set("kind mean sort")
_RUN_TOGETHER = {
    "dunno": "don't know",
    "gonna": "going to",
    "gotta": "got to",
    "kinda": "kind of",
    "sorta": "sort of",
    "wanna": "want to",
    "y'know": "you know",
    "ya": "you",
}
# A pair of words that ends in one of these is no phrase to count.
_DANGLING = word_set("a an and as but if in is it or so that the then to we you i")

_LEFT_HANGING = word_set(
    "a an and as because but cause 'cause cuz i i'd i'll i'm i've if it'll it's its my or our than"
    " that's the their there's they they're we we'll we're we've which you're your"
)
# These end a sentence only after a comma: "We can do that, yeah."
_TRAILS_OFF = (_FILLERS | _ACKNOWLEDGEMENTS) - word_set("alright ok okay right sure yes")
_SUBORDINATES = word_set("because cause cuz especially like or rather such than whereas which")
_JOINS = word_set("and but so then")
# These open a phrase, which is no sentence without a subject or a verb.
_OPENS_A_PHRASE = word_set("about at by for from in into like of on than to with within without")
_SHOWS_A_CLAUSE = word_set(
    "am are be can come comes could did do does get gets give go goes got had has have he i is it"
    " keep let look looks make makes may means might must need needs put said says see seems she"
    " should sounds take takes they think try use want wants was we went were will works would you"
)
# These open a question, or else a clause that leans on another.
_RELATIVES = word_set("where whereas which who")
_LEADS_IN = _JOINS | _ACKNOWLEDGEMENTS | word_set("also especially even just maybe not or well")
_ASIDES = re.compile(r"\b(you know|i mean|i guess|(on|of|in|with|for|to) (it|you))\b")
_PURPOSE = re.compile(r"(and )?(so|such) that (i|it|such|the|there|they|we|you)\b")
# After these, "so" may end a sentence: "I think so."
_TAKE_SO = word_set("believe do guess hope if not or say suppose think")
# With a capital and no full stop before it, one of these starts afresh: "We go to the Is it on?"
_STARTERS = (_FUNCTION_WORDS | _FILLERS | _ACKNOWLEDGEMENTS) - word_set("a i i'd i'll i'm i've")
_INNER_CAPITAL = re.compile(r"(?<=[\w,-]) ([A-Z][a-z']*)\b")

# For cutting a text into words, numbers and signs, each with the ways to read it aloud.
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
) | {sign: [unit] for sign, (unit, _) in vocabulary.CURRENCIES.items()}
_SCALES = table(
    "k thousand: thousand|k; m million: million; b bn billion: billion; trillion: trillion"
)
_CURRENCY_NAMES = {"dollar": "$", "euro": "€", "pound": "£"}

_WHOLE = r"(?:[0-9]{1,3}(?:,[0-9]{3}(?![0-9])){1,5}|[0-9]{1,30})"
_NUMBER = rf"(?:{_WHOLE}(?:\.[0-9]{{1,30}}){{0,3}}|(?<![\w.])\.[0-9]{{1,30}})"
_CURRENCY = f"[{''.join(vocabulary.CURRENCIES)}]"
_SCALE = f"(?ai:{'|'.join(_SCALES)})"
_RANGE_GOES_ON = re.compile(rf",? (?:to |or |and )?{_CURRENCY}")
_MONTH = "(?:Jan|Febr)uary|March|April|May|June|July|August|(?:Septem|Octo|Novem|Decem)ber"
_DAY = r"[1-3]?[0-9](?![\w:%]|[.,][0-9])"
_Match = re.Match[str]

_SILENT_E = re.compile(r"(?<=[^aeiouy])(?<![^aeiouy]l)(?:e|(?<![cghsxz])es|(?<![dt])ed)$")


class English(Language):
    """It has rules of its own for most steps, since meeting transcripts are full of fragments."""

    name, title = "en", "English"
    sound_check = "Please put the green folder back on the table before you leave."

    fillers, acknowledgements = _FILLERS, _ACKNOWLEDGEMENTS
    function_words, left_hanging = _FUNCTION_WORDS, _LEFT_HANGING
    subordinates, joins = _SUBORDINATES, _JOINS
    connectives = word_set("and because but cause or so then which")
    replies = word_set("no oh well")
    persons = {
        "I": word_set("i i'm i'll i've my"),
        "you": word_set("you you're your"),
        "we": word_set("we we're we'll we've our"),
    }

    wordings = Path(__file__).with_name("wordings.yaml")
    ordinals = ("first", "second", "third", "fourth", "fifth")
    ranks = ("", "second ", "third ", "fourth ", "fifth ")
    range_option, voice_option = "{start} to {end} seconds", "Voice {letter}"
    announcements = ANNOUNCEMENTS

    hums = vocabulary.RESPONSES
    characters_a_token = 3  # most words have about 4, and names and signs fewer

    def words_of(self, text: str) -> list[str]:
        return WORD.findall(text.replace(UNINTELLIGIBLE, " ").replace("\u2019", "'").lower())

    def only_acknowledges(self, said: list[str]) -> bool:
        if len(said) > 1 and "all" in said:
            said = " ".join(said).replace("all right", "alright").split()
        return self.acknowledgements.issuperset(said)

    def shows_a_clause(self, said: list[str]) -> bool:
        rest = _ASIDES.sub("", " ".join(said)).split()
        return any(word in _SHOWS_A_CLAUSE or "'" in word for word in rest)

    def stands_alone(self, said: list[str], is_statement: bool) -> bool:
        """False for an afterthought, such as "To fill in the cube.", despite its full stop."""
        if _PURPOSE.match(" ".join(said)):
            return False
        opener = next((word for word in said if word not in _LEADS_IN), "")
        if opener in _RELATIVES:
            return not is_statement
        is_participle = opener.endswith("ing") and not opener.endswith("thing")
        if is_participle or opener in _OPENS_A_PHRASE:
            return self.shows_a_clause(said)
        return True

    def breaks_off(self, text: str, spoken: list[str]) -> bool:
        last, is_set_off = spoken[-1], text.rpartition(" ")[0].endswith(",")
        return (
            super().breaks_off(text, spoken)
            or (last == "so" and _TAKE_SO.isdisjoint(spoken[-2:-1]))
            or (last in _TRAILS_OFF and not is_set_off)
            or not _STARTERS.isdisjoint(map(str.lower, _INNER_CAPITAL.findall(text)))
        )

    def reads_well(self, phrase: list[str]) -> bool:
        if any(not word.replace("'", "").isalpha() or word in self.fillers for word in phrase):
            return False
        first, last = phrase[0], phrase[-1]
        if len(phrase) == 1:
            return len(first) > 3 and first not in _HOMOPHONES and first not in _HALVES
        if first in self.unstressed and first not in ("i", "we", "you"):
            return False
        return last not in _DANGLING and all(len(word) > 1 or word in "ai" for word in phrase)

    def as_written(self, phrase: str, texts: list[str]) -> str | None:
        """The phrase with the capitals that it always has, as in "I think" or "LCD"."""
        spellings = []
        for text in texts:
            start = text.lower().find(phrase)
            if start < 0:
                return None
            spellings.append(text[start : start + len(phrase)])
        return max(spellings) if max(spellings).lower() == phrase else phrase

    def spelled_out(self, said: Sequence[str]) -> str:
        return " ".join(map(_RUN_TOGETHER.get, said, said)).replace("-", " ")

    def root(self, word: str) -> str:
        if word in ("use", "used", "uses", "using"):
            return "us"
        for ending in ("'s", "ies", "ing", "ed", "es", "ly", "s", "e", "y"):
            if word.endswith(ending) and len(word) - len(ending) >= 3:
                return word.removesuffix(ending)
        return word

    def announcement(self, name: str) -> Samples:
        return announcement(name)

    def tokens_of(self, text: str) -> list[WrittenForm]:
        """The text's tokens. Brackets are silent, but the words inside them are kept."""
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

    def spelling(self, word: str) -> str:
        return vocabulary.american(word)

    def compound(self, first: str, second: str) -> str | None:
        return vocabulary.compound(first, second)

    def syllables(self, word: str) -> int:
        return super().syllables(_SILENT_E.sub("", word))


def _tidied(text: str) -> str:
    """The text without accents, look-alike signs or the corpora's ways of spelling out letters."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text.translate(_LOOKALIKES))
        text = _ACCENTS.sub("", text).replace("\u2044", "/")
    text = _LETTER_PLURAL.sub(r"\1's", text).replace("_", " ")
    text = _DECIMAL_COMMA.sub(r"\1.", text)
    return _SPACED_RESPONSE.sub(r"\1-", " ".join(text.split()))


def _money(match: _Match) -> Patterns:
    sign, amount, scale = match["sign"], match["amount"], match["scale"]
    readings = vocabulary.money(sign, amount, _scale(scale))
    readings += [] if scale else vocabulary.bare_price(amount)
    if _RANGE_GOES_ON.match(match.string, match.end()):  # "$5 to $9": five to nine dollars
        readings += vocabulary.decimal(amount)
    return readings


def _money_range(match: _Match) -> Patterns:
    """The readings of a range of prices, such as "$5-9"."""
    highest = vocabulary.money(match["shared"], match["highest"], _scale(match["scales"]))
    return chain(vocabulary.decimal(match["lowest"])[:3], "to|", highest)


def _scale(word: str | None) -> str:
    return _SCALES[word.lower()][0] if word else ""


def _named_money(match: _Match) -> Patterns:
    """The readings of "12.50 euros", which Whisper writes for "twelve euros fifty" too."""
    name = match["name"].lower()
    return vocabulary.money(_CURRENCY_NAMES.get(name, name), match["price"])


def _day(match: _Match) -> Patterns:
    return vocabulary.whole(match[0]) + chain("|the", vocabulary.ordinal(match[0]))


def _word(match: _Match, in_capitals: bool) -> Patterns:
    before = match.string[max(0, match.start() - 2) : match.start()]
    after_number = before.rstrip(" -")[-1:].isdigit() or "°" in before
    return vocabulary.word_readings(match[0], after_number, in_capitals)


# The first that matches at a place is taken. What none matches is punctuation.
_FORMS: dict[str, Callable[[_Match], Patterns]] = {
    rf"(?P<shared>{_CURRENCY})(?P<lowest>{_NUMBER})-{_CURRENCY}?(?P<highest>{_NUMBER})"
    rf"(?: ?(?P<scales>{_SCALE})\b)?": _money_range,
    rf"(?P<sign>{_CURRENCY}) ?(?P<amount>{_NUMBER})(?: ?(?P<scale>{_SCALE})\b)?": _money,
    rf"(?P<price>{_WHOLE}\.[0-9]{{2}}) ?(?P<name>{_CURRENCY}|(?ai:{'|'.join(_CURRENCY_NAMES)}))"
    r"s?(?!\w)": _named_money,
    r"(?P<hours>[0-9]{1,2}):(?P<minutes>[0-9]{2})(?![0-9])": lambda match: vocabulary.clock(
        match["hours"], match["minutes"]
    ),
    r"(?P<mixed>(?<=[0-9] ))?(?P<above>[0-9]{1,4})/(?P<below>[0-9]{1,4})(?![0-9]|\.[0-9])"
    r"(?:(?:rd|th)s?\b)?": lambda match: chain(
        "" if match["mixed"] is None else "and|",
        vocabulary.fraction(match["above"], match["below"]),
    ),
    rf"(?P<rank>{_WHOLE})(?i:st|nd|rd|th)\b": lambda match: vocabulary.ordinal(match["rank"]),
    rf"(?P<many>{_WHOLE})'?s\b": lambda match: [
        *inflect(vocabulary.whole(match["many"]), vocabulary.plural),
        *chain(vocabulary.whole(match["many"]), "seconds|second|s"),
    ],
    rf"{_DAY}(?= (?:{_MONTH})\b)": lambda match: chain(_day(match), "|of"),
    _NUMBER: lambda match: vocabulary.decimal(match[0]),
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

ENGLISH = English()
