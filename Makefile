PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint check-manual check-installed check-older-stack

install: .venv/installed

.venv/installed: setup.py pyproject.toml $(wildcard requirements/*.txt)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --only-binary=:all: --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/python tools/demo.py

test: install
	$(BIN)/python -m pytest -q

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy mmdds

# Every command in the manual, on generated data.
check-manual: install
	PATH="$(CURDIR)/$(BIN):$$PATH" python tests/environments/manual.py

# From a built wheel and from a git URL, in a clean environment and another directory.
check-installed:
	PYTHON=$(PYTHON) bash tests/environments/installed.sh

# Python 3.10, torch 2.1 and a compiled mmcv from conda-forge, under MMDetection's unmodified tools. Needs micromamba.
check-older-stack:
	bash tests/environments/older_stack.sh
