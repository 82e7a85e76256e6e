"""Which items a build wants, with spares in rank order. It needs no model."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from random import Random
from typing import cast

from hearbuild.errors import InputError
from hearbuild.languages import ENGLISH
from hearbuild.release.shards import ItemRecord
from hearbuild.rights.lists import Names, Withdrawals, listed, suggestion
from hearbuild.settings import Settings
from hearbuild.settings.base import Benchmark
from hearbuild.settings.groups import Condition
from hearbuild.storage.files import write_json, write_jsonl
from hearbuild.storage.hashing import digest, rng_for
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.transfer.decisions import (
    MEETING_LANGUAGES,
    MOST_VOICES,
    decision_scripts,
    meeting_texts,
)
from hearbuild.transfer.exam import SHIPPED_SCRIPTS, exam_scripts
from hearbuild.transfer.fts import fts_scripts
from hearbuild.transfer.items import Item, LineRequest
from hearbuild.transfer.script import CastScripts
from hearbuild.transfer.voices import Bank, Speaker, read_bank, stock_bank
from hearbuild.transfer.wdyl import wdyl_scripts

_DEFAULT_ITEMS = {"wdyl": 793, "fts": 400, "decisions": 100}  # the first two are published

_CASTINGS = 3  # of a script, before it is given up
_DRAWS = 200
_MOST_MEETINGS = 5_000  # 500 hours with their twins; the scripts are all held in memory
_SPARE_MEETINGS = 20  # and as many again as are wanted

AreDistinct = Callable[[Speaker, Speaker], bool]


@dataclass(frozen=True)
class TransferPlan:
    """Any number of casts can be drawn from it, so it holds its spares too."""

    settings: Settings
    bank: Bank
    speakers: tuple[Speaker, ...]  # who may be heard
    groups: Sequence[CastScripts]
    wanted: int  # items
    model_written: bool
    notes: tuple[str, ...]

    def candidates(self, are_distinct: AreDistinct = lambda *_: True) -> Iterator[Item]:
        """Every script once, and then again with other voices."""
        seed, benchmark = self.settings.seed, cast(Benchmark, self.settings.preset)
        impossible = set()  # sizes of cast
        for casting in range(_CASTINGS):
            for group in (group for group in self.groups if group.speakers not in impossible):
                cast_id = digest(seed, group.scripts[0].key, length=10)
                voices = self._cast(group.speakers, rng_for(cast_id, casting), are_distinct)
                if voices is None:
                    impossible.add(group.speakers)
                    continue
                for script in group.scripts:
                    item = Item(benchmark, script, voices, cast_id, seed, self.model_written)
                    if self.allows_length(item):
                        yield item

    def allows_length(self, item: Item | ItemRecord) -> bool:
        """Only meetings have limits."""
        own = self.settings.transfer
        return item.benchmark != "decisions" or own.min_seconds <= item.seconds <= own.max_seconds

    def choose(self, items: Iterable[Item]) -> list[Item]:
        """The first that are wanted, with no script twice."""
        chosen: dict[str, Item] = {}
        for item in items:
            chosen.setdefault(item.script.key, item)
            if len(chosen) == self.wanted:
                break
        return list(chosen.values())

    def rows(
        self, items: Iterable[Item], after: int = 0
    ) -> Iterator[tuple[ItemRecord, list[LineRequest]]]:
        """The conditions are dealt in turn, going on from `after` released items."""
        named = self.settings.transfer.conditions
        conditions = islice(cycle(map(Condition.parse, named)), after, None)
        return (row for item in items for row in item.rows(next(conditions)))

    def write(self, work: WorkFolder) -> list[ItemRecord]:
        records = [record for record, _ in self.rows(self.choose(self.candidates()))]
        write_json(work.settings, self.settings.for_saving())
        write_jsonl(work.plan, (record.model_dump(mode="json") for record in records))
        return records

    def _cast(
        self, size: int, rng: Random, are_distinct: AreDistinct
    ) -> tuple[Speaker, ...] | None:
        """All of one sex, or telling a man from a woman would be enough to answer."""
        for _ in range(_DRAWS):
            first, *others = rng.sample(self.speakers, len(self.speakers))
            voices = [first]
            for other in (other for other in others if other.sex == first.sex):
                if all(are_distinct(other, each) for each in voices):
                    voices.append(other)
                if len(voices) == size:
                    return tuple(rng.sample(voices, size))
        return None


def make_plan(settings: Settings, withdrawals: Withdrawals | None = None) -> TransferPlan:
    """`withdrawals` has the takedowns of the work folder."""
    own, language = settings.transfer, settings.spoken
    check_language(settings)
    bank = read_bank(own.voice_bank) if own.voice_bank else stock_bank(language)
    speakers = _may_be_heard(bank, settings, withdrawals or Withdrawals())
    most = max(Counter(speaker.sex for speaker in speakers).values(), default=0)
    fewest, notes, model_written = own.min_players if settings.preset == "fts" else 2, [], True
    if most < fewest:
        raise InputError(
            f"{own.voice_bank or 'The stock voices'}: {settings.preset} needs {fewest} speakers of "
            f"one sex who may be heard, and there are {most}. Add speakers to a voice bank."
        )
    if settings.preset == "exam":
        groups, model_written = exam_scripts(settings.seed, own.scripts or SHIPPED_SCRIPTS)
    elif settings.preset == "wdyl":
        groups = wdyl_scripts(settings.seed, own.items_per_cast)
    elif settings.preset == "decisions":
        texts, sizes = (
            meeting_texts(language.name, own.scripts),
            range(2, min(MOST_VOICES, most) + 1),
        )
        meetings = 2 * _wanted(settings, available=_MOST_MEETINGS) + _SPARE_MEETINGS
        groups, model_written = (
            decision_scripts(settings.seed, texts, own, sizes, meetings),
            not own.scripts,
        )
        if most < MOST_VOICES:
            notes.append(f"Only {most} speakers are of one sex, so no meeting has more voices.")
    else:
        players = range(fewest, min(own.max_players, most) + 1)
        groups = fts_scripts(settings.seed, own.items_per_cast, players)
        if most < own.max_players:
            notes.append(f"Only {most} speakers are of one sex, so no game has more players.")
    wanted = _wanted(settings, sum(len(group.scripts) for group in groups))
    return TransferPlan(settings, bank, speakers, groups, wanted, model_written, tuple(notes))


def check_language(settings: Settings) -> None:
    known = MEETING_LANGUAGES if settings.preset == "decisions" else (ENGLISH.name,)
    if (language := settings.spoken).name not in known:
        raise InputError(
            f"--preset {settings.preset} has no scripts in {language}. Set language to "
            f"{' or '.join(known)}."
        )


def _may_be_heard(bank: Bank, settings: Settings, withdrawals: Withdrawals) -> tuple[Speaker, ...]:
    rights = settings.rights
    barred = Names(listed((*rights.do_not_clone, *rights.exclude_speakers)))
    names = [*(speaker.name for speaker in bank.speakers), *bank.refusing]
    if (unknown := barred.unmatched(names)) and not rights.allow_unmatched:
        raise InputError(
            f"A rights list names {unknown[0]}, who is not among the voices."
            f"{suggestion(unknown[0], names)} Mend it, or set rights.allow_unmatched=true."
        )
    gone = {voice for takedown in withdrawals.takedowns for voice in takedown.fingerprints}
    left = (each for each in bank.speakers if each.id not in gone and each.name not in barred)
    return tuple(each for each in left if each.name not in withdrawals.speakers)


def _wanted(settings: Settings, available: int) -> int:
    if settings.target_rows is None:
        wanted = min(available, _DEFAULT_ITEMS.get(settings.preset, available))
    else:
        wanted = (settings.target_rows + 1) // 2
    wanted = min(wanted, settings.limit_clips or wanted)
    if wanted > available:
        source = "scripts" if settings.preset == "exam" else "templates"
        advice = ", or name a longer file in transfer.scripts" if source == "scripts" else ""
        raise InputError(
            f"The {settings.preset} {source} give {available:,} distinct items, and none is "
            f"repeated. With their twins, that is --target-rows {2 * available}: ask for no "
            f"more{advice}."
        )
    return wanted
