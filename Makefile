PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q --numprocesses 2 --dist worksteal

.PHONY: demo test test-slow lint docs notebooks bench

demo: .venv/.installed
	$(BIN)/qrecall memory

test: .venv/.installed-dev
	$(PYTEST) -m "not slow"

test-slow: .venv/.installed-dev
	$(PYTEST) -m slow

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed-docs
	.ci/docs
	@echo "Open build/site/index.html"

notebooks: .venv/.installed-dev
	$(BIN)/jupyter-execute --inplace notebooks/*.ipynb

bench: .venv/.installed-bench $(if $(filter field gates,$(or $(ONLY),field)),.venv/.installed-peers)
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/run.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.installed

.venv/.installed-docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[docs]"
	touch $@ .venv/.installed

# The paper's own package pins an OpenFermion that no longer installs.
.venv/.installed-bench: .venv/.installed-dev
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python -m pip install --quiet --no-deps benchmarking-qrc==0.0.4
	touch $@

.venv/.installed-peers: .venv/.installed-bench
	$(BIN)/python -m pip install --quiet --editable ".[bench-compiled]"
	touch $@
