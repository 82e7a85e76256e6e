"""What a user does with a work folder, in a way that works with each version of hearbuild."""

import csv
import hashlib
import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from typing import NamedTuple
from unittest import mock
from urllib.parse import quote

import numpy as np
import pyarrow.parquet as pq
import soundfile
import uvicorn
from starlette.testclient import TestClient

from hearbuild.cli.app import main
from standins.tones import ToneModels, pitch_of

CORPUS_PRESETS = ("hear", "cash")
TRANSFER_PRESETS = ("wdyl", "exam", "fts")
PRESETS = (*CORPUS_PRESETS, *TRANSFER_PRESETS)
EXPORT_FORMATS = ("annotations", "harness", "training")
RECIPES = ("any_participant", "newcomer")  # the first build had the first

CORPUS_SETTINGS = ("limit_clips=4", "clips.max_seconds=40", "questions.per_task=1")
TRANSFER_SETTINGS = (
    *("target_rows=8", "transfer.items_per_cast=2", "transfer.max_players=3"),
    "transfer.conditions=[clean, noise:10, babble:5, gain:-20]",
)


@dataclass
class NotingModels(ToneModels):
    """Notes each take by what decides it, so that one drawn again under a new key is known too."""

    drawn: set = field(default_factory=set)

    def prepare(self, reference):
        name = hashlib.sha256(reference.tobytes()).hexdigest()
        return super().prepare(reference) | {"reference": np.array(name)}

    def speak(self, line, voice):
        self.drawn.add(
            f"{voice['reference']} {line.seed} {line.attempt} {line.seconds} {line.text}"
        )
        return super().speak(line, voice)


class Ran(NamedTuple):
    status: int
    stdout: str
    stderr: str


def run(*arguments):
    """The `hearbuild` program, in this process."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    argv = ["hearbuild", *map(str, arguments)]
    with mock.patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return Ran(status, out.getvalue(), err.getvalue())


def output_of(*arguments):
    ran = run(*arguments)
    assert ran.status == 0, ran.stderr
    return ran.stdout


def sound(audio):
    """A hash of the samples, whatever encoded them."""
    samples, rate = soundfile.read(io.BytesIO(audio), dtype="int16")
    return f"{rate} Hz, {hashlib.sha256(samples).hexdigest()}"


def records(work):
    table = pq.read_table(work / "release/meta/rows.parquet")
    return {record["question_id"]: record for record in table.to_pylist()}


def rows(work):
    """Each released row by its id: its columns, with hashes for audio, and its record."""
    found, by_id = {}, records(work)
    for shard in sorted((work / "release/data").glob("*.parquet")):
        for row in pq.read_table(shard).to_pylist():
            audio = {name: sound(v["bytes"]) for name, v in row.items() if isinstance(v, dict)}
            found[row["question_id"]] = row | audio | {"record": by_id[row["question_id"]]}
    return found


def cached(work):
    return {file.relative_to(work) for file in work.glob("cache/**/*") if file.is_file()}


def voice_of(work, speaker):
    """The id by which a folder that a released commit made knows the speaker."""
    if (register := work / "rights/voices.json").exists():
        return json.loads(register.read_text())["ids"][speaker][0]
    return f"voxmm/{speaker}"


def lines_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def table_of(file):
    with file.open(newline="", encoding="utf-8-sig") as text:
        return list(csv.DictReader(text))


def exported(work, form, out):
    """The export's lines and its audio, without the path of `out`."""
    output_of("export", work, "--format", form, "--out", out)
    index = (out / f"{form}.jsonl").read_text().replace(str(out), "OUT")
    return {
        "lines": [json.loads(line) for line in index.splitlines()],
        "tables": {file.name: table_of(file) for file in out.glob("*.csv")},
        "audio": {file.name: sound(file.read_bytes()) for file in out.glob("audio/*")},
        "files": {file.name: True for file in out.iterdir()},
    }


def scored(work, predictions):
    """Of a model that is wrong on every third row."""
    guesses = (
        {"question_id": name, "prediction": "ABCDEF"[record["answer_idx"] if n % 3 else 0]}
        for n, (name, record) in enumerate(records(work).items())
    )
    predictions.write_text("\n".join(map(json.dumps, guesses)))
    return json.loads(output_of("score", work / "release", predictions, "--json"))


def verdicts(work, file):
    output_of("review", work, "--csv", file)
    return table_of(file)


class Reviewer:
    """A script at the page of `hearbuild review`. It claims to be a person, so that it can approve.

    The server is never started: requests go straight to the application that it was given.
    """

    def __init__(self, work, name, **more):
        with mock.patch.object(uvicorn.Server, "run", autospec=True) as serve:
            link = output_of("review", work, "--port", 0)
        server, (listener,) = serve.call_args.args
        listener.close()
        visitor = json.dumps({"name": name, "person": True, "automated": False, **more})
        headers = {"X-Reviewer": quote(visitor), "User-Agent": "Mozilla/5.0"}
        headers["Authorization"] = "Bearer " + link.partition("#token=")[2].partition(" ")[0]
        self.client = TestClient(server.config.app, "http://localhost", headers=headers)
        self.replies = {}  # by route, in order

    def ask(self, route, **body):
        response = self.client.post(f"/api/{route}", json=body)
        assert response.status_code == 200, response.text
        is_audio = response.headers["content-type"] == "audio/wav"
        reply = sound(response.content) if is_audio else response.json()
        self.replies.setdefault(route, []).append(reply)
        return response.content if is_audio else reply

    def go_through_a_clip(self):
        """Picks each voice right, rejects the clip's first question and approves the others."""
        step = self.ask("step")
        clip = step["clip"]
        while step.get("clip") == clip:
            self.ask("decide", clip=clip, token=step["token"], **self._form(step))
            step = self.ask("step", clip=clip)

    def _form(self, step):
        if step["kind"] == "answer":
            return {"choices": [0] * len(step["versions"])}
        if step["kind"] == "pick":
            take, *voices = (self._pitch(step, n) for n in range(1 + step["voices"]))
            return {"voice": min(range(len(voices)), key=lambda n: abs(voices[n] - take))}
        if step["kind"] == "lock":
            return {}
        return {
            "solvable": step["number"] > 1,
            "one_answer": True,
            "options_match": True,
            "voice_preserved": [True for version in step["versions"] if version["take"]],
            "overlap": "overlap" if step["number"] == 2 else None,
            "comment": f"Question {step['number']}",
        }

    def _pitch(self, step, number):
        audio = self.ask("audio", clip=step["clip"], token=step["token"], number=number)
        return pitch_of(soundfile.read(io.BytesIO(audio))[0])


def review_again(work):
    """The first reviewer comes back, undoes a verdict and goes on.

    Gives the page's replies, without what depends on the order of the questions.
    """
    reviewer = Reviewer(work, "first")
    history = {row["question_id"]: row for row in reviewer.ask("history")}
    reviewer.ask("team")
    reviewer.ask("undo", last_decision=reviewer.ask("step").get("last_decision"))
    reviewer.go_through_a_clip()  # the verdict that was undone
    reviewer.go_through_a_clip()
    reviewer.ask("team")
    replies = reviewer.replies
    *steps, _ = replies["step"]  # the last is whichever question opens the next clip
    views = {
        view["token"]: {key: view[key] for key in view.keys() - {"number", "last_decision"}}
        for view in (*replies["undo"], *steps)
        if view["kind"] != "lock"
    }
    return {"history": history, "views": views, "team": replies["team"], "audio": replies["audio"]}


def statuses(root, scratch):
    """The exit status of commands that work, that fail, and that are given bad input."""
    damaged, unfinished, hear = root / "damaged", root / "one-shard", root / "hear"
    out, corpus = ("--out", scratch / "out"), ("--corpus", f"voxmm={root / 'corpus'}")
    commands = {
        "version": ["--version"],
        "help": ["build", "--help"],
        "settings": ["settings", "--preset", "cash"],
        "review status": ["review", hear, "--status"],
        "takedown dry run": ["takedown", hear, "--recording", "talk0", "--dry-run"],
        "damaged release": ["verify", damaged / "release"],
        "unfinished shards": ["pack", unfinished],
        "no command": [],
        "unknown command": ["nonsense"],
        "unknown flag": ["verify", hear, "--nonsense"],
        "missing flag": ["build"],
        "no corpus": ["build", *out],
        "no such corpus folder": ["build", "--corpus", f"voxmm={scratch / 'none'}", *out],
        "unknown setting": ["plan", *corpus, *out, "--set", "nonsense=1"],
        "bad setting": ["plan", *corpus, *out, "--set", "swaps.max_takes=0"],
        "bad shard": ["build", *corpus, *out, "--shard", "3/2"],
        "no such release": ["verify", scratch / "none"],
        "unknown format": ["export", hear, "--format", "nonsense", *out],
        "unknown speaker": ["takedown", hear, "--speaker", "nobody"],
        "unknown recipe": ["regenerate", hear, "--recipe", "nonsense", "--dry-run"],
        "no predictions": ["score", hear / "release", scratch / "none.jsonl"],
    }
    return {name: run(*command).status for name, command in commands.items()}
