PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench samples

demo: .venv/installed
	$(BIN)/tracekit demo

test: .venv/installed
	$(BIN)/pytest -q -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# An installed package has its bytecode, so the benchmark does too.
bench: .venv/installed
	$(BIN)/python -m compileall -q tracekit
	$(BIN)/python -m benchmarks $(ONLY)

# Rewrites every generated file: sample_traces/, reports/ and the reference pages.
samples: .venv/installed
	$(BIN)/python -m scripts.regenerate

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
