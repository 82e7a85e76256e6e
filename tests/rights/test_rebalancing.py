import pytest

from hearbuild import plan
from hearbuild.evaluation.audit import audit
from hearbuild.settings import load_settings
from standins.tones import write_tone_corpus
from tests.releases import read_records, rebalanced


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    corpus = write_tone_corpus(tmp_path_factory.mktemp("long"), recordings=3, turns=160)
    settings = [f"corpora.voxmm={corpus}", "split=all", "clips.max_seconds=60"]
    mix = "questions.mix={CVA: 2, IR: 1, VC: 1, VL: 1}"
    return list(read_records(plan(load_settings(None, [*settings, mix]), corpus / "plan")))


def test_a_release_in_balance_loses_nothing(records):
    assert rebalanced(records) == records


def test_a_shortcut_that_a_removal_opens_is_closed(records):
    voices = [record for record in records if record.task == "CVA"]
    skewed = [record for record in voices if record.answer_idx == 0]
    skewed += [record for record in voices if record.answer_idx][:2]
    assert not audit(skewed).passed
    assert audit(kept := rebalanced(skewed)).passed
    assert kept
