"""Each recipe from plan to verified rows. The models are fakes, so this is about choices only."""

import json

import numpy as np
import pytest

from hearbuild import BuildError, InputError, load_settings, plan, verify
from hearbuild.audio.io import RATE, decode_flac
from hearbuild.models import Transcription
from hearbuild.recipes.table import find_recipes
from hearbuild.synthesis.splice import slot_of
from standins.tones import ToneModels, fake_build
from tests.pipeline.made_meeting import HERTZ, SPEAKERS, write_meeting
from tests.releases import prompts, read_records

PITCH = {SPEAKERS[agent]: hertz for agent, hertz in HERTZ.items()}


class WideTones(ToneModels):
    """Similarity falls with the distance in pitch, and a take with no line is a repeated phrase."""

    def embed(self, samples):
        near = super().embed(samples)
        wide = np.convolve(near, np.hanning(59), "same")
        vector = np.concatenate([near, 0.3 * wide / np.linalg.norm(wide)])
        return vector / np.linalg.norm(vector)

    def hear(self, samples):
        if len(self.spoken) == 1 and len(samples) == 2 * RATE:
            return Transcription("apple garden window lemon", ("lemon",), (2.0,))
        return super().hear(samples)


@pytest.fixture(scope="module")
def meeting(tmp_path_factory):
    return write_meeting(tmp_path_factory.mktemp("meeting"))


@pytest.fixture
def build(meeting, tmp_path):
    def run(recipe, *assignments):
        """Each twin, with the corpus's names of the old voice and the new."""
        built = fake_build(
            meeting,
            tmp_path,
            *("preset=cash", "limit_clips=2", "swaps.per_clip=1", "questions.per_task=1"),
            *(f"swaps.recipes={recipe}", *assignments),
            corpus_name="ami",
            models=WideTones(garbles=lambda line: False),
        )
        assert verify(built.release).problems == ()
        takes = map(json.loads, (tmp_path / "takes.jsonl").read_text().splitlines())
        voices = {(t["clip_id"], t["utterance"]): (t["from_voice"], t["to_voice"]) for t in takes}
        twins = [record for record in read_records(built.release) if record.swap]
        assert twins
        return [(t, *(v[4:] for v in voices[t.clip_id, t.swap.utterance])) for t in twins]

    return run


def speakers_in_original(twin):
    others = [turn.speaker for n, turn in enumerate(twin.timeline) if n != twin.swap.utterance]
    return [*others, twin.swap.from_speaker]


def distances_from(voice):
    return sorted(abs(PITCH[voice] - hertz) for name, hertz in PITCH.items() if name != voice)


HOLDS = {
    "any_participant": lambda twin, old, new: old != new,
    "same_sex": lambda twin, old, new: old[0] == new[0],
    "other_sex": lambda twin, old, new: old[0] != new[0],
    "nearest_voice": lambda twin, old, new: abs(PITCH[old] - PITCH[new]) == distances_from(old)[0],
    "farthest_voice": lambda twin, old, new: (
        abs(PITCH[old] - PITCH[new]) == distances_from(old)[-1]
    ),
    "only_utterance": lambda t, old, new: speakers_in_original(t).count(t.swap.from_speaker) == 1,
    "real": lambda twin, old, new: twin.swap.engine == "real",
}


@pytest.mark.parametrize("recipe", HOLDS)
def test_a_recipe_gives_verified_rows_that_keep_its_rule(build, recipe):
    for twin, old, new in build(recipe):
        assert twin.hn_version == recipe
        assert HOLDS[recipe](twin, old, new)


def test_a_newcomer_is_not_heard_in_the_original(tone_corpus, tmp_path):
    built = fake_build(
        tone_corpus, tmp_path, "preset=cash", "limit_clips=1", "swaps.recipes=newcomer"
    )
    twins = [record for record in read_records(built.release) if record.swap]
    assert verify(built.release).problems == ()
    assert twins
    assert all(twin.swap.to_speaker not in speakers_in_original(twin) for twin in twins)


def test_an_overlapped_swap_keeps_the_other_voice_and_loses_the_old_one(build, tmp_path):
    twin, old, new = build("overlapped", "reading.microphone=headsets")[0]
    assert twin.swap.mixed
    slot = slot_of(twin.as_timeline()[twin.swap.utterance])
    audio = dict(prompts(tmp_path / "release", [twin.pair_id, twin.question_id]))

    def levels(question_id):
        samples = decode_flac(audio[question_id])[slot]
        power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)) ** 0.1)) ** 2
        hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
        return {
            name: 10 * np.log10(power[abs(hertz - at) < 40].sum()) for name, at in PITCH.items()
        }

    before, after = levels(twin.pair_id), levels(twin.question_id)
    other = max(before.keys() - {old, new}, key=before.get)
    assert after[other] == pytest.approx(before[other], abs=2)
    assert after[old] < before[old] - 25
    assert after[new] == pytest.approx(before[old], abs=3)


def test_with_only_a_mix_no_overlapped_utterance_is_swapped(build):
    with pytest.raises(BuildError, match=r"overlapped gives no swap.*microphone=headsets"):
        build("overlapped")


def planned_twins(corpus, tmp_path, recipe):
    flags = {"corpora.ami": corpus, "split": "all", "preset": "cash", "swaps.recipes": recipe}
    return [r for r in read_records(plan(load_settings(flags=flags), tmp_path / "out")) if r.swap]


def test_a_recipe_in_yaml(meeting, tmp_path):
    (tmp_path / "long_ones.yaml").write_bytes(b"\xef\xbb\xbfsex: other\r\nmin_seconds: 3\r\n")
    twins = planned_twins(meeting, tmp_path, str(tmp_path / "long_ones.yaml"))
    assert {twin.hn_version for twin in twins} == {"long_ones"}


def test_an_installed_recipe(meeting, tmp_path, monkeypatch):
    (tmp_path / "fruit_recipe.py").write_text(
        "from hearbuild.recipes import Recipe\n"
        "recipe = Recipe('fruit', lambda found: {c for c in found if 'orange' in c.text})\n"
    )
    info = tmp_path / "fruit-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: fruit\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[hearbuild.recipes]\nfruit = fruit_recipe:recipe\n")
    monkeypatch.syspath_prepend(tmp_path)
    twins = planned_twins(meeting, tmp_path, "fruit")
    assert {twin.hn_version for twin in twins} == {"fruit"}
    assert all("orange" in twin.timeline[twin.swap.utterance].text for twin in twins)


def test_without_sexes_a_recipe_goes_by_pitch(real_data, tmp_path):
    from hearbuild.corpora import read_corpora
    from hearbuild.recipes.table import profile_voices

    settings = load_settings(flags={"corpora.voxmm": real_data / "readers", "split": "all"})
    recordings = read_corpora(settings, need_audio=True).recordings
    sexes = profile_voices(recordings, find_recipes(["same_sex"]), embed=None).sexes
    by_reader = {speaker: sex for (_, speaker), sex in sexes.items()}
    assert len(by_reader) >= 16
    assert [by_reader[name] for name in ("id00237", "id05142", "id01089", "id00672")] == list(
        "ffmm"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sexx: same", "sexx: No such field; there are name, target"),
        ("# nothing", "is empty"),
        ("sex: female", "'any', 'same' or 'other'"),
        ("name: ../up", "goes into file names"),
        ("name: real", "a shipped recipe's name"),
        ("min_seconds: 13", "must not be above max_seconds"),
    ],
)
def test_a_bad_recipe_file_is_named(tmp_path, content, message):
    (tmp_path / "mine.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        find_recipes([str(tmp_path / "mine.yaml")])


def test_an_unknown_recipe_lists_the_known_ones():
    with pytest.raises(InputError, match=r"no recipe same-sex.*same_sex"):
        find_recipes(["same-sex"])
