# Needs only Python and make. uv finds or fetches the Python in .python-version, and installs requirements.lock in .venv.
BIN := .venv/bin
UV := .uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode
# Without bytecode, each of the service's processes would take seconds longer to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint replay lock

run: .venv/has-service
	$(BIN)/fitserve demo $(ARGS)

test: .venv/has-everything
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/has-everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

replay: replay-lowest-direct replay-highest

replay-%: | $(UV)
	$(UV) venv --quiet --clear .uv/$*
	$(INSTALL) --python .uv/$* --resolution $* --requirements pyproject.toml --extra all
	$(INSTALL) --python .uv/$* --editable . httpx2 pytest
	NUMBA_CACHE_DIR=$(CURDIR)/.uv/$*/kernels .uv/$*/bin/pytest tests/formats

# Keeps the locked versions where it can; `make lock ARGS=--upgrade` moves them all.
lock: | $(UV)
	$(UV) pip compile --quiet --universal --python-version $(shell cat .python-version) --all-extras --no-header \
		--no-annotate --output-file requirements.lock pyproject.toml $(ARGS)

$(UV):
	python3 -m venv .uv
	.uv/bin/pip install --quiet --disable-pip-version-check --constraint requirements.lock uv

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv

.venv/has-service: pyproject.toml requirements.lock .venv/pyvenv.cfg
	$(INSTALL) --python .venv --constraints requirements.lock --editable .
	$(BIN)/python -m compileall -q app
	@touch $@

.venv/has-everything: pyproject.toml requirements.lock .venv/pyvenv.cfg
	$(INSTALL) --python .venv --constraints requirements.lock --editable '.[all,dev]'
	@touch $@ .venv/has-service
