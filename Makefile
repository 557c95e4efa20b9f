PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test check format schemas bench chaos

run: .venv/installed
	$(BIN)/relevo demo

# Tests often wait for the service, so workers outnumber a small machine's cores. They also start many processes, and
# without cached bytecode each would compile the source again.
test: .venv/installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 3 --dist worksteal $(ARGS)

check: .venv/installed-dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff check --fix --exit-zero --quiet .
	$(BIN)/ruff format .

schemas: .venv/installed
	$(BIN)/python -m relevo.cli.published schemas

bench: .venv/installed-bench $(if $(shell command -v npm),bench/node_modules)
	$(BIN)/python -m bench $(ARGS)

bench/node_modules: bench/package.json
	npm install --prefix bench --no-package-lock --no-audit --no-fund --silent
	@touch $@

chaos: .venv/installed
	$(BIN)/python -m bench chaos $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Relevo needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	@touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	@touch $@
