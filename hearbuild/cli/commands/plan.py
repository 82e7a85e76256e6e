from collections import Counter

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
    from hearbuild.pipeline.planning import write_plan
    from hearbuild.pipeline.progress import Stages
    from hearbuild.storage.workfolder import WorkFolder
    from hearbuild.transfer.folder import check_same_kind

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
    if settings.is_transfer:
        from hearbuild.cli.transfer import plan_and_report  # loads pyarrow

        plan_and_report(settings, out)
        return
    work = WorkFolder.open(out)
    check_same_kind(settings, work)
    with work.locked(), Stages()("Planning") as stage:
        planned = write_plan(settings, work, stage.update, need_audio=False)
    entries = planned.first_choice.entries
    tasks: Counter[str] = Counter()
    for entry in entries:
        tasks[entry.task] += entry.row_count
    print_notes((*planned.notes, *planned.first_choice.notes))
    print_table(
        [
            ("Recordings", len(planned.reading.recordings)),
            ("Clips", len({entry.clip.id for entry in entries})),
            ("Swaps", len({twin.swap.id for entry in entries for twin in entry.twins})),
            ("Pairs", sum(bool(entry.twins) for entry in entries)),
            ("Rows", tasks.total()),
            *((f"  {task}", count) for task, count in sorted(tasks.items())),
        ]
    )
    print(f"Plan: {work.plan}")
