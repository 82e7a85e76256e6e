from itertools import combinations

import pytest

from hearbuild.pipeline.launch import models_for
from hearbuild.pipeline.transfer_jobs import LineBatch, speak_lines
from hearbuild.synthesis.jobs import SynthesisSetup
from hearbuild.transfer.voices import stock_bank
from tests.transfer.tones import settings_for


@pytest.mark.models
def test_six_stock_voices_of_one_sex_are_distinct_and_a_line_passes_the_real_gates(tmp_path):
    settings = settings_for("fts")
    setup = SynthesisSetup.of(settings, models_for(settings), tmp_path)
    men = [speaker for speaker in stock_bank().speakers if speaker.sex == "male"]
    voices = [speak_lines(LineBatch(setup, speaker)).voice for speaker in men]
    assert len(voices) == 6
    assert max(first @ second for first, second in combinations(voices, 2)) <= 0.75
    [line] = speak_lines(LineBatch(setup, men[0], ["This vehicle has only two wheels."])).results
    assert line.winner.scores.wer == 0
