"""English."""

import re
from collections.abc import Sequence
from pathlib import Path

from hearbuild.audio.announcements import ANNOUNCEMENTS, announcement
from hearbuild.audio.io import Samples
from hearbuild.languages.english import readings, vocabulary, words
from hearbuild.languages.language import WORD, Language
from hearbuild.languages.patterns import WrittenForm, word_set
from hearbuild.timeline import UNINTELLIGIBLE

_SILENT_E = re.compile(r"(?<=[^aeiouy])(?<![^aeiouy]l)(?:e|(?<![cghsxz])es|(?<![dt])ed)$")


class English(Language):
    name, title = "en", "English"
    sound_check = "Please put the green folder back on the table before you leave."

    fillers, acknowledgements = words.FILLERS, words.ACKNOWLEDGEMENTS
    function_words, left_hanging = words.FUNCTION_WORDS, words.LEFT_HANGING
    subordinates, joins = words.SUBORDINATES, words.JOINS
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
        rest = words.ASIDES.sub("", " ".join(said)).split()
        return any(word in words.SHOWS_A_CLAUSE or "'" in word for word in rest)

    def stands_alone(self, said: list[str], is_statement: bool) -> bool:
        """An afterthought, such as "To fill in the cube.", gets a capital and a full stop too."""
        if words.PURPOSE.match(" ".join(said)):
            return False
        opener = next((word for word in said if word not in words.LEADS_IN), "")
        if opener in words.RELATIVES:
            return not is_statement
        is_participle = opener.endswith("ing") and not opener.endswith("thing")
        if is_participle or opener in words.OPENS_A_PHRASE:
            return self.shows_a_clause(said)
        return True

    def breaks_off(self, text: str, spoken: list[str]) -> bool:
        last, is_set_off = spoken[-1], text.rpartition(" ")[0].endswith(",")
        return (
            super().breaks_off(text, spoken)
            or (last == "so" and words.TAKE_SO.isdisjoint(spoken[-2:-1]))
            or (last in words.TRAILS_OFF and not is_set_off)
            or not words.STARTERS.isdisjoint(map(str.lower, words.INNER_CAPITAL.findall(text)))
        )

    def reads_well(self, phrase: list[str]) -> bool:
        if any(not word.replace("'", "").isalpha() or word in self.fillers for word in phrase):
            return False
        first, last = phrase[0], phrase[-1]
        if len(phrase) == 1:
            return len(first) > 3 and first not in words.HOMOPHONES and first not in words.HALVES
        if first in self.unstressed and first not in ("i", "we", "you"):
            return False
        return last not in words.DANGLING and all(len(word) > 1 or word in "ai" for word in phrase)

    def as_written(self, phrase: str, texts: list[str]) -> str | None:
        """With the capitals that it always has ("I think", "LCD"); None if punctuation parts it."""
        spellings = []
        for text in texts:
            start = text.lower().find(phrase)
            if start < 0:
                return None
            spellings.append(text[start : start + len(phrase)])
        return max(spellings) if max(spellings).lower() == phrase else phrase

    def spelled_out(self, said: Sequence[str]) -> str:
        return " ".join(map(words.RUN_TOGETHER.get, said, said)).replace("-", " ")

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
        return readings.tokens_of(text)

    def spelling(self, word: str) -> str:
        return vocabulary.american(word)

    def compound(self, first: str, second: str) -> str | None:
        return vocabulary.compound(first, second)

    def syllables(self, word: str) -> int:
        return super().syllables(_SILENT_E.sub("", word))


ENGLISH = English()
