"""The drivers: a build's stages, in order. They know nothing of Prefect.

Each stage takes values, and returns one with its notes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hearbuild.pipeline.checking import CHECKS, Checked, check
from hearbuild.pipeline.kinds import CLIPS
from hearbuild.pipeline.partitions import Partition, forget_partitions
from hearbuild.pipeline.planning import price_of
from hearbuild.pipeline.regenerate import Regeneration
from hearbuild.pipeline.rights import in_force
from hearbuild.pipeline.stages import (
    Contents,
    contents_of,
    keep,
    make_swaps,
    pin,
    plan_build,
    read_for_build,
    review,
    select,
)
from hearbuild.pipeline.transfer import keep_items, plan_items, select_items, speak_items
from hearbuild.pricing import Disk
from hearbuild.progress import Stages, Watcher
from hearbuild.release.kept import Kept
from hearbuild.release.manifest import Manifest
from hearbuild.release.packing import NewRows, ReleaseKind, write_release
from hearbuild.release.reading import Release
from hearbuild.release.shards import Shard, StoredShard, write_shard
from hearbuild.settings import Settings
from hearbuild.storage.files import (
    check_free_disk,
    explaining_a_full_disk,
    restore_folder,
    write_json,
)
from hearbuild.storage.workfolder import WHOLE_FOLDER, WorkFolder
from hearbuild.synthesis.scheduler import Funnel, Packing, Report, Runner, TakeScheduler, Workers
from hearbuild.table import column
from hearbuild.transfer.kind import BENCHMARK


@dataclass(frozen=True)
class BuildResult:
    """What a build made, what was lost on the way, and where its time went."""

    release: Path
    funnel: Funnel
    notes: tuple[str, ...]
    model_calls: dict[str, int]  # results that were not in the cache, by stage
    seconds: dict[str, float]  # wall time, by stage
    model_seconds: float  # inside model calls, as a mean over the workers


def build(
    settings: Settings,
    work: WorkFolder,
    workers: Workers,
    watcher: Watcher | None = None,
    *,
    regeneration: Regeneration | None = None,
    packing: Packing | None = None,
) -> BuildResult:
    """Builds `hear` or `cash`.

    Args:
        watcher: Is told of each stage's progress.
        regeneration: Takes the questions from an earlier build.
        packing: Releases the takes that partitions have stored.
    """
    stage = Stages(watcher)
    takes = TakeScheduler(settings, workers, work.cache, packing)
    with _holding(work):
        adopted = regeneration.adopt(work) if regeneration else []
        settings = in_force(settings, work, may_remove=True)
        if not packing:
            forget_partitions(work)

        with stage("Checking") as report:
            checked = _read_and_check(settings, work, workers, report, regeneration)
        settings = settings.in_language(checked.reading.language)
        takes.use_language(settings.language)

        with stage("Planning") as report:
            planned = plan_build(checked.reading, settings, work, report, regeneration)
            _check_disk(settings, work, price_of(planned, work).disk)
            kept = keep(_released(CLIPS, settings, work), planned, takes.setup.models, work)
            planned = pin(planned, kept)

        with stage("Swapping") as report:
            swaps = make_swaps(planned, takes, work, report)

        with stage("Selecting"):
            chosen = review(select(planned, swaps, takes, work), planned, kept, work)
            contents = contents_of(chosen, planned, kept, swaps, takes, work)
        del planned, kept, swaps, chosen  # Packing needs their memory.

        with stage("Packing") as report:
            written = _release_clips(contents, settings, work, workers, report)

        notes = (*adopted, *contents.notes, *written)
        result = _result(work, contents.funnel, notes, takes, stage, workers, checked)
        _write_timing(work, result)
        return result


def build_partition(
    settings: Settings,
    work: WorkFolder,
    workers: Workers,
    watcher: Watcher | None = None,
    *,
    partition: Partition,
) -> BuildResult:
    """Makes one partition's takes, and no release. It opens none of the release's shards."""
    stage = Stages(watcher)
    takes = TakeScheduler(settings, workers, work.cache)
    with _holding(work, f"shard {partition}"):
        settings = in_force(settings, work, may_remove=False)
        partition.begin(work, settings)
        with stage("Checking") as report:
            checked = _read_and_check(settings, work, workers, report)
        takes.use_language(checked.reading.language)
        with stage("Planning") as report:
            planned = plan_build(checked.reading, settings, work, report)
            _check_disk(settings, work, price_of(planned, work).disk)
            released = _released(CLIPS, settings, work, with_audio=False)
            planned = pin(planned, keep(released, planned, workers.models, work))
        with stage("Swapping") as report:
            swaps = make_swaps(planned, takes, work, report, partition)
        partition.mark(work, settings, finished=takes.stopped_note is None)
    return _result(work, swaps.funnel(), planned.notes, takes, stage, workers, checked)


def build_benchmark(
    settings: Settings, work: WorkFolder, workers: Workers, watcher: Watcher | None = None
) -> BuildResult:
    """Builds a benchmark that is spoken from scripts."""
    stage = Stages(watcher)
    takes = TakeScheduler(settings, workers, work.cache)
    with _holding(work):
        settings = in_force(settings, work, may_remove=True)
        with stage("Planning"):
            planned = plan_items(settings, work, to_build=True)
            _check_disk(settings, work, planned.disk)
            kept = keep_items(_released(BENCHMARK, settings, work), planned.plan, workers.models)
        with stage("Speaking") as report:
            spoken = speak_items(planned.plan, kept, takes, work, report)
        with stage("Packing") as report:
            new, funnel, notes = select_items(planned, kept, spoken, work)
            manifest = Manifest.of(settings, workers.models)
            written = _release(BENCHMARK, manifest, kept, new, settings, work, workers, report)
        result = _result(work, funnel, (*planned.notes, *notes, *written), takes, stage, workers)
        _write_timing(work, result)
        return result


@contextmanager
def _holding(work: WorkFolder, scope: str = WHOLE_FOLDER) -> Iterator[None]:
    """Locks the folder, or one partition's part of it, and mends a release that a kill cut off."""
    with explaining_a_full_disk(work.root), work.locked(scope):
        if scope == WHOLE_FOLDER:
            restore_folder(work.release)
        yield


def _read_and_check(
    settings: Settings,
    work: WorkFolder,
    workers: Workers,
    report: Report,
    regeneration: Regeneration | None = None,
) -> Checked:
    return check(read_for_build(settings, work, regeneration), settings, work, workers, report)


def _check_disk(settings: Settings, work: WorkFolder, disk: Disk) -> None:
    if settings.runner.check_disk:
        check_free_disk(work.root, disk.still_to_store(work))


def _released(
    kind: ReleaseKind, settings: Settings, work: WorkFolder, with_audio: bool = True
) -> Kept:
    """The folder's rows, if they are sound and the settings ask to keep such rows at all."""
    released = Kept.read(Release.of(work), kind.schema, with_audio=with_audio)
    if not settings.release.keep_rows:
        return released.without_any("release.keep_rows is off")
    if released.manifest and released.manifest.preset != settings.preset:
        return released.without_any(f"they are of the preset {released.manifest.preset}")
    return released


def _release_clips(
    contents: Contents, settings: Settings, work: WorkFolder, workers: Workers, report: Report
) -> list[str]:
    """Writes a release of `hear` or `cash`, and then whose voices it holds. Returns notes."""
    manifest = Manifest.of(settings, workers.models)
    manifest.sources = contents.sources
    manifest.losses = contents.losses
    manifest.audio_checks = contents.audio_checks
    notes = _release(CLIPS, manifest, contents.kept, contents.new, settings, work, workers, report)
    contents.provenance.save(work)
    return notes


def _release(
    kind: ReleaseKind,
    manifest: Manifest,
    kept: Kept,
    new: NewRows,
    settings: Settings,
    work: WorkFolder,
    workers: Workers,
    report: Report,
) -> list[str]:
    """Writes the release and the settings that made it. Returns notes on what has changed."""
    if kept.manifest and kept.has_takes:
        manifest.earlier_models = kept.manifest.models_besides(workers.models)
    on_workers = partial(_write_shards, workers.without_models, report)
    written = write_release(kind, work, manifest, kept, new, on_workers)
    saved = settings.for_saving()
    saved["release"]["keep_rows"] = True  # or every run from this file would start afresh
    write_json(work.released_settings, saved)
    notes = [*kept.notes(set(column(written.rows, "question_id"))), *written.notes]
    version = written.version
    if kept.damage:
        notes.append(f"The earlier release is replaced, not kept: {kept.damage}")
    if kept.manifest and version.number != kept.manifest.release_version:
        notes.append(
            f"The release is now version {version.number}. Rows added: {version.added:,}, "
            f"removed: {version.removed:,}, changed: {version.changed:,}."
        )
    return notes


def _write_shards(runner: Runner, report: Report, shards: Sequence[Shard]) -> Iterator[StoredShard]:
    # The last shards get the cores of the workers that will have run out of work.
    workers = runner.workers
    last = shards[-workers:]
    threads = min(workers, max(2, workers // max(1, len(last))))
    jobs = [*shards[:-workers], *(replace(shard, threads=threads) for shard in last)]
    for done, written in enumerate(runner.map(write_shard, jobs), start=1):
        report(done, len(shards), f"{done} of {len(shards)} shards")
        yield written


def _result(
    work: WorkFolder,
    funnel: Funnel,
    notes: Sequence[str],
    takes: TakeScheduler,
    stage: Stages,
    workers: Workers,
    checked: Checked | None = None,
) -> BuildResult:
    calls, seconds = Counter(takes.calls), takes.model_seconds
    if checked and checked.calls:
        calls[CHECKS], seconds = checked.calls, seconds + checked.model_seconds
    return BuildResult(
        release=work.release,
        funnel=funnel,
        notes=(*notes, *takes.notes()),
        model_calls=dict(calls),
        seconds=stage.seconds,
        model_seconds=seconds / workers.with_models.workers,
    )


def _write_timing(work: WorkFolder, result: BuildResult) -> None:
    timing = {"seconds": result.seconds, "model_seconds": round(result.model_seconds, 1)}
    write_json(work.timing, timing | {"model_calls": result.model_calls})
