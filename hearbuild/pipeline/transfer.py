"""The stages of a scripted benchmark: lines of a script, spoken by a cast of voices."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import pyarrow as pa

from hearbuild.errors import BuildError
from hearbuild.gates.chain import stored_rejection
from hearbuild.gates.gate import Scores, Thresholds
from hearbuild.models.registry import ModelChoice
from hearbuild.pipeline.takedown import take_down
from hearbuild.pricing import AUDIO_BYTES_A_SECOND, Disk, Range
from hearbuild.release.kept import FEWER_ROWS, Kept
from hearbuild.release.packing import NewRows
from hearbuild.release.ruled_out import why_no_take_stays
from hearbuild.release.shards import ItemRecord, ItemTurn
from hearbuild.rights.lists import Withdrawals, keep_lists
from hearbuild.settings import Settings
from hearbuild.storage.files import read_jsonl, write_json
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.scheduler import Batch, Funnel, Report, TakeScheduler
from hearbuild.table import Mask, records_in
from hearbuild.transfer.kind import BENCHMARK
from hearbuild.transfer.plan import TransferPlan, make_plan
from hearbuild.transfer.script import ScriptLine
from hearbuild.transfer.speaking import LineRounds, embed_speakers
from hearbuild.transfer.voices import note_speakers

_TAKES_A_LINE = 2  # most lines pass at their first
_SECONDS_A_LINE = 4


@dataclass(frozen=True)
class PlannedItems:
    """A plan, with its rows if every line passes."""

    plan: TransferPlan
    records: list[ItemRecord]
    notes: tuple[str, ...]

    def counts(self) -> list[tuple[str, int]]:
        """What `hearbuild plan` prints."""
        return [
            ("Casts of voices", len({record.cast_id for record in self.records})),
            ("Lines to speak", self._lines),
            ("Items, each with a twin", len(self.records) // 2),
            ("Rows", len(self.records)),
        ]

    @property
    def disk(self) -> Disk:
        """An estimate of the disk that the build needs."""
        seconds = sum(record.seconds for record in self.records)
        spoken = Range.of([self._lines * _TAKES_A_LINE * _SECONDS_A_LINE])
        return Disk.of(AUDIO_BYTES_A_SECOND.times(seconds), spoken, voice_bytes=Range(0, 0))

    @property
    def _lines(self) -> int:
        return len({(turn.speaker, turn.text) for each in self.records for turn in each.turns})


def plan_items(settings: Settings, work: WorkFolder, *, to_build: bool) -> PlannedItems:
    """Writes plan.jsonl. For a build, first takes down whoever in the bank no longer consents."""
    plan, notes = make_plan(settings, Withdrawals.of(work.root)), []
    if to_build and (withdrawn := note_speakers(work, plan.bank)):
        done = take_down(BENCHMARK, work, speakers=withdrawn, recordings=())
        notes.append(
            f"Took down {', '.join(withdrawn)}, as the voice bank says: {done.rows_heard} rows and "
            f"{done.files} cached files. Copies of the release elsewhere are yours to replace."
        )
        plan = make_plan(settings, Withdrawals.of(work.root))
    keep_lists(settings, work)
    return PlannedItems(plan, plan.write(work), (*notes, *plan.notes))


def keep_items(released: Kept, plan: TransferPlan, models: ModelChoice) -> Kept:
    """The released items that the settings allow."""
    if not (released.rows and (manifest := released.manifest)):
        return released
    settings = plan.settings
    if why := why_no_take_stays(manifest, settings, models):
        return released.without_any(why)
    if list(settings.transfer.conditions) != manifest.setting("transfer.conditions"):
        return released.without_any("transfer.conditions has changed")
    if settings.spoken.name != manifest.language:
        return released.without_any("they are in another language")
    is_own_script = bool(settings.transfer.scripts or manifest.setting("transfer.scripts"))
    kept = released.without(_no_longer_allowed(released.rows, plan, is_own_script))
    if settings.target_rows or settings.limit_clips:
        beyond = [place >= 2 * plan.wanted for place in range(len(kept.rows))]
        kept = kept.without([Mask(beyond, FEWER_ROWS)])
    return kept


def _no_longer_allowed(rows: pa.Table, plan: TransferPlan, is_own_script: bool) -> Iterator[Mask]:
    settings, own = plan.settings, plan.settings.transfer
    records = list(records_in(rows, ItemRecord))

    def with_twins(hit: Iterator[ItemRecord], reason: str) -> Mask:
        pairs = {record.pair_id for record in hit}
        return Mask([record.pair_id in pairs for record in records], reason)

    voices = {each.id for each in plan.speakers}
    unoffered = (r for r in records if not voices.issuperset(turn.speaker for turn in r.turns))
    yield with_twins(unoffered, "a voice is no longer offered")
    other_length = (r for r in records if not plan.allows_length(r))
    yield with_twins(other_length, "their meeting is too short or too long")
    if is_own_script and settings.preset == "decisions":
        lines = (line for group in plan.groups for script in group.scripts for line in script.lines)
        said = {(text, line.event) for line in lines for text in (line.text, *line.spares)}
        edited = (r for r in records if not said.issuperset((t.text, t.event) for t in r.turns))
        yield with_twins(edited, "the scenarios no longer give their meeting")
    elif is_own_script:
        answers = {s.words: _answers(s.lines) for group in plan.groups for s in group.scripts}
        edited = (r for r in records if answers.get(r.words) != _answers(r.turns))
        yield with_twins(edited, "the script no longer has their dialogue and answers")
    if settings.preset == "fts":
        other_size = (
            r for r in records if not own.min_players <= len(r.options) <= own.max_players
        )
        yield with_twins(other_size, "their game has too few or too many players")
    thresholds = Thresholds.of(settings)
    yield with_twins(
        (r for r in records if _fails(r, thresholds)), "their scores fail the thresholds"
    )


def _answers(lines: Sequence[ScriptLine | ItemTurn]) -> list[tuple[str, str | None]]:
    return [(line.text, line.option) for line in lines]


def _fails(record: ItemRecord, thresholds: Thresholds) -> bool:
    is_rejected = any(
        stored_rejection(turn.scores or Scores(), thresholds) for turn in record.turns
    )
    return is_rejected or not (record.closest_voices or 0) <= thresholds.similarity


def speak_items(
    plan: TransferPlan, kept: Kept, takes: TakeScheduler, work: WorkFolder, report: Report
) -> LineRounds:
    """Makes and gates takes, until the plan has its items or nothing is left to try."""
    batches = [
        Batch(takes.setup, embed_speakers, [each], each.stock_voice) for each in plan.speakers
    ]
    rounds = LineRounds(
        plan,
        voices=dict(takes.make(batches)),
        thresholds=takes.setup.thresholds,
        released=records_in(kept.rows, ItemRecord),
        earlier=list(read_jsonl(work.takes)),
    )
    takes.run(rounds, work.takes, report, restore=bool(kept.rows))
    return rounds


def select_items(
    planned: PlannedItems, kept: Kept, spoken: LineRounds, work: WorkFolder
) -> tuple[NewRows, Funnel, list[str]]:
    """Gathers the new items whose lines all passed, writes the funnel, and fails with no row."""
    rows, mixes = spoken.rows()
    new, wanted, notes = NewRows(rows, mixes), planned.plan.wanted, spoken.notes_on_voices()
    size = len(kept.rows) + len(new.rows)
    write_json(work.funnel, asdict(funnel := spoken.funnel(size // 2, size)))
    if not size:
        raise BuildError(
            " ".join(
                [f"No item had all its lines pass: {funnel.losses()}.", *planned.notes, *notes]
            )
            + f" Each take's scores are in {work.takes}."
        )
    if funnel.pairs < wanted:
        notes.append(
            f"Only {funnel.pairs:,} of the {wanted:,} items that were wanted had all their "
            f"lines pass, and none is repeated: {funnel.losses()}."
        )
    return new, funnel, notes
