"""A real S3 server on loopback: SeaweedFS, whose program is `weed`."""

import json
import shutil
import signal
import subprocess
import sys

import datasets
import fsspec
import pytest

from hearbuild import publish, verify
from hearbuild.pipeline.kinds import take_down_in
from tests.faked_processes import wait_until
from tests.operating.conftest import free_port
from tests.publishing.conftest import CONTACT, files_in
from tests.releases import read_records
from tests.rights.calls import HERTZ, build_calls, rows_with

pytestmark = pytest.mark.slow

ADDRESS = "s3://bucket/who"
# Dies with two files sent, and a part of a third.
KILLED_MIDWAY = f"""
import os, signal, sys, s3fs, hearbuild
put, sent = s3fs.S3FileSystem._put_file, []
async def put_or_die(files, source, target, **options):
    if len(sent) == 2:
        place = dict(zip(("Bucket", "Key"), files.split_path(target)))
        upload = (await files._call_s3("create_multipart_upload", **place))["UploadId"]
        await files._call_s3("upload_part", UploadId=upload, PartNumber=1, Body=b"voice", **place)
        os.kill(os.getpid(), signal.SIGKILL)
    sent.append(await put(files, source, target, **options))
s3fs.S3FileSystem._put_file = put_or_die
hearbuild.publish(sys.argv[1], "{ADDRESS}")
"""


@pytest.fixture
def s3(tmp_path, monkeypatch):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS")
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    for name, value in {
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": "for-loopback-only",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
    }.items():
        monkeypatch.setenv(name, value)
    flags = ports | {"dir": tmp_path, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3": "true"}
    flags |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 100, "s3.port.iceberg": 0}
    command = ["weed", "server", *(f"-{name}={value}" for name, value in flags.items())]
    with (tmp_path / "log").open("w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, cwd=tmp_path)
    try:
        wait_until(lambda: "Start Seaweed S3 API" in (tmp_path / "log").read_text(), tmp_path, 90)
        files = fsspec.filesystem("s3", skip_instance_cache=True, use_listings_cache=False)
        files.mkdir("bucket")
        yield files
    finally:
        server.kill()
        server.wait()


def loaded_ids(tmp_path):
    rows = datasets.load_dataset(
        "parquet", data_files=f"{ADDRESS}/data/*.parquet", split="train", cache_dir=tmp_path
    )
    assert len(rows[0]["audio"]["array"]) > 16_000
    return list(rows["question_id"])


def test_a_release_is_published_killed_resumed_grown_and_taken_down(work, calls, s3, tmp_path):
    def assert_published():
        s3.clear_instance_cache()  # `datasets` would list from the cache of its last instance
        ids = [record.question_id for record in read_records(work)]
        assert loaded_ids(tmp_path / f"cache {len(ids)}") == ids
        objects = {
            key.removeprefix("bucket/who/"): s3.cat_file(key) for key in s3.find("bucket/who")
        }
        assert json.loads(objects.pop(".hearbuild/published.json"))["version"]["rows"] == len(ids)
        assert objects == files_in(work / "release")
        assert not s3.list_multipart_uploads("bucket")

    killed = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, work], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert s3.list_multipart_uploads("bucket") and not s3.find("bucket/who/data")
    staged = sum(each["size"] for each in s3.find("bucket", detail=True).values())
    whole = sum(map(len, files_in(work / "release").values()))
    assert publish(work, ADDRESS).bytes_sent == whole - staged < whole
    assert_published()

    build_calls(calls, work, CONTACT, "rights.lift=friday")
    publish(work, ADDRESS)
    assert_published()
    assert rows_with(HERTZ["Zelda"], work / "release")

    # As a copy of a large shard into place leaves it, if it is killed.
    place = {"Bucket": "bucket", "Key": "who/data/train-00000-of-00009.parquet"}
    upload = s3.call_s3("create_multipart_upload", **place)["UploadId"]
    s3.call_s3("upload_part", UploadId=upload, PartNumber=1, Body=b"voice", **place)
    take_down_in(work, ["Zelda"], [])
    assert "keeps versions" in publish(work, ADDRESS).notes[0]
    assert_published()
    assert not rows_with(HERTZ["Zelda"], work / "release")
    assert verify(ADDRESS).passed
