VENV ?= .venv
BIN := $(VENV)/bin
python_up_to = $(shell for p in python3 python3.12 python3.11 python; do \
	$$p -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, $(1)))' 2>/dev/null \
	&& echo $$p && break; done)
# 3.11 and 3.12 come first, because DGL has no wheel for a later one.
PYTHON ?= $(or $(call python_up_to,12),$(call python_up_to,99))
INSTALLED := $(VENV)/.installed

.PHONY: run test lint typecheck install

run: $(INSTALLED)
	$(BIN)/faultgraph run $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

include tools/gpu.mk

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
	@test -n "$(PYTHON)" || { echo "faultgraph needs Python 3.11 or later, and found none." \
		"Install one, or name it: make PYTHON=/path/to/python3.12"; exit 1; }
	@$(PYTHON) -m venv $(VENV) || { echo "$(PYTHON) cannot create environments." \
		"On Debian or Ubuntu: apt install python3-venv"; exit 1; }

$(INSTALLED): pyproject.toml constraints.txt CMakeLists.txt $(shell find csrc -type f) | $(BIN)/pip
	@command -v $(firstword $(CXX)) >/dev/null || { echo "faultgraph needs a C++17 compiler, and found no" \
		"'$(CXX)'. On Debian or Ubuntu: apt install g++. Or name one: make CXX=clang++"; exit 1; }
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	@touch $@
