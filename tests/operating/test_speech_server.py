"""Whole builds through a loopback speech server that speaks in tones."""

import json
import os
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from hearbuild import BuildError, verify
from hearbuild.models import registry
from hearbuild.models.tts import speech_server
from hearbuild.models.tts.speech_server import ServerEngine
from hearbuild.pipeline.partitions import Partition, settings_to_pack
from hearbuild.synthesis.take_log import read_log
from standins.speech_server import MODEL, PASSING_FAULTS, error, serving
from standins.tones import ToneModels, faked, one_partition, run_driver
from tests.faked_processes import faked_environment
from tests.operating.conftest import content

KEY = "sk-not-for-any-file"
SETTINGS = (
    *("preset=hear", "limit_clips=4", "release.shard_megabytes=20", "models.engine=server"),
    *(f"models.engine_model={MODEL}", "models.engine_speed_control=true"),
)


def build(corpus, out, server, *more, **options):
    given = [*SETTINGS, *([f"models.engine_url={server.url}"] if server else []), *more]
    with faked(corpus, given) as (settings, choice), pytest.MonkeyPatch.context() as patch:
        weights, fake = registry.find_engine(settings.models), registry.load
        engine = ServerEngine(weights.server)
        patch.setattr(registry, "load", lambda found, *_: engine if found.server else fake())
        patch.setattr(speech_server, "_backoff", lambda _: 0.02)
        return run_driver(settings, out, replace(choice, engine=weights), **options)


@pytest.fixture(scope="module")
def untroubled(tone_corpus, tmp_path_factory):
    with serving(ToneModels()) as server:
        built = build(tone_corpus, tmp_path_factory.mktemp("untroubled"), server)
    assert verify(built.release).passed
    assert built.funnel.pairs
    return built


def test_faults_an_outage_and_a_new_address_change_no_row(tone_corpus, untroubled, tmp_path):
    rng, faults, seen = random.Random(0), list(PASSING_FAULTS.values()), set()

    def failing_once(request, due):
        is_new = (key := (request.input, request.seed, request.speed)) not in seen
        seen.add(key)
        return rng.choice(faults)(due) if is_new else due

    def dying(request, due):
        is_dead = len(list(tmp_path.glob("cache/takes/*/*.npz"))) > 1  # past the sound check
        return error(503) if is_dead else failing_once(request, due)

    with serving(ToneModels(), tamper=dying) as server, pytest.raises(BuildError, match="HTTP 503"):
        build(tone_corpus, tmp_path, server, "models.engine_wait=3", "models.engine_requests=1")
    with serving(ToneModels(), tamper=failing_once) as server:
        resumed = build(tone_corpus, tmp_path, server)
    assert 0 < resumed.model_calls["takes"] < untroubled.model_calls["takes"]
    assert content(resumed.release) == content(untroubled.release)
    assert "engine_failed" not in {line.reason for line in read_log(tmp_path / "takes.jsonl")}


def test_partitions_with_servers_of_their_own_pack(tone_corpus, untroubled, tmp_path, monkeypatch):
    def run(shard, server, *more):
        part = Partition.parse(shard)
        build(tone_corpus, tmp_path, server, *more, driver=one_partition(*part))

    with serving(ToneModels()) as first, serving(ToneModels()) as second:
        run("0/2", first, "models.engine_requests=2")
        monkeypatch.setenv("HEARBUILD_ENGINE_URL", second.url)
        run("1/2", None)
        monkeypatch.setenv("HEARBUILD_ENGINE_URL", first.url)
        assert settings_to_pack(tmp_path, False, ()).models.engine_url is None
        monkeypatch.delenv("HEARBUILD_ENGINE_URL")
        assert settings_to_pack(tmp_path, False, ()).models.engine_url == second.url
        packed = build(tone_corpus, tmp_path, second, packing="partial")
    assert content(packed.release) == content(untroubled.release)


@pytest.mark.slow
def test_a_flow_keeps_the_key_and_the_address_to_itself(untroubled, tmp_path):
    config, out = untroubled.release.parent / "settings.released.json", tmp_path / "out"
    script = """if __name__ == "__main__":
        import json, sys
        from hearbuild.pipeline.flows import build_hear
        from hearbuild.pipeline.server import lasting_server
        with lasting_server(0):
            build_hear(**json.loads(sys.argv[1]))"""
    environment = faked_environment(tmp_path, HEARBUILD_ENGINE_API_KEY=KEY)
    environment |= {"PREFECT_LOGGING_EXTRA_LOGGERS": "httpx", "PREFECT_LOGGING_LEVEL": "DEBUG"}
    with serving(ToneModels(), key=KEY) as server:
        fallback = {"engine": "server", "engine_url": server.url, "engine_model": MODEL}
        parameters = {
            "out": str(out),
            "config": str(config),
            "workers": 1,
            "settings": {"models": {"fallback_engines": [fallback]}},
            "overrides": [f"models.engine_url={server.url}"],
        }
        command = [sys.executable, "-c", script, json.dumps(parameters)]
        run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("Note: For each new take, a reference voice") == 1
    assert content(out / "release") == content(untroubled.release)

    def holding(text):
        files = (file for file in tmp_path.rglob("*") if file.is_file())
        return {file.name for file in files if text.encode() in file.read_bytes()}

    address = f"127.0.0.1:{server.server_port}"
    assert any(".db" in name for name in holding("models.engine_url=<hidden>"))
    assert holding(address) == {"settings.used.json", "settings.released.json"}
    assert not holding(KEY)
    assert not [each for each in (KEY, address) if each in run.stdout + run.stderr]
