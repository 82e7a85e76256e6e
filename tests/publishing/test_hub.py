"""The Hub's real client, against a stand-in on loopback."""

import pytest
from huggingface_hub import constants, get_session

from hearbuild import HearbuildError, InputError, publish, verify
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.release.publish import hub as hub_store
from hearbuild.release.publish.store import UNFINISHED, explaining_failures
from tests.publishing.conftest import CONTACT, files_in
from tests.publishing.hub_server import REPOSITORY, serving_hub
from tests.rights.calls import build_calls

ADDRESS = f"hf://datasets/{REPOSITORY}"


def stay_on_loopback(request):
    assert request.url.host == "127.0.0.1"


@pytest.fixture
def hub(monkeypatch):
    with serving_hub() as served:
        # The client reads HF_ENDPOINT into these two when it is imported.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, served.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", served.url)
        hooks = get_session().event_hooks
        monkeypatch.setitem(hooks, "request", [*hooks["request"], stay_on_loopback])
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setenv("HF_TOKEN", "hf_for_the_stand_in")
        yield served


def visible(files):
    return {name: data for name, data in files.items() if not name.startswith(".")}


def test_a_new_repository_is_private_and_gated_and_each_version_is_one_commit(work, calls, hub):
    with pytest.raises(InputError, match="holds no release"):
        verify(ADDRESS)
    assert "private and gated" in publish(work, ADDRESS).notes[0]
    assert hub.settings == {"private": True, "gated": "manual"}
    first = files_in(work / "release")
    assert publish(work, ADDRESS).files_written == 0
    build_calls(calls, work, CONTACT, "rights.lift=friday")
    publish(work, ADDRESS)
    second = files_in(work / "release")
    assert list(map(visible, hub.commits)) == [{}, first, second]
    assert ".gitattributes" in hub.commits[-1]
    assert hub.uploads == len(hub.large_files)
    assert verify(ADDRESS).passed


@pytest.mark.parametrize("step", ["/settings", "/commit/main"])
def test_a_run_that_broke_off_shows_nothing_and_resumes(work, hub, step):
    hub.refuses = lambda _, path: path.endswith(step)
    with pytest.raises(HearbuildError, match=r"403.*goes on where it stopped"):
        publish(work, ADDRESS)
    assert list(map(visible, hub.commits)) == [{}]
    hub.refuses = lambda *_: False
    publish(work, ADDRESS)
    assert hub.settings == {"private": True, "gated": "manual"}
    assert visible(hub.commits[-1]) == files_in(work / "release")
    assert hub.uploads == len(hub.large_files)


@pytest.mark.parametrize("status", [400, 403])
def test_the_hubs_reason_is_quoted(work, hub, status):
    hub.refuses = lambda _, path: path.endswith("/objects/batch")
    hub.refusal = status, {"error": "Private repository storage limit reached"}
    with pytest.raises(HearbuildError, match="storage limit reached") as refused:
        publish(work, ADDRESS)
    assert "\n" not in str(refused.value)


def test_a_signed_address_is_quoted_without_its_signature():
    with pytest.raises(HearbuildError) as failed, explaining_failures(ADDRESS, "Again."):
        raise OSError("403\nCannot access content at: https://example.org/a?Signature=s3cret.\nWhy")
    assert str(failed.value).endswith(
        "403 Cannot access content at: https://example.org/a Why. Again."
    )


def test_a_card_that_the_hub_refuses_stops_it_before_anything_is_made(work, hub):
    hub.refuses = lambda _, path: path == "/api/validate-yaml"
    hub.refusal = 400, b'"license" must be one of\nthese'
    with pytest.raises(InputError, match=r"nothing was sent .*license. must be one of these"):
        publish(work, ADDRESS)
    assert (hub.commits, hub.uploads) == ([], 0)


@pytest.mark.parametrize("way_out", ["paid", "public"])
def test_what_a_free_account_cannot_hold_is_not_sent(work, hub, monkeypatch, way_out):
    monkeypatch.setattr(hub_store, "_FREE_PRIVATE_BYTES", 1000)
    with pytest.raises(InputError, match="of private storage, so nothing was sent"):
        publish(work, ADDRESS)
    assert (hub.commits, hub.uploads) == ([], 0)
    hub.is_pro = way_out == "paid"
    if way_out == "public":
        hub.create(private=False)
    assert publish(work, ADDRESS).files_written


def test_a_change_of_many_files_shows_no_half_version_and_resumes(work, hub, monkeypatch):
    monkeypatch.setattr(hub_store, "_MOST_FILES_A_COMMIT", 3)
    publish(work, ADDRESS)
    first = files_in(work / "release")
    take_down_in(work, ["Zelda"], [])
    second = files_in(work / "release")
    # Nothing holds up a takedown, nor the run that finishes one.
    monkeypatch.setattr("hearbuild.pipeline.kinds.check_no_rejection_is_due", lambda _: 1 / 0)
    stop = len(hub.commits) + 2
    hub.refuses = lambda _, path: path.endswith("/commit/main") and len(hub.commits) == stop
    with pytest.raises(HearbuildError, match="goes on where it stopped"):
        publish(work, ADDRESS)
    with pytest.raises(InputError, match="is being published"):
        verify(ADDRESS)
    hub.refuses = lambda *_: False
    publish(work, ADDRESS)
    whole = [each for each in hub.commits if not any(name.endswith(UNFINISHED) for name in each)]
    assert list(map(visible, whole)) == [{}, first, second]
    assert whole[-1] is hub.commits[-1] and max(hub.commit_sizes) == 3
    assert hub.uploads == len(hub.large_files)
    assert publish(work, ADDRESS).files_written == 0


def test_a_public_repository_is_gated_before_any_voice_is_there(work, hub):
    hub.create(private=False)
    assert "is now gated" in publish(work, ADDRESS).notes[0]
    assert hub.settings == {"private": False, "gated": "manual"}


def test_the_history_keeps_a_voice_until_the_user_asks_to_squash_it(work, hub, cli):
    publish(work, ADDRESS)
    assert [copy.path for copy in take_down_in(work, ["Zelda"], []).copies] == [ADDRESS]
    assert "--squash-history" in publish(work, ADDRESS).notes[0]
    assert len(hub.commits) == 3
    assert cli("publish", work, ADDRESS, "--squash-history").returncode == 0
    assert list(map(visible, hub.commits)) == [files_in(work / "release")]
