PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-radio test-lowest test-faults lint bench clean

demo: .venv/.product  ## The whole job on a simulated building, with no Wi-Fi card
	$(BIN)/collector demo --out build/demo

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadfile

# The guest is slow, and cannot keep the bytecode that it compiles.
test-radio: .venv/.dev  ## On a real kernel with virtual radios; needs Debian 12 on x86-64
	$(BIN)/python -m compileall -q agent collector surveydb
	tests/rig/radio-vm --timeout 1800 -- $(BIN)/python -m pytest tests/radio -p no:cacheprovider

# These tests reach each library. Another Numba must not share the compiled kernels.
test-lowest: .venv/lowest/.done  ## With the lowest versions that pyproject.toml allows
	OMP_NUM_THREADS=1 NUMBA_CACHE_DIR=$(CURDIR)/.venv/lowest/kernels \
	.venv/lowest/bin/pytest -n auto --dist loadfile \
		tests/released tests/commands tests/reports/test_commands.py \
		tests/agent/test_commands.py tests/upload/test_outbox.py \
		tests/formats/test_kinds.py tests/formats/test_exports.py \
		tests/server/test_protocols.py tests/server/test_https.py tests/server/test_crowding.py

test-faults: .venv/.dev  ## The full count of kill -9
	KILLS=40 $(BIN)/pytest tests/faults tests/upload/test_kills.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

bench: .venv/.dev  ## Speed beside scikit-learn and FAISS, on one thread each
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks speed faiss_peer

clean:
	rm -rf .venv build dist

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.product

.venv/lowest/.done: pyproject.toml | $(BIN)/pip
	$(PYTHON) -m venv --clear $(@D)
	sed -nE 's/.*"([a-z0-9-]+)(\[[a-z]+\])?>=([0-9.]+).*/\1==\3/p' $< > $(@D)/floors.txt
	$(@D)/bin/pip install --quiet --no-compile --constraint $(@D)/floors.txt \
		--editable '.[parquet,mqtt,cluster]' httpx hypothesis openpyxl pytest-timeout pytest-xdist
	touch $@
