# `make gpu`: the tests and timings that need a GPU, in stages. See docs/kernel.md.
GPU_STAGES := gpu-kernel gpu-training gpu-speed gpu-studies gpu-peers gpu-memcheck gpu-racecheck gpu-sweep
GPU_RESULTS ?= results/gpu
GPU_SECONDS ?= 480
WHEELS ?= wheels
WHEELS_PYTHON ?= 3.12
CUDAARCHS ?= native

.PHONY: gpu gpu-wheels gpu-install gpu-present $(GPU_STAGES)

# With carried wheels, the machine's own Python and torch are used, and nothing is downloaded.
ifeq ($(wildcard $(WHEELS)/*.whl),)
GPU_PYTHON ?= $(BIN)/python
GPU_INSTALLED := $(INSTALLED)
else
GPU_PYTHON ?= python3
GPU_SITE := build/gpu/site-packages
GPU_INSTALLED := $(GPU_SITE)/.installed
$(GPU_STAGES): export PYTHONPATH := $(abspath $(GPU_SITE))$(if $(PYTHONPATH),:$(PYTHONPATH))

$(GPU_INSTALLED): pyproject.toml CMakeLists.txt $(wildcard $(WHEELS)/*.whl) \
		$(shell find csrc bench datasets models -type f -not -name '*.pyc')
	rm -rf $(GPU_SITE)
	CUDAARCHS='$(CUDAARCHS)' $(GPU_PYTHON) -m pip install --no-index --no-deps --no-build-isolation \
		--target $(GPU_SITE) -Cbuild-dir=build/gpu/cmake -Ccmake.define.FAULTGRAPH_CUDA=ON $(WHEELS)/*.whl .
	@touch $@
endif

gpu-install: $(GPU_INSTALLED)

# What a machine with torch, PyG and the usual scientific packages still lacks.
gpu-wheels: DOWNLOAD = $(PYTHON) -m pip download --only-binary=:all: --python-version $(WHEELS_PYTHON) -d $(WHEELS)
gpu-wheels:
	rm -f $(WHEELS)/*.whl
	$(DOWNLOAD) pydantic
	$(DOWNLOAD) --no-deps cachetools loky platformdirs pooch $(if $(filter 3.11 3.12,$(WHEELS_PYTHON)),'dgl>=2.1')

# One stage at a time, and a stage that fails does not stop the later ones.
gpu:
	@$(MAKE) --no-print-directory --jobs=1 --keep-going $(GPU_STAGES)

gpu-present: $(GPU_INSTALLED)
	@$(GPU_PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("make gpu needs a GPU, and torch sees none.")'

GPU_PYTEST = $(GPU_PYTHON) -m pytest -v --tb=short
GPU_COMMAND = $(GPU_PYTHON) -m faultgraph.bench.cli

gpu-kernel: STAGE = $(GPU_PYTEST) tests/csrc/test_kernels.py tests/models/ops -k 'gpu or cuda and not emulated'
gpu-training: STAGE = $(GPU_PYTEST) tests/bench/training -k gpu
gpu-speed: STAGE = $(GPU_COMMAND) profile kernel --device cuda --shape 4096x10x1024x3 --shape 64x10x1024x3 \
	--only knn_legendre,ours,torch,captured,floor --out $(GPU_RESULTS)/speed
gpu-studies: STAGE = $(GPU_COMMAND) run --device cuda --data sim_gearbox --models sa_lgcn,gin_st,gcn,cnn,dca_bigru \
	--set precision=float32,bfloat16 --epochs 5 --seeds 2 --out $(GPU_RESULTS)/studies
gpu-peers: STAGE = $(GPU_PYTHON) -m tests.benchmarks.peers --device cuda --data sim_gearbox
# The check on first use launches every kernel, on shapes that are small enough for racecheck.
gpu-memcheck gpu-racecheck: STAGE = env PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool $(@:gpu-%=%) \
	--kernel-name kns=faultgraph --error-exitcode 1 $(GPU_PYTEST) tests/models/ops/test_gpu.py -k first_use
gpu-sweep: STAGE = $(GPU_COMMAND) profile kernel --device cuda --full --only ours,torch,pyg,floor --out $(GPU_RESULTS)/sweep

# An interrupt lets pytest, a study and a profile write what they have.
$(GPU_STAGES): SHELL := bash
$(GPU_STAGES): gpu-present
	@mkdir -p $(GPU_RESULTS)
	set -o pipefail; PYTHONUNBUFFERED=1 timeout --foreground --signal=INT --kill-after=30 $(GPU_SECONDS) \
		$(STAGE) 2>&1 | tee $(GPU_RESULTS)/$@.log
