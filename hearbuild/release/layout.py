"""A release's file names and parquet schemas: the published columns, and the row records."""

import json
import re

import pyarrow as pa

from hearbuild.questions.question import LETTERS
from hearbuild.settings.base import BENCHMARKS, Preset

CARD_FILE = "README.md"
RECORDS_FILE = "meta/rows.parquet"
GOLD_FOLDER, GOLD_SUFFIX, DEFINITIONS_FILE = "gold", ".gold.json", "label_definitions.json"
GOLD = re.compile(r"gold/decisions-\w+\.gold\.json|label_definitions\.json")
"""The names of the files that hearbuild writes for `decisions` alone."""
AUDIO_MD5 = "audio_md5"  # the column that ties each record to its audio
SPLITS: dict[Preset, str] = {"hear": "test", "cash": "train"}
SPLITS |= dict.fromkeys(BENCHMARKS, "test")
OPTION_AUDIO_COLUMNS = tuple(f"option_audio_{letter}" for letter in LETTERS)

AUDIO = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_TEXTS = pa.list_(pa.string())
_INDEXES = pa.list_(pa.int32())
_SECONDS = pa.float64()

_CHOICE_COLUMNS = [("options", _TEXTS), ("answer_idx", pa.int32()), ("answer", pa.string())]
_TEXT_COLUMNS = [
    ("question_id", pa.string()),
    ("clip_id", pa.string()),
    ("source_corpus", pa.string()),
    ("taxonomy", pa.string()),
    ("subtaxonomy", pa.string()),
    ("task_name", pa.string()),
    ("overlap", pa.string()),
    ("variant", pa.string()),
    ("question", pa.string()),
    *_CHOICE_COLUMNS,
]
_TRANSFER_TEXT_COLUMNS = [
    ("question_id", pa.string()),
    ("benchmark", pa.string()),
    ("question", pa.string()),
    *_CHOICE_COLUMNS,
    ("instruction", pa.string()),
]
_PAIR_COLUMNS = [("hn_version", pa.string()), ("pair_id", pa.string())]

_TURN = pa.struct(
    [("speaker", pa.string()), ("start", _SECONDS), ("end", _SECONDS), ("text", pa.string())]
)
_SCORE_FIELDS = [
    ("similarity", pa.float64()),
    ("source_similarity", pa.float64()),
    ("held_out_similarity", pa.float64()),
    ("wer", pa.float64()),
    ("heard_text", pa.string()),
    ("tail_seconds", _SECONDS),
    ("margin", pa.float64()),
]
_SWAP = pa.struct(
    [
        ("utterance", pa.int32()),
        ("from_speaker", pa.string()),
        ("to_speaker", pa.string()),
        ("recipe", pa.string()),
        ("take_id", pa.string()),
        ("engine", pa.string()),
        ("seed", pa.int64()),
        *_SCORE_FIELDS,
        ("mixed", pa.bool_()),
        ("reviewed", pa.bool_()),
    ]
)
RECORD_SCHEMA = pa.schema(
    [
        *_TEXT_COLUMNS,
        *_PAIR_COLUMNS,
        ("recording_id", pa.string()),
        ("clip_start", _SECONDS),
        ("clip_end", _SECONDS),
        ("timeline", pa.list_(_TURN)),
        ("anchors", _INDEXES),
        ("option_utterances", _INDEXES),
        ("option_speakers", _TEXTS),
        ("option_ranges", pa.list_(pa.list_(_SECONDS))),
        ("reference_speaker", pa.string()),
        ("phrase", pa.string()),
        ("rank", pa.int32()),
        ("named_by_time", pa.int32()),
        ("named_by_order", pa.int32()),
        ("wording", pa.string()),
        ("sexes", pa.list_(_TEXTS)),
        ("swap", _SWAP),
        ("control", _SWAP),
        ("model_labelled", pa.bool_()),
        ("reviewed", pa.bool_()),
        ("language", pa.string()),
        (AUDIO_MD5, pa.string()),
    ]
)
"""The records of `hear` and `cash`, as `RowRecord` describes them."""

_EVENT_FIELDS = (
    "entity_id",
    "entity",
    "field_id",
    "field",
    "action",
    "value",
    "unit",
    "scope_id",
    "result",
)
_ITEM_TURN = pa.struct(
    [
        ("speaker", pa.string()),
        ("sex", pa.string()),
        ("start", _SECONDS),
        ("end", _SECONDS),
        ("text", pa.string()),
        ("option", pa.string()),
        ("scores", pa.struct(_SCORE_FIELDS)),
        ("event", pa.struct([(name, pa.string()) for name in _EVENT_FIELDS])),
    ]
)
ITEM_SCHEMA = pa.schema(
    [
        *_TRANSFER_TEXT_COLUMNS,
        ("pair_id", pa.string()),
        ("variant", pa.string()),
        ("cast_id", pa.string()),
        ("turns", pa.list_(_ITEM_TURN)),
        ("deciding_turn", pa.int32()),
        ("seconds", pa.float64()),
        ("condition", pa.string()),
        ("level_db", pa.float64()),
        ("model_written", pa.bool_()),
        ("closest_voices", pa.float64()),
        (AUDIO_MD5, pa.string()),
    ]
)
"""The records of a transfer benchmark, as `ItemRecord` describes them."""


def shard_name(split: str, number: int, count: int) -> str:
    """The path in a release of shard `number` of `count`, as the Hub names shards."""
    return f"data/{split}-{number:05}-of-{count:05}.parquet"


def gold_name(question_id: str) -> str:
    """The path in a release of `decisions` of the file with one row's tracks."""
    return f"{GOLD_FOLDER}/{question_id}{GOLD_SUFFIX}"


def data_schema(preset: Preset) -> pa.Schema:
    """The columns of a preset's shards, with the metadata that marks audio for `datasets`."""
    if preset in BENCHMARKS:
        columns = [*_TRANSFER_TEXT_COLUMNS[:2], ("audio", AUDIO), *_TRANSFER_TEXT_COLUMNS[2:]]
    else:
        columns = [*_TEXT_COLUMNS, *((name, AUDIO) for name in ("audio", *OPTION_AUDIO_COLUMNS))]
        columns += [("answer_audio", AUDIO)] if preset == "hear" else _PAIR_COLUMNS
    features = {name: _feature(kind) for name, kind in columns}
    return pa.schema(
        columns, metadata={"huggingface": json.dumps({"info": {"features": features}})}
    )


def text_columns(preset: Preset) -> list[str]:
    """The shards' columns that are not audio. The records repeat them."""
    return [field.name for field in data_schema(preset) if field.type != AUDIO]


def _feature(kind: pa.DataType) -> dict[str, object]:
    if kind == AUDIO:
        return {"_type": "Audio", "sampling_rate": 16_000}
    if kind == _TEXTS:
        # Every version of `datasets` reads "Sequence"; only the newer ones read "List".
        return {"_type": "Sequence", "feature": _feature(pa.string())}
    return {"_type": "Value", "dtype": str(kind)}
