"""The dataset card."""

from collections.abc import Sequence
from importlib.resources import files

import jinja2

from hearbuild.audit import audit
from hearbuild.corpora import CREDITS
from hearbuild.models.ecapa import ECAPA_HUB_NAME
from hearbuild.models.registry import ENGINE_LICENCES
from hearbuild.records import RowRecord
from hearbuild.release.detecting import Detection
from hearbuild.release.manifest import Manifest
from hearbuild.settings.models import MODEL_SETS, SIMILARITY_THRESHOLDS


def render_card(manifest: Manifest, records: Sequence[RowRecord], detection: Detection) -> str:
    template: jinja2.Template = jinja2.Template(
        (files(__package__) / "card.md.jinja").read_text(encoding="utf-8"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    synthetic_source = manifest.settings["release"]["synthetic_source"]
    corpora = [] if synthetic_source else sorted({source.corpus for source in manifest.sources})
    return template.render(
        **dict(manifest),
        published_gates=ran_published_gates(manifest),
        engine_licence=ENGINE_LICENCES[manifest.models["engine"].kind],
        credits=[CREDITS[corpus] for corpus in corpora],
        synthetic_source=synthetic_source,
        model_labelled=sum(record.model_labelled for record in records),
        recorded=sum(record.swap.engine == "real" for record in records if record.swap),
        detection=detection.as_text(),
        audit=audit(records).as_markdown(),
    )


def ran_published_gates(manifest: Manifest) -> bool:
    """Weights from a folder could be anything, so only the hub's names count."""
    gates = manifest.gates
    return (
        manifest.models["verifier"].name == ECAPA_HUB_NAME
        and manifest.models["transcriber"].name == MODEL_SETS["full"]["whisper"]
        and gates.similarity_to == "reference"
        and gates.similarity >= SIMILARITY_THRESHOLDS["ecapa"]
        and gates.max_wer == 0
    )
