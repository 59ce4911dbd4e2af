# Needs only Python 3.11 or later. Everything is installed into .venv, at the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints requirements.lock --compile-bytecode
# Without bytecode, each of the service's processes would take seconds longer to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint lock

run: .venv/has-service
	$(BIN)/fitserve demo $(ARGS)

test: .venv/has-everything
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/has-everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Keeps the locked versions where it can; `make lock ARGS=--upgrade` moves them all.
lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Fitserve needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock uv

.venv/has-service: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q app
	@touch $@

.venv/has-everything: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable '.[all,dev]'
	@touch $@ .venv/has-service
