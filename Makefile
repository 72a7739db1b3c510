PYTHON ?= python3
PEER_PYTHON ?= python3.12
BIN := .venv/bin
READY := .venv/.ready
LUDWIG := benchmarks/.peers/ludwig

.PHONY: demo test lint bench

demo: $(READY)
	$(BIN)/affectlab demo

test: $(READY)
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@# import-linter cannot follow setuptools' package-dir, so it reads a copy in the installed layout.
	rm -rf build/layout && mkdir -p build/layout && cp -R src/affectlab build/layout/
	cp -R workloads build/layout/affectlab/ && cp -R serve build/layout/affectlab/serving
	PYTHONPATH=build/layout $(BIN)/lint-imports --no-logo --no-cache

bench: $(READY) $(LUDWIG)/.ready
	$(BIN)/python benchmarks/reference_sweep.py "$(or $(CIFAR),$(error Set CIFAR to a folder of CIFAR-10 images))" --ludwig $(LUDWIG)/bin/python
	$(BIN)/python benchmarks/bioart_step.py
	$(BIN)/python benchmarks/indexing.py
	$(BIN)/python benchmarks/analysis.py
	$(if $(CLIPS),$(BIN)/python benchmarks/video.py "$(CLIPS)" && $(BIN)/python benchmarks/video_scale.py "$(CLIPS)")

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(LUDWIG)/.ready: benchmarks/ludwig-requirements.txt
	$(PEER_PYTHON) -m venv $(LUDWIG)
	$(LUDWIG)/bin/python -m pip install --quiet --requirement $<
	touch $@
