PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
PIP = $(VENV)/bin/python -m pip --quiet

.PHONY: benchmarks demo figures genome test test-cluster lint

demo: $(VENV)/installed
	$(VENV)/bin/python -m experiments.papers.case_study

genome: $(VENV)/installed
	$(VENV)/bin/python -m experiments.genome_demo

figures: $(VENV)/installed
	$(VENV)/bin/python -m experiments.papers.figures

# Every measured figure of the manual but the paper's. It needs ARBTREE_DATA, and an idle machine for 90 minutes.
benchmarks: $(VENV)/installed
	$(PIP) install --constraint constraints.txt --editable ".[peers]"
	experiments/benchmarks/all.sh

# The tests start hundreds of processes, each of which would compile the source where Python writes no bytecode.
test: lint
	$(VENV)/bin/python -m compileall -q arbtree native_kernels
	$(VENV)/bin/python -m pytest -n 2 --dist worksteal

# Needs root on Debian. Its hosts and their Slurm live in namespaces of their own, and end with the tests.
test-cluster: $(VENV)/installed
	tests/hosts/install.sh
	tests/hosts/start.sh $(VENV)/bin/python -m pytest tests/hosts

lint: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) install --constraint constraints.txt --editable ".[test]"
	touch $@
