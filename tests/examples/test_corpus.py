"""The worked example of a corpus reader, from `inspect` to a takedown."""

import json
import shutil
from pathlib import Path

import pytest

from hearbuild.errors import InputError
from standins.tones import fake_build, write_tone_corpus
from tests.releases import read_records

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "debates_corpus.py"


@pytest.fixture(scope="module")
def debates(tmp_path_factory):
    tones = write_tone_corpus(tmp_path_factory.mktemp("tones"), turns=32)
    folder = tmp_path_factory.mktemp("debates")
    for audio in tones.glob("wav/*.wav"):
        segments = json.loads((tones / f"metadata/{audio.stem}.json").read_text())["segments"]
        lines = ["{start} {end} {speaker_id}: {text}\n".format(**each) for each in segments]
        (folder / audio.stem).mkdir()
        (folder / audio.stem / "turns.txt").write_text("".join(lines))
        audio.rename(folder / audio.stem / "audio.wav")
    return folder


def build(debates, out, plugin, *assignments):
    settings = (f"plugins={plugin}", "preset=cash", "limit_clips=4", *assignments)
    return fake_build(debates, out, *settings, corpus_name="debates").release


@pytest.fixture(scope="module")
def release(debates, tmp_path_factory):
    """Built with a copy of the example, which is then deleted."""
    plugin = Path(shutil.copy(EXAMPLE, tmp_path_factory.mktemp("plugin")))
    built = build(debates, tmp_path_factory.mktemp("work"), plugin, "rights.may_clone_custom=true")
    plugin.unlink()
    return built


def test_inspect_reads_it(debates, cli):
    result = cli("inspect", "--plugin", EXAMPLE, "--corpus", f"Debates={debates}", "--json")
    found = [
        (each["corpus"], each["id"], each["speakers"], each["words"], each["has_audio"])
        for each in json.loads(result.stdout)["recordings"]
    ]
    assert found == [("debates", name, 4, 32 * 7, True) for name in ("talk0", "talk1")]


def test_its_voices_are_not_cloned_without_permission(debates, tmp_path):
    with pytest.raises(InputError, match=r"`debates` corpus.*may_clone_custom"):
        build(debates, tmp_path, EXAMPLE)


def test_the_card_credits_the_corpus_and_names_the_plug_in(release):
    card = (release / "README.md").read_text()
    assert "Example Debates: The Example Debating Society. Licence: CC BY 4.0." in card
    assert "`debates_corpus.py`" in card


def test_the_release_verifies_without_the_plug_in(release, cli):
    assert any(record.swap for record in read_records(release))
    result = cli("verify", release)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("target", ["--recording=talk0", "--speaker=id90000"])
def test_a_takedown_needs_no_plug_in(release, tmp_path, cli, target):
    work = shutil.copytree(release.parent, tmp_path / "work")
    result = cli("takedown", work, target, env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert result.returncode == 0, result.stderr
    assert 0 < len(read_records(work / "release")) < len(read_records(release))
    assert "Example Debates" in (work / "release" / "README.md").read_text()
    assert cli("verify", work / "release").returncode == 0
