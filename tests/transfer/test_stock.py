from itertools import combinations

import pytest

from hearbuild.pipeline.launch import models_for
from hearbuild.synthesis.scheduler import SynthesisSetup
from hearbuild.transfer.items import LineRequest
from hearbuild.transfer.speaking import embed_speakers, speak_lines
from hearbuild.transfer.voices import stock_bank
from tests.transfer.tones import settings_for


@pytest.mark.models
def test_six_stock_voices_of_one_sex_are_distinct_and_a_line_passes_the_real_gates(tmp_path):
    settings = settings_for("fts")
    setup = SynthesisSetup.of(settings, models_for(settings), tmp_path)
    men = [speaker for speaker in stock_bank(settings.spoken).speakers if speaker.sex == "male"]
    voices = [embed_speakers(setup.open(man.name), [man])[0][1] for man in men]
    assert len(voices) == 6
    assert max(first @ second for first, second in combinations(voices, 2)) <= 0.75
    request = LineRequest(men[0], "This vehicle has only two wheels.")
    [line] = speak_lines(setup.open(men[0].name), [request])
    assert line.winner.scores.wer == 0


@pytest.mark.models
def test_a_mandarin_line_passes_the_real_gates_in_a_voice_of_kokoro(real_data, tmp_path):
    pytest.importorskip("misaki")
    voices = f"models.kokoro_voices={real_data / 'kokoro-voices'}"
    settings = settings_for("decisions", "language=zh", voices)
    setup = SynthesisSetup.of(settings, models_for(settings), tmp_path)
    speaker = next(s for s in stock_bank(settings.spoken).speakers if s.name == "yunxi-high")
    request = LineRequest(speaker, "大家早上好，非常感谢各位来参加会议。")  # noqa: RUF001
    [line] = speak_lines(setup.open(speaker.name), [request])
    assert line.winner.scores.wer == 0
