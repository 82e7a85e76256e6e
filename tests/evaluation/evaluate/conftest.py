import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from standins.speech_server import wav
from standins.tones import tone
from tests.chat_server import MODEL, chatting


def lines_in(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def write_published(folder, seconds=0.5, rate=16_000):
    """The published layout, with no manifest or records: four single rows, and four pairs."""
    kinds = [(f"Bmr019_{kind}", "Attribution", kind, "none") for kind in ("CVA", "VCA")]
    kinds += [(f"Bmr019_{kind}", "Discrimination", kind, "none") for kind in ("VC", "VL")]
    for number in range(4):
        for variant in ("original", "hallucinated"):
            kinds.append((f"ES2004a_{number}_{variant}", "Reasoning", "IR", variant))
    rows = [
        {
            **dict(zip(("question_id", "taxonomy", "subtaxonomy", "variant"), kind, strict=True)),
            "clip_id": kind[0][:6],
            "source_corpus": "ami",
            "task_name": "none",
            "overlap": "nonoverlap",
            "question": "Who says <b>caf\u00e9</b>?",
            "options": [f"Voice {letter}" for letter in "ABCDE"],
            "answer_idx": number % 5,
            "audio": {"bytes": wav(tone(100 + 20 * number, seconds), rate), "path": None},
        }
        for number, kind in enumerate(kinds)
    ]
    (folder / "data").mkdir(parents=True)
    file = folder / "data/test-00000-of-00001.parquet"
    pq.write_table(pa.Table.from_pylist(rows), file, row_group_size=5)
    return folder


@pytest.fixture(autouse=True)
def _no_key_or_proxy(monkeypatch):
    for name in ("OPENAI_API_KEY", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)


@pytest.fixture
def published(tmp_path):
    return write_published(tmp_path / "hear")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "replies.jsonl"


@pytest.fixture
def server(published):
    with chatting(published) as running:
        yield running


@pytest.fixture
def command(published, server, out):
    """A later flag overrides an earlier one."""
    return ("evaluate", published, "--base-url", server.url, "--model", MODEL, "--out", out)
