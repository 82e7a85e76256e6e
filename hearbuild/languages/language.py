"""What a language is. The defaults suit one that is written with spaces, in an alphabet."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hearbuild.audio.announcements import announcement, chime
from hearbuild.audio.io import RATE, Samples, decode_flac
from hearbuild.languages.readings import Lattice, Patterns, WrittenForm, align
from hearbuild.plugins import Extension
from hearbuild.timeline import UNINTELLIGIBLE

WORD = re.compile(r"\w+(?:['-]\w+)*-?")
ANNOUNCEMENT_SECONDS = 6
"""A file of announcements has one at each multiple of this, and digital silence between them."""

_CLOSERS = "\"')”’»」』"
_PUNCTUATION = _CLOSERS + "(“‘«¿¡.,;:?!…،؛؟"
# A whole sentence has at most so many fillers, cut-off words and repeats.
_MOST_STUMBLES, _MOST_SHARE_STUMBLED = 3, 0.2
_SPARE_TOKENS = 8  # that Whisper may write beyond the expected text
_MOST_DIGITS = 15  # a longer number is only read digit by digit
_TOKEN = re.compile(r"[0-9]+|[^\W0-9_]+|\S")
_VOWELS = re.compile("[aeiouy]+")


class Comparison(NamedTuple):
    """How a transcript differs from the text that was expected."""

    errors: int  # words substituted, left out or added
    words: int  # in the usual reading of the expected text
    missed: dict[int, str]  # the expected words that were not heard, by position

    @property
    def rate(self) -> float:
        """The word error rate."""
        return self.errors / max(self.words, 1)


class Instructions(NamedTuple):
    """What `evaluate` and the exports put round a question.

    The reader of replies knows how the shipped ones start and end, so as to pass over an echo.
    """

    clip: str = "The audio is a conversation."
    clip_and_reference: str = "The audio is a conversation, then a reference voice."
    clip_and_voices: str = (
        "The audio is a conversation, then five voices, each after its letter, A to E."
    )
    no_audio: str = (
        "You cannot hear the audio. These are its words, with one utterance on each line:"
    )
    options: str = "Options:"
    ask_for_letter: str = 'Reply with the letter of the right option as JSON, like {"Answer": "A"}.'
    ask_for_transcript: str = (
        "Transcribe the conversation, numbering the speakers as they appear. Then answer."
    )
    ask_for_reasoning: str = (
        "Transcribe the conversation, numbering the speakers as they first appear. Then reason, "
        "and answer with the letter of the right option in place of X. Reply in this form:"
    )


class Language(Extension):
    """All that the stages need to know of a language.

    A subclass sets each attribute that has no default. Its words are as `fold` gives them.
    """

    kind = "language"

    name: str
    """Its ISO 639-1 code, which is the value of the `language` setting."""
    title: str
    """Its name in English."""
    codes: Mapping[str, str] = {}
    """What `whisper` or an engine calls it, where that is not `name`."""
    sound_check: str
    """An everyday sentence of about four seconds, which an engine must say before any take."""

    direction = "ltr"
    """Or `rtl`, for the review page."""
    word_gap = " "
    full_stops = ".?!"
    """Each mark that ends a sentence, the plain one first."""
    question_marks, commas = frozenset("?"), frozenset(",")
    fillers: frozenset[str]
    """Sounds that fill a pause, such as "um"."""
    acknowledgements: frozenset[str]
    """With fillers, these make up a backchannel."""
    function_words: frozenset[str]
    """Too slight to be counted by ear, or to show a topic."""
    left_hanging: frozenset[str] = frozenset()
    """No whole sentence ends in one."""
    subordinates: frozenset[str] = frozenset()
    """In one breath with the line before, these go on with its sentence, however punctuated."""
    joins: frozenset[str] = frozenset()
    """So do these, if that line is no whole sentence."""
    connectives: frozenset[str] = frozenset()
    """A reader takes a line that opens with one for the last speaker's."""
    replies: frozenset[str] = frozenset()
    """And one that opens with one of these, or with an acknowledgement, for another's."""
    persons: Mapping[str, frozenset[str]] = {}
    """The pronouns for `I`, `you` and `we`, whose use may mark a speaker."""
    paces = (2.2, 4.2)
    """The fewest and most words a second to which an engine's speech can be stretched."""

    wordings: Path
    """A file like those of `questions.wordings`, with every task."""
    ordinals: Sequence[str]
    """What `{order}` stands for, from the first to the fifth."""
    ranks: Sequence[str]
    """What `{nth}` stands for, from the longest to the fifth longest."""
    range_option: str
    """With `{start}` and `{end}`, in seconds."""
    voice_option: str
    """With `{letter}`."""
    quotation_marks = ('"', '"')
    instructions = Instructions()
    """Those of a plug-in's language stay English, since an export loads no plug-in."""
    announcements: Mapping[str, str] = {}
    """What a shipped language's `announcements.flac` says, by name."""

    hesitations: frozenset[str] = frozenset()
    """Whisper writes them or not as it pleases, so they cost no word error."""
    hums: frozenset[str] = frozenset()
    """Hummed answers. They are words, but a text of nothing else cannot be checked."""
    signs: Mapping[str, Patterns] = {}
    """How each sign that is spoken is read. Any other is punctuation."""
    characters_a_token = 2.0
    """The fewest that one of Whisper's tokens usually holds."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.title

    def code_for(self, model: str) -> str:
        """What `whisper`, or the engine of this name, calls the language."""
        return self.codes.get(model, self.name)

    # How its text divides into words.

    def fold(self, text: str) -> str:
        """The text in one form for all the ways to write the same word, such as in lower case."""
        return unicodedata.normalize("NFKC", text).lower()

    def words_of(self, text: str) -> list[str]:
        """The text's words, folded and without punctuation. A cut-off word keeps its hyphen."""
        return WORD.findall(self.fold(text.replace(UNINTELLIGIBLE, " ")))

    @property
    def unstressed(self) -> frozenset[str]:
        """The function words, fillers and acknowledgements together."""
        return _unstressed(self)

    def only_acknowledges(self, said: list[str]) -> bool:
        """Whether an utterance is a backchannel, given its words besides fillers."""
        return self.acknowledgements.issuperset(said)

    # What a whole sentence is. `questions/transcript.py` adds what the pauses say.

    def has_full_stop(self, text: str) -> bool:
        """Whether the text ends as a sentence does. An ellipsis does not count."""
        closed = text.rstrip(_CLOSERS)
        return closed.endswith(tuple(self.full_stops)) and not closed.endswith("..")

    def hangs(self, word: str) -> bool:
        """Whether a sentence that ends in this word is unfinished."""
        return word in self.left_hanging or word.endswith("-")

    def shows_a_clause(self, said: list[str]) -> bool:
        """Whether these words have a sign of a subject or a verb."""
        return True

    def stands_alone(self, said: list[str], is_statement: bool) -> bool:
        """Whether these words lean on no other sentence.

        `is_statement` is true only where punctuation shows that they are no question.
        """
        return True

    def breaks_off(self, text: str, spoken: list[str]) -> bool:
        """Whether the speaker gave up on the sentence, given its text and all its words.

        Transcribers put a full stop there too, so punctuation cannot tell.
        """
        return self.hangs(spoken[-1]) or spoken[-1] in self.fillers

    def is_fluent(self, text: str, spoken: list[str]) -> bool:
        """Whether the utterance is finished and has few stumbles, given its text and its words."""
        if not spoken or self.breaks_off(text, spoken):
            return False
        said = [word for word in spoken if word not in self.fillers and not word.endswith("-")]
        repeats = sum(one == other for one, other in pairwise(said))
        repeats += 2 * sum(said[n : n + 2] == said[n + 2 : n + 4] for n in range(len(said) - 3))
        stumbles = len(spoken) - len(said) + repeats
        return stumbles <= min(_MOST_STUMBLES, _MOST_SHARE_STUMBLED * len(spoken))

    # Which phrases can be counted by ear.

    def reads_well(self, phrase: list[str]) -> bool:
        """Whether this word, or pair of words, is worth asking about."""
        return all(w.isalpha() and len(w) > 3 and w not in self.unstressed for w in phrase)

    def as_written(self, phrase: str, texts: list[str]) -> str | None:
        """The folded phrase as the first of `texts` spells it, or None if punctuation parts it."""
        written = texts[0].split()
        for first in range(len(written)):
            run = " ".join(written[first : first + phrase.count(" ") + 1])
            run = run.strip(_PUNCTUATION).lower()
            if self.fold(run) == phrase:
                return run
        return None

    def spelled_out(self, said: Sequence[str]) -> str:
        """The words in one line, alike where they sound alike."""
        return " ".join(said).replace("-", " ")

    def near_forms(self, spelled: str) -> str:
        """A pattern for this `spelled_out` phrase: as it is, inflected, cut off or compounded."""
        forms = []
        for word in spelled.split():
            # A long word may sit inside a compound; any word may be cut off after three letters.
            opening = "" if len(word) > 3 else r"\b"
            stumps = [re.escape(word[:length]) + r"\b" for length in range(3, len(word))]
            forms.append(rf"{opening}(?:{'|'.join([re.escape(self.root(word)), *stumps])})\S*")
        return r"\s*".join(forms)

    def root(self, word: str) -> str:
        """The start that a word's inflections share."""
        return word[: max(4, len(word) - 3)]

    # Its questions.

    def closing_quote(self, text: str) -> str:
        """The text in quotation marks, to end a sentence.

        An unfinished quote gets a full stop, so that it does not run on into the next sentence.
        """
        opening, closing = self.quotation_marks
        stop = "" if text.endswith(tuple(self.full_stops)) else self.full_stops[0]
        return f"{opening}{text}{closing}{stop}"

    def announcement(self, name: str) -> Samples:
        """The audio that introduces a voice sample: an option's letter, or a sentence.

        A language without its own has a chime for a sentence, and the English letters.
        """
        if name in self.announcements:
            recorded = _announcements_in(self.wordings.with_name("announcements.flac"))
            return recorded[list(self.announcements).index(name)]
        return announcement(name) if len(name) == 1 else chime()

    # How two texts compare as speech. See docs/how-it-works.md.

    def tokens_of(self, text: str) -> list[WrittenForm]:
        """The text's words, numbers and signs, each with the ways to read it aloud."""
        read = ((each, self.readings_of(each)) for each in _TOKEN.findall(self.fold(text)))
        return [WrittenForm(each, readings) for each, readings in read if readings]

    def readings_of(self, written: str) -> Patterns:
        """The ways to read a folded word, number or sign aloud. Punctuation has none."""
        if written in self.hesitations:
            return [""]
        if written.isascii() and written.isdigit():
            return self.number_readings(written)
        is_said = unicodedata.category(written[0])[0] in "LMN"  # a letter, vowel sign or numeral
        return [written] if is_said else self.signs.get(written, ())

    def number_readings(self, figures: str) -> list[str]:
        """The ways to read a whole number: as an amount, and from three digits on one by one."""
        one_by_one = " ".join(self.spelled(int(digit)) for digit in figures)
        if figures.startswith("0") or len(figures) > _MOST_DIGITS:
            return [one_by_one]
        amount = self.spelled(int(figures))
        return [amount, one_by_one] if len(figures) > 2 else [amount]

    def spelled(self, number: int) -> str:
        """The number in folded words, as a pattern."""
        from num2words import CONVERTER_CLASSES, num2words

        said = num2words(number, lang=self.name) if self.name in CONVERTER_CLASSES else str(number)
        return " ".join(re.findall(r"\w+", self.fold(said)))

    def spelling(self, word: str) -> str:
        """One spelling for a word of a reading that has several."""
        return word

    def compound(self, first: str, second: str) -> str | None:
        """These two words as one, if that is a way to write them."""
        return None

    def compare(self, expected: str, heard: str, open_end: bool = False) -> Comparison:
        """Count the word errors in `heard`, as speech: "10:30" matches "ten thirty".

        Each text is expanded to every way of reading it aloud, and the two nearest are compared.
        With `open_end`, whatever is heard after the expected words costs nothing.
        """
        tokens = self.tokens_of(expected)
        reference = self._lattice(tokens)
        errors, missed = align(reference, self._lattice(self.tokens_of(heard)), open_end)
        return Comparison(errors, len(reference.usual), {n: tokens[n].text.lower() for n in missed})

    def usual_words(self, text: str) -> list[str]:
        """The words of the text's usual reading, in lower case."""
        return [word for word, _ in self._lattice(self.tokens_of(text)).usual]

    def _lattice(self, tokens: list[WrittenForm]) -> Lattice:
        return Lattice(tokens, self.spelling, self.compound)

    def has_words(self, text: str) -> bool:
        """Whether the text has more than hesitations and hums, which Whisper often leaves out."""
        return not self.hums.issuperset(self.usual_words(text))

    def tokens_for(self, text: str) -> int:
        """How many tokens Whisper needs to write the text. It is told nothing else of it."""
        return int(len(text) // self.characters_a_token) + _SPARE_TOKENS

    def syllables(self, word: str) -> int:
        """How many syllables a word of a reading has, going by its vowels. It has at least one."""
        plain = unicodedata.normalize("NFD", word).encode("ascii", "ignore").decode()
        return len(_VOWELS.findall(plain)) or 1

    def letters(self, word: str) -> int:
        """How many English letters would take as long to say as this word of a reading."""
        return len(word)


@cache
def _unstressed(language: Language) -> frozenset[str]:
    return language.function_words | language.fillers | language.acknowledgements


@cache
def _announcements_in(file: Path) -> list[Samples]:
    samples, step = decode_flac(file.read_bytes()), ANNOUNCEMENT_SECONDS * RATE
    return [np.trim_zeros(samples[at : at + step], "b") for at in range(0, len(samples), step)]
