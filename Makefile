PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# Many tests start a Python of their own, which is slow unless it may cache its bytecode.
export PYTHONDONTWRITEBYTECODE :=

.PHONY: run test bench lint clean

run: $(VENV)/has-run
	@$(BIN)/python -m puzzles

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q -ra -n auto --dist worksteal

bench: $(VENV)/has-test $(VENV)/has-bench
	$(BIN)/python -m tests.bench $(ONLY)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

clean:
	rm -rf $(VENV)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nondet needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -e .
	@touch $@

# Most modules of these packages are never imported, so pip need not compile them.
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile --disable-pip-version-check -e '.[$*]'
	@touch $@
