"""The defaults that `serve` gives, what it refuses, and a run's advice. No server starts."""

import re
import shlex
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest
from rich.markup import render

from hearbuild import InputError, load_settings
from hearbuild.cli.options import assignments_from
from hearbuild.pipeline import flows, server_process
from hearbuild.pipeline.launch import check_default_folder, work_at
from tests.conftest import ROOT

SHIPPED = ROOT / "flows/cash-60k.yaml"


@pytest.fixture(autouse=True)
def _in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COQUI_TOS_AGREED", raising=False)
    for name in ("ami", "icsi"):
        (tmp_path / "data" / name).mkdir(parents=True)


@pytest.fixture
def served(cli, monkeypatch):
    """Runs `serve` up to its server, and gives the defaults and the line with the next command."""
    monkeypatch.setattr("hearbuild.pipeline.launch.models_for", lambda *_, **__: None)
    monkeypatch.setattr("hearbuild.cli.setup.signal.signal", lambda *_: None)

    def run(*flags):
        given = {}

        def serve(port, limit, defaults, on_ready):
            given.update(defaults)
            on_ready("http://127.0.0.1:1/api", False)

        monkeypatch.setattr(flows, "serve", serve)
        done = cli("serve", *flags)
        assert done.returncode == 0, done.stderr
        return given, re.search("prefect deployment run (.*)", done.stdout)[1]

    return run


def test_the_shipped_settings_have_the_size_of_cash_and_accept_nothing_for_the_user():
    settings = load_settings(SHIPPED)
    assert (settings.preset, settings.target_negatives) == ("cash", 33_819)
    assert not (settings.models.accept_xtts_licence or settings.release.contact)


def test_the_defaults_go_to_the_preset_of_the_settings(served, tmp_path):
    defaults, line = served("--config", SHIPPED, "--out", "runs/cash", "--models", "lite")
    out = str(tmp_path / "runs/cash")
    assert defaults == {
        "build-cash": {"out": out, "config": str(SHIPPED), "overrides": ["models.set=lite"]},
        "regenerate-negatives": {"source": out},
    }
    assert line == "build-cash/default --watch"


def test_a_benchmarks_defaults_go_to_its_own_flow(served, tmp_path):
    (tmp_path / "a.yaml").write_text("preset: wdyl\ntarget_rows: 4")
    defaults, line = served("--config", "a.yaml", "--out", "w")
    assert list(defaults) == ["build-transfer"] and line == "build-transfer/default --watch"
    assert defaults["build-transfer"]["preset"] == "wdyl"


def test_with_no_flag_it_has_no_default_and_names_what_a_run_needs(served):
    defaults, line = served()
    assert not any(defaults.values())
    assert "--param out=" in line and "--param 'corpora=" in line


def test_a_folder_is_the_default_of_no_other_preset(served, tone_builds, tmp_path):
    folder = tone_builds["hear"].release.parent
    assert list(served("--out", folder)[0]) == ["build-hear", "regenerate-negatives"]
    with pytest.raises(InputError, match="is the folder for hear"):
        flows.checked_defaults(SHIPPED, folder, [], None)
    with pytest.raises(InputError, match="is the folder for cash"):
        check_default_folder("hear", work_at(tmp_path / "new"), SHIPPED)


def test_a_preset_that_serve_sets_overrides_the_files_in_its_runs_too(served, monkeypatch):
    flags = ("--out", "runs/hear", "--models", "lite", "--set", "preset=hear")
    given = served("--config", SHIPPED, *flags)[0]["build-hear"]
    monkeypatch.setattr(flows, "deployment_defaults", lambda: given)
    monkeypatch.setattr(flows, "_run", lambda driver, settings, out, address: settings.preset)
    assert flows.build_hear.fn(**flows.build_hear.validate_parameters(given)) == "hear"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("", "models.accept_xtts_licence=true"),
        ("--publish-to file:///nowhere/bucket", "release.contact is not set"),
        ("--corpus icsi=elsewhere", "icsi=elsewhere: there is no such folder"),
        ("--set rights.do_not_clone=lost.txt", "lost.txt: cannot be read"),
        ("--set rights.disjoint_from=data", "holds no release"),
        ("--plugin lost.py", "lost.py: cannot be read"),
        ("--models medium", "'full' or 'lite'"),
        ("--set models.engine_url=http://127.0.0.1:1/v1", "Put it in HEARBUILD_ENGINE_URL"),
    ],
)
def test_what_would_fail_each_run_is_refused_when_serving(cli, monkeypatch, tmp_path, flags, said):
    monkeypatch.setattr(flows, "serve", lambda *_: pytest.fail("It was served."))
    run = cli("serve", "--config", SHIPPED, "--out", "runs/cash", *shlex.split(flags))
    assert (run.returncode, run.stderr.count("\n")) == (2, 1), run.stderr
    assert said in run.stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        (
            "Add --set models.accept_xtts_licence=true. Or use --models lite.",
            """Add --param 'overrides=["models.accept_xtts_licence=true"]'. """
            "Or use --param models=lite.",
        ),
        ("--out /runs/a: is a file.", "--param out=/runs/a: is a file."),
        ("Name another --out for cash.", "Name another --param out for cash."),
        ("--corpus ami=/no/such: there is none.", "corpora.ami=/no/such: there is none."),
        ("Lower --target-rows.", "Lower --param target_rows."),
        ("Use ami, or add its --plugin.", "Use ami, or add its `plugins` setting."),
        ("Add --workers 1.", "Add workers=1."),
        ("No worker with --resources GPU=1.", None),
        ("Next: hearbuild calibrate --config /a.json --out /a --set seed=1", None),
    ],
)
def test_advice_is_in_a_deployments_terms(said, meant):
    assert flows.flags_as_parameters(["out", "models", "target_rows"], said) == (meant or said)


@pytest.mark.parametrize("said", ['pip install ".[full]".', "Use follows=[/a] or [#1], not [2]."])
def test_watching_loses_no_word_of_a_reason(said, monkeypatch):
    def refuse():
        raise InputError(said)

    monkeypatch.setattr(flows, "_deployment_id", lambda: "a deployment")
    monkeypatch.setattr(flows, "APILogHandler", Mock())
    log = Mock()
    monkeypatch.setattr(flows, "get_run_logger", lambda: log)
    state = flows.failing_with_reason(refuse)()
    for logged in (log.error.call_args.args[1], state.message):  # Prefect logs the state too.
        assert render(logged).plain.replace("[ ", "[") == said


@pytest.mark.parametrize(
    ("own", "out", "given", "meant"),
    [
        ("runs/cash", "runs/../runs/cash", "s3://a/own", "s3://a/own"),
        ("runs/cash", "runs/trial", "s3://a/own", None),
        ("runs/cash", "runs/trial", "s3://a/trial", "s3://a/trial"),
        (None, "runs/trial", "s3://a/own", "s3://a/own"),
    ],
)
def test_a_trial_is_not_published_at_the_deployments_address(own, out, given, meant, monkeypatch):
    defaults = {"out": own and str(Path(own).resolve()), "publish_to": "s3://a/own"}
    monkeypatch.setattr(flows, "deployment_defaults", lambda: defaults)
    monkeypatch.setattr(flows, "get_run_logger", Mock())
    monkeypatch.setattr(flows, "_run", lambda driver, settings, out, address: address)
    assert flows.build_cash.fn(Path(out), publish_to=given) == meant
    assert flows.build_transfer.fn(Path(out), "wdyl", publish_to=given) == meant


def test_a_variable_that_prefect_yaml_did_not_find_is_no_path():
    assert flows.build_cash.validate_parameters({"out": "a", "config": ""})["config"] is None
    with pytest.raises(Exception, match="out: Field required"):
        flows.build_cash.validate_parameters({"out": ""})


def test_a_plugin_flag_adds_to_a_builds_own_and_replaces_one_that_moved():
    given = {"plugins": ["/new/task.py", "/my [2], gate.py"], "models": "lite", "workers": 2}
    settings = load_settings(None, assignments_from(given, ["/old/task.py", "/old/levels.py"]))
    assert settings.plugins == ("/old/levels.py", "/new/task.py", "/my [2], gate.py")
    assert (settings.models.set, settings.workers) == ("lite", 2)


@pytest.mark.parametrize(
    "command",
    [
        "inspect",
        "analyse",
        "plan",
        "calibrate",
        "build",
        "regenerate",
        "demo",
        "serve",
        "doctor",
        "listen",
        "compare",
        "models fetch",
    ],
)
def test_a_command_with_models_and_plugins_takes_both_flags(cli, command):
    listed = cli(*command.split(), "--help").stdout
    assert "--models" in listed and "--plugin" in listed


def test_the_server_of_serve_stays_until_no_build_uses_it(monkeypatch, tmp_path):
    withdrawn = threading.Event()
    monkeypatch.setattr(server_process, "_note", lambda: tmp_path / "note.json")
    monkeypatch.setattr(server_process, "withdraw", lambda _: withdrawn.set())
    with server_process.in_use(), server_process.in_use():
        threading.Thread(
            target=server_process.withdraw_once_unused, args=["url"], daemon=True
        ).start()
        assert not withdrawn.wait(0.2)
    assert withdrawn.wait(30)
