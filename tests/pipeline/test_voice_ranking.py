"""A build tries first the voices whose own real speech passes the speaker gate."""

import numpy as np
import pytest

from hearbuild.audio.io import RATE
from hearbuild.models.protocols import unit_length
from hearbuild.release.rights.purge import cache_labels
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.log import read_log
from tests.fakes import InProcess, ToneModels, fake_build, one_partition, pitch_of

SETTINGS = ("limit_clips=4", "clips.max_seconds=40", "questions.per_task=1")


class HardVoices(ToneModels):
    """Short stretches of every second speaker score 0.55 against their reference."""

    def embed(self, samples):
        vector = super().embed(samples)
        if len(samples) < 10 * RATE and round((pitch_of(samples) - 300) / 200) % 2:
            return unit_length(vector + 1.5 * np.roll(vector, 30))
        return vector


def build(corpus, out, models=None, **how):
    return fake_build(corpus, out, *SETTINGS, models=models or HardVoices(), **how)


def tried(out):
    return {line.swap_id: line.to_voice for line in read_log(out / "takes.jsonl")}


def hard(out):
    return [voice for voice in tried(out).values() if int(voice[-1]) % 2]


@pytest.fixture(scope="module")
def ranked(tone_corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("ranked")
    build(tone_corpus, out)
    return out


def test_no_take_goes_to_a_hard_voice_while_an_easy_one_serves(tone_corpus, ranked, tmp_path):
    build(tone_corpus, tmp_path, ToneModels())
    assert hard(tmp_path) and not hard(ranked)
    assert (tmp_path / "plan.jsonl").read_bytes() == (ranked / "plan.jsonl").read_bytes()


def test_a_finished_build_scores_no_voice_again(tone_corpus, ranked):
    before = tried(ranked)
    assert build(tone_corpus, ranked, object()).model_calls == {}
    assert tried(ranked) == before


def test_partitions_and_pack_try_the_swaps_of_a_whole_build(tone_corpus, ranked, tmp_path):
    def partition(number):
        how = {"runner": InProcess(3, backwards=True)}
        build(tone_corpus, tmp_path, driver=one_partition(number, 2), **how)

    def pack(partial):
        build(tone_corpus, tmp_path, object(), packing="partial" if partial else "whole")
        return tried(tmp_path).keys()

    partition(0)
    assert set() < pack(partial=True) < tried(ranked).keys()
    partition(1)
    assert pack(partial=False) == tried(ranked).keys()


def test_each_embedding_of_real_speech_names_its_voice_for_a_takedown(ranked):
    stored = cache_labels(WorkFolder(ranked))
    voices = [labels.voices for file, labels in stored.items() if "/embeddings/" in file]
    assert all(voices)
    assert sum(own == ["voxmm/id90001"] for own in voices) >= 4  # a reference, and three lengths
