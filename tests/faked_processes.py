"""Real commands in processes of their own, with fake models that note each take they speak."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

TESTS = Path(__file__).parent


def install_fakes():
    from hearbuild.models import registry, runtime
    from hearbuild.storage.hashing import digest
    from standins.tones import ToneModels, script_the_audio_check, tone_choice

    class Noting(ToneModels):
        def speak(self, line, voice):
            with Path(os.environ["TONE_CALLS"]).open("a") as calls:
                calls.write(f"{os.getpid()} {digest(line, float(voice['hertz']))}\n")
            time.sleep(float(os.environ.get("TONE_SECONDS", 0)))
            while Path(os.environ["TONE_CALLS"]).with_name("hold").exists():
                time.sleep(0.1)
            return super().speak(line, voice)

    models, choice = Noting(), tone_choice()
    real_load = registry.load

    def find_models(settings):
        is_served = settings.engine == "server"
        return replace(choice, engine=registry.find_engine(settings)) if is_served else choice

    registry.load = lambda weights, *how: real_load(weights, *how) if weights.server else models
    registry.find_models = find_models
    runtime.usable_gpus = list
    script_the_audio_check(models)


def faked_environment(folder, **more):
    (folder / "calls").touch()
    return {
        "PYTHONPATH": os.pathsep.join(map(str, (TESTS / "faked_site", TESTS.parent))),
        "PREFECT_HOME": str(folder / "prefect"),
        "TONE_CALLS": str(folder / "calls"),
        **more,
    }


def takes_spoken(folder):
    """The process and the take of each call to the engine."""
    lines = (folder / "calls").read_text().splitlines()
    return [(int(pid), take) for pid, take in map(str.split, lines)]


@contextmanager
def running(folder, environment, module, *arguments):
    """A process whose whole group is killed afterwards. Its output is in `folder / "log"`."""
    with (folder / "log").open("a") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            env=os.environ | environment,
            cwd=folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(condition, folder, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, (folder / "log").read_text()
        time.sleep(0.02)
    return found
