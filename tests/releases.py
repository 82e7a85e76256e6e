"""A small release's rows and audio, as lists of records."""

from hearbuild.planning.released import unbalanced
from hearbuild.release.layout import RECORD_SCHEMA
from hearbuild.release.reading import Release
from hearbuild.release.shards import ItemRecord
from hearbuild.table import records_in, table_of


def opened(path):
    return Release.open(path, or_plan=True, check_takedowns=False)


def read_records(path):
    return list(opened(path).records())


def read_items(path):
    return list(records_in(opened(path).rows, ItemRecord))


def as_table(records):
    return table_of(records, RECORD_SCHEMA)


def rebalanced(records):
    gone = unbalanced(as_table(records), 0)
    return [record for record, is_gone in zip(records, gone, strict=True) if not is_gone]


def shard_files(release):
    return Release(release).shards


def prompts(release, question_ids):
    return opened(release).audio(question_ids)
