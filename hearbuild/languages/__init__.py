"""The table of languages, and all that a plug-in needs to add one. See docs/corpora.md."""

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
    """By its code, such as `zh`. What states no language is English."""
    language = LANGUAGES.find(name or ENGLISH.name, plugins)
    if lacking := [each for each in Language.__annotations__ if not hasattr(language, each)]:
        raise InputError(f"The language {name}: give it {', '.join(lacking)}.")
    return language


def recorded_language(name: str | None) -> Language:
    """That of a row. It loads no plug-in, so a plug-in's is known only by its name."""
    return LANGUAGES.shipped.get(name or ENGLISH.name) or _Unloaded(str(name))


class _Unloaded(Language):
    """Enough to audit, balance and review rows, and not to answer them."""

    fillers = acknowledgements = function_words = frozenset()

    def __init__(self, name: str) -> None:
        self.name = self.title = name
