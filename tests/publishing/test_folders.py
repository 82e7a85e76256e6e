"""Publishing through fsspec, to a folder. The models are fakes."""

import json
import shutil
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import typer
from fsspec.implementations.local import LocalFileSystem

import hearbuild
from hearbuild import HearbuildError, InputError, publish, verify
from hearbuild.cli.app import app
from hearbuild.pipeline.kinds import take_down_in
from tests.operating.conftest import free_port
from tests.publishing.conftest import CONTACT, files_in
from tests.releases import read_records
from tests.rights.calls import HERTZ, build_calls, rows_with


@pytest.fixture
def place(tmp_path):
    return tmp_path / "the bucket"


@pytest.fixture
def address(place):
    return f"file://{place}"


def test_only_the_release_is_sent_and_then_only_what_changed(work, calls, place, address):
    first = publish(work, address)
    before = files_in(work / "release")
    assert files_in(place) == before
    assert first.bytes_sent == sum(map(len, before.values()))
    assert publish(work / "release", place).files_written == 0

    build_calls(calls, work, CONTACT, "rights.lift=friday")
    grown = publish(work, address)
    after = files_in(work / "release")
    assert (files_in(place), grown.release_version) == (after, 2)
    assert not before.keys() & after.keys() - {"README.md", "manifest.json", "meta/rows.parquet"}
    assert grown.bytes_sent == sum(map(len, set(after.values()) - set(before.values())))
    assert [file.name for file in place.glob(".hearbuild/**/*.*")] == ["published.json"]


def test_a_takedown_lists_the_address_and_publishing_removes_the_voice(work, place, address, cli):
    publish(work, address)
    (place / "LICENSE").write_text("mine")
    assert rows_with(HERTZ["Zelda"], place)
    said = cli("takedown", work, "--speaker", "Zelda").stdout
    assert f"hearbuild publish {work} '{address}'" in said
    assert "versioned bucket" in said and "--squash-history" in said
    assert "Published, version 2" in cli("publish", work, address).stdout
    assert not rows_with(HERTZ["Zelda"], place)
    assert files_in(place) == files_in(work / "release") | {"LICENSE": b"mine"}

    take_down_in(work, ["Annika", "Boris", "Elif", "Farid"], [])
    assert publish(work, address).rows == 0
    assert files_in(place) == {"LICENSE": b"mine"}


def test_a_reader_gets_the_old_version_the_new_one_or_an_error(work, place, address, monkeypatch):
    def ids(folder):
        shards = sorted(folder.glob("data/train-*.parquet"))
        return [name for file in shards for name in pq.read_table(file)["question_id"].to_pylist()]

    publish(work, address)
    old, seen = ids(place), []
    take_down_in(work, ["Zelda"], [])

    def watched(change):
        def change_and_read(*arguments, **options):
            change(*arguments, **options)
            try:
                seen.append(ids(place))
            except pa.ArrowInvalid:
                seen.append(None)
                with pytest.raises(InputError, match="is being published"):
                    verify(address)

        return change_and_read

    for name in ("cp_file", "rm_file", "mv"):
        monkeypatch.setattr(LocalFileSystem, name, watched(getattr(LocalFileSystem, name)))
    publish(work, address)
    assert {each and tuple(each) for each in seen} == {
        tuple(old),
        None,
        tuple(ids(work / "release")),
    }


def test_an_older_copy_does_not_bring_a_voice_back(work, place, address, tmp_path):
    copy = shutil.copytree(work / "release", tmp_path / "copy")
    take_down_in(work, ["Zelda"], [])
    publish(work, address)
    with pytest.raises(InputError, match=r"holds version 2 .* version 1, does not follow"):
        publish(copy, address)
    assert files_in(place) == files_in(work / "release")
    assert "will not list this address" in publish(copy, address, replace=True).notes[0]
    assert files_in(place) == files_in(copy)


def test_a_release_that_was_copied_by_hand_is_replaced_only_when_asked(work, place, address):
    shutil.copytree(work / "release", place)
    take_down_in(work, ["Zelda"], [])
    with pytest.raises(InputError, match="Add --replace"):
        publish(work, address)
    publish(work, address, replace=True)
    assert files_in(place) == files_in(work / "release")


@pytest.mark.parametrize("name", ["README.md", "data/mine.parquet"])
def test_a_file_that_hearbuild_did_not_put_there_is_never_replaced(work, place, address, name):
    (place / "data").mkdir(parents=True)
    (place / name).write_text("mine")
    with pytest.raises(InputError, match=f"holds a {name} that hearbuild did not put there"):
        publish(work, address, replace=True)
    assert files_in(place) == {name: b"mine"}


def test_a_file_that_was_lost_or_cut_short_there_is_sent_again(work, place, address):
    publish(work, address)
    first, second, *_ = sorted(place.glob("data/*"))
    first.unlink()
    second.write_bytes(b"PAR1")
    assert len([each for each in verify(address).problems if each.startswith("data/")]) == 3
    assert publish(work, address).files_written == 3
    assert verify(address).passed


def test_nothing_is_sent_of_a_release_that_is_damaged_or_has_no_contact(work, calls, place):
    (work / "release/data/notes.parquet").write_text("private")
    with pytest.raises(HearbuildError, match=r"nothing was sent.*notes\.parquet"):
        publish(work, place)
    build_calls(calls, work)
    with pytest.raises(InputError, match=r"release\.contact is not set"):
        publish(work, place)
    assert not place.exists()


@pytest.mark.parametrize(
    ("address", "options", "message"),
    [
        ("hf://owner/name", {}, "hf://datasets/OWNER/NAME"),
        ("hf://datasets/owner/name@v1", {}, "names a revision"),
        ("https://127.0.0.1/datasets/owner/name", {}, "is a web address"),
        ("sftp://me:secret@127.0.0.1/x", {}, "holds a password"),
        ("s4://bucket/x", {}, "Protocol not known"),
        ("s3://", {}, "names no bucket"),
        (" ", {}, "is empty"),
        ("{work}/copy", {}, "apart from it"),
        ("{work}/../there", {"squash_history": True}, "is only for hf://"),
    ],
)
def test_a_wrong_address_is_refused(publishable, address, options, message):
    with pytest.raises(InputError, match=message) as error:
        publish(publishable, address.format(work=publishable), **options)
    assert "secret" not in str(error.value)


def test_verify_score_and_evaluate_read_an_address(work, place, address, tmp_path, cli):
    publish(work, address)
    records, replies = read_records(work), tmp_path / "replies.jsonl"
    assert f"Verified: {len(records)} rows" in cli("verify", address).stdout
    evaluate = partial(hearbuild.evaluate, address, lambda *_: "A", replies, name="always A")
    assert evaluate().score.per_row.total == len(records)
    assert evaluate().asked == 0

    next(place.glob("data/*")).write_bytes(b"damaged")
    with pytest.raises(InputError, match=f"^{address}/data/.*is damaged"):
        evaluate()
    scored = cli("score", address, replies, "--json")  # which needs no shard
    assert json.loads(scored.stdout)["per_row"]["total"] == len(records)
    assert "holds no release" in cli("verify", f"{address}/other").stderr


def path_arguments():
    """Each command with an address for one of its paths, and a stand-in for what else it needs."""
    for name, command in typer.main.get_command(app).commands.items():
        for wrong in (p for p in command.params if "Path" in str(p.type_descriptor.annotation)):
            arguments = [name]
            for each in (p for p in command.params if p.required or p is wrong):
                value = "s3://bucket/x" if each is wrong else USUAL.get((name, each.name), "{work}")
                arguments += [each.opts[0], value] if each.opts[0].startswith("-") else [value]
            if any(each.name == "corpus" and not each.required for each in command.params):
                arguments += ["--corpus", "custom={calls}", "--set", "rights.may_clone_custom=true"]
            arguments[1:1] = MORE.get(name, [])  # first, since the last of two flags counts
            yield pytest.param(arguments, id=f"{name} {wrong.name}")


NOBODY = f"http://127.0.0.1:{free_port()}"
USUAL = {
    ("export", "form"): "annotations",
    ("evaluate", "base_url"): f"{NOBODY}/v1",
    ("download", "corpus"): "ami",
}
MORE = {"download": ["--mirror", NOBODY], "regenerate": ["--out", "{work}-again"]}


@pytest.mark.parametrize("arguments", list(path_arguments()))
def test_any_other_path_refuses_an_address(
    arguments, publishable, calls, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hearbuild.cli.build.find_models", lambda _: pytest.fail("Sought weights."))
    run = cli(*(each.format(work=publishable, calls=calls) for each in arguments))
    assert (run.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "s3://...: is an address" in run.stderr
