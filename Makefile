# Each target sets up what it needs in .venv, from a bare Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint protos lock

demo: .venv/installed
	$(BIN)/recascade demo

# Compiling once, first, spares each test process from doing it.
test: .venv/installed-dev
	$(BIN)/python -c "from recascade_app.runtime.warming import warm_up; warm_up()"
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/generate_protos.py --check

protos: .venv/installed-dev
	$(BIN)/python scripts/generate_protos.py

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt --editable ".[dev]"
	touch $@
