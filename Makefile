PYTHON ?= python3
BIN := .venv/bin
# Two processes of one thread each. More would wait for the data that they share.
PYTEST := -m pytest -n 2 --dist worksteal

.PHONY: install demo test test-gpu test-lowest

install: .venv/installed

demo: .venv/installed
	$(BIN)/fer3dnet train data=demo cross=demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST)

# It fetches nothing, so PYTHON must have the dependencies, the backbones and cuda extras, and pytest.
MINUTES ?= 7.5
test-gpu: PYTHON = $(or $(wildcard $(BIN)/python),python3)
test-gpu:
	rm -rf build/lib build/site
	$(PYTHON) -m pip install --quiet --no-index --no-deps --no-build-isolation --target build/site .
	PYTHONPATH="$(CURDIR)/build/site:$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}" \
		$(PYTHON) tests/gpu/run.py $(MINUTES)

# The tests on the lowest versions that pyproject.toml declares. PYTHON must be 3.11.
test-lowest:
	$(PYTHON) -m venv .venv/lowest
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | grep -v setuptools | sed 's/>=/==/' \
		> .venv/lowest/versions.txt
	.venv/lowest/bin/pip install --constraint .venv/lowest/versions.txt --editable ".[dev]"
	OMP_NUM_THREADS=1 .venv/lowest/bin/python $(PYTEST)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable ".[dev]"
	touch $@ .venv/installed
