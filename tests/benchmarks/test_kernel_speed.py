"""The cases and contenders of `faultgraph profile kernel --full`, under pytest-benchmark.

Choose with -k, for example: pytest tests/benchmarks/test_kernel_speed.py -k "64x10x1024x3 and forward"
"""

import pytest
import torch

from faultgraph.bench.hardware.devices import use_device
from faultgraph.bench.hardware.memory import steady_allocator
from faultgraph.bench.profiling.kernel.cases import ALL_SHAPES, CONTENDERS, GPU_SHAPES, Selection
from faultgraph.bench.profiling.kernel.contenders import Bout, UnavailableError

ON_GPU = torch.cuda.is_available()


@pytest.fixture(
    scope="module", params=Selection().cases(GPU_SHAPES if ON_GPU else ALL_SHAPES), ids=lambda case: case.name
)
def bout(request):
    steady_allocator()
    return Bout(request.param, use_device(None))


@pytest.mark.benchmark(max_time=0.2, warmup=True, warmup_iterations=3, disable_gc=True)
@pytest.mark.parametrize("name", CONTENDERS)
def test_kernel(benchmark, bout, name):
    try:
        contender = bout.contender(name)
    except UnavailableError as error:
        pytest.skip(str(error))
    bout.check(name, contender)
    benchmark.group = bout.case.name
    benchmark.extra_info["bytes_moved"] = bout.case.bytes_moved
    benchmark((lambda: (contender(), torch.cuda.synchronize())) if ON_GPU else contender)
