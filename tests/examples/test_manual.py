"""The manual against the code: its commands parse, its links lead somewhere, and its steps run.

The walk-throughs use the pages' own commands and Python, on recordings of tones with fake models.
"""

import csv
import json
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer
import yaml

import hearbuild
from hearbuild.cli.app import app
from hearbuild.recipes.table import find_recipes
from hearbuild.settings.loading import setting_fields
from standins.tones import write_tone_corpus
from tests.chat_server import MODEL, chatting, completion
from tests.conftest import ROOT
from tests.corpora.samples import word, write_ami
from tests.faked_processes import faked_environment, running, wait_until
from tests.releases import read_records
from tests.review.reviewing import FIRST, judge, pairs_of, state_of
from tests.transfer.tones import write_tone_bank

MANUAL = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
WRITTEN = [page for page in MANUAL if page != "docs/reference.md"]  # that one is generated
PROGRAM = typer.main.get_command(app)
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
OTHER_PROGRAMS_FLAGS = {"--gpu-memory-utilization", "--param", "--trust-remote-code", "--watch"}
every_written_page = pytest.mark.parametrize("page", WRITTEN)


def text_of(page):
    return (ROOT / page).read_text()


def blocks(text, language):
    return [body for kind, body in FENCED.findall(text) if kind == language]


def inline_code(page):
    return [
        " ".join(code.split()) for code in re.findall("`([^`]+)`", FENCED.sub("", text_of(page)))
    ]


def commands_in(script):
    """The arguments of each `hearbuild` command."""
    lines = (shlex.split(line, comments=True) for line in script.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words[:1] == ["hearbuild"]]


def subcommand_of(words):
    """The command that the first words name, and the words that are left."""
    command = PROGRAM
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def flags_of(command):
    own = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


def anchors_in(page):
    headings = re.findall("^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_manual_is_short():
    assert len(MANUAL) <= 13
    assert sum(len(text_of(page).split()) for page in MANUAL) <= 15_000


@every_written_page
def test_each_command_line_parses(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for words in commands_in("".join(blocks(text_of(page), "sh"))):
        command, arguments = subcommand_of(words)
        given = command.make_context(command.name, arguments).params
        flags = {"preset": given.get("preset"), "plugins": given.get("plugins") or None}
        hearbuild.load_settings(assignments=given.get("assignments") or (), flags=flags)


@every_written_page
def test_the_commands_flags_and_settings_in_sentences_exist(page):
    settings, every_flag = setting_fields(), flags_of(PROGRAM) | OTHER_PROGRAMS_FLAGS
    groups = {name.split(".")[0] for name in settings if "." in name}
    for code in inline_code(page):
        flags = set(re.findall(r"(?<!\S)--[a-z-]+", code))
        if code.startswith("hearbuild "):
            assert flags <= flags_of(subcommand_of(code.split()[1:])[0]), code
        elif code.startswith("--"):
            assert flags <= every_flag, code
        named = re.fullmatch(r"(?:--set )?((\w+)\.\w+)(=.*)?", code)
        if named and named[2] in groups:
            assert named[1] in settings, code
            if named[3] and named[1] != "models.engine":  # the reader's own may not be installed
                preset = "wdyl" if named[2] == "transfer" else "cash"
                hearbuild.load_settings(assignments=[f"preset={preset}", named[1] + named[3]])


@every_written_page
def test_each_yaml_example_loads(page, tmp_path):
    file = tmp_path / "example.yaml"
    for example in blocks(text_of(page), "yaml"):
        file.write_text(example)
        if recipe_name := yaml.safe_load(example).get("name"):
            assert [recipe.name for recipe in find_recipes([str(file)])] == [recipe_name]
        else:
            assert hearbuild.load_settings(file) != hearbuild.Settings()


@pytest.mark.parametrize("page", [*MANUAL, "CHANGELOG.md", "benchmarks/README.md"])
def test_each_link_leads_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCED.sub("", text_of(page))):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors_in(target), link


@every_written_page
def test_each_path_in_the_repository_exists(page):
    folders = "assets|benchmarks|docker|docs|examples|flows|hearbuild|standins|tests"
    paths = re.findall(rf"(?<![\w/.~$-])(?:{folders})/[\w./-]*[\w/]", text_of(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_table_of_the_code_names_files_that_exist():
    table = text_of("docs/develop.md").split("|Is under `hearbuild/` in|")[1].split("\n\n")[0]
    paths = re.findall("`([^`]+)`", table)
    assert paths and [path for path in paths if not (ROOT / "hearbuild" / path).exists()] == []


def test_the_source_points_only_to_pages_that_exist():
    folders = ("benchmarks", "docker", "examples", "flows", "hearbuild", "scripts", "standins")
    files = (file for folder in folders for file in (ROOT / folder).rglob("*"))
    named = {
        (page, str(file.relative_to(ROOT)))
        for file in files
        if file.is_file() and file.suffix not in (".pyc", ".flac")
        for page in re.findall(r"\bdocs/[\w-]+\.md", file.read_text())
    }
    assert named and {(page, file) for page, file in named if page not in MANUAL} == set()


def test_every_page_and_example_is_linked():
    assert [page for page in MANUAL[1:] if f"]({page})" not in text_of("README.md")] == []
    for example in (ROOT / "examples").glob("*.py"):
        assert f"](../examples/{example.name})" in text_of("docs/extend.md")


def test_no_page_needs_the_tests():
    for page in [*MANUAL, *(ROOT / "examples").glob("*.py")]:
        assert not re.search(r"(from|import|-m) tests\b", text_of(page)), page


def test_the_listed_python_names_import():
    listed = re.findall(r"^\|`(hearbuild[\w.]*)`\|(.*)", text_of("docs/extend.md"), re.MULTILINE)
    names = {module: re.findall(r"`(\w+)`", cell) for module, cell in listed}
    assert {*names["hearbuild"], "rewards"} == set(hearbuild.__all__)
    # These two import Prefect and torch, which is slow. The walk-throughs use them.
    for module in names.keys() - {"hearbuild.pipeline.flows", "hearbuild.training"}:
        for name in names[module]:
            pkgutil.resolve_name(f"{module}:{name}")


@every_written_page
def test_the_python_examples_that_need_no_build_run(page, tmp_path):
    for example in blocks(text_of(page), "python"):
        if "runs/" not in example:
            exec(example, {"__name__": "example", "__file__": str(tmp_path / "example.py")})


def test_the_example_transcript_is_read(tmp_path, cli):
    (example,) = blocks(text_of("docs/own-recordings.md"), "csv")
    (tmp_path / "monday.csv").write_text(example)
    (found,) = json.loads(cli("inspect", f"--corpus=custom={tmp_path}", "--json").stdout)[
        "recordings"
    ]
    assert (found["speakers"], found["words"]) == (2, 7)


def tone_recordings(folder):
    """The audio file and the segments of each of two recordings."""
    write_tone_corpus(folder, turns=40)
    return [
        (folder / f"wav/{file.stem}.wav", json.loads(file.read_text())["segments"])
        for file in sorted(folder.glob("metadata/*.json"))
    ]


def write_tones_as_ami(folder, recordings):
    """Two training meetings. MEE071, whom the manual takes down, is in the first."""
    meetings = {"ES2002a": {}, "ES2005a": {}}
    folder.mkdir(parents=True)
    for (name, agents), (audio, segments) in zip(meetings.items(), recordings, strict=True):
        shutil.copy(audio, folder / f"{name}.Mix-Headset.wav")
        for segment in segments:
            start, texts = segment["start"], segment["text"].split()
            step = (segment["end"] - start) / len(texts)
            words = [word(t, start + n * step, start + (n + 1) * step) for n, t in enumerate(texts)]
            agent = "ABCDEFGH"[int(segment["speaker_id"][-1])]
            agents.setdefault(agent, []).append((start, segment["end"], words))
    listing = write_ami(folder, meetings) / "corpusResources/meetings.xml"
    listing.write_text(listing.read_text().replace('"FEA"', '"MEE071"'))


class Reader:
    """Follows pages in a folder of their own, and keeps what each command last printed."""

    # Each of these starts Prefect or loads a model, so it needs a process with the fakes in it.
    NEED_FAKES = ("build", "calibrate", "compare", "doctor", "listen", "regenerate")

    def __init__(self, folder, cli, patch):
        self.folder, self.cli, self.printed = folder, cli, {}
        self.environment = faked_environment(folder, HF_HUB_OFFLINE="1")
        patch.chdir(folder)
        # Otherwise a `cash` build leaves out these tones, which other tests release as `hear`.
        (folder / "state/hearbuild").mkdir(parents=True, exist_ok=True)
        (folder / "state/hearbuild/salt").write_text("for the manual")
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))

    def follow(self, page, replacing=None, instead=None):
        """`instead` may give a function to call in place of the commands that start so."""
        text = text_of(page)
        for printed, used in (replacing or {}).items():
            assert printed in text
            text = text.replace(printed, used)
        for language, body in FENCED.findall(text):
            if language == "python" and "runs/" in body:
                self.run_script(body)
            for words in commands_in(body) if language == "sh" else ():
                line = shlex.join(words)
                others = (own for start, own in (instead or {}).items() if re.match(start, line))
                next(others, self.run)(words)

    def run(self, words):
        environment = self.environment if words[0] in self.NEED_FAKES else None
        done = self.cli(*words, env=environment)
        assert done.returncode == 0, f"{shlex.join(words)}\n{done.stdout}{done.stderr}"
        self.printed[words[0]] = done.stdout

    def run_script(self, source):
        (self.folder / "script.py").write_text(source)
        environment = os.environ | self.environment | {"HF_HOME": str(self.folder / "hub")}
        done = subprocess.run(
            [sys.executable, "script.py"], capture_output=True, text=True, env=environment
        )
        assert done.returncode == 0, done.stderr
        self.printed["python"] = done.stdout

    def records(self, name="cash"):
        return read_records(self.folder / "runs" / name / "release")


def skip(words):
    pass


@pytest.fixture(scope="module")
def built(tmp_path_factory, cli):
    """A reader who has followed docs/build.md, with the changes that it gives for a CPU."""
    folder = tmp_path_factory.mktemp("reader")
    write_tones_as_ami(folder / "data/ami", tone_recordings(folder / "tones"))
    shutil.copytree(ROOT / "examples", folder / "examples")
    assert "cp flows/cash-60k.yaml settings.yaml" in text_of("docs/build.md")
    settings = yaml.safe_load(text_of("flows/cash-60k.yaml"))
    del settings["corpora"]["icsi"]
    settings["models"]["set"] = "lite"
    settings |= {"target_negatives": 8, "release": {"contact": "you@example.org"}}
    settings |= {"workers": 1, "clips": {"max_seconds": 60}}
    (folder / "settings.yaml").write_text(yaml.safe_dump(settings))
    with pytest.MonkeyPatch.context() as patch:
        reader = Reader(folder, cli, patch)

        def grow(words):
            reader.before_growing = reader.records()
            reader.run(words)

        reader.follow(
            "docs/build.md",
            replacing={"--target-negatives 40000": "--target-negatives 16"},
            instead={"download": skip, "build .*--target-negatives": grow},
        )
    return reader


@pytest.fixture
def reader(built, tmp_path, cli, monkeypatch):
    """One who starts from a copy of that build."""
    folder = shutil.copytree(built.folder, tmp_path / "reader", symlinks=True)
    return Reader(folder, cli, monkeypatch)


def ids_of(records):
    return {record.question_id for record in records}


@pytest.mark.slow
def test_building_and_growing_a_dataset(built):
    assert built.printed.keys() >= {"doctor", "inspect", "plan", "calibrate", "build", "verify"}
    assert set() < ids_of(built.before_growing) < ids_of(built.records())


@pytest.mark.slow
def test_building_from_ones_own_recordings(tmp_path, cli, monkeypatch):
    (calls := tmp_path / "calls-folder").mkdir()
    for audio, segments in tone_recordings(tmp_path / "tones"):
        shutil.copy(audio, calls)
        with (calls / f"{audio.stem}.csv").open("w", newline="") as file:
            rows = [[s["start"], s["end"], s["speaker_id"], s["text"]] for s in segments]
            csv.writer(file).writerows([["start", "end", "speaker", "text"], *rows])
    reader = Reader(tmp_path, cli, monkeypatch)
    # The fake engine keeps its log in a file named `calls`.
    reader.follow("docs/own-recordings.md", replacing={"custom=calls": f"custom={calls.name}"})
    assert any(record.swap for record in reader.records("calls"))


@pytest.mark.slow
def test_reviewing_publishing_and_taking_down(reader):
    work, rejected, published = reader.folder / "runs/cash", [], []

    def reject_a_pair(words):
        with running(reader.folder, reader.environment, "hearbuild", *words, "--port=0"):
            wait_until(lambda: "#token=" in (reader.folder / "log").read_text(), reader.folder, 60)
        state = state_of(work)
        judge(state, FIRST, item := pairs_of(state)[0], solvable=False)
        rejected.append(item.record.question_id)

    def publish(words):
        reader.run([each for each in words if each != "--squash-history"])  # only the Hub has one
        published.append(ids_of(read_records(reader.folder / "published")))

    reader.follow(
        "docs/releases.md",
        replacing={"hf://datasets/OWNER/NAME": "published"},
        instead={"review runs/cash$": reject_a_pair, "publish": publish},
    )
    after_review, after_takedown = published
    assert rejected[0] not in after_review
    assert set() < after_takedown < after_review
    assert {record.recording_id for record in reader.records()} == {"ES2005a"}


@pytest.mark.slow
def test_evaluating_and_exporting(reader):
    with chatting(reader.folder / "runs/cash/release", lambda _: completion("A")) as server:
        served = {"http://localhost:8000/v1": server.url, "--model NAME": f"--model {MODEL}"}
        reader.follow("docs/evaluate-and-train.md", replacing=served)
    assert re.search(r"Recipe: any_participant +0\.0%", reader.printed["score"])
    assert "torch.Size" in reader.printed["python"]
    for arm in ("with", "without"):
        assert (reader.folder / f"exports/{arm}/train.jsonl").stat().st_size


@pytest.mark.slow
def test_building_a_scripted_benchmark(tmp_path, cli, monkeypatch):
    reader = Reader(tmp_path, cli, monkeypatch)
    in_tones = f"--target-rows 4 --set transfer.voice_bank={write_tone_bank(tmp_path)}"
    reader.follow(
        "docs/scripted-benchmarks.md",
        replacing={"--target-rows 40": in_tones},
        instead={"evaluate": skip},
    )
    assert len(hearbuild.read_pairs("runs/wdyl")) == 2


@pytest.mark.slow
def test_extending(reader):
    audio, segments = tone_recordings(reader.folder / "more-tones")[0]
    (debate := reader.folder / "data/debates/first").mkdir(parents=True)
    shutil.copy(audio, debate / "audio.wav")
    lines = ["{start} {end} {speaker_id}: {text}\n".format(**each) for each in segments]
    (debate / "turns.txt").write_text("".join(lines))
    reader.follow("docs/extend.md")
    assert "Mean margin of long_turns" in reader.printed["compare"]
    assert "same_speaker" in reader.printed["audit"]
    assert "clean_levels" in (reader.folder / "runs/cash/release/README.md").read_text()
    assert "debates" in reader.printed["inspect"]
    assert re.fullmatch(r"[1-9]\d* True", reader.printed["python"].splitlines()[-1])
