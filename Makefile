PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# By file, so that a file's costly fixtures are made once.
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-all lint install reference constraints

demo: $(VENV)/.lite
	$(BIN)/hearbuild demo

test: lint
	$(PYTEST) -m "not (slow or models)"

test-all: test
	$(PYTEST) -m "slow or models"

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/.everything

# Run it after changing a command's help or a setting.
reference: install
	$(BIN)/python scripts/write_reference.py

# Pins what is installed now. Run it after the tests pass with new versions.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude hearbuild --exclude pip > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip

$(VENV)/.lite: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV). With torch, that is about 7 GB."
	$(PIP) --editable ".[lite]"
	touch $@

$(VENV)/.everything: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV). With torch, that is about 7 GB."
	$(PIP) --editable ".[lite,full,diarize,faster-whisper,dask,dev]"
	touch $@ $(VENV)/.lite
