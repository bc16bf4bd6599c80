PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest lint bench samples

demo: .venv/installed
	$(BIN)/tracekit demo

test: .venv/installed
	$(BIN)/pytest -q -n auto

# A core of the tests, under the oldest version of each dependency that pyproject.toml allows.
CORE_TESTS := tests/core tests/align tests/read tests/test_promises.py tests/analysis/test_real_captures.py \
	tests/render/test_page.py::test_charts_draw_with_their_labels_and_a_point_is_a_link

test-oldest: .venv-oldest/installed
	.venv-oldest/bin/pytest -q -n auto $(CORE_TESTS)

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

.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --disable-pip-version-check --editable . \
		$$($(PYTHON) scripts/oldest.py) hypothesis playwright pytest pytest-xdist
	touch $@
