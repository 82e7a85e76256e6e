"""The `server` engine against a loopback server that speaks in tones."""

import logging
import threading
import time
import traceback
from contextlib import ExitStack
from dataclasses import replace
from email.utils import formatdate

import httpx
import numpy as np
import pytest

from hearbuild.audio.io import RATE
from hearbuild.errors import BuildError, HearbuildError, InputError
from hearbuild.languages import find_language
from hearbuild.models import EngineFailedError, Line
from hearbuild.models.registry import find_engine, load
from hearbuild.models.tts import speech_server
from hearbuild.models.tts.speech_server import ServerEngine
from hearbuild.settings.models import ModelSettings
from standins.speech_server import MODEL, PASSING_FAULTS, Reply, error, serving, wav
from standins.tones import ToneModels, pitch_of, signed_text, tone

KEY = "sk-not-for-any-log"
LINE = Line("say this line", 1.4, seed=7, attempt=0)
OTHER = LINE._replace(text="and one more")
SECOND = wav(tone(500, 1))


@pytest.fixture(autouse=True)
def _quick_and_keyed(monkeypatch):
    monkeypatch.setenv("HEARBUILD_ENGINE_API_KEY", KEY)
    monkeypatch.setattr(speech_server, "_backoff", lambda _: 0.02)
    monkeypatch.setattr(speech_server, "_SHORT_SECONDS", 0.3)


@pytest.fixture
def server():
    with serving(ToneModels(), key=KEY) as server:
        yield server


def engine_of(server, **settings):
    settings = {"engine_url": server.url, "engine_model": server.model, **settings}
    engine = ServerEngine(find_engine(ModelSettings(engine="server", **settings)).server)
    return engine, engine.prepare(tone(500, 2) / 50, "The words of the reference.")


def at_first(*faults):
    waiting = list(faults)
    return lambda _, due: waiting.pop(0)(due) if waiting else due


def on_the_line(fault):
    return lambda request, due: fault(due) if request.input == LINE.text else due


def test_a_request_carries_its_reference_and_nothing_is_uploaded(server):
    engine, voice = engine_of(server)
    assert not server.paths
    take = engine.speak(LINE._replace(text="(say) this line"), voice)
    assert (take.dtype, signed_text(take)) == (np.float32, LINE.text)
    assert pitch_of(take) == pytest.approx(500, abs=25)
    [sent] = server.requests
    assert sent.model_dump(exclude_unset=True, exclude={"ref_audio"}) == {
        "model": MODEL,
        "input": LINE.text,
        "response_format": "wav",
        "seed": 7,
        "max_new_tokens": 310,
        "ref_text": "The words of the reference.",
    }
    assert (len(sent.reference()), sent.reference().max()) == (2 * RATE, 0.75)
    assert server.paths == ["/v1/audio/speech"]


def test_qwen_gets_its_task_and_can_do_without_a_transcript(server):
    server.model = "Qwen/Qwen3-TTS-12Hz-1.7B-Base"
    engine, _ = engine_of(server)
    engine.speak(LINE, engine.prepare(tone(500, 2), None))
    [sent] = server.requests
    assert (sent.task_type, sent.ref_text, sent.x_vector_only_mode) == ("Base", None, True)


@pytest.mark.parametrize(
    ("model", "tokens_a_second", "told"),
    [
        ("openbmb/VoxCPM2", 6.25, None),
        ("Qwen/Qwen3-TTS-12Hz-1.7B-Base", 12.5, None),
        ("IndexTeam/IndexTTS-2", 50, None),
        ("IndexTeam/IndexTTS-2.5", 50, {"lang": "en"}),
        ("/weights/index_tts2_5", 50, {"lang": "en"}),
    ],
)
def test_a_take_has_a_limit_and_indextts_is_told_its_language(server, model, tokens_a_second, told):
    server.model = model
    engine, voice = engine_of(server)
    for seconds in (1.5, 12):
        engine.speak(LINE._replace(seconds=seconds), voice)
        sent = server.requests[-1]
        assert 2.5 * seconds <= sent.max_new_tokens / tokens_a_second < 10 * seconds
        assert sent.extra_params == told
    # Takes that were read as Chinese are not reused, and all others are.
    assert engine._server.identity == ((model, False, "en") if told else (model, False))


@pytest.mark.parametrize(
    ("model", "field", "told"),
    [("Qwen/Qwen3-TTS", "language", "Chinese"), ("IndexTTS-2.5", "extra_params", {"lang": "zh"})],
)
def test_a_model_that_can_be_told_another_language_is(server, model, field, told):
    server.model = model
    weights = find_engine(ModelSettings(engine="server", engine_url=server.url, engine_model=model))
    engine = load(weights.speaking(find_language("zh")), "cpu", 1)
    engine.speak(LINE, engine_of(server)[1])
    assert getattr(server.requests[-1], field) == told


def test_a_seed_that_ran_away_is_not_sent_again(server):
    said = "Qwen3-TTS Base did not emit codec EOS before its token budget (78/78 codec tokens)"
    server.tamper = on_the_line(lambda _: error(500, said))
    engine, voice = engine_of(server)
    with pytest.raises(EngineFailedError, match="limit of tokens"):
        engine.speak(LINE, voice)
    assert [request.seed for request in server.requests].count(LINE.seed) == 1


@pytest.mark.parametrize(
    ("control", "seconds", "expected"), [(0, 1, 1.38), (1, 1, 1), (1, 1.3, 1.38)]
)
def test_only_a_models_own_speed_control_is_used(server, control, seconds, expected):
    engine, voice = engine_of(server, engine_speed_control=control)
    take = engine.speak(LINE._replace(seconds=seconds), voice)
    assert len(take) / RATE == pytest.approx(expected, abs=0.02)


def test_so_many_requests_are_in_flight_and_a_group_comes_back_in_order(server):
    together, flying, counts = threading.Barrier(3, timeout=30), set(), []

    def tamper(request, due):
        flying.add(request.input)
        together.wait()
        counts.append(len(flying))
        flying.remove(request.input)
        return due

    server.tamper = tamper
    engine, voice = engine_of(server, engine_requests=3)
    lines = [LINE._replace(text=f"line number {n}") for n in range(20)]
    takes = engine.speak_batch(lines, [voice] * 20)
    assert list(map(signed_text, takes)) == [line.text for line in lines[:12]]
    assert max(counts) == 3


@pytest.mark.parametrize("fault", PASSING_FAULTS)
def test_a_passing_fault_costs_no_take(server, fault):
    engine, voice = engine_of(server)
    whole = engine.speak(LINE, voice)
    server.tamper = at_first(PASSING_FAULTS[fault])
    assert np.array_equal(engine.speak(LINE, voice), whole)


def test_a_long_outage_behind_a_proxy_costs_no_take_and_gets_only_the_stock_voice(server, capsys):
    engine, voice = engine_of(server)
    engine.speak(OTHER, voice)
    server.tamper = at_first(*[lambda _: error(502)] * 20, lambda _: error(400))
    assert signed_text(engine.speak(LINE, voice)) == LINE.text
    assert [request.input for request in server.requests].count(LINE.text) == 2
    assert capsys.readouterr().err.count("Waiting up to 600 s for the speech server") == 1


def test_a_restart_is_waited_for():
    with serving(ToneModels()) as first:
        engine, voice = engine_of(first)
        engine.speak(OTHER, voice)
    with ExitStack() as stack:
        restarted = serving(ToneModels(), port=first.server_port)
        threading.Timer(1, stack.enter_context, [restarted]).start()
        assert signed_text(engine.speak(LINE, voice)) == LINE.text


@pytest.mark.parametrize(
    ("asked", "pause"),
    [("30", 30), ("1.5", 1.5), (40, 40), (-40, 0), ("86400", 120), ("inf", 120), ("soon", 0)],
)
def test_retry_after_is_obeyed_within_a_bound(server, monkeypatch, asked, pause):
    pauses, real = [], speech_server.Patience.pause
    monkeypatch.setattr(
        speech_server.Patience, "pause", lambda *given: pauses.append(real(*given)) or 0
    )
    header = asked if isinstance(asked, str) else formatdate(time.time() + asked, usegmt=True)
    server.tamper = at_first(*[lambda _: error(429, retry_after=header)] * 6)
    engine, voice = engine_of(server)
    assert signed_text(engine.speak(LINE, voice)) == LINE.text
    assert pauses[0] == pytest.approx(pause, abs=0.1 if isinstance(asked, str) else 5)


def streamed(length):
    return SECOND[:4] + length + SECOND[8:40] + length + SECOND[44:]


@pytest.mark.parametrize(
    "body",
    [
        wav(np.stack([np.repeat(tone(500, 1), 3)] * 2, axis=1), 48_000),
        wav(tone(500, 1)[::2], 8000, "FLOAT"),
        *map(streamed, (b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", bytes(4))),
    ],
    ids=["stereo at 48 kHz", "floats at 8 kHz", "streamed", "streamed, signed", "streamed, zero"],
)
def test_any_wav_becomes_16_khz_mono(server, body):
    server.tamper = lambda *_: Reply(body)
    engine, voice = engine_of(server)
    take = engine.speak(LINE, voice)
    assert (take.shape, pitch_of(take)) == ((RATE,), 500)
    assert np.abs(take[100:-100]).max() == pytest.approx(0.1, abs=0.01)


LASTING_FAULTS = {
    "HTTP 400: Too rude": lambda _: error(400, "Too rude"),
    "HTTP 413": lambda _: Reply(b"<html>", 413),
    "HTTP 500": lambda _: error(500),
    "broke off": PASSING_FAULTS["short body"],
    "shorter than its header": PASSING_FAULTS["short wav"],
    "no audio": PASSING_FAULTS["json"],
    "limit of tokens": lambda due: replace(due, headers={"x-audio-truncated": "true"}),
    "empty": lambda _: Reply(wav(np.zeros(0))),
    "not numbers": lambda _: Reply(wav(np.full(RATE, np.nan), subtype="FLOAT")),
    "at 1 Hz": lambda _: Reply(wav(tone(500, 1), 1)),
    "120 s or more": lambda _: Reply(wav(np.zeros(121 * 8000), 8000)),
    "more than 32 MiB": lambda _: Reply(bytes(33 * 2**20)),
    "engine_timeout=1.5 s": lambda due: replace(due, seconds_a_byte=0.1),
}


@pytest.mark.parametrize("cause", LASTING_FAULTS)
def test_a_fault_of_one_line_loses_one_take(server, cause):
    server.tamper = on_the_line(LASTING_FAULTS[cause])
    engine, voice = engine_of(server, engine_timeout=1.5 if "timeout" in cause else 60)
    lost, kept = engine.speak_batch([LINE, OTHER], [voice, voice])
    assert isinstance(lost, EngineFailedError)
    assert cause in str(lost)
    assert signed_text(kept) == OTHER.text


def stopped_by(engine, voice):
    with pytest.raises(HearbuildError) as stop:
        engine.speak_batch([LINE] * 10, [voice] * 10)
    assert not isinstance(stop.value, EngineFailedError)
    return stop.value


@pytest.mark.parametrize(
    ("reply", "kind", "said"),
    [
        (error(403), InputError, "refuses the key"),
        (error(404, "The model `x` does not exist."), InputError, "Set models.engine_model"),
        (Reply(b'{"detail": "Not Found"}', 404), InputError, "has no /v1/audio/speech"),
        (error(307, location="/v1/elsewhere"), InputError, "redirects"),
        (error(400, "No task_type='Base' here"), BuildError, "stock voice: it refused .*'Base'"),
        (Reply(b"<html>Log in</html>"), BuildError, "stock voice: its reply is no audio"),
        (error(500), BuildError, "gave no audio .*HTTP 500"),
        (error(429, retry_after="3600"), BuildError, "busy .* raise models.engine_wait"),
    ],
)
def test_what_no_retry_mends_stops_the_build(server, reply, kind, said):
    server.tamper = lambda *_: reply
    with pytest.raises(kind, match=said):
        raise stopped_by(*engine_of(server, engine_wait=0.5))
    assert set(server.paths) == {"/v1/audio/speech"}


def test_a_server_that_stays_down_stops_the_build_and_can_come_back():
    with serving(ToneModels()) as server:
        engine, voice = engine_of(server, engine_wait=0.5)
        engine.speak(LINE, voice)
    assert "raise models.engine_wait" in str(stopped_by(engine, voice))
    # One that never answered is not given the default ten minutes.
    assert "finished starting" in str(stopped_by(*engine_of(server)))
    with serving(ToneModels(), port=server.server_port):
        assert signed_text(engine.speak(LINE, voice)) == LINE.text


def test_no_log_or_error_has_the_key_the_address_or_the_voice(caplog, monkeypatch):
    def echo(request, _):
        return error(400, f"{KEY} at 127.0.0.1:{server.server_port} got {request.ref_audio}")

    caplog.set_level(logging.DEBUG)
    with serving(ToneModels(), key=KEY, tamper=echo) as server:
        errors = [stopped_by(*engine_of(server))]
        server.key = "another"
        errors.append(stopped_by(*engine_of(server)))
    errors.append(stopped_by(*engine_of(server)))
    told = caplog.text + "".join(line for e in errors for line in traceback.format_exception(e))
    assert all(cause in told for cause in ("HTTP 400", "HTTP 401", "cannot be reached"))
    assert not [
        each for each in (KEY, "127.0.0.1", f":{server.server_port}", "UklGR") if each in told
    ]

    with serving(ToneModels()) as other:
        httpx.post(other.url, trust_env=False)
    assert other.url in caplog.text


def test_no_voice_goes_to_a_proxy(server, monkeypatch):
    with serving(ToneModels()) as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        engine, voice = engine_of(server)
        engine.speak(LINE, voice)
    assert (len(server.paths), proxy.paths) == (1, [])
