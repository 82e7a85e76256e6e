"""Run by each released commit, in its checkout: makes the folders that the tests need in `root`."""

import json
import shutil
import sys
from pathlib import Path

import hearbuild
from standins.tones import fake_build, write_tone_corpus
from tests.released import user
from tests.transfer.tones import SPEAKERS, tone_benchmark, write_tone_bank


def make_from_corpus(root, preset):
    """`PRESET-reviewed` has decisions that no build has applied. `PRESET` is built once more."""
    work, settings = root / preset, (f"preset={preset}", *user.CORPUS_SETTINGS)
    models = user.NotingModels()
    fake_build(root / "corpus", work, *settings, models=models)
    # Commit aed1d43 had two orders of steps, and the first release only the one with one lock.
    user.Reviewer(work, "first", order="ranges_first").go_through_a_clip()
    user.Reviewer(work, "other", order="twins_first", prefer="second").go_through_a_clip()
    shutil.copytree(work, root / f"{preset}-reviewed")
    takes = {f"{preset}-reviewed": sorted(models.drawn)}
    fake_build(root / "corpus", work, *settings, models=models)
    return takes | {preset: sorted(models.drawn)}


def make_benchmark(root, preset):
    bank, models = root / "bank/bank.csv", user.NotingModels()
    tone_benchmark(preset, bank, root / preset, *user.TRANSFER_SETTINGS, models=models)
    return {preset: sorted(models.drawn)}


def make_shards(root, run_partition):
    work, models = root / "shards", user.NotingModels()

    def build(step):
        settings = ("preset=hear", *user.CORPUS_SETTINGS)
        fake_build(root / "corpus", work, *settings, models=models, step=step)

    build(lambda build: run_partition(build, 0))
    shutil.copytree(work, root / "one-shard")
    build(lambda build: run_partition(build, 1))
    return {"shards": sorted(models.drawn)}


def make_taken_down(root, preset):
    """Gives the speaker: the first who is in a take, and whose takedown removes only some pairs."""
    names = SPEAKERS if preset in user.TRANSFER_PRESETS else (f"id9{n:04}" for n in range(8))
    source, work = root / preset, root / f"{preset}-taken-down"
    for name in names:
        if user.voice_of(source, name) not in (source / "takes.jsonl").read_text():
            continue
        shutil.copytree(source, work)
        user.output_of("takedown", work, "--speaker", name)
        if (work / "release").exists() and user.cached(work) < user.cached(source):
            left = hearbuild.verify(work / "release")
            if left.pairs and left.rows < len(user.records(source)):
                return name
        shutil.rmtree(work)
    raise AssertionError(f"Every takedown leaves all of {preset}, or none")


def outputs_for(root, preset):
    scratch = root / "scratch" / preset
    work = shutil.copytree(root / preset, scratch / "work")
    found = {"score": user.scored(work, scratch / "predictions.jsonl")}
    found["taken down"] = make_taken_down(root, preset)
    if preset in user.CORPUS_PRESETS:
        found |= {form: user.exported(work, form, scratch / form) for form in user.EXPORT_FORMATS}
        dry_run = user.output_of("regenerate", work, "--recipe", "newcomer", "--dry-run", "--json")
        found["forecast"] = json.loads(dry_run)
        found["verdicts"] = user.verdicts(work, scratch / "verdicts.csv")
        found["review"] = user.review_again(work)
    return found


def make(root, run_partition):
    """`run_partition(build, n)` makes one of two. Gives the fields of `Released`."""
    write_tone_corpus(root / "corpus", turns=40)
    (root / "bank").mkdir()
    write_tone_bank(root / "bank")
    takes = make_shards(root, run_partition)
    for preset in user.CORPUS_PRESETS:
        takes |= make_from_corpus(root, preset)
    for preset in user.TRANSFER_PRESETS:
        takes |= make_benchmark(root, preset)
    # A take that the takedown removed holds the voice, so it must not be drawn again either.
    takes |= {f"{preset}-taken-down": takes[preset] for preset in user.PRESETS}
    return {"takes": takes, "outputs": {name: outputs_for(root, name) for name in user.PRESETS}}


def finish(root, **made):
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in ("hearbuild", "standins", "tests"):
            assert Path(module.__file__).is_relative_to(root / "checkout"), module
    (root / "made.json").write_text(json.dumps(made))
