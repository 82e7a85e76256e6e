"""The table of languages, and all that a plug-in needs to add one. See docs/extend.md.

Start at `language.py`, which lists all that the stages need to know of a language. Each shipped one
is a folder with its subclass and its `wordings.yaml`. `readings.py` compares two texts as speech,
for the word gate.
"""

from collections.abc import Sequence

from hearbuild.errors import InputError
from hearbuild.languages.arabic import ARABIC
from hearbuild.languages.english import ENGLISH
from hearbuild.languages.language import Language
from hearbuild.languages.mandarin import MANDARIN
from hearbuild.languages.readings import word_set
from hearbuild.languages.spanish import SPANISH
from hearbuild.plugins import Table

__all__ = ["ENGLISH", "LANGUAGES", "Language", "find_language", "recorded_language", "word_set"]

LANGUAGES = Table(Language, [ENGLISH, ARABIC, SPANISH, MANDARIN])


def find_language(name: str | None, plugins: Sequence[str] = ()) -> Language:
    """The language with this code, such as `zh`: a shipped one or a plug-in's. None is English."""
    language = LANGUAGES.find(name or ENGLISH.name, plugins)
    if lacking := [each for each in Language.__annotations__ if not hasattr(language, each)]:
        raise InputError(f"The language {name}: give it {', '.join(lacking)}.")
    return language


def recorded_language(name: str | None) -> Language:
    """The language that a row names. No plug-in is loaded, so a plug-in's has only its name."""
    return LANGUAGES.shipped.get(name or ENGLISH.name) or _Unloaded(str(name))


class _Unloaded(Language):
    """A plug-in's language without the plug-in: enough to audit and review, but not to answer."""

    fillers = acknowledgements = function_words = frozenset()

    def __init__(self, name: str) -> None:
        self.name = self.title = name
