PYTHON ?= python3
BIN := .venv/bin
FUZZ_SEED ?= 1

.PHONY: run test lint install

# Pass options like this: make run ARGS="--time 60s --no-baseline"
run: install
	$(BIN)/tornlog run $(or $(ARGS),classad-log)

test: install lint
	$(BIN)/pytest --fuzz --fuzz-seed $(FUZZ_SEED) $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
