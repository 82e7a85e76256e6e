"""Disk, packing, `datasets` and `verify`, beside an older checkout's. Linux only.

    python benchmarks/disk.py OLD_CHECKOUT WORK... [--rounds N]

Each WORK is the work folder of one build of `hear` or `cash`, with its corpus in place. It is not
changed, and no model runs. Each checkout packs its rows again from the stored takes, and then
loads, streams and verifies its own release, in a process of its own and in turns with the other.
Times are the least of the rounds, and leave out the imports. They are the CPU seconds of all
processes, so only `verify by the clock` shows what the cores gain.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

AIMS = {"packing": 1.05, "loading": 1, "streaming": 1, "verify": 0.5, "verify by the clock": 0.5}
MOST_OF_AUDIO = 0.28


def timed(name, step):
    def clocks():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime, time.perf_counter()

    before = clocks()
    step()
    cpu, wall = (end - start for start, end in zip(before, clocks(), strict=True))
    return {name: cpu, f"{name} by the clock": wall}


def audio_bytes(release):
    """Of every audio column, as a reader gets them."""
    from hearbuild.release.shards import shard_rows

    rows = (row for shard in release.glob("data/*.parquet") for row in shard_rows(shard))
    return sum(len(row[n]["bytes"]) for row in rows for n in row if "audio" in n and row[n])


def queued_mixes(work):
    """The review queue says what each row's audio is made of."""
    from hearbuild.release.clip_rows import ClipMix
    from hearbuild.review.journal import ReviewFolder
    from hearbuild.review.queue import _ClipUnderReview, _record_of

    lines = ReviewFolder(work).queue.read_bytes().splitlines()[1:]
    return {
        row.record["question_id"]: ClipMix.of(
            _record_of(clip, row),
            tracks=clip.tracks,
            fitted_key=row.fitted_key,
            reference_voice=row.reference_voice,
            option_voices=row.option_voices,
        )
        for clip in map(_ClipUnderReview.model_validate_json, lines)
        for row in clip.rows
    }


def measure(source, scratch, rounds):
    """With whichever checkout is on the path. It does a round for each line that it reads."""
    import datasets

    import hearbuild
    from hearbuild.pipeline.kinds import CLIPS
    from hearbuild.release.kept import Kept
    from hearbuild.release.packing import NewRows, write_release
    from hearbuild.release.reading import Release
    from hearbuild.storage.workfolder import WorkFolder

    work = WorkFolder(shutil.copytree(source, scratch / "work", copy_function=shutil.copy))
    built = Release.open(work.root)
    manifest, new = built.manifest, NewRows(built.rows, queued_mixes(work))
    datasets.disable_progress_bars()

    def pack():
        write_release(CLIPS, work, manifest, Kept(CLIPS.schema.empty_table()), new)

    def load(**options):
        folder, cache = str(work.release), str(scratch / "datasets")
        return datasets.load_dataset(folder, split=manifest.split, cache_dir=cache, **options)

    def stream():
        # Decoding would add the same time to both.
        assert sum(1 for _ in load(streaming=True).decode(False)) == len(new.rows)

    def verify():
        assert hearbuild.verify(work.release).passed

    audio = audio_bytes(work.release)
    for _ in range(rounds):
        input()
        shutil.rmtree(work.release)
        work.splices.unlink(missing_ok=True)
        steps = {"packing": pack, "loading": load, "streaming": stream, "verify": verify}
        figures = {}
        for name, step in steps.items():
            # Just before, so that both checkouts write their cache to memory that was in use.
            if step is load:
                shutil.rmtree(scratch / "datasets", ignore_errors=True)
            figures |= timed(name, step)
        # The records have a hash of each row's audio.
        assert Release.open(work.root).rows.equals(new.rows)
        figures["stored"] = sum(f.stat().st_size for f in work.release.rglob("*") if f.is_file())
        figures |= {"audio": audio, "rows": len(new.rows)}
        print(json.dumps(figures), flush=True)


def compare(old, source, rounds):
    with tempfile.TemporaryDirectory() as scratch:
        processes = [
            subprocess.Popen(
                [sys.executable, __file__, checkout, source, f"--rounds={rounds}", "--in", folder],
                env=os.environ | {"PYTHONPATH": str(checkout), "HF_HUB_OFFLINE": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            for checkout, folder in (
                (old, Path(scratch, "old")),
                (Path(__file__).resolve().parents[1], Path(scratch, "new")),
            )
        ]
        figures = [], []
        for _ in range(rounds):
            for process, own in zip(processes, figures, strict=True):
                print(file=process.stdin, flush=True)
                own.append(json.loads(process.stdout.readline()))
        for process in processes:
            process.wait()
    then, now = ({name: min(each[name] for each in own) for name in own[0]} for own in figures)
    print(f"{source}: {now['rows']:,} rows with {now['audio'] / 1e6:,.0f} MB of audio")
    print(
        f"  disk: {then['stored'] / 1e6:,.0f} MB to {now['stored'] / 1e6:,.0f} MB, "
        f"{now['stored'] / now['audio']:.1%} of the audio (at most {MOST_OF_AUDIO:.0%})"
    )
    for name, aim in AIMS.items():
        ratio = now[name] / then[name]
        print(f"  {name}: {then[name]:.2f} s to {now[name]:.2f} s, {ratio:.2f} (at most {aim})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("work", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=5, help="the first also does the imports")
    parser.add_argument("--in", dest="scratch", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    for source in given.work:
        if given.scratch:
            measure(source, given.scratch, given.rounds)
        else:
            compare(given.old.resolve(), source, given.rounds)


if __name__ == "__main__":
    main()
