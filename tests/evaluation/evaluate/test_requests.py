"""What `evaluate` sends, to whom, and what it makes of each kind of reply."""

import logging
import socket
import threading
from collections import Counter

import pytest

import hearbuild
from hearbuild.settings.base import host_of, is_loopback
from standins.speech_server import Reply, error
from tests.chat_server import MODEL, busy, chatting, completion, rightly
from tests.evaluation.evaluate.conftest import lines_in, write_published
from tests.releases import read_records


@pytest.mark.parametrize("preset", ["hear", "cash"])
def test_each_row_goes_once_with_its_own_audio_and_the_harness_text(tone_builds, preset, out, cli):
    release = tone_builds[preset].release
    with chatting(release) as server:
        done = hearbuild.evaluate(str(release), MODEL, str(out), base_url=server.url)
    texts = {asked.row["question_id"]: asked.text for asked in server.asked if asked.row}
    assert server.take_ids() == server.ids
    assert (done.score.per_row.accuracy, done.asked, done.failed) == (1, len(texts), {})
    cli("export", release, "--format", "harness", "--out", out.parent / "harness")
    exported = lines_in(out.parent / "harness/harness.jsonl")
    assert texts == {line["id"]: line["instruction"] for line in exported}


def test_the_published_layout_ends_with_what_score_prints(cli, command, published, server, out):
    run = cli(*command)
    assert (run.returncode, server.take_ids()) == (0, server.ids), run.stderr
    assert "100.0" in run.stdout
    assert run.stdout == cli("score", published, out).stdout


def test_the_text_says_which_voices_follow_a_published_clip(cli, command, server):
    cli(*command)
    openings = {asked.row["subtaxonomy"]: asked.text.split("\n")[0] for asked in server.asked}
    assert {kind for kind, text in openings.items() if "five voices" in text} == {"CVA"}
    assert {kind for kind, text in openings.items() if "reference" in text} == {"VL", "VCA"}


@pytest.mark.parametrize("preset", ["hear", "cash"])
def test_the_control_gives_twins_the_same_words_and_nothing_else(tone_builds, preset, out):
    release = tone_builds[preset].release
    with chatting(release) as server:
        hearbuild.evaluate(
            release, MODEL, out, base_url=server.url, input="transcript", concurrency=1
        )
    sent = dict(zip((line["id"] for line in lines_in(out)), server.asked, strict=True))
    for record in read_records(release):
        text, pcm, *_ = sent[record.question_id]
        assert pcm is None
        assert Counter(text.split("\n\n")[1].split("\n")) == Counter(
            t.text for t in record.timeline
        )
    pairs = hearbuild.read_pairs(release)
    assert {len({sent[row.question_id].text for row in pair.rows}) for pair in pairs} == {1}


def test_as_many_requests_fly_at_once_as_are_asked_for(cli, command, server):
    together, seats = threading.Barrier(3, timeout=60), threading.Semaphore(3)

    def respond(asked):
        if not seats.acquire(blocking=False):
            return error(400, "one too many")
        together.wait()
        seats.release()
        return rightly(asked)

    server.respond = respond
    assert cli(*command, "--concurrency", 3, "--retries", 0).returncode == 0


def test_sampling_can_be_set_added_to_and_left_out(cli, command, server):
    cli(*command, "--temperature", 0.5, "--extra-body", '{"seed": 3, "max_tokens": null}')
    assert server.asked[0].fields == {"temperature": 0.5, "seed": 3, "modalities": ("text",)}


def test_a_server_that_knows_no_modalities_is_asked_without(cli, command, server):
    refusal = error(400, "Unrecognized request argument supplied: modalities")
    server.respond = lambda asked: refusal if "modalities" in asked.fields else rightly(asked)
    assert cli(*command, "--concurrency", 1).returncode == 0
    assert len(server.asked) == len(server.ids) + 1


def test_a_users_own_prompt_is_filled_in_and_nothing_else(cli, command, server, tmp_path):
    (file := tmp_path / "mine.txt").write_text(
        'Q: {question}\r\n{options}\n{"Answer": "?"}\n', "utf-16"
    )
    assert cli(*command, "--prompt", file).returncode == 0
    options = "\n".join(f"({letter}) Voice {letter}" for letter in "ABCDE")
    expected = f'Q: Who says <b>caf\u00e9</b>?\n{options}\n{{"Answer": "?"}}'
    assert {asked.text for asked in server.asked} == {expected}
    assert "whose prompt is 'own-" in cli(*command).stderr


def test_a_sample_holds_whole_pairs_and_score_knows_it(cli, command, published, server, out):
    def asked(*flags):
        out.unlink(missing_ok=True)
        run = cli(*command, *flags)
        assert run.stdout == cli("score", published, out).stdout
        assert "Missing" not in run.stdout and "of 12 rows" in run.stdout
        return set(server.take_ids())

    assert asked("--task", "cva, VC") == {"Bmr019_CVA", "Bmr019_VC"}
    assert len(asked("--task", "Attribution", "--task", "IR")) == 10
    one, two = (asked("--task", "IR", "--sample", size) for size in (1, 2))
    assert one < two and len(two) == 4 and len({name.rpartition("_")[0] for name in two}) == 2
    assert len({frozenset(asked("--sample", 3, "--seed", seed)) for seed in (0, 0, 1, 2)}) == 3
    assert "whose subset is" in cli(*command).stderr


@pytest.mark.parametrize("fault", [busy(429), busy(500), busy(503), None])
def test_a_passing_fault_is_retried(cli, command, server, fault):
    faults = [fault]
    server.respond = lambda asked: faults.pop() if faults else rightly(asked)
    assert cli(*command, "--concurrency", 1).returncode == 0
    assert len(server.asked) == len(server.ids) + 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (busy(503), "HTTP 503: busy"),
        (error(400, "the audio is too long"), "HTTP 400: the audio is too long"),
        (None, "the connection broke"),
        (Reply(b"<html>Please wait</html>"), "no chat completion"),
        (Reply(b'{"error": {"message": "overloaded"}}'), "no chat completion (overloaded)"),
        (Reply(b'{"choices": []}'), "no chat completion"),
        (completion("A", finish_reason="abort"), "no chat completion"),
    ],
)
def test_a_failure_is_no_wrong_answer_and_only_it_is_asked_again(
    cli, command, server, out, fault, cause
):
    failing, wrong = server.ids[:2]
    odd = {failing: fault, wrong: completion("E")}
    server.respond = lambda asked: odd.get(asked.row["question_id"], rightly(asked))
    run = cli(*command, "--retries", 0)
    lines = {line["id"]: line for line in lines_in(out)}
    assert run.returncode == 1
    assert cause in run.stderr and cause in lines[failing]["error"]
    assert (lines[failing]["prediction"], lines[wrong]["prediction"]) == (None, "E")
    server.take_ids()
    server.respond = rightly
    assert (cli(*command).returncode, server.take_ids()) == (0, [failing])
    assert sorted(line["id"] for line in lines_in(out) if "error" not in line) == server.ids
    assert len(lines_in(out)) == len(server.ids)


def test_a_reply_that_never_comes_is_a_failure(published, server, out):
    ended, slow = threading.Event(), server.ids[0]

    def respond(asked):
        if asked.row["question_id"] == slow:
            ended.wait()
        return rightly(asked)

    server.respond = respond
    try:
        done = hearbuild.evaluate(published, MODEL, out, base_url=server.url, retries=0, timeout=2)
    finally:
        ended.set()
    assert done.failed[slow] == "no reply in 2 s (--timeout)"


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (Reply(b" " * 1000, seconds_a_byte=0.1), "no reply in 2 s (--timeout)"),
        (Reply(bytes(33 * 2**20)), "it sent more than 32 MiB"),
    ],
)
def test_a_reply_without_end_is_cut_off(published, server, out, reply, why):
    endless = server.ids[0]
    server.respond = lambda asked: reply if asked.row["question_id"] == endless else rightly(asked)
    done = hearbuild.evaluate(published, MODEL, out, base_url=server.url, retries=0, timeout=2)
    assert why in done.failed[endless]


@pytest.mark.parametrize(("content", "stored"), [(None, ""), ("\ud83d \u2028", "\ud83d \u2028")])
def test_an_empty_or_broken_text_is_still_a_reply(cli, command, server, out, content, stored):
    server.respond = lambda _: completion(content, finish_reason="length")
    run = cli(*command)
    assert (run.returncode, {line["prediction"] for line in lines_in(out)}) == (0, {stored})
    assert "12 replies were cut off" in run.stderr


def test_a_server_that_fails_every_request_stops_the_run(cli, command, server):
    server.respond = lambda _: error(400, "this model takes no audio")
    run = cli(*command, "--concurrency", 1)
    assert (run.returncode, len(server.asked)) == (1, 10)
    assert "in a row failed, the last with: HTTP 400: this model takes no audio" in run.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--model", "other"), "The model `other` does not exist"),
        (("--base-url", "127.0.0.1/v1"), "must start with http://"),
        (("--input", "words"), "--input: Input should be 'audio' or 'transcript'"),
        (("--input", "transcript"), "The published HEAR has none"),
        (("--prompt", "papre"), "--prompt: choose harness, plain, paper"),
        (("--prompt", "Who? " * 100), "--prompt: choose harness, plain, paper"),
        (("--prompt", "{question} {choices}"), "--prompt: has no {options}"),
        (("--task", "QR"), "the release has only CVA, IR, VC, VCA, VL"),
        (("--sample", 0), "--sample: Input should be greater"),
        (("--seed", 1), "--seed: only draws the --sample"),
        (("--concurrency", 0), "--concurrency: Input should be greater"),
        (("--temperature", "nan"), "--temperature: Input should be a finite number"),
        (("--extra-body", "{seed: 1}"), "--extra-body: is not JSON"),
        (("--extra-body", "[1]"), "--extra-body: Input should be a valid dictionary"),
        (("--extra-body", '{"stream": true}'), "cannot set `stream`"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(cli, command, out, flags, message):
    run = cli(*command, *flags)
    assert (run.returncode, run.stderr.count("\n"), out.exists()) == (2, 1, False), run.stderr
    assert message in run.stderr


def test_a_server_that_is_down_is_named_as_the_cause(cli, command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        run = cli(*command, "--base-url", url, "--retries", 0)
    assert run.returncode == 1
    assert "cannot be reached" in run.stderr


def test_the_key_is_sent_but_is_never_shown_or_stored(
    cli, command, server, out, monkeypatch, caplog
):
    caplog.set_level(logging.INFO)
    server.key = "sk-right"
    assert "wants a key" in cli(*command).stderr
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong")
    refused = cli(*command)
    assert "refuses the key" in refused.stderr
    monkeypatch.setenv("OPENAI_API_KEY", "sk-right")
    assert cli(*command).returncode == 0
    shown = refused.stderr + out.read_text() + caplog.text
    assert "sk-" not in shown and "127.0.0.1" not in shown


@pytest.mark.parametrize(
    ("host", "is_local"),
    [
        *((host, True) for host in ("localhost", "LOCALHOST", "127.0.0.2", "[::1]", "0.0.0.0")),
        *((host, False) for host in ("192.0.2.1", "localhost.example", "127.0.0.1.example")),
    ],
)
def test_only_an_address_that_says_so_is_this_machine(host, is_local):
    assert is_loopback(host_of(f"http://{host}:8000/v1"), or_unspecified=True) == is_local


@pytest.fixture
def as_if_remote(monkeypatch):
    """The loopback server stands for another machine, so a broken guard could reach none."""
    monkeypatch.setattr("hearbuild.evaluation.chat_server.is_loopback", lambda *_, **__: False)


def test_audio_leaves_the_machine_only_with_the_flag(cli, command, server, out, as_if_remote):
    refused = cli(*command)
    assert (refused.returncode, server.paths, out.exists()) == (2, [], False)
    assert "--allow-remote-audio" in refused.stderr
    allowed = cli(*command, "--allow-remote-audio")
    assert (allowed.returncode, server.take_ids()) == (0, server.ids)
    for run in (refused, allowed):
        assert "data use agreement" in run.stderr and "not to pass it on" in run.stderr


def test_the_control_needs_no_flag(cli, tone_builds, command, server, as_if_remote):
    run = cli("evaluate", tone_builds["hear"].release, *command[2:], "--input", "transcript")
    assert run.returncode == 0
    assert {asked.pcm for asked in server.asked} == {None}


def test_neither_a_proxy_nor_a_redirect_takes_local_audio_elsewhere(
    cli, command, published, server, monkeypatch
):
    with chatting(published) as elsewhere:
        monkeypatch.setenv("HTTP_PROXY", elsewhere.url.removesuffix("/v1"))
        location = f"{elsewhere.url}/chat/completions"
        server.respond = lambda _: Reply(status=307, headers={"location": location})
        assert "The server redirects" in cli(*command).stderr
    assert server.paths and not elsewhere.paths


def by_tokens(heard):
    return completion("Silence.", prompt_tokens=len(heard) // 640)


def by_letters(heard):
    """Counts no tokens, and knows the probe's letters by where they stand."""
    early, late = heard[: 10 * 16_000].any(), heard[30 * 16_000 :].any()
    return completion("D and B" if early else "E, C" if late else "Silence.")


@pytest.mark.parametrize("probed", [by_tokens, by_letters])
@pytest.mark.parametrize("seconds", [30, 600])
def test_a_server_that_cuts_its_audio_is_warned_of(cli, tmp_path, out, probed, seconds):
    release = write_published(tmp_path / "long", seconds=31)

    def respond(asked):
        return rightly(asked) if asked.row else probed(asked.pcm[: seconds * 16_000])

    with chatting(release, respond) as server:
        command = ("evaluate", release, "--base-url", server.url, "--model", MODEL, "--out", out)
        first = cli(*command)
        out.write_text("".join(out.read_text().splitlines(keepends=True)[:-1]))
        resumed = cli(*command)
    for run in (first, resumed):
        assert ("hear only the first 30 s" in run.stderr) == (seconds == 30)
    assert sum(asked.row is None for asked in server.asked) == 2
