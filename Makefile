# Each target sets up what it needs in .venv, from a bare Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
IS_NEW_ENOUGH := -c "import sys; sys.exit(sys.version_info < (3, 11))"

.PHONY: demo test kernels lint wheels protos lock

demo: .venv/installed
	$(BIN)/recascade demo

test: kernels .venv/node_modules/.bin/tsc
	$(BIN)/pytest -n 4 --dist loadfile

# Compiling once, first, spares each test process from doing it.
kernels: .venv/installed-dev
	$(BIN)/python -c "from recascade_app.runtime.warming import warm_up; warm_up()"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/generate_protos.py --check

# The locked set must install with no compiler on each platform that docs/deployment.md lists.
wheels: | .venv/created
	for platform in x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin; do for python in 3.11 3.12; do \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile --quiet --only-binary :all: --python-platform $$platform \
			--python-version $$python --extra ray --extra sql --extra text --constraints constraints.txt pyproject.toml \
			>/dev/null || exit 1; \
	done; done

protos: .venv/installed-dev
	$(BIN)/python scripts/generate_protos.py

lock: | .venv/created
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

# A .venv that an old Python or a failed attempt left behind is made again.
.venv/created:
	@test -x $(BIN)/uv && $(BIN)/python $(IS_NEW_ENOUGH) || { \
		$(PYTHON) $(IS_NEW_ENOUGH) || { echo "Recascade needs Python 3.11 or later: try make PYTHON=python3.12" >&2; exit 1; }; \
		$(PYTHON) -m venv --clear .venv && $(BIN)/pip install --quiet uv; }
	@touch $@

# For the test of a generated TypeScript client, which is skipped without it.
.venv/node_modules/.bin/tsc: | .venv/created
	-npm install --silent --no-save --no-package-lock --prefix .venv typescript@5

.venv/installed: pyproject.toml constraints.txt | .venv/created
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | .venv/created
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt --editable ".[dev]"
	touch $@
