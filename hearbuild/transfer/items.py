"""A script with its cast, and the two rows that it gives: their records and their audio."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hearbuild.audio.io import Samples, decode_flac, encode_flac, sample_at
from hearbuild.cache import Cache
from hearbuild.release.manifest import Counts
from hearbuild.release.shards import FLAC_BYTES_A_SECOND, Flacs, ItemRecord, ItemTurn, stored_take
from hearbuild.settings.base import Benchmark
from hearbuild.settings.groups import Condition
from hearbuild.storage.hashing import digest, rng_for, seed_for
from hearbuild.table import column, records_in
from hearbuild.transfer.fts import rewordings
from hearbuild.transfer.script import Script
from hearbuild.transfer.voices import Speaker

LETTERS = "ABCDEF"
SPEECH_LEVEL = 0.05  # of every line, so that no voice can be known by its loudness

_TASKS: dict[Benchmark, str] = {
    "wdyl": "Listen to the audio. Two people each state a preference. Then one of them asks a "
    "question about their own. Answer it for the person who asks.",
    "exam": "Listen to the audio. Two people have a short conversation. Then one of them asks a "
    "question in the first person. Answer it for the person who asks.",
    "fts": "Listen to the audio. Players introduce themselves by name. Then each gives a clue to "
    "their secret word, in another order. All have the same word but one, the spy. Name the spy. "
    "{question}",
    "decisions": "{question}",
}

# Timing.
_EDGE_SECONDS = 0.3  # of silence at each end of a row
_PAUSE_SECONDS = (0.4, 0.7)
MEAN_PAUSE_SECONDS = sum(_PAUSE_SECONDS) / 2
_SECONDS_A_LETTER = 0.056
_LETTERS_A_CHARACTER = 1.9  # besides itself: in Chinese, it or a digit is a whole syllable
_LETTERS_A_SIGN = 5  # a digit, or a sign such as %, is a whole word
_SECONDS_A_STOP = 0.2


class LineRequest(NamedTuple):
    """A text in a voice. One take of it serves every item that has it."""

    speaker: Speaker
    text: str


class _Layout(NamedTuple):
    """What an item's id decides at random: the options' order, the timing, and which is `a`."""

    options: tuple[str, ...]
    spans: list[tuple[float, float]]
    seconds: float
    twins: list[int]  # that are `a` and `b`


@dataclass(frozen=True)
class Item:
    """A script with a voice for each of its speakers. It gives two rows, its twins."""

    benchmark: Benchmark
    script: Script
    cast: tuple[Speaker, ...]
    cast_id: str  # equal for the items that share their lines
    seed: int
    model_written: bool

    @property
    def pair_id(self) -> str:
        """The id that both rows share: a hash of the seed, the script and the voices."""
        voices = [speaker.id for speaker in self.cast]
        return f"{self.benchmark}-{digest(self.seed, self.script.identity, voices, length=12)}"

    @property
    def seconds(self) -> float:
        """The length of either row."""
        return self._layout().seconds

    @property
    def lines(self) -> list[LineRequest]:
        """The lines that the two twins need, each once."""
        return list(dict.fromkeys([*self.lines_of(0), *self.lines_of(1)]))

    def lines_of(self, twin: int) -> list[LineRequest]:
        """The lines of twin 0 or 1, in order."""
        return [
            LineRequest(self.cast[line.speakers[twin]], line.text) for line in self.script.lines
        ]

    def without(self, line: LineRequest, stand_ins: Iterable[Speaker]) -> Iterator["Item"]:
        """Yields forms of the item without a line that failed. They cost less than a spare item.

        A game or a meeting gets other words. An exam's words are the user's, so it gets another
        voice from `stand_ins`. An item of `wdyl` has too few lines to be worth saving.
        """
        if self.benchmark == "exam":
            for other in stand_ins:
                cast = tuple(other if each == line.speaker else each for each in self.cast)
                yield replace(self, cast=cast)
            return
        index = [each.text for each in self.script.lines].index(line.text)
        reworded = rewordings if self.benchmark == "fts" else Script.with_spares
        yield from (replace(self, script=script) for script in reworded(self.script, index))

    def _layout(self) -> _Layout:
        rng, script = rng_for(self.pair_id), self.script
        options = tuple(rng.sample(script.options, len(script.options)))
        spans, start = [], _EDGE_SECONDS
        for line in script.lines:
            spans.append((start, round(start + seconds_for(line.text), 2)))
            start = round(spans[-1][1] + rng.uniform(*_PAUSE_SECONDS), 2)
        seconds = round(spans[-1][1] + _EDGE_SECONDS, 2)
        return _Layout(options, spans, seconds, twins=rng.sample((0, 1), 2))

    def rows(self, condition: Condition) -> Iterator[tuple[ItemRecord, list[LineRequest]]]:
        """Each twin's record and lines. Neither is the original: a coin says which is `a`."""
        script, pair_id = self.script, self.pair_id
        options, spans, seconds, twins = self._layout()
        for variant, twin in zip(("a", "b"), twins, strict=True):
            lines = self.lines_of(twin)
            turns = tuple(
                ItemTurn(
                    speaker=who.id,
                    sex=who.sex,
                    start=at,
                    end=end,
                    text=text,
                    option=line.option,
                    event=line.event,
                )
                for (who, text), (at, end), line in zip(lines, spans, script.lines, strict=True)
            )
            right = answer(turns, script.deciding_line)
            assert right is not None, "every speaker of a script has one option"
            record = ItemRecord(
                question_id=f"{pair_id}_{variant}",
                benchmark=self.benchmark,
                question=script.question,
                options=options,
                answer_idx=options.index(right),
                answer=right,
                instruction=instruction(self.benchmark, script.question, options),
                pair_id=pair_id,
                variant=variant,
                cast_id=self.cast_id,
                turns=turns,
                deciding_turn=script.deciding_line,
                seconds=seconds,
                condition=condition.kind,
                level_db=condition.level_db,
                model_written=self.model_written,
            )
            yield record, lines


def seconds_for(text: str) -> float:
    """How long a line lasts. Its words alone decide, so that no voice can be known by its pace."""
    signs = len(re.findall(r"[\d%$&+=@\u00a3\u20ac]", text))
    characters = len(re.findall(r"[\u3400-\u9fff]", text))
    more = _LETTERS_A_CHARACTER * (characters + signs) if characters else _LETTERS_A_SIGN * signs
    stops = len(re.findall(r"[,.;:!?]\s|[\u3002\uff0c\uff1b\uff1a\uff01\uff1f].", text))
    seconds = 0.1 + (len(text) + more) * _SECONDS_A_LETTER + stops * _SECONDS_A_STOP
    return round(max(0.6, seconds), 2)


# A row's record.


def answer(turns: Sequence[ItemTurn], deciding_turn: int) -> str | None:
    """The right option: that of whoever speaks the deciding turn. None unless there is just one."""
    speaker = turns[deciding_turn].speaker
    own = [turn.option for turn in turns if turn.option and turn.speaker == speaker]
    return own[0] if len(own) == 1 else None


def instruction(benchmark: Benchmark, question: str, options: Sequence[str]) -> str:
    """What a model is told along with the audio: the task, and the lettered options.

    `wdyl` and `exam` speak their question, so it is left out. The question of `decisions` states
    its task too, in the meeting's language.
    """
    lettered = (f"({letter}) {option}" for letter, option in zip(LETTERS, options, strict=False))
    return "\n".join([_TASKS[benchmark].format(question=question), *lettered])


def is_well_formed(record: ItemRecord) -> bool:
    """Whether each speaker has an option of their own, and the turns follow each other."""
    turns, options = record.turns, record.options
    owners = {turn.option: turn.speaker for turn in turns if turn.option}
    times = [0, *(time for turn in turns for time in (turn.start, turn.end)), record.seconds]
    return (
        2 <= len(set(options)) == len(options) <= len(LETTERS)
        and 0 <= record.answer_idx < len(options)
        and 0 < record.deciding_turn < len(turns)
        and record.answer in owners
        and owners.keys() <= set(options)
        and sorted(owners.values()) == sorted({turn.speaker for turn in turns})
        and turns[-1].option is None
        and all(earlier < later < math.inf for earlier, later in pairwise(times))
    )


def counts_of(rows: pa.Table) -> Counts:
    """The manifest's counts for these rows."""
    return Counts(
        rows=len(rows),
        clips=len(rows),
        pairs=len(set(column(rows, "pair_id"))),
        swaps=0,
        by_task=Counter(column(rows, "benchmark")),
        by_variant=Counter(sorted(column(rows, "variant"))),
        by_corpus={},
    )


# A row's audio.


@dataclass(frozen=True)
class SpokenTurns:
    """The source of a row's audio: the cache's key for the take of each turn."""

    fitted_keys: tuple[str, ...]
    seconds: float

    @property
    def estimated_bytes(self) -> float:
        """About how large the row's audio will be, for sizing shards."""
        return self.seconds * FLAC_BYTES_A_SECOND

    @staticmethod
    def key(rows: pa.Table, sources: Sequence["SpokenTurns"]) -> object:
        """All that decides a shard of these rows, so that an unchanged one is not written again."""
        return rows.to_pylist(), [source.fitted_keys for source in sources]

    @staticmethod
    def render(
        rows: pa.Table, sources: Sequence["SpokenTurns"], cache: Cache, threads: int
    ) -> Iterator[Flacs]:
        """Yields each row's audio, encoded."""
        for record, source in zip(records_in(rows, ItemRecord), sources, strict=True):
            yield [
                encode_flac(mix(record, [stored_take(cache, key) for key in source.fitted_keys]))
            ]


def mix(record: ItemRecord, takes: Sequence[Samples]) -> Samples:
    """A row's audio: the take of each turn in its place, and then its noise or gain.

    The pair's id seeds the noise, so that both twins get the same samples of it.
    """
    audio = np.zeros(sample_at(record.seconds), dtype=np.float32)
    for turn, take in zip(record.turns, takes, strict=True):
        audio[sample_at(turn.start) :][: len(take)] = take
    if record.condition == "clean":
        return audio
    if record.condition == "gain":
        return audio * np.float32(10 ** ((record.level_db or 0) / 20))
    rng = np.random.default_rng(seed_for(record.pair_id))
    if record.condition == "noise":
        noise = rng.standard_normal(len(audio), dtype=np.float32)
    else:
        noise = np.resize(np.roll(_babble(), rng.integers(len(_babble()))), len(audio))
    return audio + noise * np.float32(noise_level(record) / rms(noise))


def noise_level(record: ItemRecord) -> float:
    """The RMS of the noise or babble that the row's condition adds, or 0 if it adds none."""
    if record.condition in ("noise", "babble"):
        return float(SPEECH_LEVEL * 10 ** (-(record.level_db or 0) / 20))
    return 0.0


def rms(samples: Samples) -> float:
    """The level of the samples, as `noise_level` states it."""
    return float(np.sqrt(np.mean(np.square(samples, dtype=np.float64))))


@cache
def _babble() -> Samples:
    """A loop of stock voices, from `scripts/render_babble.py`. No speaker of a bank is in it."""
    return decode_flac((files(__package__) / "babble.flac").read_bytes())
