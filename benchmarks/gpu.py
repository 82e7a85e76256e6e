"""Every path that uses CUDA, at full size on random weights, with nothing to download.

    python benchmarks/gpu.py [--small] [PATH ...]

It is designed to take under ten minutes on one GPU, and needs 24 GB of the host's memory and 10 GB
in TMPDIR. Each path has a process of its own, so that one failure hides no other. Without a GPU it
runs on the CPU: add --small, which tests the script and measures nothing of use.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hearbuild import InputError
from hearbuild.models.runtime import usable_gpus

TARGET_SECONDS = 600
# Each path, and the checkpoint that it needs.
PATHS = {
    "xtts": "xtts",
    "xtts-fp32": "xtts",
    "ecapa": "ecapa",
    "ge2e": "ge2e",
    "wav2vec2": "wav2vec2",
    "openai-whisper": "whisper",
    "faster-whisper": "whisper",
    "faster-whisper-int8": "whisper",
    "quick-whisper": "whisper",
    "long-form-whisper": "whisper",
    "pyannote": "pyannote",
}


def run_step(step, name, scratch, given):
    """Whether it worked, and what it has to say."""
    script = Path(__file__).with_name("gpu_paths.py")
    folder = Path(scratch) / (PATHS[name] if step == "run" else name)
    command = [sys.executable, script, step, name, folder, "small" if given.small else "full"]
    offline = os.environ | {"HF_HOME": scratch, "HF_HUB_OFFLINE": "1", "PYTHONUNBUFFERED": "1"}
    try:
        done = subprocess.run(command, env=offline, capture_output=True, timeout=given.timeout)
    except subprocess.TimeoutExpired as late:
        return False, [*lines_of(late.stdout), f"It was stopped after {given.timeout} s."]
    failure = [*lines_of(done.stderr)[-12:], f"Exit status {done.returncode}."]
    return not done.returncode, lines_of(done.stdout) + (failure if done.returncode else [])


def lines_of(output):
    return (output or b"").decode(errors="replace").splitlines()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", metavar="PATH", help=f"of {', '.join(PATHS)}")
    parser.add_argument("--small", action="store_true", help="tiny models and few takes")
    parser.add_argument("--timeout", type=int, default=240, help="seconds for any one step")
    given = parser.parse_args()
    if unknown := set(given.paths) - set(PATHS):
        parser.error(f"there is no path {min(unknown)}; choose from {', '.join(PATHS)}")
    try:
        gpus = usable_gpus()
    except InputError as error:
        parser.exit(2, f"{error}\n")
    place = (
        f"{gpus[0].name}, {gpus[0].memory / 1e9:.0f} GB" if gpus else "the CPU: no CUDA code runs"
    )
    print(f"{'Small' if given.small else 'Full-size'} random models on {place}.", flush=True)

    started, paths, failed = time.monotonic(), given.paths or list(PATHS), []
    needed = list(dict.fromkeys(PATHS[name] for name in paths))
    with tempfile.TemporaryDirectory() as scratch:
        with ThreadPoolExecutor(len(needed) if gpus else 1) as pool:
            writes = pool.map(lambda name: run_step("write", name, scratch, given), needed)
            written = dict(zip(needed, writes, strict=True))
        print(f"Writing the checkpoints took {time.monotonic() - started:.0f} s.")
        for name in paths:
            begun, (worked, lines) = time.monotonic(), written[PATHS[name]]
            if worked:
                worked, lines = run_step("run", name, scratch, given)
            if not worked:
                failed.append(name)
            verdict = f"{name}: {'ok' if worked else 'FAILED'}, {time.monotonic() - begun:.0f} s"
            print(verdict, *lines, sep="\n    ", flush=True)
    print(f"In all {time.monotonic() - started:.0f} s, against a target of {TARGET_SECONDS}.")
    print(f"Failed: {', '.join(failed)}." if failed else f"All {len(paths)} paths ran.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
