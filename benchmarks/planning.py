"""`hearbuild plan` against a bare parse of AMI's XML, and all of AMI against a tenth. Linux only.

    python benchmarks/planning.py AMI [hear|cash]

The parse runs on one core, and is timed before, between and after the plans; its median is used.
The plans are timed by the clock, so the machine must be idle.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

from ami_parts import copy_of, xml_files
from processes import peak_megabytes_of_children

from hearbuild.parallel import usable_cores


def bare_parse(ami):
    files, started = xml_files(ami), time.perf_counter()
    for path in files:
        ElementTree.parse(path)
    return time.perf_counter() - started


def plan(corpus, preset, out, workers):
    """Seconds and peak megabytes of the whole command, start-up included."""
    flags = ["--preset", preset, "--corpus", f"ami={corpus}", "--split", "all", "--out", out]
    command = [sys.executable, "-m", "hearbuild", "plan", *flags, "--workers", str(workers)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = peak_megabytes_of_children(lambda: process.poll() is None)
    if process.returncode:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    return time.perf_counter() - started, peak


def main(ami, preset="hear"):
    ami, cores = Path(ami), usable_cores()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        tenth = copy_of(ami, scratch / "tenth", every=10)
        runs = {"A tenth": (tenth, cores), "All": (ami, cores), "All, one worker": (ami, 1)}
        parses, plans = [bare_parse(ami)], []
        for label, (corpus, workers) in runs.items():
            plans.append(plan(corpus, preset, scratch / label, workers))
            parses.append(bare_parse(ami))
            size = sum(path.stat().st_size for path in xml_files(corpus)) / 1e6
            print(f"{label}: {size:.1f} MB of XML, {plans[-1][0]:.1f} s, {plans[-1][1]:.0f} MB")
        shared, alone = ((scratch / label / "plan.jsonl").read_bytes() for label in [*runs][1:])
    (few_seconds, _), (seconds, megabytes), (seconds_alone, _) = plans
    print(f"Bare parse: {', '.join(f'{parse:.2f}' for parse in parses)} s")
    print(f"Plan on {cores} workers / bare parse: {seconds / median(parses):.1f} (at most 15)")
    print(f"  On one: {seconds_alone / median(parses):.1f}. The same plan: {shared == alone}")
    print(f"Time, all / a tenth: {seconds / few_seconds:.1f} (at most 11)")
    print(f"Memory: {megabytes / 2000:.0%} of 2 GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
