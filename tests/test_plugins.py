import json
import shutil

import pytest

from hearbuild import InputError, load_settings, verify
from hearbuild.gates.chain import plugin_gates
from hearbuild.plugins import load_plugin

GATE = """from hearbuild.gates import Gate
class G(Gate):
    name = {name!r}
    def check(self, take): return None
GATE = G()
"""


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (None, "cannot be read"),
        ("def broken(:", "failed .SyntaxError"),
        ("import not_installed_anywhere", "failed .ModuleNotFoundError"),
        ("raise SystemExit(0)", "failed .SystemExit"),
        ("LIMIT = 3", "holds no task, gate or corpus"),
        (GATE.format(name="../up"), "Give it a `name`"),
        ("from hearbuild.gates import Gate\nGATE = Gate()", "Give it a `name`"),
        (GATE.format(name="Speaker"), "another gate is named Speaker"),
    ],
)
def test_a_faulty_plugin_is_named(tmp_path, code, message):
    if code:
        (tmp_path / "mine.py").write_text(code)
    with pytest.raises(InputError, match=f"mine.py.*{message}"):
        plugin_gates([str(tmp_path / "mine.py")])


def test_a_plugin_may_be_a_module_of_a_package(tmp_path, monkeypatch):
    (tmp_path / "my_lab").mkdir()
    (tmp_path / "my_lab/gates.py").write_text(GATE.format(name="ours"))
    monkeypatch.syspath_prepend(tmp_path)
    assert [gate.name for gate in plugin_gates(["my_lab.gates"])] == ["ours"]


def test_a_file_is_found_again_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_settings(None, ["plugins=mine.py"]).plugins == (str(tmp_path / "mine.py"),)


def test_a_file_that_is_edited_is_loaded_again(tmp_path):
    for name in ("first", "second"):
        (tmp_path / "mine.py").write_text(GATE.format(name=name))
        assert load_plugin(str(tmp_path / "mine.py")).names("gate") == [name]


def test_a_plugin_that_a_release_names_is_never_run(tone_builds, tmp_path, monkeypatch):
    release = shutil.copytree(tone_builds["hear"].release, tmp_path / "release")
    (tmp_path / "named.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    manifest = json.loads((release / "manifest.json").read_text())
    for name in ("named", str(tmp_path / "named.py")):
        manifest["settings"]["plugins"] = [name]
        manifest["plugins"] = [
            {"name": name, "sha256": "", "tasks": ["PAIR"], "gates": [], "corpora": {}}
        ]
        (release / "manifest.json").write_text(json.dumps(manifest))
        with pytest.raises(InputError, match=r"PAIR of this release is from the plug-in.*--plugin"):
            verify(release)
    assert not (tmp_path / "ran").exists()
