PYTHON ?= python3
BIN := .venv/bin

.PHONY: test test-ray lint

test: .venv/ready
	$(BIN)/pytest -q -n auto

test-ray: .venv/ready
	$(BIN)/pytest -q -m "" tests/ray

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --editable ".[xlsx,remote]" --group dev
	touch $@
