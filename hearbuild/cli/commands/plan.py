from hearbuild.cli import options


def command(
    out: options.Out,
    preset: options.Preset = None,
    corpus: options.Corpora = None,
    split: options.Split = None,
    seed: options.Seed = None,
    limit_clips: options.LimitClips = None,
    target_rows: options.TargetRows = None,
    workers: options.Workers = None,
    strict: options.Strict = False,
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Plan questions and swaps from transcripts or scripts alone, into DIR/plan.jsonl."""
    from hearbuild.cli.printing import print_notes, print_table
    from hearbuild.pipeline.presets import dataset_class
    from hearbuild.pipeline.progress import Stages
    from hearbuild.storage.workfolder import WorkFolder

    settings = options.settings_from(
        corpus,
        config,
        assignments,
        plugins=plugins,
        strict=strict,
        allow_transfer=True,
        preset=preset,
        split=split,
        seed=seed,
        limit_clips=limit_clips,
        target_rows=target_rows,
        workers=workers,
    )
    work = WorkFolder.open(out)
    with work.locked(), Stages()("Planning") as stage:
        counts, notes = dataset_class(settings, work).preview(settings, work, stage.update)
    print_notes(notes)
    print_table(counts)
    print(f"Plan: {work.plan}")
