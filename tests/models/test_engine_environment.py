"""An engine's own environment has only the packages that the manual tells users to install."""

import re
import subprocess
import sys
from importlib.metadata import packages_distributions, requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import ROOT

IMPORTED_BY_A_WORKER = """
import sys
before = set(sys.modules)
import hearbuild.models.tts.worker_server, hearbuild.models.tts.voxcpm
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""


def with_dependencies(names):
    found = set()
    while names:
        found.add(name := canonicalize_name(names.pop()))
        needed = map(Requirement, requires(name) or ())
        wanted = (each.name for each in needed if not each.marker or each.marker.evaluate())
        names += [each for each in wanted if canonicalize_name(each) not in found]
    return found


def test_a_worker_imports_only_what_the_manual_installs():
    page = (ROOT / "docs/models.md").read_text()
    listed = re.search(r'pip install "voxcpm[^\n]*\n(.*)', page)[1].replace('"', "").split()
    installed = with_dependencies([Requirement(each).name for each in listed])
    command = [sys.executable, "-c", IMPORTED_BY_A_WORKER]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    providers = packages_distributions()
    others = set(modules) - sys.stdlib_module_names
    needed = {canonicalize_name(name) for each in others for name in providers.get(each, ())}
    assert "numpy" in needed
    assert needed - installed <= {"hearbuild"}
