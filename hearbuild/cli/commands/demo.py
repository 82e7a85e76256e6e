from pathlib import Path

from hearbuild.cli import options
from hearbuild.cli.commands.verify import verify_and_report
from hearbuild.cli.printing import build_and_report
from hearbuild.questions.question import LETTERS
from hearbuild.release.reading import prompts, read_records
from hearbuild.settings import load_settings
from hearbuild.storage.files import write_bytes
from hearbuild.storage.workfolder import WorkFolder

_SETTINGS = {
    "preset": "hear",
    "models": "lite",
    "split": "all",
    "clips.max_seconds": 60,
    "swaps.max_takes": 3,
    "release.synthetic_source": True,
}


def command(out: options.Out = Path("hearbuild-demo"), workers: options.Workers = None) -> None:
    """Speak a small meeting in stock voices, and build a release from it on the CPU."""
    from hearbuild.corpora.demo import write_demo_corpus
    from hearbuild.models.registry import find_models
    from hearbuild.pipeline.progress import Stages

    flags = {**_SETTINGS, "workers": workers}
    work = WorkFolder.open(out)
    find_models(load_settings(flags=flags).models)
    with Stages()("Speaking") as stage:
        corpus = write_demo_corpus(
            work.root, lambda done, total: stage.update(done, total, f"{done} of {total} lines")
        )
    release = build_and_report(load_settings(flags={**flags, "corpora.voxmm": corpus}), work.root)
    verify_and_report(release)
    save_example(release, work.root / "listen")


def save_example(release: Path, folder: Path) -> None:
    records = read_records(release)
    twin, swap = next((record, record.swap) for record in records if record.swap)
    pair = {record.question_id: record for record in records if record.pair_id == twin.pair_id}
    turn = twin.timeline[swap.utterance]
    print(f"\nOne pair. {twin.question}")
    for letter, option in zip(LETTERS, twin.options, strict=True):
        print(f"  ({letter}) {option}")
    print(f'In the twin, "{turn.text}" at {turn.start:.0f} s is in another voice.')
    for question_id, flac in prompts(release, pair):
        path = folder / f"{pair[question_id].variant}.flac"
        write_bytes(path, flac)
        print(f"  Answer {LETTERS[pair[question_id].answer_idx]}: {path}")
