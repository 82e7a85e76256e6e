"""Saved settings remember what the user chose, and the rest follows the preset and model set."""

import json

import pytest
import yaml

from hearbuild import Settings, load_settings
from hearbuild.pipeline.partitions import Partition, settings_to_pack
from hearbuild.storage.workfolder import WorkFolder

TURBO = "models.whisper=openai/whisper-large-v3-turbo"


def settings_of(*assignments):
    return load_settings(assignments=assignments)


@pytest.fixture(params=["today", "with no list of choices", "as YAML"])
def saved(request, tmp_path):
    def save(*assignments, edit=lambda values: None):
        values = settings_of(*assignments).for_saving()
        edit(values)
        if request.param != "today":
            del values["chosen"], values["saved_under"]
        as_yaml = request.param == "as YAML"
        file = tmp_path / f"settings.{'yaml' if as_yaml else 'json'}"
        file.write_text((yaml.safe_dump if as_yaml else json.dumps)(values))
        return file

    return save


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("models=lite", "models=full"),
        ("models=full", "models=lite"),
        ("preset=cash", "preset=hear"),
        ("preset=hear", "preset=cash"),
    ],
)
def test_another_model_set_or_preset_replaces_all_that_the_last_one_gave(saved, before, now):
    assert load_settings(saved(before, "seed=3"), [now]) == settings_of(now, "seed=3")


def test_a_flag_replaces_them_too_and_so_does_a_flows_parameter(saved):
    full = settings_of("models=full")
    assert load_settings(saved("models=lite"), flags={"models": "full"}) == full
    base = settings_of("models=lite").for_saving()
    assert load_settings(flags={"models": "full"}, base=base) == full
    assert Settings(**base).chosen == ["models.set", "preset"]


def test_the_users_own_values_outlast_another_model_set(saved):
    own = (TURBO, "swaps.max_takes=3")
    now = load_settings(saved("models=lite", *own), ["models=full"])
    assert now == settings_of("models=full", *own)
    assert (now.models.engine, now.models.whisper_backend) == ("xtts", "openai-whisper")


def test_an_edit_to_the_file_counts(saved):
    file = saved("preset=cash", edit=lambda values: values["swaps"].update(per_clip=5))
    assert load_settings(file, ["preset=hear"]).swaps.per_clip == 5


def test_editing_the_model_set_or_preset_in_the_file_replaces_their_defaults_too(tmp_path):
    values = settings_of("preset=cash", "models=lite", "seed=3").for_saving()
    values["preset"], values["models"]["set"] = "hear", "full"
    (file := tmp_path / "settings.json").write_text(json.dumps(values))
    assert load_settings(file) == settings_of("preset=hear", "models=full", "seed=3")


def test_settings_made_from_others_leave_their_choices_alone():
    first = settings_of("gates.max_wer=0")
    assert Settings(**dict(first)) == first
    assert first.chosen == ["gates.max_wer"]


def test_saved_settings_load_as_they_were(saved):
    assignments = ("preset=cash", "models=lite", TURBO, "rights.do_not_clone=[Ann]")
    assert load_settings(saved(*assignments)) == settings_of(*assignments)


def test_an_engine_that_was_named_beside_a_server_stays_named(saved):
    file = saved("models=lite", "models.engine=piper", "models.engine_model=other")
    assert "models.engine" in load_settings(file).chosen


def test_a_choice_that_equals_the_default_is_remembered(tmp_path):
    settings = settings_of("preset=cash", "swaps.per_clip=2")
    (file := tmp_path / "settings.json").write_text(json.dumps(settings.for_saving()))
    assert "swaps.per_clip" in load_settings(file).chosen
    assert load_settings(file, ["preset=hear"]).swaps.per_clip == 2
    assert "swaps.per_clip" not in settings_of("preset=cash").chosen


def test_a_file_written_by_hand_has_only_choices(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("models: {set: lite, verifier: ge2e}")
    models = load_settings(file, ["models=full"]).models
    assert (models.engine, models.verifier) == ("xtts", "ge2e")


def test_a_pilots_order_of_engines_chooses_only_what_it_changes():
    models = settings_of("models=lite").models
    assert models.with_engines(models.engines).model_fields_set == {"set"}


def test_partitions_hand_their_choices_to_pack(tmp_path):
    work = WorkFolder.open(tmp_path)
    for number, more in enumerate([(), ("workers=3",)]):
        settings = settings_of("preset=cash", "models=lite", "swaps.per_clip=2", *more)
        Partition(number, 2).mark(work, settings, finished=True)
    packed = settings_to_pack(tmp_path, False, ["models=full"])
    assert packed == settings_of("preset=cash", "models=full")
    assert "swaps.per_clip" in packed.chosen
