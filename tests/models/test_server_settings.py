"""A speech server's settings: what is refused before any work, and what is never repeated."""

import pickle
import traceback

import pytest

from hearbuild import InputError, load_settings
from hearbuild.models.registry import find_engine
from hearbuild.pipeline.launch import refuse_an_unused_server
from hearbuild.settings.base import without_addresses

URL = "http://private.invalid:8091/v1"  # never connected to
SERVER = ("models.engine=server", "models.engine_model=a/model", f"models.engine_url={URL}")


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in ("HEARBUILD_ENGINE_URL", "HEARBUILD_ENGINE_API_KEY", "COQUI_TOS_AGREED"):
        monkeypatch.delenv(name, raising=False)


def found(*assignments):
    return find_engine(load_settings(assignments=[*SERVER, *assignments]).models)


@pytest.mark.parametrize(
    ("assignment", "said"),
    [
        ("models.engine_url=private.invalid:8091/v1", "start with http://"),
        ("models.engine_url=http://private.invalid:8091", "end in /v1"),
        (f"models.engine_url={URL}/audio/speech", "end in /v1"),
        (f"models.engine_url={URL}?key=private/v1", "end in /v1"),
        ("models.engine_url=http://me:private@private.invalid/v1", "HEARBUILD_ENGINE_API_KEY"),
        ("models.engine_url=http://private.invalid:port/v1", "host or port"),
        ("models.engine_url=http://[private/v1", "host or port"),
        ("models.engine_url=http://private..invalid/v1", "host or port"),
        ("models.engine_url=http:///v1", "host or port"),
        ("models.engine_url=null", "no address"),
        ("models.engine_model=null", "no model"),
        (f"models.engine_url=[{URL}]", "start with http://"),
        (f"models.fallback_engines=[{{engine: server, engine_url: ['{URL}']}}]", "valid string"),
        (f"models.engine_url {URL}", "KEY=VALUE"),
        (f"models.fallback_engines=[{{engine: server, engine_url: {URL}", "not valid YAML"),
        ("models.fallback_engines=[{engine: server, engine_url: private}]", "start with http://"),
        ("models.engine_api_key=private", "a key goes in HEARBUILD_ENGINE_API_KEY"),
    ],
)
def test_a_mistake_is_named_and_its_value_is_not(assignment, said):
    with pytest.raises(InputError, match=said) as refused:
        found(assignment)
    assert "private" not in "".join(traceback.format_exception(refused.value))


def test_a_build_that_would_ignore_its_server_is_refused():
    with pytest.raises(InputError, match=r"engine is piper\. Add --set models\.engine=server"):
        refuse_an_unused_server(load_settings(assignments=["models=lite", *SERVER[1:]]))
    for choice in ("models.engine=piper", "models.fallback_engines=server"):
        refuse_an_unused_server(load_settings(assignments=[*SERVER[1:], choice]))


def test_the_environment_gives_the_address_unless_a_setting_does(monkeypatch):
    monkeypatch.setenv("HEARBUILD_ENGINE_URL", " https://other.invalid/tts/v1/\n")
    assert found("models.engine_url=null").server.url == "https://other.invalid/tts/v1"
    assert found(f"models.engine_url={URL}/").server.url == URL
    monkeypatch.setenv("HEARBUILD_ENGINE_URL", "other.invalid")
    with pytest.raises(InputError, match="HEARBUILD_ENGINE_URL: it must start with"):
        found("models.engine_url=null")


@pytest.mark.parametrize("key", ["Bearer private", "private\nkey", "privaté"])
def test_a_key_that_cannot_be_sent_is_refused(monkeypatch, key):
    monkeypatch.setenv("HEARBUILD_ENGINE_API_KEY", key)
    with pytest.raises(InputError, match=r"HEARBUILD_ENGINE_API_KEY: holds a space"):
        found()


def test_takes_follow_the_model_and_not_its_address_or_key(monkeypatch):
    first = found().fingerprint
    monkeypatch.setenv("HEARBUILD_ENGINE_API_KEY", "sk-secret")
    moved = found("models.engine_url=http://other.invalid/v1", "models.engine_requests=2")
    assert moved.fingerprint == first
    assert b"sk-secret" not in pickle.dumps(moved)
    assert found("models.engine_model=b/model").fingerprint != first
    assert found("models.engine_speed_control=true").fingerprint != first


def test_a_fallback_shares_the_address_and_model_that_it_leaves_unset():
    fallbacks = "[{engine: server, engine_model: b}, {engine: server, engine_url: 'http://b/v1'}]"
    models = load_settings(assignments=[*SERVER, f"models.fallback_engines={fallbacks}"]).models
    servers = [find_engine(models.with_engines([each])).server for each in models.engines[1:]]
    assert [(each.url, each.model) for each in servers] == [(URL, "b"), ("http://b/v1", "a/model")]


def test_nothing_that_is_shown_has_an_address_or_the_servers_paths():
    given = [*SERVER, f"models.fallback_engines=[{{engine: server, engine_url: '{URL}'}}]"]
    settings = load_settings(assignments=given)
    shown = [settings, found(), without_addresses([settings.for_saving(), given])]
    assert "private" not in repr(shown)
    assert "a/model" in repr(shown[2])
    assert "private" not in found("models.engine_model=/home/private/model").name
