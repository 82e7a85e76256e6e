"""Today's private names, where the public way needs a Prefect server. Slow tests go that way."""

from hearbuild.pipeline.partitions import settings_to_pack
from hearbuild.pipeline.regenerate import Regeneration
from standins.tones import fake_build, faked, run_driver
from tests.released.user import CORPUS_SETTINGS, TRANSFER_PRESETS, TRANSFER_SETTINGS
from tests.transfer.tones import tone_benchmark


def resume(root, preset, work, *more, models):
    """Builds in `work` with the settings that made it, and the corpus or bank in `root`."""
    if preset in TRANSFER_PRESETS:
        bank = root / "bank/bank.csv"
        return tone_benchmark(preset, bank, work, *TRANSFER_SETTINGS, *more, models=models)
    settings = (f"preset={preset}", *CORPUS_SETTINGS, *more)
    return fake_build(root / "corpus", work, *settings, models=models)


def pack(work, models):
    settings = settings_to_pack(work, False, ())
    with faked("unused", [], models) as (_, choice):
        return run_driver(settings, work, choice, packing="whole")


def regenerate(source, out, recipes, models):
    regeneration = Regeneration.of(source, recipes, False, ())
    with faked("unused", [], models) as (_, choice):
        return run_driver(regeneration.settings, out, choice, regeneration=regeneration)


def served():
    """The deployments of `hearbuild serve`."""
    from hearbuild.pipeline.flows import DEPLOYED, DEPLOYMENT

    return [f"{flow.name}/{DEPLOYMENT}" for flow in DEPLOYED]
