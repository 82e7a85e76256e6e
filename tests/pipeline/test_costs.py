"""Calibrating, stopping early, and stopping at a deadline."""

import pytest

from hearbuild import BuildError, verify
from hearbuild.pipeline.calibrate import run_pilot
from hearbuild.synthesis import next_swaps, scheduler
from standins.tones import ToneModels, fake_build, faked, run_driver


def test_a_pilot_reports_on_the_gates_and_the_build_reuses_its_takes(tone_corpus, tmp_path):
    models = ToneModels()
    with faked(tone_corpus, ["limit_clips=4"], models) as (settings, choice):
        pilot = run_driver(settings, tmp_path, choice, driver=run_pilot, swaps=3)
    assert (pilot.same_speaker.above_threshold, pilot.other_speaker.above_threshold) == (1, 0)
    assert sum(band.swaps[1] for band in pilot.bands) == 3
    takes = len(models.spoken) - 1  # less the sound check
    assert sum(band.gates["speaker gate"][0] for band in pilot.bands) == takes
    assert sum(band.gates["word gate"][0] for band in pilot.bands) == 3
    assert pilot.price.gated_takes == 4 <= pilot.price.takes_to_draw and pilot.price.hours > 0

    built = fake_build(tone_corpus, tmp_path, "limit_clips=4", models=models)
    assert built.model_calls["takes"] == built.funnel.takes - takes


def test_a_build_stops_early_under_the_floor(tone_corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "_TRIED_BEFORE_JUDGING", 3)
    monkeypatch.setattr(next_swaps, "MAX_BATCH", 1)  # a batch that is under way is finished
    models = ToneModels(garbles=lambda line: True)
    with pytest.raises(BuildError, match=r"Stopped early.*for 3 swaps.*word gate.*calibrate"):
        fake_build(tone_corpus, tmp_path, "swaps.max_takes=1", models=models)
    assert len(models.spoken) == 1 + 3


def test_at_the_deadline_what_is_finished_is_released(tone_corpus, tmp_path):
    models = ToneModels(garbles=lambda line: False)
    built = fake_build(tone_corpus, tmp_path, "limit_clips=3", "max_hours=1e-9", models=models)
    assert built.funnel.swaps_tried == 1
    assert any("Stopped at --max-hours with 1 of 3 swaps" in note for note in built.notes)
    assert verify(built.release).passed
    assert (
        fake_build(tone_corpus, tmp_path, "limit_clips=3", models=models).funnel.swaps_passed == 3
    )
