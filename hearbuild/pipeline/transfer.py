"""A transfer benchmark from start to end. As in any build, a runner carries out its jobs."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

from hearbuild.corpora.withdrawals import check_no_takedown_is_open
from hearbuild.errors import BuildError
from hearbuild.models.registry import ModelChoice
from hearbuild.pipeline.disk import check_free_disk, explaining_a_full_disk, items_to_store
from hearbuild.pipeline.progress import Stage, Stages, Watcher
from hearbuild.pipeline.transfer_jobs import LineBatch, SpokenBatch, line_batches, speak_lines
from hearbuild.release.finishing import restore_folder
from hearbuild.settings import Settings
from hearbuild.storage.files import write_json, write_jsonl
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.funnel import BuildResult, ItemFunnel
from hearbuild.synthesis.jobs import Runner, SynthesisSetup
from hearbuild.transfer.items import LineRequest
from hearbuild.transfer.planning import TransferPlan, make_plan, read_voices
from hearbuild.transfer.releasing import write_benchmark, write_item_shard
from hearbuild.transfer.rounds import LineRounds
from hearbuild.transfer.speaking import LineResult
from hearbuild.transfer.withdrawing import heed_bank

_ITEMS_BEFORE_JUDGING = 60
_LINES_BETWEEN_JUDGING = 100


class TransferBuild:
    """`runner` has the models. `cpu_runner`, if there is one, packs."""

    def __init__(
        self,
        settings: Settings,
        work: WorkFolder,
        models: ModelChoice,
        runner: Runner,
        cpu_runner: Runner | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self._settings = settings
        self._work = work
        self._runner = runner
        self._cpu_runner = cpu_runner or runner
        self._setup = SynthesisSetup.of(settings, models, work.cache)
        self._stages = Stages(watcher)
        self._deadline = time.monotonic() + 3600 * (settings.max_hours or math.inf)
        self._notes: list[str] = []
        self._calls: Counter[str] = Counter()
        self._model_seconds = 0.0

    def run(self) -> BuildResult:
        settings, work = self._settings, self._work
        with explaining_a_full_disk(work.root), work.locked():
            with self._stages("Planning"):
                plan = self._plan()
            with self._stages("Speaking") as stage:
                rounds = self._speak(plan, stage)
            with self._stages("Packing"):
                rows = rounds.rows()
                funnel = ItemFunnel.of_rounds(rounds, plan.wanted, len(rows))
                write_json(work.funnel, asdict(funnel))
                self._check_yield(funnel)
                write_shards = partial(self._cpu_runner.map, write_item_shard)
                write_benchmark(rows, settings, self._setup.models, work, write_shards)
            write_json(work.released_settings, settings.for_saving())
            result = BuildResult(
                *(work.release, funnel, tuple(self._notes), dict(self._calls)),
                *(self._stages.seconds, self._model_seconds / self._runner.workers),
            )
            write_json(work.timing, result.timing())
        return result

    def _plan(self) -> TransferPlan:
        settings, work = self._settings, self._work
        check_no_takedown_is_open(work.root)
        restore_folder(work.release)
        self._notes += heed_bank(work, read_voices(settings))
        plan = make_plan(settings, work.root)
        records = plan.write(work)
        if settings.runner.check_disk:
            check_free_disk(work.root, items_to_store(records, work))
        self._notes += plan.notes
        return plan

    def _speak(self, plan: TransferPlan, stage: Stage) -> LineRounds:
        heard = self._map([LineBatch(self._setup, speaker) for speaker in plan.speakers])
        voices = {batch.speaker: batch.voice for batch in heard}
        rounds = LineRounds(plan, voices, self._setup.thresholds)
        self._notes += rounds.notes_on_voices()
        try:
            for done, _ in enumerate(rounds.run(self._lines), start=1):
                stage.update(
                    done, done + rounds.awaited, f"{done} of {done + rounds.awaited} lines"
                )
                if not rounds.awaited or not done % _LINES_BETWEEN_JUDGING:
                    self._check_pass_rate(rounds, plan)
                if time.monotonic() > self._deadline:
                    self._notes.append("Stopped at --max-hours. Run the build again to go on.")
                    break
        finally:
            write_jsonl(self._work.takes, rounds.log())
        return rounds

    def _lines(self, orders: Sequence[LineRequest]) -> Iterator[LineResult]:
        for batch in self._map(line_batches(self._setup, orders, self._runner.workers)):
            yield from batch.results

    def _map(self, batches: Sequence[LineBatch]) -> Iterator[SpokenBatch]:
        for batch in self._runner.map(speak_lines, batches):
            self._calls.update(batch.calls)
            self._model_seconds += batch.model_seconds
            yield batch

    def _check_pass_rate(self, rounds: LineRounds, plan: TransferPlan) -> None:
        outcomes, floor = rounds.outcomes(), self._settings.swaps.min_pass_rate
        if outcomes.total() >= _ITEMS_BEFORE_JUDGING and outcomes[None] < floor * outcomes.total():
            raise BuildError(
                f"Stopped early: {outcomes[None]} of {outcomes.total()} items passed, under "
                f"swaps.min_pass_rate={floor:g}; "
                f"{ItemFunnel.of_rounds(rounds, plan.wanted, 0).losses()}. Each take's scores "
                f"are in {self._work.takes}."
            )

    def _check_yield(self, funnel: ItemFunnel) -> None:
        if not funnel.pairs:
            raise BuildError(
                " ".join([f"No item is whole: {funnel.losses()}.", *self._notes])
                + f" Each take's scores are in {self._work.takes}."
            )
        if funnel.pairs < funnel.questions_planned:
            self._notes.append(
                f"Only {funnel.pairs:,} of the {funnel.questions_planned:,} items that were wanted "
                f"are whole, and none is repeated: {funnel.losses()}."
            )
