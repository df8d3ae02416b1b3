VENV ?= .venv
BIN := $(VENV)/bin
# DGL publishes wheels for these two only.
PYTHON ?= $(shell for p in python3 python3.12 python3.11 python; do \
	$$p -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null \
	&& echo $$p && break; done)
INSTALLED := $(VENV)/.installed

.PHONY: run test gpu lint typecheck install

run: $(INSTALLED)
	$(BIN)/faultgraph run $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

# Every test that needs a GPU, the same under compute-sanitizer, then the timings and their table.
GPU_TESTS := $(BIN)/pytest tests/csrc/test_kernels.py -k gpu
gpu: $(INSTALLED)
	@$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("make gpu needs a GPU, and torch sees none.")'
	$(GPU_TESTS)
	$(BIN)/pytest tests/models/ops tests/bench/profiling/test_kernel_profile.py
	for tool in memcheck racecheck; do PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool $$tool \
		--kernel-name kns=faultgraph --error-exitcode 1 $(GPU_TESTS) || exit 1; done
	$(BIN)/pytest tests/bench/training -k gpu
	$(BIN)/faultgraph profile kernel --device cuda --full --out results/gpu
	$(BIN)/python -m tests.benchmarks.peers --device cuda

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(shell find csrc tests/csrc -name "*.h" -o -name "*.cpp" -o -name "*.cu*")

# mypy must see the three folders under their installed names.
typecheck:
	@mkdir -p build/typing/faultgraph
	@echo '__version__: str' > build/typing/faultgraph/__init__.pyi
	@for name in bench datasets models; do ln -sfn ../../../$$name build/typing/faultgraph/$$name; done
	$(BIN)/mypy

install: $(INSTALLED)

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "faultgraph needs Python 3.11 or 3.12, and found neither." \
		"Install one, or name it: make PYTHON=/path/to/python3.12"; exit 1; }
	@$(PYTHON) -m venv $(VENV) || { echo "$(PYTHON) cannot create environments." \
		"On Debian or Ubuntu: apt install python3-venv"; exit 1; }

$(INSTALLED): pyproject.toml constraints.txt CMakeLists.txt $(shell find csrc -type f) | $(BIN)/pip
	@command -v $(firstword $(CXX)) >/dev/null || { echo "faultgraph needs a C++17 compiler, and found no" \
		"'$(CXX)'. On Debian or Ubuntu: apt install g++. Or name one: make CXX=clang++"; exit 1; }
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	@touch $@
