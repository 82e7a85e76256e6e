import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from hearbuild.settings.models import ModelSettings

ENTRY_POINTS = """[hearbuild.engines]
toy = toy_engine:TOY
fussy = toy_engine:FUSSY
bare_class = toy_engine:ToyEngine
broken = no_such_module:ENGINE
"""


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    """A folder on the import path with the toy plug-in in it, laid out as pip would."""
    site = tmp_path / "site"
    metadata = site / "toy_engine-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: toy-engine\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    shutil.copy(Path(__file__).with_name("toy_engine.py"), site)
    monkeypatch.syspath_prepend(site)
    yield site
    sys.modules.pop("toy_engine", None)


@pytest.fixture
def toy_settings(plugins, tmp_path):
    (tmp_path / "hertz.txt").write_text("220")
    basics = {"engine": "toy", "engine_weights": str(tmp_path)}
    return lambda **changes: ModelSettings(**basics | changes)


@pytest.fixture(scope="session")
def other_python(tmp_path_factory):
    """An environment that borrows our libraries. It alone has `toy_library`, and no plug-in."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (site / "toy_library.py").touch()
    (site / "noisy.pth").write_text("import os; os.write(1, b'A banner before any of our code')")
    return folder / "bin/python"
