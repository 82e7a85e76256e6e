"""Find the Spy: players give their names, and then clues. One has another word."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, permutations
from random import Random
from typing import Any, NamedTuple

from hearbuild.storage.hashing import digest, rng_for
from hearbuild.transfer.script import CastScripts, Script, ScriptLine, chunks, shipped_texts


class _Game(NamedTuple):
    words: tuple[str, ...]  # in alphabetical order, which does not tell the spy's
    common_clues: tuple[str, ...]
    spy_clue: str

    @property
    def key(self) -> str:
        return digest(self.words, self.common_clues, self.spy_clue)


def fts_scripts(seed: int, items_per_cast: int, players: range) -> list[CastScripts]:
    """Every possible game once, for each number of `players`, grouped by cast.

    A game is a set of clues: other names or another order would not make a new item.
    """
    texts, ranked = _texts(), []
    for count in players:
        rng = rng_for(seed, "fts", count)
        games = list(_games(texts["pairs"], count))
        rng.shuffle(games)
        for number, chunk in enumerate(chunks(games, items_per_cast)):
            names = rng.sample(texts["names"], count)
            greetings = [rng.choice(texts["introductions"]).format(name=name) for name in names]
            scripts = tuple(_script(each, names, greetings, rng) for each in chunk)
            # The sizes take turns, so that a small build has them all.
            ranked.append((number + rng.random(), CastScripts(count, scripts)))
    return [group for _, group in sorted(ranked)]


def rewordings(script: Script, index: int) -> Iterator[Script]:
    """Yields the game with another introduction, or another clue to the same word, at that line."""
    line, words = script.lines[index], word_of_clue()
    if line.option:
        texts = [form.format(name=line.option) for form in _texts()["introductions"]]
    else:
        texts = [clue for clue in words if words[clue] == words[line.text]]
    used = {each.text for each in script.lines}
    for text in (text for text in texts if text not in used):
        lines = (*script.lines[:index], line._replace(text=text), *script.lines[index + 1 :])
        spy_clue, said = lines[script.deciding_line].text, {each.text for each in lines}
        common = tuple(clue for clue in words if clue in said and clue != spy_clue)
        game = _Game(tuple(sorted((words[common[0]], words[spy_clue]))), common, spy_clue)
        yield script._replace(key=game.key, lines=lines)


@cache
def word_of_clue() -> dict[str, str]:
    """The secret word to which each shipped clue points."""
    pairs = _texts()["pairs"]
    return {clue: word for pair in pairs for word, clues in pair.items() for clue in clues}


@cache
def _texts() -> Any:
    return shipped_texts("fts.yaml")


def _games(pairs: Sequence[dict[str, list[str]]], players: int) -> Iterator[_Game]:
    for pair in pairs:
        for common, odd in permutations(pair):
            for clues in combinations(pair[common], players - 1):
                yield from (_Game(tuple(sorted(pair)), clues, clue) for clue in pair[odd])


def _script(game: _Game, names: Sequence[str], greetings: Sequence[str], rng: Random) -> Script:
    count = len(names)
    introduced = rng.sample(range(count), count)
    place = rng.randrange(count)
    clues = rng.sample(game.common_clues, count - 1)
    clues.insert(place, game.spy_clue)
    givers = zip(*_clue_orders(introduced, place, rng), strict=True)
    lines = [ScriptLine(greetings[who], (who, who), names[who]) for who in introduced]
    lines += map(ScriptLine, clues, givers)
    question = 'The two secret words are "{}" and "{}". Who is the spy?'.format(*game.words)
    return Script(
        key=game.key,
        lines=tuple(lines),
        deciding_line=count + place,
        question=question,
        options=tuple(names),
    )


def _clue_orders(introduced: list[int], place: int, rng: Random) -> tuple[list[int], list[int]]:
    """Who gives each clue in each twin. In the second, the spy and another player change places.

    Both spies are drawn first. Drawing whole orders until they differ from that of the names would
    make the player who was introduced at the spy's place less likely than the others.
    """
    spy, other = rng.sample(introduced, 2)
    rest = [who for who in introduced if who != spy]
    while True:
        first = rng.sample(rest, len(rest))
        first.insert(place, spy)
        second = [{spy: other, other: spy}.get(who, who) for who in first]
        if introduced not in (first, second):
            return first, second
