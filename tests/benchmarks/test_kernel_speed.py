"""The cases and contenders of `faultgraph profile kernel --full`, under pytest-benchmark.

Choose with -k, for example: pytest tests/benchmarks/test_kernel_speed.py -k "64x10x1024x3 and forward"
"""

import pytest
import torch

from faultgraph.bench.hardware.devices import use_device
from faultgraph.bench.hardware.memory import steady_allocator
from faultgraph.bench.profiling.kernel.cases import ALL_SHAPES, CONTENDERS, GPU_SHAPES, CaseFilter
from faultgraph.bench.profiling.kernel.contenders import CaseInputs, UnavailableError

ON_GPU = torch.cuda.is_available()


@pytest.fixture(
    scope="module",
    params=CaseFilter().cases(GPU_SHAPES if ON_GPU else ALL_SHAPES),
    ids=lambda case: case.name,
)
def inputs(request):
    steady_allocator()
    return CaseInputs(request.param, use_device(None))


@pytest.mark.benchmark(max_time=0.2, warmup=True, warmup_iterations=3, disable_gc=True)
@pytest.mark.parametrize("name", CONTENDERS)
def test_kernel(benchmark, inputs, name):
    try:
        contender = inputs.contender(name)
    except UnavailableError as error:
        pytest.skip(str(error))
    inputs.check(name, contender)
    benchmark.group = inputs.case.name
    benchmark.extra_info["bytes_moved"] = inputs.case.bytes_moved
    benchmark((lambda: (contender(), torch.cuda.synchronize())) if ON_GPU else contender)
