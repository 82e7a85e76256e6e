"""What the program says about itself: `--help`, `settings` and the reference page."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import typer

from hearbuild.cli.app import JOBS, app
from hearbuild.settings.loading import setting_fields
from hearbuild.settings.schema import COMMON_SETTINGS

HEAVY = "torch prefect scipy sklearn librosa openai huggingface_hub fsspec starlette dask"


def names_in(listing):
    return re.findall(r"^(\S+) = ", listing, re.M)


def test_help_lists_each_command_once_under_its_job_in_one_line(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    listing = cli("--help").stdout
    for job, names in JOBS.items():
        lines = listing.partition(f"\n{job}:\n")[2].partition("\n\n")[0].splitlines()
        assert tuple(line.split()[0] for line in lines) == names
    listed = [name for names in JOBS.values() for name in names]
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)


def test_starting_the_program_loads_no_heavy_library():
    code = "import sys, hearbuild.api, hearbuild.cli.app; print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert set(ran.stdout.split()) & set(HEAVY.split()) == set()


def test_settings_shows_the_common_ones_and_says_how_to_see_the_rest(cli):
    listing = cli("settings").stdout
    assert set(names_in(listing)) == COMMON_SETTINGS
    assert f"--all shows {len(setting_fields()) - len(COMMON_SETTINGS)} more" in listing


def test_every_setting_is_listed_with_its_meaning(cli):
    listing = cli("settings", "--all", "--preset", "cash").stdout
    assert names_in(listing) == list(setting_fields())
    assert all(field.description for field in setting_fields().values())
    assert "swaps.per_clip = 2\n" in listing


def test_the_reference_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/write_reference.py"))
    written = script["PAGE"].read_text(encoding="utf-8")
    assert written == script["reference"](), "Run `make reference`."


def test_text_that_the_terminal_cannot_show_is_escaped(cli, tmp_path):
    (tmp_path / "zoë.csv").write_text("start,end,speaker,text\n0,3,Ann,Good morning to you.\n")
    run = cli(
        "inspect", "--corpus", f"custom={tmp_path}", "--each", env={"PYTHONIOENCODING": "ascii"}
    )
    assert run.returncode == 0, run.stderr
    assert "zo\\xeb" in run.stdout
