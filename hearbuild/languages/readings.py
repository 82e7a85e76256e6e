"""The ways to read a text aloud, and the fewest word errors between those of two texts.

Readings are written as patterns: words with spaces between them, where `a|b` is either word and
`a|` may be left out. So `one|a hundred and| five` stands for four readings. In a list of patterns,
and among the choices for a word, the first is the usual one. A `Lattice` is a text's readings as a
graph, and `align` compares two of them.

The functions at the end cut a text of any language into pieces and join them again.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

Patterns = Sequence[str]
"""The ways to read something aloud, the usual one first."""


class WrittenForm(NamedTuple):
    """A written word, number or sign."""

    text: str
    readings: Patterns


def chain(*parts: str | Patterns) -> list[str]:
    """Each way of saying the parts one after another."""
    choices = ([part] if isinstance(part, str) else part for part in parts)
    return [" ".join(filter(None, chosen)) for chosen in product(*choices)]


def inflect(patterns: Patterns, change: Callable[[str], str]) -> list[str]:
    """The patterns with their last word changed."""
    split = (pattern.rpartition(" ") for pattern in patterns)
    return [start + gap + "|".join(map(change, last.split("|"))) for start, gap, last in split]


def word_set(text: str) -> frozenset[str]:
    """The space-separated words of a text, as a set."""
    return frozenset(text.split())


def table(text: str) -> dict[str, list[str]]:
    """Parse a table of readings by spelling.

    The entry `mr mister: mister, mr;` gives each of two spellings two readings.
    """
    entries = (entry.split(":") for entry in text.split(";") if entry.strip())
    return {
        spelling: [reading.strip() for reading in readings.split(",")]
        for spellings, readings in entries
        for spelling in spellings.split()
    }


# About a second's work. An utterance needs a few thousand at most.
_MOST_STEPS = 1_000_000

_State = tuple[int, int]  # a node of each lattice
_Missed = tuple[int, "_Missed"] | None  # a linked list, so that paths share it


class _Arc(NamedTuple):
    words: frozenset[str]  # any one of these
    end: int
    token: int


class _Position(NamedTuple):
    words: frozenset[str]
    usual: str
    is_optional: bool


@lru_cache(maxsize=1 << 15)
def _slots(pattern: str, spelling: Callable[[str], str]) -> tuple[_Position, ...]:
    choices = (list(map(spelling, slot.split("|"))) for slot in pattern.split() or [""])
    return tuple(
        _Position(frozenset(filter(None, words)), words[0], "" in words) for words in choices
    )


class Lattice:
    """A text's readings as a graph, in which each path from node 0 to node `end` is one.

    Token n lies between nodes n and n + 1.

    Args:
        spelling: Gives one spelling for a word that has several.
        compound: Gives two words as one, if that is a way to write them.
    """

    def __init__(
        self,
        tokens: Sequence[WrittenForm],
        spelling: Callable[[str], str],
        compound: Callable[[str, str], str | None],
    ) -> None:
        self._compound = compound
        self.end = len(tokens)
        self.edges: list[list[_Arc]] = [[] for _ in range(self.end + 1)]
        self.skips: list[list[int]] = [[] for _ in range(self.end + 1)]
        self.usual: list[tuple[str, int]] = []  # each word of the usual reading, and its token
        for n, token in enumerate(tokens):
            usual = _slots(token.readings[0], spelling)
            self.usual += [(slot.usual, n) for slot in usual if slot.usual]
            shared: dict[tuple[int, _Position], int] = {}  # readings that start alike share nodes
            for pattern in token.readings:
                *first, last = _slots(pattern, spelling)
                node = n
                for slot in first:
                    if (node, slot) not in shared:
                        shared[node, slot] = len(self.edges)
                        self.edges.append([])
                        self.skips.append([])
                        self._link(node, slot, shared[node, slot], n)
                    node = shared[node, slot]
                self._link(node, last, n + 1, n)

    def _link(self, start: int, slot: _Position, end: int, token: int) -> None:
        if slot.words:
            self.edges[start].append(_Arc(slot.words, end, token))
        if slot.is_optional:
            self.skips[start].append(end)

    def compounds(self, node: int) -> list[_Arc]:
        """The arcs from this node that say the next two words as one."""
        return [
            _Arc(frozenset([word]), second.end, first.token)
            for first in self.edges[node]
            for second in self.edges[first.end]
            for start in first.words
            for rest in second.words
            if (word := self._compound(start, rest))
        ]


def align(expected: Lattice, heard: Lattice, open_end: bool) -> tuple[int, list[int]]:
    """The fewest word errors between any two readings, and the expected tokens that have one.

    With `open_end`, whatever is heard after the expected words costs nothing.
    """
    if expected.usual == heard.usual:
        return 0, []
    compounds = lru_cache(maxsize=None)(Lattice.compounds)

    def free_moves(here: int, there: int) -> Iterator[_State]:
        said, got = expected.edges[here], heard.edges[there]
        # Two compounds never match each other: "car seat" is not "cars eat".
        pairs = ((said, got + compounds(heard, there)), (compounds(expected, here), got))
        for ours, theirs in pairs:
            yield from ((a.end, b.end) for a in ours for b in theirs if a.words & b.words)
        yield from ((node, there) for node in expected.skips[here])
        yield from ((here, node) for node in heard.skips[there])

    # Breadth first, with the moves that cost nothing put at the front.
    queue: deque[tuple[int, _State, _Missed]] = deque([(0, (0, 0), None)])
    seen: set[_State] = set()
    steps = 0
    while steps < _MOST_STEPS:
        errors, state, missed = queue.popleft()
        if state in seen:
            continue
        seen.add(state)
        here, there = state
        if here == expected.end and (open_end or there == heard.end):
            return errors, _unlinked(missed)
        queue.extendleft((errors, move, missed) for move in free_moves(here, there))
        onward = [edge.end for edge in heard.edges[there]]
        queue.extend((errors + 1, (here, node), missed) for node in onward)
        for edge in expected.edges[here]:
            wrong = (edge.token, missed)
            queue.extend((errors + 1, (edge.end, node), wrong) for node in (*onward, there))
        steps += (len(expected.edges[here]) + 1) * (len(onward) + 1)
    return _align_usual(expected, heard)


def _unlinked(missed: _Missed) -> list[int]:
    tokens = set()
    while missed:
        token, missed = missed
        tokens.add(token)
    return sorted(tokens)


def _align_usual(expected: Lattice, heard: Lattice) -> tuple[int, list[int]]:
    """Align only the usual readings, for long texts that differ much.

    It may count too many errors, but never too few.
    """
    import jiwer

    said, got = (" ".join(word for word, _ in lattice.usual) for lattice in (expected, heard))
    output = jiwer.process_words(said, got)
    missed = {
        token
        for chunk in output.alignments[0]
        if chunk.type != "equal"
        for _, token in expected.usual[chunk.ref_start_idx : chunk.ref_end_idx]
    }
    return output.substitutions + output.deletions + output.insertions, sorted(missed)


# Chinese characters have no spaces between them. This holds before a text's language is known.
HAN = "\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"

_OPENING = "“‘「『《〈"
_CLOSING = "。，、；：？！”’」』》〉…—·"
_HAS_HAN = re.compile(f"[{HAN}]").search
_PIECE = re.compile(
    rf"""[{_OPENING}]*(?:[{HAN}][{_CLOSING}.,;:?!"'-]*|[^\s{HAN}{_OPENING}]+)|[{_OPENING}]+"""
)
_WIDE = f"[{HAN}。，、；：？！「」『』《》〈〉]"
_GAP = re.compile(rf"(?<={_WIDE}) (?!\[)|(?<!\]) (?={_WIDE})")


def has_characters(text: str) -> bool:
    """Whether the text has a Chinese character."""
    return not text.isascii() and bool(_HAS_HAN(text))


def pieces_of(text: str) -> list[str]:
    """The text cut at spaces and round each Chinese character, with the punctuation left on."""
    return _PIECE.findall(text) if has_characters(text) else text.split()


def joined(pieces: list[str]) -> str:
    """The pieces joined with spaces, but with none beside a Chinese character."""
    text = " ".join(pieces)
    return _GAP.sub("", text) if has_characters(text) else text
