PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-lowest

install: .venv/installed

demo: .venv/installed
	$(BIN)/fer3dnet train data=demo cross=demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest

# The tests on the lowest versions that pyproject.toml declares. PYTHON must be 3.11.
test-lowest:
	$(PYTHON) -m venv .venv/lowest
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | grep -v setuptools | sed 's/>=/==/' \
		> .venv/lowest/versions.txt
	.venv/lowest/bin/pip install --constraint .venv/lowest/versions.txt --editable ".[dev]"
	.venv/lowest/bin/pytest

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable ".[dev]"
	touch $@ .venv/installed
