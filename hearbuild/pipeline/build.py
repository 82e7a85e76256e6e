"""A build from start to end. It knows nothing of Prefect: a runner carries out its jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from hearbuild.corpora.analysis import analyse, pending_jobs
from hearbuild.errors import BuildError, InputError
from hearbuild.models.registry import ModelChoice
from hearbuild.pipeline.disk import check_free_disk, explaining_a_full_disk, still_to_store
from hearbuild.pipeline.partitions import Partition, forget_parts
from hearbuild.pipeline.planning import Planned, write_plan
from hearbuild.pipeline.progress import Stage, Stages, Watcher
from hearbuild.pipeline.regenerate import Regeneration
from hearbuild.pipeline.swapping import Swapper
from hearbuild.planning.drafting import asks_for_pairs
from hearbuild.planning.rows import Row
from hearbuild.planning.selection import choose_rows
from hearbuild.release.finishing import restore_folder
from hearbuild.release.packing import packed_rows, recordings_heard, write_release
from hearbuild.release.rights.checks import RightsCheck
from hearbuild.release.shards import Shard, write_shard
from hearbuild.review.decisions import Reviewed
from hearbuild.settings import Settings
from hearbuild.storage.files import write_json
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.funnel import BuildResult, Funnel
from hearbuild.synthesis.jobs import Runner, SynthesisSetup
from hearbuild.synthesis.rounds import Rounds


class Build:
    """`runner` has the models. `cpu_runner`, if there is one, takes the jobs that need none."""

    def __init__(
        self,
        settings: Settings,
        work: WorkFolder,
        models: ModelChoice,
        runner: Runner,
        regeneration: Regeneration | None = None,
        *,
        cpu_runner: Runner | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self._regeneration = regeneration
        self._settings = settings
        self._work = work
        self._models = models
        self._runner = runner
        self._cpu_runner = cpu_runner or runner
        self._setup = SynthesisSetup.of(settings, models, work.cache)
        self._stages = Stages(watcher)
        self._notes: list[str] = []

    def run(self) -> BuildResult:
        with explaining_a_full_disk(self._work.root), self._work.locked():
            forget_parts(self._work)
            return self._whole(Swapper(self._settings, self._setup, make_on=self._runner))

    def run_part(self, part: Partition) -> BuildResult:
        """Make one part's swaps, and no release."""
        settings, work = self._settings, self._work
        with explaining_a_full_disk(work.root), work.locked(f"shard {part}"):
            if part.count > 1 and pending_jobs(settings, work.root):
                raise InputError(
                    "Some recordings need a model's labels, which all shards must share. "
                    "Run `hearbuild analyse` with the same --out first."
                )
            swapper = Swapper(settings, self._setup, make_on=self._runner)
            part.mark(work, settings, finished=False)
            planned = self._plan(RightsCheck(settings, work))
            own = part.recordings(planned.plan)
            rounds = self._swap(swapper, planned, part.log(work), own)
            part.mark(work, settings, finished=swapper.stopped_note is None)
        rows = [row for row in planned.first_choice.rows if row.clip.recording in own]
        return self._result(swapper, Funnel.of(rows, rounds.results.values(), ()))

    def pack(self, *, partial: bool) -> BuildResult:
        """Release the stored swaps. Unless `partial`, first make any that the parts left."""
        make_on = None if partial else self._runner
        swapper = Swapper(self._settings, self._setup, make_on=make_on, recall_on=self._cpu_runner)
        with explaining_a_full_disk(self._work.root), self._work.locked():
            return self._whole(swapper)

    def _whole(self, swapper: Swapper) -> BuildResult:
        settings, work = self._settings, self._work
        restore_folder(work.release)
        rights = RightsCheck(settings, work)
        planned = self._plan(rights)
        rounds = self._swap(swapper, planned, work.takes)
        with self._stages("Packing") as stage:
            pack = partial(
                packed_rows,
                results=rounds.results,
                recordings=planned.recordings,
                engine=self._models.engine.kind,
            )
            reviewed = Reviewed(settings, work, pack)
            selection = reviewed.kept(planned.plan, choose_rows(planned.plan, rounds.outcomes))
            funnel = Funnel.of(planned.first_choice.rows, rounds.results.values(), selection.rows)
            write_json(work.funnel, asdict(funnel))
            self._check_yield(funnel, swapper)
            self._notes += selection.notes
            self._notes += rights.check(selection.rows, planned.recordings)
            rights.record(selection.rows, rounds.results, planned.recordings)
            self._write_release(planned, reviewed, selection.rows, stage)
        write_json(work.released_settings, settings.for_saving())
        result = self._result(swapper, funnel)
        write_json(work.timing, result.timing())
        return result

    def _plan(self, rights: RightsCheck) -> Planned:
        settings, work, frozen = self._settings, self._work, None
        with self._stages("Planning") as stage:
            if self._regeneration:
                self._regeneration.share_cache_with(work)
                frozen = self._regeneration.frozen
            analyse(settings, work.root)
            planned = write_plan(settings, work, stage.update, need_audio=True, frozen=frozen)
            self._check_swaps_planned(planned)
            rights.check(planned.first_choice.rows, planned.recordings)
            if settings.runner.check_disk:
                check_free_disk(
                    work.root, still_to_store(planned.first_choice.rows, settings, work)
                )
        self._notes += planned.notes
        return planned

    def _check_swaps_planned(self, planned: Planned) -> None:
        wanted = asks_for_pairs(self._settings)
        if wanted and not any(row.swap for row in planned.first_choice.rows):
            why = " ".join(planned.plan.notes) or "Balancing left none."
            raise BuildError(
                f"No swap could be planned. {why} Add recordings, try another recipe, or leave "
                "the Reasoning tasks out of questions.mix."
            )

    def _swap(
        self, swapper: Swapper, planned: Planned, log: Path, own: frozenset[str] | None = None
    ) -> Rounds:
        with self._stages("Swapping") as stage:
            rounds = Rounds(planned.plan, planned.recordings, self._settings.swaps, own)
            swapper.run(planned, rounds, log, stage)
        return rounds

    def _check_yield(self, funnel: Funnel, swapper: Swapper) -> None:
        if swapper.lost and not funnel.swaps_tried:
            raise BuildError("No swap is finished yet, so there is nothing to release.")
        if funnel.swaps_tried and not funnel.swaps_passed:
            raise BuildError(
                f"No swap passed: {funnel.losses()}. Raise swaps.max_takes or add "
                f"recordings; each take's scores are in {self._work.takes}."
            )
        if not funnel.rows or (funnel.swaps_tried and not funnel.pairs):
            raise BuildError(
                f"{funnel.swaps_passed} of {funnel.swaps_tried} swaps passed the gates, but "
                "balancing left no pair. Add recordings."
            )

    def _write_release(
        self, planned: Planned, reviewed: Reviewed, rows: Sequence[Row], stage: Stage
    ) -> None:
        def write_shards(shards: Sequence[Shard]) -> Iterator[tuple[Path, str]]:
            # The last shards get the cores of the workers that will have run out of work.
            workers = self._cpu_runner.workers
            last = shards[-workers:]
            threads = min(workers, max(2, workers // max(1, len(last))))
            jobs = [*shards[:-workers], *(replace(shard, threads=threads) for shard in last)]
            for done, written in enumerate(self._cpu_runner.map(write_shard, jobs), start=1):
                stage.update(done, len(shards), f"{done} of {len(shards)} shards")
                yield written

        recordings = planned.recordings
        write_release(
            reviewed.packed(rows),
            [recordings[key] for key in recordings_heard(rows)],
            self._settings,
            self._models,
            self._work,
            write_shards,
        )

    def _result(self, swapper: Swapper, funnel: Funnel) -> BuildResult:
        return BuildResult(
            self._work.release,
            funnel,
            (*self._notes, *swapper.notes()),
            dict(swapper.calls),
            self._stages.seconds,
            swapper.model_seconds / self._runner.workers,
        )
