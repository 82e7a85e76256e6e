"""A real Prefect server on loopback, and Prefect's own command line."""

import json
import os
import re
import subprocess
import sys
import tomllib

import httpx
import pytest
import yaml

from hearbuild import verify
from tests.faked_processes import TESTS, faked_environment, running, takes_spoken, wait_until
from tests.operating.conftest import SETTINGS, content, free_port
from tests.publishing.conftest import CONTACT
from tests.releases import read_records

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served(tmp_path_factory, unbroken):
    folder, port = tmp_path_factory.mktemp("served"), free_port()
    environment = faked_environment(folder, PREFECT_RUNNER_POLL_FREQUENCY="1")

    def prefect(*arguments, **variables):
        return subprocess.run(
            [sys.executable, "-m", "prefect", "--no-prompt", *map(str, arguments)],
            env=os.environ | environment | variables,
            cwd=TESTS.parent,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    defaults = ("--config", unbroken.config, "--out", "default", "--set", "release.title=Served")
    with (
        running(folder, environment, "hearbuild", "serve", "--port", port, *defaults) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api", trust_env=False, timeout=60) as api,
    ):
        wait_until(lambda: "Ctrl-C" in (folder / "log").read_text(), folder)
        profile = folder / "prefect/profiles.toml"
        assert api.post("/flow_runs/filter").status_code == 401
        api.auth = tuple(re.search(r'AUTH_STRING = "(.*)"', profile.read_text())[1].split(":"))
        from_a_page = api.post("/flow_runs/filter", headers={"Origin": "http://other.example"})
        assert from_a_page.is_success and "access-control-allow-origin" not in from_a_page.headers
        assert not (profile.parent.stat().st_mode & 0o007 or profile.stat().st_mode & 0o077)
        yield prefect, api, folder
        assert f":{port}/api" in profile.read_text()
        process.kill()
        wait_until(lambda: "PREFECT_API" not in profile.read_text(), folder, seconds=60)


def test_the_next_command_after_serve_ends_in_a_verified_release(served, unbroken, tmp_path):
    prefect, api, folder = served
    bucket = folder / "bucket"
    run = prefect(
        *("deployment", "run", "build-hear/default", "--watch"),
        *("--param", f"out={tmp_path}", "--param", "models=lite", "--param", "split=all"),
        *("--param", f"corpora={json.dumps({'voxmm': str(unbroken.corpus)})}"),
        *("--param", f"overrides={json.dumps([*SETTINGS, CONTACT])}", "--param", "workers=1"),
        *("--param", f"publish_to=file://{bucket}"),
        *("--param", 'settings={"clips": {"max_seconds": 60}}'),
    )
    assert run.returncode == 0, run.stdout + run.stderr + (folder / "log").read_text()
    assert verify(tmp_path / "release").passed
    assert content(tmp_path / "release") == content(bucket) == unbroken.content
    assert "Served" in (tmp_path / "release/README.md").read_text()  # despite its own overrides
    assert [each["name"] for each in api.post("/flow_runs/filter").json()] == [tmp_path.name]
    logs = " ".join(each["message"] for each in api.post("/logs/filter").json())
    assert re.search(r"Swapping: \d+ of \d+ wanted, from \d+ tried \(\d+% pass\)", logs)

    artifacts = api.post("/artifacts/filter", json={}).json()
    assert [each["data"] for each in artifacts if each["type"] == "progress"] == [100] * 6
    funnel = next(json.loads(each["data"]) for each in artifacts if each["key"] == "funnel")
    assert funnel[-1] == {"Step": "Rows", "Count": verify(tmp_path / "release").rows}


def test_a_run_needs_no_parameter(served, unbroken):
    prefect, _, folder = served
    run = prefect("deployment", "run", "build-hear/default", "--watch")
    assert run.returncode == 0, run.stdout + run.stderr + (folder / "log").read_text()
    assert content(folder / "default/release") == unbroken.content
    assert "Swapping" in run.stdout


def test_whoever_watches_a_failed_run_reads_why(served, tmp_path):
    prefect, api, _ = served
    run = prefect(
        *("deployment", "run", "build-hear/default", "--watch", "--param", f"out={tmp_path}"),
        *("--param", "shard=9/2"),
        COLUMNS="500",
    )
    assert run.returncode == 1
    assert "--param shard=9/2: write it as I/N" in run.stdout and "Traceback" not in run.stdout
    failed = {"flow_runs": {"name": {"like_": tmp_path.name}}}
    assert (
        "write it as I/N"
        in api.post("/flow_runs/filter", json=failed).json()[0]["state"]["message"]
    )


def test_a_build_from_the_command_line_shows_on_the_server_of_serve(
    served, cli, unbroken, tmp_path
):
    _, api, folder = served
    run = cli(
        "build", "--config", unbroken.config, "--out", tmp_path, env=faked_environment(folder)
    )
    assert run.returncode == 0, run.stderr
    assert tmp_path.name in [each["name"] for each in api.post("/flow_runs/filter").json()]


def test_a_cancelled_run_is_retried_with_fresh_bars_and_no_take_twice(served, unbroken, tmp_path):
    prefect, api, folder = served
    earlier = len(takes_spoken(folder))
    deployment = api.get("/deployments/name/build-hear/default").json()["id"]
    wanted = {"parameters": {"out": str(tmp_path), "config": str(unbroken.config), "workers": 1}}
    wanted["job_variables"] = {"env": {"TONE_SECONDS": "1"}}
    run = api.post(f"/deployments/{deployment}/create_flow_run", json=wanted).json()["id"]

    def wait_for(state):
        wait_until(lambda: api.get(f"/flow_runs/{run}").json()["state_type"] == state, folder)

    wait_until(lambda: len(takes_spoken(folder)) > earlier + 1, folder)
    (folder / "hold").touch()  # or the build would end before the command has started
    try:
        assert prefect("flow-run", "cancel", run).returncode == 0
        wait_for("CANCELLED")
    finally:
        (folder / "hold").unlink()
    assert prefect("flow-run", "retry", run).returncode == 0
    wait_for("COMPLETED")
    assert content(tmp_path / "release") == unbroken.content
    assert len(takes_spoken(folder)) - earlier <= unbroken.takes + 1  # the one in progress
    of_run = {"artifacts": {"flow_run_id": {"any_": [run]}, "type": {"any_": ["progress"]}}}
    assert [each["data"] for each in api.post("/artifacts/filter", json=of_run).json()] == [100] * 5


def test_a_deployment_regenerates_on_dask_as_prefect_tasks(served, cluster, unbroken, tmp_path):
    prefect, api, folder = served
    workers_folder, _, address, gpus, _ = cluster
    on_gpus = (f"runner.dask_address={address}", "models.device=cuda")
    overrides = json.dumps([*on_gpus, "swaps.matched_control=true"])
    file = folder / "mine.py"
    file.write_text("from hearbuild.recipes import Recipe\nevery = Recipe('mine', list)")
    run = prefect(
        *("deployment", "run", "regenerate-negatives/default", "--watch"),
        *("--param", f"source={unbroken.work}", "--param", f"out={tmp_path}"),
        *("--param", f'recipes=["{file}:every"]', "--param", f"overrides={overrides}"),
    )
    assert run.returncode == 0, run.stdout + run.stderr + (folder / "log").read_text()
    assert verify(tmp_path / "release").passed
    assert {r.recipe for r in read_records(tmp_path / "release") if r.swap} == {"mine"}
    assert set() < {pid for pid, _ in takes_spoken(workers_folder)} <= set(gpus)
    of_flow = {"flows": {"name": {"any_": ["regenerate-negatives"]}}}
    wait_until(lambda: api.post("/task_runs/count", json=of_flow).json() > 2, folder, seconds=60)


def test_a_parameter_of_the_wrong_type_is_refused_before_any_run(served, tmp_path):
    prefect, _, _ = served
    run = prefect(
        *("deployment", "run", "build-cash/default"),
        *("--param", f"out={tmp_path}", "--param", "limit_clips=many"),
    )
    assert run.returncode == 1
    assert "limit_clips" in run.stdout + run.stderr


def test_the_prefect_file_deploys_the_same_flows_to_a_work_pool(served):
    prefect, api, _ = served

    def deployments():
        return {
            each["entrypoint"]: each for each in api.post("/deployments/filter", json={}).json()
        }

    before, file = deployments(), TESTS.parent / "flows/prefect.yaml"
    pool = yaml.safe_load(file.read_text())["definitions"]["work_pool"]["name"]
    api.post("/work_pools/", json={"name": pool, "type": "process"}).raise_for_status()
    run = prefect("deploy", "--prefect-file", file, "--all", HEARBUILD_OUT="/runs/cash")
    assert run.returncode == 0, run.stdout + run.stderr
    after = deployments()
    assert len(after) == 4
    assert after.keys() == before.keys()
    cash = after["hearbuild.pipeline.flows.build_cash"]["parameters"]
    assert cash == {"config": "", "out": "/runs/cash"}
    for entrypoint, deployment in after.items():
        assert deployment["work_pool_name"] == pool
        schemas = (d["parameter_openapi_schema"] for d in (deployment, before[entrypoint]))
        assert next(schemas)["properties"] == next(schemas)["properties"]


def test_a_port_in_use_is_named(served, cli):
    _, api, folder = served
    run = cli("serve", "--port", api.base_url.port, env={"PREFECT_HOME": str(folder / "other")})
    assert run.returncode == 2
    assert "already in use" in run.stderr


def test_a_build_passes_over_a_dead_url_that_serve_left_and_not_the_users_own(tmp_path):
    def python(code):
        command = [
            sys.executable,
            "-c",
            "from hearbuild.pipeline.server import *; "
            f"from hearbuild.pipeline.server_process import *; {code}",
        ]
        environment = os.environ | {"PREFECT_HOME": str(tmp_path)}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    url, profile = f"http://127.0.0.1:{free_port()}/api", tmp_path / "profiles.toml"
    profile.write_text('active = "mine"\n[profiles.mine]\nPREFECT_LOGGING_LEVEL = "ERROR"\n')
    python(f"announce({url!r}, 'admin:secret')")
    left = profile.read_text()
    assert url in left
    assert python(f"print(configured_server()); withdraw({url!r})").stdout == "None\n"
    assert tomllib.loads(profile.read_text()) == {
        "active": "mine",
        "profiles": {"mine": {"PREFECT_LOGGING_LEVEL": "ERROR"}},
    }
    profile.write_text(left)
    assert "does not answer" in python(f"withdraw({url!r}); configured_server()").stderr
    assert profile.read_text() == left
