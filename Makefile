PYTHON ?= python3
BIN := .venv/bin
UV := .tools/bin/uv
UV_VERSION := 0.14.0
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --constraint requirements.lock --editable

.PHONY: install demo test quick integration lint format docs lock

install: .venv/.installed

# A Python without pip of its own still has one for a virtual environment.
$(UV):
	$(PYTHON) -m pip install --quiet --root-user-action ignore --target .tools uv==$(UV_VERSION) \
		|| { $(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv==$(UV_VERSION); }

$(BIN)/python:
	$(PYTHON) -m venv --without-pip .venv

# Sooner alone, without the tools that check and measure it.
.venv/.runs: pyproject.toml requirements.lock | $(UV) $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.installed: pyproject.toml requirements.lock | $(UV) $(BIN)/python
	$(INSTALL) '.[dev,bench]'
	touch .venv/.runs $@

demo: .venv/.runs
	$(BIN)/sooner demo

test: lint
	SANDBOX= $(BIN)/pytest --numprocesses 3 --dist worksteal

# The tests that need no server and no other process.
quick: install
	$(BIN)/pytest --numprocesses 2 -m rule

# Against the stand-ins, or with SANDBOX=FILE against a platform's sandbox. SHIP=yes also ships.
integration: install
	$(BIN)/pytest --capture=no tests/integration/test_a_shop.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# Copies the guides' responses from a running Sooner, and writes the reference from the code.
docs: install
	REWRITE=1 $(BIN)/pytest --quiet tests/manual/test_examples.py
	$(BIN)/python -m tests.manual.reference

# Keeps the pinned versions that still fit. Add --upgrade to move them all.
lock: | $(UV)
	$(UV) pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock
