"""Commands that measure: `evaluate` and `score` for models, `listen` and `compare` for releases."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from hearbuild.api import compare, evaluate, listen, score
from hearbuild.cli import options
from hearbuild.cli.printing import print_notes, print_table
from hearbuild.errors import HearbuildError, InputError
from hearbuild.evaluation.scoring import Accuracy, Score
from hearbuild.evaluation.tracks import TrackScore
from hearbuild.release.publish import local_release
from hearbuild.settings import load_settings
from hearbuild.storage.files import expand_home, write_bytes

_MOST_LISTED = 20
_MOST_DISPUTES_LISTED = 10


def evaluate_command(
    release: options.Release,
    base_url: Annotated[
        str, typer.Option(metavar="URL", help="The server, like http://localhost:8000/v1.")
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model's name on the server.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE.jsonl", help="Where replies are saved. An existing file is resumed."
        ),
    ],
    given: Annotated[
        str,
        typer.Option(
            "--input",
            metavar="audio|transcript",
            help="transcript sends the words without audio, as a control.",
        ),
    ] = "audio",
    prompt: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="harness, plain, paper, tracks, or your own text with {question} and {options}.",
        ),
    ] = "harness",
    tasks: Annotated[
        list[str] | None,
        typer.Option(
            "--task", metavar="NAME", help="Ask only this task or group of tasks. Repeatable."
        ),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(metavar="N", help="Ask only N questions, each with its twins.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides the sample.")] = 0,
    concurrency: Annotated[int, typer.Option(metavar="N", help="Requests in flight.")] = 4,
    retries: Annotated[int, typer.Option(metavar="N", help="Retries of each request.")] = 4,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="Time allowed for each try.")
    ] = 600,
    temperature: Annotated[float, typer.Option(metavar="T", help="Sampling temperature.")] = 0,
    max_tokens: Annotated[
        int,
        typer.Option(
            metavar="N", help="Longest reply. With --prompt tracks, 2048 stands for 8192."
        ),
    ] = 2048,
    extra_body: Annotated[
        str, typer.Option(metavar="JSON", help="Further fields of each request.")
    ] = "{}",
    allow_remote_audio: Annotated[
        bool,
        typer.Option(
            "--allow-remote-audio",
            help="State that the data use agreement lets you send the audio to this server.",
        ),
    ] = False,
) -> None:
    """Ask a model every question, and score its replies.

    The model is on an OpenAI-compatible server. A key goes in OPENAI_API_KEY.
    """
    try:
        fields = json.loads(extra_body)
    except (ValueError, RecursionError):
        raise InputError("""--extra-body: is not JSON. Write it like '{"seed": 1}'.""") from None
    done = evaluate(
        release,
        model,
        out,
        base_url=base_url,
        input=given,
        concurrency=concurrency,
        retries=retries,
        timeout=timeout,
        temperature=temperature,
        max_tokens=max_tokens,
        extra_body=fields,
        allow_remote_audio=allow_remote_audio,
        prompt=prompt,
        tasks=tasks or (),
        sample=sample,
        seed=seed,
    )
    _print_scores({done.predictions.stem: done.score})
    print_notes(done.notes)
    if done.failed:
        raise HearbuildError(
            f"Requests that failed: {len(done.failed):,}, the last with: "
            f"{list(done.failed.values())[-1]}. The same command tries them again."
        )


def score_command(
    release: options.Release,
    predictions: Annotated[
        list[Path],
        typer.Argument(metavar="PREDICTIONS...", help="JSON, JSONL or CSV; a file for each model."),
    ],
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The field that holds the prediction.")
    ] = None,
    rows: Annotated[
        Path | None, typer.Option(metavar="FILE.jsonl", help="Also write each row's result here.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Score predictions that a model has already made.

    It prints the paper's table, and the accuracy by task, recipe and corpus. Decision tracks get
    their F1, and for them RELEASE may be a folder of gold.
    """
    rows = rows and expand_home(rows)
    with local_release(release, with_audio=False) as path:
        scores = {name: score(path, file, column) for name, file in _named(predictions).items()}
    if rows:
        _write_rows(rows, scores, predictions)
    if not as_json:
        _print_scores(scores)
        return
    results = {name: each.as_dict() for name, each in scores.items()}
    print(json.dumps(results if len(results) > 1 else results.popitem()[1], indent=2))


def _named(files: Sequence[Path]) -> dict[str, Path]:
    by_stem = {file.stem: file for file in files}
    return by_stem if len(by_stem) == len(files) else {str(file): file for file in files}


def _write_rows(
    path: Path, scores: Mapping[str, Score | TrackScore], predictions: Sequence[Path]
) -> None:
    is_read = path.resolve() in {expand_home(file).resolve() for file in predictions}
    if is_read or path.suffix != ".jsonl":
        raise InputError(f"--rows {path}: name a .jsonl file that holds no predictions.")
    lines = ({"model": name, **row} for name, each in scores.items() for row in each.rows)
    write_bytes(path, "".join(json.dumps(line) + "\n" for line in lines).encode())


def _print_scores(scores: Mapping[str, Score | TrackScore]) -> None:
    """Prints the tables of `score` and `evaluate`, with a column for each model."""
    if choices := {name: each for name, each in scores.items() if isinstance(each, Score)}:
        _print_choices(choices)
    if tracks := {name: each for name, each in scores.items() if not isinstance(each, Score)}:
        _print_side_by_side("", {name: _track_table(each) for name, each in tracks.items()})
    for name, each in scores.items():
        for line in _remarks(each) if isinstance(each, Score) else _problems(each):
            print(f"{name}: {line}" if len(scores) > 1 else line)


def _print_choices(scores: Mapping[str, Score]) -> None:
    if any(each.sub_dimensions for each in scores.values()):
        _print_side_by_side("Per item (paired)", {n: _paper_table(s) for n, s in scores.items()})
        print()
    figures = {name: dict(_figures(each)) for name, each in scores.items()}
    if len(scores) > 1:
        cells = {
            name: {label: f"{f.accuracy:.1%} ({_interval(f)})" for label, f in own.items()}
            for name, own in figures.items()
        }
        _print_side_by_side("Accuracy (95% interval)", cells)
    else:
        [own] = figures.values()
        lines = [(label, f"{f.accuracy:.1%}", _interval(f), f.total) for label, f in own.items()]
        print_table([("", Accuracy, "95% interval", "Of"), *lines])
    fields = "`, `".join(dict.fromkeys(each.column for each in scores.values()))
    print(f"Read from `{fields}`. A pair counts once, and only if all its twins are right.")


def _print_side_by_side(title: str, columns: Mapping[str, Mapping[str, str]]) -> None:
    labels = dict.fromkeys(label for column in columns.values() for label in column)
    lines = [(label, *(column.get(label, "-") for column in columns.values())) for label in labels]
    print_table([(title, *columns), *lines])


def _track_table(score: TrackScore) -> dict[str, str]:
    return {
        "Track F1": f"{score.track_f1:.1%}",
        "With speakers ignored": f"{score.track_f1_speakers_ignored:.1%}",
        "Recordings": f"{score.recordings:,}",
    }


def _paper_table(score: Score) -> dict[str, str]:
    lines = {}
    for axis, average in score.averages.items():
        for name, cell in score.sub_dimensions.items():
            if cell.axis == axis:
                paired = cell.paired.accuracy if cell.paired else None
                lines[name] = _cell(cell.per_item.accuracy, paired)
        lines[f"{axis}, average"] = _cell(average.per_item, average.paired)
    return lines


def _cell(per_item: float, paired: float | None) -> str:
    beside = "" if paired is None else f"({paired:.1%})"
    return f"{per_item:.1%} {beside:>8}"


def _figures(score: Score) -> Iterator[tuple[str, Accuracy]]:
    figures = {
        "Ver-A": score.ver_a,
        "Reasoning, per item (originals)": score.reasoning_per_item,
        "Reasoning, pair-strict": score.reasoning_pair_strict,
        "Every row on its own": score.per_row,
    }
    groups = {
        "Axis": score.by_axis,
        "Task": score.by_task,
        "Overlap": score.by_overlap,
        "Corpus": score.by_corpus,
        "Recipe": score.by_recipe,
    }
    if not score.sub_dimensions:  # a transfer benchmark: neither twin is an original; one axis
        figures = {"Pairs": score.reasoning_pair_strict, "Every row on its own": score.per_row}
        groups = {"Benchmark": score.by_task, "Condition": score.by_condition}
    for kind, group in groups.items():
        figures |= {f"{kind}: {name}": figure for name, figure in group.items()}
    return ((label, figure) for label, figure in figures.items() if figure)


def _interval(figure: Accuracy) -> str:
    return "{:.1%} to {:.1%}".format(*figure.interval) if figure.interval else "-"


def _remarks(score: Score) -> Iterator[str]:
    if own := score.transcripts:
        yield (
            f"cpWER: {own.cpwer:.1%}, in the {own.replies:,} of {score.per_row.total:,} replies "
            "that hold a transcript."
        )
    if score.rows_not_asked:
        asked = len(score.rows)
        yield f"Asked, by --sample or --task: {asked:,} of {asked + score.rows_not_asked:,} rows."
    yield from _problems(score, " with their pairs")


def _problems(score: Score | TrackScore, with_pairs: str = "") -> Iterator[str]:
    for label, ids in (
        ("Missing, counted wrong", score.missing),
        ("Unreadable, counted wrong", score.unreadable),
        (f"Failed requests, left out{with_pairs}", score.failed),
        ("Not in the release, left out", score.unknown),
    ):
        if ids:
            more = " ... (score --json lists all)" if len(ids) > _MOST_LISTED else ""
            yield f"{label} ({len(ids):,}): {', '.join(ids[:_MOST_LISTED])}{more}"


def listen_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A work folder, or a release.")],
    threshold: Annotated[
        float | None,
        typer.Option(metavar="COSINE", help="Voices more similar than this count as one speaker."),
    ] = None,
    as_json: options.Json = False,
    models: options.OtherModels = None,
    plugins: options.Plugins = None,
    assignments: options.Assignments = None,
) -> None:
    """Answer every question with a speaker model, to check the audio.

    It uses the build's speaker model, or that of --models.
    """
    listening = listen(folder, _with_verifier_of(models, assignments), threshold, plugins or ())
    if as_json:
        print(listening.model_dump_json(indent=2))
        return
    print_table(listening.lines())
    print(listening.legend)
    if disputed := listening.disputed:
        print(f"It disputes {len(disputed):,} rows (--json has every row). The surest:")
        print_table(
            [(row.question_id, f"{row.margin:.2f}") for row in disputed[:_MOST_DISPUTES_LISTED]]
        )


def compare_command(
    first: Annotated[Path, typer.Argument(metavar="A", help="A work folder, or a release.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another.")],
    listen: Annotated[
        bool, typer.Option(help="Run `listen` on a release that has not had it.")
    ] = True,
    as_json: options.Json = False,
    models: options.OtherModels = None,
    plugins: options.Plugins = None,
    assignments: options.Assignments = None,
) -> None:
    """Compare two releases: size, cost, audit and listener."""
    sides = compare(first, second, listen, _with_verifier_of(models, assignments), plugins or ())
    if as_json:
        print(json.dumps(sides, indent=2))
        return
    lines = [("", str(first), str(second))]
    for section in sides["a"]:
        a, b = sides["a"][section], sides["b"][section]
        lines += [(section, "", "")] if a or b else []
        lines += [
            (f"  {n}", _comparison_cell(n, a.get(n)), _comparison_cell(n, b.get(n))) for n in a | b
        ]
    print_table(lines)


def _with_verifier_of(models: str | None, assignments: list[str] | None) -> list[str]:
    """Turns `--models` into that set's speaker model alone, as the listener needs no other."""
    if models is None:
        return assignments or []
    verifier = load_settings(flags={"models": models}).models.verifier
    return [f"models.verifier={verifier}", *(assignments or ())]


def _comparison_cell(label: str, value: float | str | None) -> str:
    if isinstance(value, float):
        return f"{value:.1%}" if label.endswith(("accuracy", "rate")) else f"{value:,.2f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else value
