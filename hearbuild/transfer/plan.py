"""Planning a scripted benchmark: its scripts, their casts, and how many items are wanted.

It needs no model. The candidates come in a fixed order, and those past the wanted number are
spares.
"""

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

_CASTINGS = 3  # of a script, before it is dropped
_DRAWS = 200  # of a cast, before none of that size is taken to exist
_MOST_MEETINGS = 5_000  # 500 hours with their twins; the scripts are all held in memory
_SPARE_MEETINGS = 20  # and as many again as are wanted

AreDistinct = Callable[[Speaker, Speaker], bool]


@dataclass(frozen=True)
class TransferPlan:
    """The scripts and speakers of a build, from which items and their spares are drawn."""

    settings: Settings
    bank: Bank
    speakers: tuple[Speaker, ...]  # who may be heard
    groups: Sequence[CastScripts]
    wanted: int  # items
    model_written: bool
    notes: tuple[str, ...]

    def candidates(self, are_distinct: AreDistinct = lambda *_: True) -> Iterator[Item]:
        """Items in order of preference: every script once, and then again with other voices.

        `are_distinct` says which two speakers may share an item.
        """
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
                    item = Item(
                        benchmark=benchmark,
                        script=script,
                        cast=voices,
                        cast_id=cast_id,
                        seed=seed,
                        model_written=self.model_written,
                    )
                    if self.allows_length(item):
                        yield item

    def allows_length(self, item: Item | ItemRecord) -> bool:
        """Whether the item's length is within the settings. Only meetings have limits."""
        own = self.settings.transfer
        return item.benchmark != "decisions" or own.min_seconds <= item.seconds <= own.max_seconds

    def choose(self, items: Iterable[Item]) -> list[Item]:
        """As many of the first items as are wanted, with no script twice."""
        chosen: dict[str, Item] = {}
        for item in items:
            chosen.setdefault(item.script.key, item)
            if len(chosen) == self.wanted:
                break
        return list(chosen.values())

    def rows(
        self, items: Iterable[Item], after: int = 0
    ) -> Iterator[tuple[ItemRecord, list[LineRequest]]]:
        """Each item's two rows, with the line that each turn of a row needs.

        Noise conditions are dealt to items in turn, going on from `after` items that are already
        released.
        """
        named = self.settings.transfer.conditions
        conditions = islice(cycle(map(Condition.parse, named)), after, None)
        return (row for item in items for row in item.rows(next(conditions)))

    def write(self, work: WorkFolder) -> list[ItemRecord]:
        """Saves the settings, and saves and returns the rows that are built if all lines pass."""
        records = [record for record, _ in self.rows(self.choose(self.candidates()))]
        write_json(work.settings, self.settings.for_saving())
        write_jsonl(work.plan, (record.model_dump(mode="json") for record in records))
        return records

    def _cast(
        self, size: int, rng: Random, are_distinct: AreDistinct
    ) -> tuple[Speaker, ...] | None:
        """Draws so many distinct voices, or None if there are not enough.

        All are of one sex, or telling a man from a woman would be enough to answer.
        """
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
    """Plans the benchmark that `settings.preset` names, less the voices in `withdrawals`."""
    own = settings.transfer
    check_language(settings)
    bank = read_bank(own.voice_bank) if own.voice_bank else stock_bank(settings.spoken)
    speakers = _may_be_heard(bank, settings, withdrawals or Withdrawals())
    # A cast is all of one sex.
    most = max(Counter(speaker.sex for speaker in speakers).values(), default=0)
    fewest = own.min_players if settings.preset == "fts" else 2
    if most < fewest:
        raise InputError(
            f"{own.voice_bank or 'The stock voices'}: {settings.preset} needs {fewest} speakers of "
            f"one sex who may be heard, and there are {most}. Add speakers to a voice bank."
        )
    notes, model_written = [], True
    if settings.preset == "exam":
        groups, model_written = exam_scripts(settings.seed, own.scripts or SHIPPED_SCRIPTS)
    elif settings.preset == "wdyl":
        groups = wdyl_scripts(settings.seed, own.items_per_cast)
    elif settings.preset == "decisions":
        groups = decision_scripts(
            settings.seed,
            meeting_texts(settings.spoken.name, own.scripts),
            settings=own,
            sizes=range(2, min(MOST_VOICES, most) + 1),
            items=2 * _wanted(settings, available=_MOST_MEETINGS) + _SPARE_MEETINGS,
        )
        model_written = not own.scripts
        if most < MOST_VOICES:
            notes.append(f"Only {most} speakers are of one sex, so no meeting has more voices.")
    else:
        players = range(fewest, min(own.max_players, most) + 1)
        groups = fts_scripts(settings.seed, own.items_per_cast, players)
        if most < own.max_players:
            notes.append(f"Only {most} speakers are of one sex, so no game has more players.")
    return TransferPlan(
        settings=settings,
        bank=bank,
        speakers=speakers,
        groups=groups,
        wanted=_wanted(settings, available=sum(len(group.scripts) for group in groups)),
        model_written=model_written,
        notes=tuple(notes),
    )


def check_language(settings: Settings) -> None:
    """Refuses a language in which the preset has no scripts."""
    known = MEETING_LANGUAGES if settings.preset == "decisions" else (ENGLISH.name,)
    if (language := settings.spoken).name not in known:
        raise InputError(
            f"--preset {settings.preset} has no scripts in {language}. Set language to "
            f"{' or '.join(known)}."
        )


def _may_be_heard(bank: Bank, settings: Settings, withdrawals: Withdrawals) -> tuple[Speaker, ...]:
    """The bank's speakers, less those whom a rights list or a takedown rules out."""
    rights = settings.rights
    barred = Names(listed((*rights.do_not_clone, *rights.exclude_speakers)))
    names = [*(speaker.name for speaker in bank.speakers), *bank.refusing]
    if (unknown := barred.unmatched(names)) and not rights.allow_unmatched:
        raise InputError(
            f"A rights list names {unknown[0]}, who is not among the voices."
            f"{suggestion(unknown[0], names)} Correct it, or set rights.allow_unmatched=true."
        )
    gone = {voice for takedown in withdrawals.takedowns for voice in takedown.fingerprints}
    left = (each for each in bank.speakers if each.id not in gone and each.name not in barred)
    return tuple(each for each in left if each.name not in withdrawals.speakers)


def _wanted(settings: Settings, available: int) -> int:
    """How many items to build. Raises if the settings ask for more than are `available`."""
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
