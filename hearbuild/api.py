"""The public Python API: one function for each command, and two helpers.

Importing it loads neither torch nor Prefect. The flows are imported only inside `prefect_for`,
which loads Prefect while its server starts.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, cast

from hearbuild.errors import InputError
from hearbuild.evaluation.asking import Function, PromptTemplate
from hearbuild.evaluation.evaluate import Evaluation, evaluate_release, open_model
from hearbuild.evaluation.listener import Listening
from hearbuild.evaluation.scoring import Score, score_at
from hearbuild.evaluation.tracks import TrackScore
from hearbuild.languages import find_language
from hearbuild.pipeline import build as drivers
from hearbuild.pipeline.build import BuildResult
from hearbuild.pipeline.comparison import Figures, figures_of, listen_at
from hearbuild.pipeline.kinds import kind_of, publish_from
from hearbuild.pipeline.launch import (
    partition_of,
    prefect_for,
    refuse_an_unused_server,
    refuse_another_kind,
    work_at,
    workers_for,
)
from hearbuild.pipeline.partitions import settings_to_pack
from hearbuild.pipeline.planning import plan_transcripts, price_of
from hearbuild.pipeline.regenerate import Regeneration
from hearbuild.pipeline.rights import in_force
from hearbuild.pipeline.transfer import plan_items
from hearbuild.progress import Stages
from hearbuild.release.export import Export
from hearbuild.release.export import export as export_release
from hearbuild.release.publish import Publication, local_release
from hearbuild.release.reading import Pair, Release, askable_rows, pairs_of
from hearbuild.release.splice_audit import Audit, detect_at
from hearbuild.release.verify import Verification, verify_release
from hearbuild.review.decisions import check_no_rejection_is_due
from hearbuild.settings import Settings
from hearbuild.storage.files import expand_home
from hearbuild.storage.workfolder import WorkFolder


def plan(settings: Settings, out: str | PathLike[str]) -> Path:
    """Plan from transcripts or scripts alone, and return `plan.jsonl` in the work folder `out`."""
    work = WorkFolder.open(Path(out))
    with work.locked():
        refuse_another_kind(settings, work)
        if settings.is_transfer:
            plan_items(in_force(settings, work, may_remove=False), work, to_build=False)
        else:
            price_of(plan_transcripts(settings, work), work)
    return work.plan


def build(settings: Settings, out: str | PathLike[str], shard: str | None = None) -> BuildResult:
    """Build a release in the work folder `out`, or go on with the build that is there.

    With `shard`, such as `"0/8"`, make only that partition's swaps, for `pack` to release.
    """
    refuse_an_unused_server(settings)
    partition_of(settings, shard)  # which refuses a wrong one before a server is started
    with prefect_for(settings, work := work_at(Path(out))):
        from hearbuild.pipeline import flows

        given: dict[str, Any] = {"out": work.root, "settings": settings.with_choices()}
        if settings.is_transfer:
            given["preset"] = settings.preset
            return cast("BuildResult", flows.build_transfer(**given))
        flow = flows.build_cash if settings.preset == "cash" else flows.build_hear
        return cast("BuildResult", flow(**given, shard=shard))


def pack(
    out: str | PathLike[str],
    partial: bool = False,
    assignments: Sequence[str] = (),
    recipes: Sequence[object] = (),
) -> BuildResult:
    """Make the release from what the partitions of a build have stored in `out`.

    With `partial`, release what is finished and call no model. `assignments` are `KEY=VALUE`
    strings that override the partitions' settings. `recipes` takes the place of their
    `swaps.recipes`, for when they ran in other processes with a recipe that is an object.
    """
    settings = settings_to_pack(Path(out), partial, assignments, recipes)
    work = work_at(Path(out))
    with prefect_for(settings, work), workers_for(settings, work) as workers:
        return drivers.build(settings, work, workers, packing="partial" if partial else "whole")


def regenerate(
    source: str | PathLike[str],
    out: str | PathLike[str],
    recipes: Sequence[object] = (),
    new_questions: bool = False,
    assignments: Sequence[str] = (),
) -> BuildResult:
    """Make new hard negatives in `out`, for the questions of the finished build in `source`.

    `recipes` are names, files or objects; with none, the first build's. With `new_questions`, swaps
    that flip none of its questions get their own. `assignments` are `KEY=VALUE` strings.
    """
    regeneration = Regeneration.of(Path(source), recipes, new_questions, assignments)
    regeneration.check_destination(Path(out))
    with prefect_for(regeneration.settings, work := work_at(Path(out))):
        from hearbuild.pipeline.flows import regenerate_negatives

        return regenerate_negatives(
            source=regeneration.source.root,
            out=work.root,
            recipes=cast("list[str]", list(recipes)),
            new_questions=new_questions,
            overrides=list(assignments),
        )


def audit(plan_or_release: str | PathLike[str], seed: int = 0) -> Audit:
    """Try to answer the rows of a work folder, plan or release without listening.

    `seed` decides the folds of the learned solver.
    """
    release = Release.open(plan_or_release, or_plan=True)
    if not (rows := release.whole_rows):
        raise InputError(
            f"{plan_or_release}: holds no rows. Name a plan or a release that has some."
        )
    return Audit(**vars(kind_of(release).audit(rows, seed)), splice_detector=detect_at(release))


def verify(release: str | PathLike[str], plugins: Sequence[str] = ()) -> Verification:
    """Check a release from its files alone. It may be at an address, such as `s3://bucket/x`.

    `plugins` are the `.py` files or modules of any tasks in it that are not hearbuild's own.
    """
    with local_release(release, checked=False) as path:
        opened = Release.open(path, check_takedowns=False)  # it lists that among the problems
        return verify_release(kind_of(opened), opened, list(map(str, plugins)))


def publish(
    release: str | PathLike[str],
    address: str | PathLike[str],
    *,
    plugins: Sequence[str] = (),
    replace: bool = False,
    squash_history: bool = False,
    despite_audit: bool = False,
) -> Publication:
    """Verify a release, and send what has changed to `hf://datasets/OWNER/NAME` or an fsspec URL.

    With `replace`, it takes the place of any other release there, and is sent whole. With
    `squash_history`, the Hub's history becomes one commit, for good. `plugins` are as in `verify`.
    A release that fails its audit is sent only `despite_audit`.
    """
    sources = list(map(str, plugins))
    return publish_from(
        expand_home(release),
        address,
        plugins=sources,
        replace=replace,
        squash_history=squash_history,
        despite_audit=despite_audit,
    )


def listen(
    release: str | PathLike[str],
    assignments: Sequence[str] = (),
    threshold: float | None = None,
    plugins: Sequence[str] = (),
) -> Listening:
    """Answer each row by ear. A work folder keeps the result, for its card, report and review.

    The speaker model is the gate's, unless `assignments` such as `models.verifier=ecapa` name
    another. `threshold` is the cosine similarity above which two voices are one speaker's.
    """
    return listen_at(expand_home(release), assignments, threshold, list(map(str, plugins)))


def compare(
    a: str | PathLike[str],
    b: str | PathLike[str],
    listen: bool = True,
    assignments: Sequence[str] = (),
    plugins: Sequence[str] = (),
) -> dict[str, dict[str, Figures]]:
    """The figures of two releases, under `a` and `b`, by section. It changes neither.

    With `listen`, the listener runs where it has left no result, or `assignments` are given.
    """
    releases = {"a": Release.open(a), "b": Release.open(b)}
    sources = list(map(str, plugins))
    return {side: figures_of(own, listen, assignments, sources) for side, own in releases.items()}


def score(
    release: str | PathLike[str], predictions: str | PathLike[str], column: str | None = None
) -> Score | TrackScore:
    """Score a file of a model's replies. `column` names their field, if that cannot be told.

    Decision tracks give a `TrackScore`. For them, `release` may also be a folder of gold.
    """
    with local_release(release, with_audio=False) as path:
        return score_at(path, expand_home(predictions), column)


def evaluate(
    release: str | PathLike[str],
    model: str | Function,
    out: str | PathLike[str],
    *,
    base_url: str | None = None,
    input: str = "audio",
    name: str | None = None,
    concurrency: int | None = None,
    retries: int = 4,
    timeout: float = 600,
    temperature: float = 0,
    max_tokens: int = 2048,
    extra_body: Mapping[str, object] | None = None,
    allow_remote_audio: bool = False,
    prompt: str | PathLike[str] = "harness",
    tasks: Sequence[str] = (),
    sample: int | None = None,
    seed: int = 0,
) -> Evaluation:
    """Ask a model each question that the file `out` has no reply to, and score all the replies.

    Args:
        model: A name on the OpenAI-compatible server at `base_url`. Or a function that takes the
            prompt's text and its 16 kHz samples, and returns the reply.
        input: With `transcript`, the text holds the words and the samples are None.
        name: What `out` calls a function. By default, the function's own name.
        concurrency: Requests in flight. By default 4 for a server, and 1 for a function.
        allow_remote_audio: States that the data use agreement lets you send audio to the server.
        prompt: `harness`, `plain` or `paper`, as in an export; `tracks`, for decision tracks; or a
            text with `{question}` and `{options}`, or a file that holds one.
        tasks: Asks only these tasks or groups of tasks.
        sample: Asks only so many questions, each with its twins, drawn by `seed`.
    """
    replies, wording = expand_home(out), PromptTemplate.of(prompt)
    if concurrency is None:
        concurrency = 1 if callable(model) else 4
    options = {
        "base_url": base_url,
        "input": input,
        "concurrency": concurrency,
        "retries": retries,
        "timeout": timeout,
        "temperature": temperature,
        "max_tokens": wording.max_tokens(max_tokens),
        "extra_body": {} if extra_body is None else extra_body,
        "allow_remote_audio": allow_remote_audio,
        "subset": {
            "tasks": [tasks] if isinstance(tasks, str) else tasks,
            "sample": sample,
            "seed": seed,
        },
    }
    asked = open_model(model, name, options)
    with local_release(release) as path, Stages()("Asking") as progress:
        return evaluate_release(Release.open(path), asked, wording, replies, progress)


def read_pairs(release: str | PathLike[str]) -> list[Pair]:
    """The pairs of a release of any preset, or of the published HEAR.

    Each has its `original` and `twins`. A row's `audio` and `record` are read when they are used.
    """
    return pairs_of(askable_rows(Release.open(release)))


def export(
    release: str | PathLike[str],
    format: str,
    out: str | PathLike[str],
    *,
    relative_paths: bool = False,
    reply_format: str | None = None,
    validation_share: float | None = None,
    validation_by: str = "speakers",
    without_hard_negatives: bool = False,
    equal_arms: bool = False,
) -> Export:
    """Write a release to the folder `out` in another format.

    Args:
        format: `annotations`, `seglst`, `harness`, `training`, `preference` or `grpo`.
        relative_paths: Names audio from `out`, which can then be moved.
        reply_format: `plain` or `paper`, for `training` and `preference`.
        validation_share: Of the recordings: by default 0.1 for `grpo`, and otherwise none.
        validation_by: What the two sides do not share: `speakers`, or only `recordings`.
        without_hard_negatives: Trains on the originals alone, with the same validation rows.
        equal_arms: Trains on as many rows of each task as there are without hard negatives.
    """
    opened = Release.open(expand_home(release))
    check_no_rejection_is_due(opened.folder)
    return export_release(
        opened,
        format,
        Path(out),
        relative_paths=relative_paths,
        reply_format=reply_format,
        validation_share=validation_share,
        validation_by=validation_by,
        without_hard_negatives=without_hard_negatives,
        equal_arms=equal_arms,
    )


def word_error_rate(expected: str, heard: str, language: str = "en") -> float:
    """The word gate's score: words changed, left out or added, over the words expected.

    It compares speech and not spelling, so "10:30" is "ten thirty", and fillers do not count.
    Where no word is expected it is the number of words heard; the gate refuses such a text.
    `language` is `en`, `ar`, `es` or `zh`, in which each character counts as a word.
    """
    return find_language(language).compare(expected, heard).rate
