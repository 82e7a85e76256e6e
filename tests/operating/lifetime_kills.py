"""Kills each step of a release's life with SIGKILL, and compares its end with an unbroken run's.

    python -m tests.operating.lifetime_kills DIR KILLS

Each run is a fork of this process, which only imports. It dies just before a seeded one of its
changes to the disk, so a failure can be repeated.
"""

import json
import os
import random
import shutil
import signal
import sys
import traceback
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import sklearn.ensemble  # noqa: F401  Or each fork would import it.

from hearbuild.pipeline.kinds import publish_from, take_down_in
from tests.publishing.conftest import CONTACT, files_in
from tests.rights.calls import build_calls, write_calls

_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.link", "shutil.copyfile"}
_KILLS_IN_A_ROW = 4
_LAST_CHANGES = 25  # in which a release takes the place of the last


def steps(calls, work, bucket):
    small = (CONTACT, "questions.mix={CVA: 1, VC: 1}", "workers=1")

    def publish():
        publish_from(work, bucket)

    return {
        "build": lambda: build_calls(calls, work, *small, "limit_clips=3"),
        "publish": publish,
        "growth": lambda: build_calls(calls, work, *small, "limit_clips=6"),
        "publish the growth": publish,
        "takedown": lambda: take_down_in(work, ["Carmen"], []),
        "publish the takedown": publish,
    }


def run(step, scratch, dies_at=None):
    """Gives the number of its changes to the disk, or None if it was killed."""
    if not (child := os.fork()):
        changes = []

        def count(event, _):
            if event in _CHANGES:
                changes.append(event)
                if len(changes) == dies_at:
                    os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(count)
            step()
            (scratch / "changes").write_text(str(len(changes)))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return None if status else int((scratch / "changes").read_text())


def state(live):
    kept = ("cache/*/*/*.npz", "rights/withdrawn.json", "rights/versions.json", "rights/*.jsonl")
    files = {file for pattern in kept for file in (live / "work").glob(pattern)}
    hidden = {file for file in live.glob("*/.[hr]*/**/*") if file.is_file()}
    contents = {file: file.suffix == ".npz" or file.read_bytes() for file in files | hidden}
    return contents, files_in(live / "work/release"), files_in(live / "bucket")


def published_ids(live):
    """What a loader would read. With no threads, which would not survive a fork."""
    shards = sorted(live.glob("bucket/data/*.parquet"))
    try:
        tables = (pq.ParquetFile(f, pre_buffer=False).read(use_threads=False) for f in shards)
        return [name for table in tables for name in table["question_id"].to_pylist()]
    except pa.ArrowInvalid:
        return None


def restore(saved, live):
    shutil.rmtree(live, ignore_errors=True)
    shutil.copytree(saved, live)


def main(scratch, wanted):
    live, before, after = scratch / "live", scratch / "before", scratch / "after"
    live.mkdir()
    rng, kills = random.Random(0), Counter()
    todo = steps(write_calls(scratch / "calls"), live / "work", live / "bucket")
    for number, (name, step) in enumerate(todo.items(), start=1):
        restore(live, before)
        old = published_ids(live)
        changes = run(step, scratch)
        expected, new = state(live), published_ids(live)
        restore(live, after)
        while kills.total() < wanted * number / len(todo):
            restore(before, live)
            moments, left = [], changes
            while len(moments) < _KILLS_IN_A_ROW and left > 1:
                first = rng.choice([1, max(1, left - _LAST_CHANGES)])
                moments.append(rng.randint(first, left))
                if run(step, scratch, moments[-1]) is not None:
                    break
                kills[name] += 1
                left = max(_LAST_CHANGES, left - moments[-1])
                assert published_ids(live) in (old, new, None), (name, moments)
            run(step, scratch)
            for now, unbroken in zip(state(live), expected, strict=True):
                differing = [n for n in {*now, *unbroken} if now.get(n) != unbroken.get(n)]
                assert not differing, (name, moments, differing)
        restore(after, live)
    versions = json.loads((live / "bucket/manifest.json").read_text())["history"]
    print(json.dumps({"kills": kills, "versions": versions}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
