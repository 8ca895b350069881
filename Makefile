PYTHON ?= python3
BIN := .venv/bin
# Two processes of one thread each. More would wait for the data that they share.
PYTEST := -m pytest -n 2 --dist worksteal

.PHONY: install demo test test-lowest

install: .venv/installed

demo: .venv/installed
	$(BIN)/fer3dnet train data=demo cross=demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST)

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
