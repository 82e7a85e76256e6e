"""`download`, against a server of our own on the loopback address."""

import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from hearbuild.corpora import download
from hearbuild.errors import HearbuildError
from tests.corpora import samples

WAVE = b"RIFF" + bytes(range(256)) * 4
AMI_ZIP = "/AMICorpusAnnotations/ami_public_manual_1.6.2.zip"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        site = self.server
        site.requests.append((self.path, self.headers["Range"]))
        fault = site.faults.pop(0) if site.faults else None
        body = site.files.get(self.path)
        if isinstance(fault, int) or body is None:
            return self.send_error(fault or 404)
        first = int((self.headers["Range"] or "bytes=0-")[6:-1])
        if fault == "no ranges" or self.headers["If-Range"] not in (None, site.version):
            first = 0
        self.send_response(416 if first >= len(body) else 206 if first else 200)
        if first:
            held = "*" if first >= len(body) else f"{first}-{len(body) - 1}"
            self.send_header("Content-Range", f"bytes {held}/{len(body)}")
        self.send_header("ETag", site.version)
        self.send_header("Content-Length", str(len(body[first:])))
        self.end_headers()
        return self.wfile.write(body[first : first + 100] if fault == "break" else body[first:])


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(download, "FIRST_WAIT_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.faults, server.requests = {"/a.wav": WAVE}, [], []
    server.version, server.url = '"1"', f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def fetch(site, folder):
    with httpx.Client(trust_env=False) as client:
        download.fetch(client, f"{site.url}/a.wav", folder / "a.wav", lambda done, total: None)
    return (folder / "a.wav").read_bytes()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


def offer_ami(site, folder, names):
    root = samples.write_ami(folder, dict.fromkeys(names, samples.HELLO))
    site.files[AMI_ZIP] = zipped(
        {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*.xml")}
    )
    return root


def test_a_broken_download_resumes_where_it_stopped(site, tmp_path):
    site.faults = ["break", 503, *["break"] * 6]
    assert fetch(site, tmp_path) == WAVE
    assert [wanted for _, wanted in site.requests[:4]] == [None, *["bytes=100-"] * 2, "bytes=200-"]
    assert [path.name for path in tmp_path.iterdir()] == ["a.wav"]


@pytest.mark.parametrize(
    ("partial", "faults"), [(WAVE, []), (WAVE * 2, []), (WAVE[:50], ["no ranges"])], ids=range(3)
)
def test_any_leftover_ends_as_the_whole_file(site, tmp_path, partial, faults):
    samples.write(tmp_path / "a.wav.part", partial)
    site.faults = faults
    assert fetch(site, tmp_path) == WAVE


def test_a_file_that_changed_between_runs_is_not_spliced(site, tmp_path):
    site.faults = ["break", *[503] * 5]
    with pytest.raises(HearbuildError, match="failed 5 times in a row"):
        fetch(site, tmp_path)
    assert not (tmp_path / "a.wav").exists()
    site.files["/a.wav"], site.version = b"RIFF" + b"new" * 300, '"2"'
    assert fetch(site, tmp_path) == site.files["/a.wav"]


def test_a_refusal_is_not_retried_and_a_web_page_is_not_kept(site, tmp_path):
    site.faults = [403]
    with pytest.raises(HearbuildError, match="HTTP 403"):
        fetch(site, tmp_path)
    site.files["/a.wav"] = b"<html>Please log in"
    with pytest.raises(HearbuildError, match="not a WAV file"):
        fetch(site, tmp_path)
    assert (len(site.requests), list(tmp_path.iterdir())) == (2, [])


def test_an_archive_stays_inside_its_folder_and_its_limit(tmp_path, monkeypatch):
    path = samples.write(tmp_path / "in/a.zip", zipped({"../../escaped.txt": "x" * 20}))
    download.unpack(path, tmp_path / "in/a")
    assert list(tmp_path.rglob("escaped.txt")) == [tmp_path / "in/a/escaped.txt"]
    monkeypatch.setattr(download, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(HearbuildError, match="more than the limit"):
        download.unpack(path, tmp_path / "in/b")


def test_a_downloaded_split_of_ami_can_be_read(site, tmp_path, cli):
    offer_ami(site, tmp_path / "source", ["ES2002a", "ES2004a", "ES2004b"])
    wave = samples.write_audio(tmp_path / "source/a.wav", 3).read_bytes()
    site.files["/AMICorpusMirror/amicorpus/ES2004a/audio/ES2004a.Mix-Headset.wav"] = wave
    arguments = ("download", "ami", tmp_path / "ami", "--split", "test", "--mirror", site.url)
    result = cli(*arguments)
    assert result.returncode == 0
    assert "CC BY 4.0" in result.stdout
    assert "has no AMICorpusMirror/amicorpus/ES2004b" in result.stderr
    assert samples.read_one("ami", tmp_path / "ami", need_audio=True).id == "ES2004a"
    assert len(site.requests) == 3
    assert cli(*arguments).returncode == 0
    assert len(site.requests) == 4  # only the absent file is asked for again


def test_named_icsi_meetings_come_with_the_channels_that_were_worn(site, tmp_path, cli):
    mrt = samples.mrt_text([samples.mrt_segment(0, 1, "hello")])
    names = ("Bed002", "Bmr001", "Bro003")
    site.files |= {f"/ICSIsignals/SPH/{name}/chan1.sph": b"NIST_1A" for name in names}
    site.files["/ICSICorpusAnnotations/ICSI_core_NXT.zip"] = zipped({"ICSI/LICENCE.txt": "text"})
    site.files["/ICSICorpusAnnotations/ICSI_original_transcripts.zip"] = zipped(
        {f"transcripts/{name}.mrt": mrt for name in names}
    )
    flags = ("--mirror", site.url, "--microphone", "headsets", "--meetings", "bmr001", "Bro003")
    assert cli("download", "icsi", tmp_path, *flags).returncode == 0
    assert sorted(path.parent.name for path in tmp_path.rglob("chan1.sph")) == ["Bmr001", "Bro003"]


def test_a_name_in_the_annotations_never_becomes_a_path(site, tmp_path, cli):
    listing = '<root><meeting observation="../../escaped"/></root>'
    site.files[AMI_ZIP] = zipped({"corpusResources/meetings.xml": listing})
    result = cli("download", "ami", tmp_path / "ami", "--mirror", site.url)
    assert (result.returncode, len(site.requests)) == (1, 1)
    assert "unsafe name" in result.stderr


def test_voxmm_is_explained_and_not_fetched(site, cli):
    result = cli("download", "voxmm", "--mirror", site.url)
    assert (result.returncode, site.requests) == (0, [])
    assert "metadata/NAME.json" in result.stdout
