"""What can be said of the container files without an engine."""

import re
import tomllib

import yaml
from prefect.settings import Settings
from prefect.settings.legacy import _get_valid_setting_names

from tests.conftest import ROOT

SERVICES = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()
VARIABLES = [pair for service in SERVICES.values() for pair in service["environment"].items()]


def test_ports_are_on_loopback_and_no_password_has_a_default():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert ports == ["127.0.0.1:4200:4200"]
    secrets = [value for name, value in VARIABLES if re.search("PASSWORD|AUTH", name)]
    assert len(secrets) == 4
    assert all(re.search(r"\$\{\w+:\?", value) for value in secrets)


def test_prefect_knows_each_of_its_variables():
    named = {name for name, _ in VARIABLES} | set(re.findall(r"(\w+)=", DOCKERFILE))
    ours = {name for name in named if name.startswith("PREFECT_")}
    assert ours <= _get_valid_setting_names(Settings)


def test_the_image_copies_files_that_exist_and_drops_root():
    allowed = (ROOT / "docker/Dockerfile.dockerignore").read_text().split()
    copied = [
        name for line in re.findall(r"^COPY (.+) \S+$", DOCKERFILE, re.M) for name in line.split()
    ]
    assert "hearbuild" in copied
    assert all((ROOT / name).exists() and f"!{name}" in allowed for name in copied)
    assert re.findall(r"^USER (\S+)", DOCKERFILE, re.M) == ["hearbuild"]


def test_the_image_has_every_extra_that_a_model_or_a_bucket_needs():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    chosen = re.findall(r"^ARG EXTRAS=(\S+)", DOCKERFILE, re.M)[0].split(",")
    for extra in chosen:
        chosen += re.findall(r"hearbuild\[([\w-]+)\]", " ".join(extras[extra]))
    source = "".join(file.read_text() for file in (ROOT / "hearbuild").rglob("*.py"))
    assert {*re.findall(r'require_packages\("([\w-]+)"', source), "s3"} == set(chosen)


def test_the_docs_name_the_pinned_torch():
    (pin,) = re.findall(r"^torch==\S+", (ROOT / "constraints.txt").read_text(), re.M)
    assert f"pip install {pin} " in (ROOT / "docs/models.md").read_text()
