import subprocess
import sys

import pytest

# No test here may reach a hub, or be let through by the developer's own consent.
ISOLATED = {"HF_HUB_OFFLINE": "1", "COQUI_TOS_AGREED": ""}
ACCEPT = ("--set", "models.accept_xtts_licence=true")


def assert_refused(cli, corpus, out, arguments, message, env=None):
    run = cli("build", "--corpus", f"voxmm={corpus}", "--out", out, *arguments, env=env)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1), run.stderr
    assert message in run.stderr
    assert not out.exists()


@pytest.mark.slow  # The models are looked for while a Prefect server starts.
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "--set models.accept_xtts_licence=true"),
        (ACCEPT, "Could not get config.json of coqui/XTTS-v2"),
        ((*ACCEPT, "--set", "models.engine_weights=."), "the folder has no config.json"),
        ((*ACCEPT, "--set", "models.engine_weights=/no/such"), "there is no such folder"),
    ],
)
def test_a_missing_model_stops_a_build_before_any_work_with_one_line(
    cli, tone_corpus, tmp_path, arguments, message
):
    environment = ISOLATED | {"HF_HUB_CACHE": str(tmp_path / "hub")}
    assert_refused(cli, tone_corpus, tmp_path / "out", arguments, message, environment)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--set", "gate.similarity=0.5"), "Unknown setting gate.similarity"),
        (("--corpus", "ami=/no/such"), "--corpus ami=/no/such: there is no such folder"),
        (("--corpus", "ami=~nobodyx/a"), "~nobodyx/a: there is no such folder"),
        (("--set", "swaps.recipes=nope"), "There is no recipe nope"),
        (("--corpus", "ami"), "write it as NAME=DIR"),
        (("--config", "/no/such.yaml"), "/no/such.yaml: cannot be read"),
    ],
)
def test_a_bad_argument_stops_a_build_before_any_work_with_one_line(
    cli, tone_corpus, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.setattr(
        "hearbuild.pipeline.server.prefect_server", lambda **_: pytest.fail("a server started")
    )
    assert_refused(cli, tone_corpus, tmp_path / "out", arguments, message)


def run_python(code, *arguments, env=None):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=env).stdout


def test_planning_imports_neither_torch_nor_prefect(tone_corpus, tmp_path):
    code = """
import sys
from hearbuild.cli.app import app
app(sys.argv[1:], standalone_mode=False)
print("loaded:", {"torch", "prefect"} & set(sys.modules))
"""
    arguments = ("plan", "--corpus", f"voxmm={tone_corpus}", "--split", "all", "--out", tmp_path)
    assert "loaded: set()" in run_python(code, *arguments, "--limit-clips", 2)
    assert (tmp_path / "plan.jsonl").stat().st_size


def test_telemetry_is_off_unless_the_user_has_set_it():
    code = """
import os, sys, hearbuild
print({"prefect", "huggingface_hub", "onnxruntime"} & set(sys.modules))
print(os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"], os.environ["DO_NOT_TRACK"])
"""
    assert run_python(code, env={"DO_NOT_TRACK": "mine"}) == "set()\nfalse mine\n"
