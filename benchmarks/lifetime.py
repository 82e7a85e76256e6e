"""A release of 60,000 rows: growing it, and the peak memory of each command on it. Linux only.

    python benchmarks/lifetime.py AMI ICSI DIR [STEP...]

The transcripts are real. The audio and the models are stand-ins, so this says nothing
about voices. Each step runs in a process of its own, and DIR keeps the results for later steps.
"""

import argparse
import os
import shutil
import sys
import time
from pathlib import Path

from processes import own_process, peak_megabytes, peak_megabytes_of_children

sys.path.insert(0, str(Path(__file__).parents[1]))

DRIVER_MEGABYTES, COMMAND_MEGABYTES = 2000, 1000
BUILDS = ("build", "grow", "regenerate")
SPEAKER = "MEE071"


def settings_of(folder, rows, *corpora):
    return [
        *("preset=cash", f"target_rows={rows}", "clips.max_seconds=150", "workers=1"),
        *("runner.check_disk=false", *(f"corpora.{name}={folder / name}" for name in corpora)),
    ]


class Worker:
    """Makes the takes and the shards in a process of its own, as a command's workers do."""

    workers = 1

    def __init__(self, pool):
        self.pool = pool
        pool.submit(bool).result()  # forks now, while this process is small

    def map(self, work, jobs):
        return (self.pool.submit(work, job).result() for job in jobs)


def build_in(out, folder, assignments, regenerating=False):
    import hearbuild.pipeline.flows  # noqa: F401  The command has Prefect loaded.
    from hearbuild.pipeline.regenerate import Regeneration
    from standins.full_size import StandInModels
    from standins.tones import faked, run_driver

    with (
        faked(folder / "ami", assignments, StandInModels(), "ami") as (settings, models),
        own_process("fork") as pool,
    ):
        worker, frozen = Worker(pool), None
        if regenerating:
            frozen = Regeneration.of(folder / "work", (), False, ())
            settings = frozen.settings
        result = run_driver(settings, folder / out, models, worker, regeneration=frozen)
        return (
            f"{result.funnel.rows:,} rows, {result.model_calls.get('takes', 0):,} new takes, "
            f"worker's peak {pool.submit(peak_megabytes).result():.0f} MB"
        )


def command(*arguments):
    from hearbuild.cli.app import app

    app(list(map(str, arguments)), standalone_mode=False)


def build(folder, rows):
    return build_in("work", folder, settings_of(folder, rows // 2, "ami"))


def grow(folder, rows):
    from hearbuild.release.manifest import read_manifest

    said = build_in("work", folder, settings_of(folder, rows, "ami", "icsi"))
    return f"{said}; {read_manifest(folder / 'work/release').history[-1]}"


def verify(folder, _):
    command("verify", folder / "work")


def audit(folder, _):
    command("audit", folder / "work")


def export(folder, _):
    command("export", folder / "work", "--format", "grpo", "--out", folder / "export")


def report(folder, _):
    command("report", folder / "work")


def regenerate(folder, _):
    shutil.rmtree(folder / "again", ignore_errors=True)
    return build_in("again", folder, (), regenerating=True)


def takedown(folder, _):
    command("takedown", folder / "work", "--speaker", SPEAKER)


STEPS = {f.__name__: f for f in (build, grow, verify, audit, export, report, regenerate, takedown)}


def measured(name, folder, rows):
    from hearbuild.release import clip_rows
    from standins.full_size import stand_in_rows

    clip_rows._render_clip = stand_in_rows
    started = time.process_time()
    said = STEPS[name](folder, rows)
    peak, limit = peak_megabytes(), DRIVER_MEGABYTES if name in BUILDS else COMMAND_MEGABYTES
    print(
        f"{name}: {time.process_time() - started:.0f} CPU s, peak {peak:.0f} MB, "
        f"{peak / limit:.0%} of {limit} MB. {said or ''}",
        flush=True,
    )


def prepare(folder, ami, icsi):
    from hearbuild import load_settings
    from standins.full_size import add_audio

    for name, source in (("ami", ami), ("icsi", icsi)):
        shutil.copytree(source, folder / name)
    add_audio(load_settings(assignments=[*settings_of(folder, 1, "ami", "icsi"), "split=all"]))
    (folder / "book").mkdir()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("ami", "icsi", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("steps", nargs="*", help=", ".join(STEPS))
    parser.add_argument("--rows", type=int, default=60_000)
    given = parser.parse_args()
    folder = given.folder.resolve()
    os.environ["TONE_BOOK"] = str(folder / "book")
    if not (folder / "book").exists():
        prepare(folder, given.ami, given.icsi)
    for name in given.steps or STEPS:
        with own_process() as process:
            step = process.submit(measured, name, folder, given.rows)
            peak = peak_megabytes_of_children(lambda step=step: not step.done())
            step.result()
        print(f"{name}, with its workers and forks: peak {peak:.0f} MB.", flush=True)


if __name__ == "__main__":
    main()
