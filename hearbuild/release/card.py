"""The dataset card, which is a release's README: its figures, its header and its templates.

Start at `render_card`. The text is in the `.md.jinja` files beside this one.
"""

import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, Self

import jinja2
import pyarrow as pa
import yaml
from pydantic_core import to_jsonable_python

from hearbuild.corpora import CORPORA, Credit
from hearbuild.corpora.check.findings import lines_of
from hearbuild.languages import ENGLISH, LANGUAGES, recorded_language
from hearbuild.models.registry import LOCAL_FILES
from hearbuild.models.speaker import ECAPA_HUB_NAME
from hearbuild.planning.rows import UNRECORDED, are_twins, recipe_names, task_names, tasks_in
from hearbuild.pricing import Range, distinct_seconds
from hearbuild.questions.tasks import TASKS, meanings, tasks_named
from hearbuild.release.audit_report import MIN_ROWS_TO_TELL, AuditReport, AuditResult
from hearbuild.release.layout import CARD_FILE, RECORDS_FILE, text_columns
from hearbuild.release.manifest import Manifest, public_settings, read_manifest
from hearbuild.release.splice_audit import Detection
from hearbuild.settings import load_settings
from hearbuild.settings.groups import PUBLIC_CORPORA, ReleaseSettings
from hearbuild.settings.loading import setting_fields
from hearbuild.settings.models import MODEL_SETS, SIMILARITY_THRESHOLDS
from hearbuild.storage.files import write_bytes, write_json
from hearbuild.storage.hashing import digest, file_sha256
from hearbuild.storage.workfolder import MANIFEST_FILE
from hearbuild.table import column, columns, where
from hearbuild.timeline import Span

# With fewer in its clips, the card warns that a score on a task says little.
_FEW_VOICES = 10
# Rounding and balancing leave a full cell a little short.
_SHARE_OF_TARGET = 0.9

ClipVoices = Mapping[str, Collection[str]]
"""Who speaks in each clip, by its id. Private: only counts are printed."""

AGREEMENT = (
    "to use it for non-commercial research only",
    "not to pass it on, in whole or in part",
    "not to try to identify any speaker",
    "not to impersonate any speaker, or put any of these voices in a product or service",
    "not to present synthetic speech as something that the speaker said",
    "that the publisher may revoke your access; you then delete your copy, as you delete any "
    "version that a takedown has replaced",
)

# Settings with a flag of their own. The card's command gives the others by `--set`.
_FLAGS = ("split", "seed", "limit_clips", "target_rows", "target_negatives")
# These shape no row, or are a consent that each builder must give anew.
_NOT_IN_THE_COMMAND = re.compile(
    r"rights\..*|release\.(?!require_review|synthetic_source).*"
    r"|models\.(device|threads|accept_xtts_licence)"
)
_NAMES_OR_QUOTES = ("clip_id", "question", "options", "answer")
_GOLD = ("answer_idx", "answer")
_SIZES = ((10**3, "n<1K"), (10**4, "1K<n<10K"), (10**5, "10K<n<100K"), (10**6, "100K<n<1M"))
# An underscore inside a word marks nothing up, and an address must stay one that can be copied.
_MARKUP = re.compile(r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])")
_LISTENER_SECTION = re.compile(
    r"(?<=\n## Can it be answered by listening\?\n\n).*?(?=\n\n## )", re.DOTALL
)


class RecipeCount(NamedTuple):
    """How many twins and takes one recipe gave."""

    recipe: str
    twins: int
    takes: int  # distinct, since one serves several questions and overlapping clips


@dataclass(frozen=True)
class RecipeCounts:
    """How many twins and takes each recipe gave, for the card and the report.

    `used` has only the recipes that gave a twin, and `unused` the others that were asked for.
    """

    used: list[RecipeCount]
    unused: list[str]
    twins: int
    takes: int

    @classmethod
    def of(cls, rows: pa.Table, asked: Sequence[str] = ()) -> Self:
        """Counts the twins among these rows. `asked` are the names in `swaps.recipes`."""
        places = columns(rows, "clip_id", "swap.utterance", "swap.to_speaker")
        made = zip(recipe_names(rows), places, column(rows, "swap.take_id"), strict=True)
        twins = list(compress(made, are_twins(rows)))
        # A row of the first release names no take, but then each swap of a clip had its own.
        named = {place: take for _, place, take in twins if take}
        takes = defaultdict[str, list[Hashable]](list)
        for recipe, place, take in twins:
            # A build takes out every twin that a recipe which is no longer asked for may have made.
            name = recipe or (asked[0] if len(asked) == 1 else UNRECORDED)
            takes[name].append(take or named.get(place, place))
        return cls(
            used=[
                RecipeCount(name, len(own), len(set(own))) for name, own in sorted(takes.items())
            ],
            unused=[] if UNRECORDED in takes else [name for name in asked if name not in takes],
            twins=len(twins),
            takes=len({take for own in takes.values() for take in own}),
        )


@dataclass(frozen=True)
class TaskCount:
    """The rows and voices of one task, or of its rows with one `overlap` label."""

    task: str
    overlap: str  # a label, or "all"
    rows: int
    target: int | None
    voices: int

    @property
    def flags(self) -> list[str]:
        """The warnings that the card gives for it, if any."""
        is_short = self.target is not None and self.rows < _SHARE_OF_TARGET * self.target
        holds = {
            "empty": not self.rows,
            "under target": is_short,
            "few voices": 0 < self.voices < _FEW_VOICES,
        }
        return [flag for flag in holds if holds[flag]]


def render_card(
    manifest: Manifest,
    rows: pa.Table,
    detection: Detection,
    voices: ClipVoices,
    audit: str,
    listener: str,
) -> str:
    """The text of the card of a `hear` or `cash` release.

    Args:
        audit: The Markdown of that section, from `audit_section`.
        listener: The Markdown of the section on whether it can be answered by listening.
    """
    twins, used = where(rows.drop_columns("timeline"), are_twins(rows)), tasks_in(rows)
    unconfirmed = {pair for pair, known in columns(twins, "pair_id", "swap.reviewed") if not known}
    pairs, reviewed_rows = manifest.counts.pairs, sum(column(rows, "reviewed"))
    is_reviewed = not unconfirmed if pairs else reviewed_rows == len(rows)
    is_candidate = manifest.preset == "hear" and not is_reviewed
    benchmark = "A candidate benchmark" if is_candidate else "A benchmark"
    kind = "Training data with hard negatives" if manifest.preset == "cash" else benchmark
    title = _release_settings(manifest).title or f"Who spoke? {kind}"
    cells = list(cells_of(rows, manifest.settings, voices))
    tasks = [*TASKS.shipped.values(), *used.values()]
    listed = {task.name: task for cell in cells for task in tasks_named(cell.task, tasks)}
    listed |= {task.name: task for task in tasks if task.name in manifest.counts.by_task}
    recordings = columns(rows, "source_corpus", "recording_id")
    spans = list(map(Span._make, columns(rows, "clip_start", "clip_end")))
    is_english = manifest.language == ENGLISH.name
    return render(
        "card.md.jinja",
        manifest,
        header=card_header(manifest, title),
        title=title,
        is_candidate=is_candidate,
        reviewed_pairs=pairs - len(unconfirmed),
        reviewed_rows=reviewed_rows,
        distinct_hours=_as_hours(distinct_seconds(zip(recordings, spans, strict=True))),
        row_hours=_as_hours(sum(span.seconds for span in spans)),
        speakers=len({v for clip in set(column(rows, "clip_id")) for v in voices.get(clip, ())}),
        by_overlap=Counter(sorted(filter(None, column(rows, "overlap")))),
        thin_cells=[cell for cell in cells if cell.flags],
        example=_example(manifest, rows),
        tasks=[(listed[name], asks) for name, asks in meanings(listed).items()],
        few_voices=_FEW_VOICES,
        share_of_target=_SHARE_OF_TARGET,
        published_gates=ran_published_gates(manifest),
        model_labelled=sum(column(rows, "model_labelled")),
        recipes=RecipeCounts.of(rows, manifest.settings["swaps"]["recipes"]),
        given_away=Counter(task for task in task_names(twins) if used[task].needs_control),
        twins_by_engine=Counter(column(twins, "swap.engine")),
        without_margin=column(twins, "swap.margin").count(None),
        audio_coverage=manifest.audio_coverage,
        audio_findings=lines_of(manifest.audio_checks),
        detection=detection.as_text(),
        audit=audit,
        listener=listener,
        has_own_corpus=bool(manifest.counts.by_corpus.keys() - PUBLIC_CORPORA),
        agreement=AGREEMENT,
        language=None if is_english else recorded_language(manifest.language),
        is_shipped_language=manifest.language in LANGUAGES.shipped,
    )


def card_header(manifest: Manifest, title: str, *, gated: bool = True) -> str:
    """The YAML that the Hub and `datasets` read. Gated, it asks for the data use agreement."""
    split, rows = manifest.split, manifest.counts.rows
    paths = {"default": f"data/{split}-*.parquet", "records": RECORDS_FILE}
    # `datasets` keys its cache on a folder's name and these configs, and not on the files. Every
    # release is named `release`, so without this it would load an earlier one's rows.
    content = f"Content {digest(manifest.files, length=16)}"
    terms = "".join(f"{number}. {term}.\n" for number, term in enumerate(AGREEMENT, start=1))
    header: dict[str, Any] = {
        "pretty_name": " ".join(title.split()),
        "license": _release_settings(manifest).licence,
        "language": [manifest.language],
        "task_categories": ["audio-text-to-text"],
        "annotations_creators": ["machine-generated"],
        "size_categories": [next((name for most, name in _SIZES if rows < most), "1M<n<10M")],
        "tags": ["audio", "speaker-attribution", "synthetic"],
        "configs": [
            {
                "config_name": name,
                "description": content,
                "data_files": [{"split": split, "path": path}],
            }
            for name, path in paths.items()
        ],
    }
    gate = {
        "extra_gated_heading": "Accept the data use agreement",
        "extra_gated_prompt": (
            f"This dataset holds synthetic copies of real people's voices. You agree:\n\n{terms}"
        ),
        "extra_gated_fields": {
            "Name": "text",
            "Affiliation": "text",
            "What I will use it for": "text",
            "I accept the data use agreement": "checkbox",
        },
        "extra_gated_button_content": "Agree and ask for access",
    }
    if gated:
        header |= gate
    return yaml.safe_dump(header, sort_keys=False, allow_unicode=True, width=100)


def cells_of(
    rows: pa.Table, settings: Mapping[str, Any], voices: ClipVoices
) -> Iterator[TaskCount]:
    """Counts each task's rows and voices beside its target. `settings` are the manifest's."""
    tasks, names = TASKS.shipped | tasks_in(rows), task_names(rows)
    clips, labels = column(rows, "clip_id"), column(rows, "overlap")

    def cell(task: str, overlap: str, places: Sequence[int], target: float | None) -> TaskCount:
        heard = {voice for clip in {clips[n] for n in places} for voice in voices.get(clip, ())}
        return TaskCount(
            task=task,
            overlap=overlap,
            rows=len(places),
            target=None if target is None else round(target),
            voices=len(heard),
        )

    share = settings["questions"]["overlap_share"]
    shares = None if share is None else {"overlap": share, "nonoverlap": 1 - share}
    for name, target in _targets(settings, len(rows), tasks).items():
        named = {task.name for task in tasks_named(name, tasks.values())}
        places = [place for place, task in enumerate(names) if task in named]
        yield cell(name, "all", places, target)
        if labelled := [place for place in places if not tasks[names[place]].has_fixed_overlap]:
            for label in ("nonoverlap", "overlap"):
                wanted = shares[label] * len(labelled) if shares else None
                yield cell(name, label, [n for n in labelled if labels[n] == label], wanted)


def audit_section(report: AuditReport) -> str:
    """The audit as Markdown. Lines with too few rows to tell are left out, and only named."""

    def telling(results: Sequence[AuditResult]) -> list[AuditResult]:
        return [each for each in results if each.verdict != "too few rows to tell"]

    shown = replace(
        report,
        results=telling(report.results),
        by_voice=telling(report.by_voice),
        by_recipe=telling(report.by_recipe),
    )
    # A solver that knows the voices may be the only one to fail on a few rows.
    shown = replace(shown, results=shown.results or (report.results if shown.by_voice else []))
    parts = [shown.as_markdown()] if shown.results else []
    if report.undecided:
        parts.append(
            f"Under {MIN_ROWS_TO_TELL} rows are too few to tell, as in some or all views of: "
            f"{report.undecided}. `hearbuild audit` prints every line.\n"
        )
    return "\n".join(parts)


def build_command(manifest: Manifest) -> str:
    """The command that would build the release, with each setting that is not the default.

    It is made from the manifest, so it holds nothing private.
    """
    stated, fields = _by_dotted_name(manifest.settings), setting_fields()
    basis = {"preset": manifest.preset, "models.set": stated["models.set"]}
    defaults = _by_dotted_name(public_settings(load_settings(flags=basis)))
    lines = [
        f"hearbuild build --preset {manifest.preset} --models {basis['models.set']} --out PATH"
    ]
    lines += [f"--corpus {shlex.quote(name + '=PATH')}" for name in stated.pop("corpora")]
    lines += [f"--plugin {shlex.quote(plugin.name)}" for plugin in manifest.plugins]
    for name, value in stated.items():
        is_setting = name in fields and not _NOT_IN_THE_COMMAND.fullmatch(name)
        if is_setting and value != defaults.get(name):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            text = " ".join(text.replace(LOCAL_FILES, "PATH").split())
            flag, text = (name, text) if name in _FLAGS else ("set", f"{name}={text}")
            lines.append(f"--{flag.replace('_', '-')} {shlex.quote(text)}")
    return " \\\n  ".join(lines)


def ran_published_gates(manifest: Manifest) -> bool:
    """Whether the takes passed the paper's gates, with its models and thresholds.

    Weights from a folder could be anything, so only the Hub's names count.
    """
    gates = manifest.gates
    return (
        manifest.models["verifier"].name == ECAPA_HUB_NAME
        and manifest.models["transcriber"].name == MODEL_SETS["full"]["whisper"]
        and manifest.models["transcriber"].kind == "openai-whisper"
        and gates.similarity_to == "reference"
        and gates.similarity >= SIMILARITY_THRESHOLDS["ecapa"]
        and gates.max_wer == 0
        and not manifest.earlier_models
    )


def replace_listener_section(release: Path, listener: str) -> None:
    """Puts the listener's result into a release's card, unless the user has edited the card."""
    manifest, card = read_manifest(release), release / CARD_FILE
    if not card.is_file() or file_sha256(card) != manifest.files.get(CARD_FILE):
        return
    text, found = _LISTENER_SECTION.subn(lambda _: listener, card.read_text(encoding="utf-8"))
    if found:
        write_bytes(card, text.encode())
        manifest.files[CARD_FILE] = file_sha256(card)
        write_json(release / MANIFEST_FILE, manifest.model_dump(mode="json"))


def render(template: str, manifest: Manifest, **values: object) -> str:
    """Fills one of this package's templates, given the manifest's fields and `values`."""
    folder = files(__package__)
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text(encoding="utf-8")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["build_command"] = lambda: build_command(manifest)
    environment.filters |= {"text": _as_text, "code": _as_code}
    common = {**dict(manifest), "own": _release_settings(manifest), "credits": _credits(manifest)}
    return environment.get_template(template).render(common | values)


def _targets(
    settings: Mapping[str, Any], rows: int, tasks: Iterable[str]
) -> dict[str, float | None]:
    mix = settings["questions"]["mix"]
    if mix == "all":
        return dict.fromkeys(tasks)
    size = settings["target_rows"] or rows
    return {name: size * weight / sum(mix.values()) for name, weight in mix.items() if weight}


def _as_hours(seconds: float) -> str:
    return Range.of([seconds / 3600]).as_amount()


def _example(manifest: Manifest, rows: pa.Table) -> dict[str, str]:
    """The row that the card shows, by column. It is a twin, if there is one.

    Anyone can read a card, so it quotes no user's own recording, and gives no test's answer.
    """
    is_public = [corpus in PUBLIC_CORPORA for corpus in column(rows, "source_corpus")]
    ranks = list(zip(is_public, are_twins(rows), strict=True))
    place = ranks.index(max(ranks))
    (row,) = rows.select(text_columns(manifest.preset)).slice(place, 1).to_pylist()
    shown = {name: json.dumps(value, ensure_ascii=False) for name, value in row.items()}
    hidden = () if is_public[place] else _NAMES_OR_QUOTES
    return shown | dict.fromkeys(hidden + (_GOLD if manifest.split == "test" else ()), "Not shown")


def _by_dotted_name(settings: Mapping[str, Any]) -> dict[str, Any]:
    fields, values = setting_fields(), dict[str, Any]()
    for name, value in to_jsonable_python(settings).items():
        is_section = isinstance(value, dict) and name not in fields
        values |= {f"{name}.{key}": value[key] for key in value} if is_section else {name: value}
    return values


def _as_text(text: str) -> str:
    """A user's words on one line, and not as Markdown or HTML."""
    line = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"&(?=#?\w+;)", "&amp;", line).replace("<", "&lt;").replace(">", "&gt;")


def _as_code(text: str) -> str:
    return f"`{' '.join(re.sub('[`|]', ' ', text).split())}`"


def _release_settings(manifest: Manifest) -> ReleaseSettings:
    return ReleaseSettings.model_construct(**manifest.settings["release"])


def _credits(manifest: Manifest) -> list[Credit]:
    credits = {name: corpus.credit for name, corpus in CORPORA.shipped.items()}
    own, custom = _release_settings(manifest), credits["custom"]
    credits["custom"] = custom._replace(
        citation=own.custom_credit or custom.citation, licence=own.custom_licence or custom.licence
    )
    corpora = () if own.synthetic_source else sorted({s.corpus for s in manifest.sources})
    credits |= {name: each for plugin in manifest.plugins for name, each in plugin.corpora.items()}
    return [credits[corpus] for corpus in corpora]
