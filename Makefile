PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo

.PHONY: bench demo test test-ray lint

test: .venv/ready
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -q -rfEs -n auto

test-ray: .venv/ready
	$(BIN)/pytest -q -m "" tests/ray tests/model/test_on_ray.py

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/ready
	@mkdir -p build/bench
	$(BIN)/python bench/race.py --json build/bench/race.json --markdown build/bench/race.md --svg build/bench/race.svg
	$(BIN)/python bench/wide.py --json build/bench/wide.json --markdown build/bench/wide.md

# Exit code 2 is the point of the demo: published, with rows held back.
demo: $(DEMO)/venv/ready
	@cp examples/tour/pipeline.yaml examples/tour/orders.csv $(DEMO)
	@cd $(DEMO) && { venv/bin/holdback run pipeline.yaml --report report.html; test $$? -eq 2; }
	@printf '\nThose commands work in $(DEMO), where holdback is venv/bin/holdback.\n'
	@printf 'Open the report in a browser: %s\n' "$(CURDIR)/$(DEMO)/report.html"

$(DEMO)/venv/ready: pyproject.toml
	$(PYTHON) -m venv $(DEMO)/venv
	$(DEMO)/venv/bin/pip install -q --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --editable ".[remote]" --group dev
	touch $@
