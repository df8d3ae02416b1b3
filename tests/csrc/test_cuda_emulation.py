"""The CUDA source on the CPU: every path under both sanitizers, and proof that they notice a lost barrier."""

import re

import numpy as np
import pytest

from faultgraph.models.ops import gpu_check

from . import builds, oracle
from .kernels import RunnerDiedError, RunnerKernel

# (graphs, nodes, features, k, order), and a launch (kernel, blocks, slices, threads) that marks the path.
# The emulated card has 2 multiprocessors and 64 KiB of shared memory.
PATHS = {
    "10 rows, single columns": ((2, 5, 7, 2, 3), ("small_graph_kernel<10,1>", 2, 1, 64)),
    "10 rows, x kept in the tile": ((4, 10, 300, 5, 3), ("small_graph_kernel<10,4>", 4, 1, 256)),
    "10 rows, several rounds": ((4, 3, 1100, 1, 1), ("small_gradient_kernel<10,4>", 4, 1, 256)),
    "20 rows, columns shared by blocks": ((1, 17, 700, 4, 2), ("small_graph_kernel<20,4>", 1, 3, 256)),
    "20 rows, the highest order": ((1, 11, 9, 4, 10), ("small_gradient_kernel<20,1>", 1, 1, 64)),
    "32 rows, several tiles": ((1, 32, 601, 31, 1), ("small_graph_kernel<32,1>", 1, 4, 256)),
    "32 rows, pairs of columns": ((1, 21, 12, 3, 4), ("small_gradient_kernel<32,2>", 1, 1, 64)),
    "too many matrices for a block": ((2, 21, 12, 3, 5), ("recurrence_kernel<1>", 2, 1, 256)),
    "split features, wide strips": ((1, 33, 391, 3, 3), ("distance_kernel", 1, 4, 256)),
    "several graphs": ((2, 34, 70, 2, 2), ("recurrence_kernel<4>", 4, 1, 256)),
    "several tiles, wide block": ((1, 130, 9, 2, 2), ("recurrence_kernel<1>", 1, 1, 1024)),
}


def kernel_name(symbol):
    name, template = re.search(r"\d([a-z_]+_kernel)I?((?:Li\d+E)*)", symbol).groups()
    arguments = ",".join(re.findall(r"\d+", template))
    return f"{name}<{arguments}>" if arguments else name


def launches(kernel):
    found = re.findall(r"^launch (\S+) (\d+) (\d+) (\d+)$", kernel.messages(), re.MULTILINE)
    return {(kernel_name(symbol), *map(int, sizes)) for symbol, *sizes in found}


def barriers():
    for path in sorted(builds.CSRC.rglob("*.cu*")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if re.search(r"__sync(threads|warp)\(\)", line):
                yield pytest.param(f"{path}:{number}", id=f"{path.name}:{number}")


def run_both_paths(kernel):
    """Small, yet reaches every barrier with work on both sides of it."""
    for shape in [(1, 30, 400), (4, 33, 40)]:
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        yield kernel.expand(x, k=2, order=2, normalized=True).basis


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize("path", PATHS)
def test_a_path_agrees_with_the_oracle(path, sanitizer):
    shape, marker = PATHS[path]
    with RunnerKernel(builds.emulated_cuda(sanitizer)) as kernel:
        is_thread = sanitizer == "thread"
        oracle.assert_all_operators(
            kernel, *shape, normalized=is_thread, also_unfused=not is_thread or shape[1] < 100
        )
        assert marker in launches(kernel)


def test_rescaling_and_narrow_strips_are_free_of_races():
    command = builds.emulated_cuda("thread")
    with RunnerKernel(command, EMULATED_SHARED_BYTES="600") as kernel:
        for nodes in (6, 33):
            x = np.random.default_rng(0).standard_normal((1, nodes, 5), np.float32) * np.float32(1e25)
            result = kernel.expand(x, k=2, order=2)
            oracle.assert_graph(result.adjacency, x, k=2)
            oracle.assert_basis(result, x, order=2)
        assert ("recurrence_kernel<1>", 3, 1, 256) in launches(kernel)


def test_arrays_that_start_between_vectors_are_read_by_single_columns():
    with RunnerKernel(builds.emulated_cuda("address"), RUNNER_MISALIGN="1") as kernel:
        oracle.assert_all_operators(kernel, 2, 10, 8, 5, 2)
        assert {name for name, *_ in launches(kernel)} == {
            "small_graph_kernel<10,1>",
            "small_gradient_kernel<10,1>",
        }


def test_a_small_graph_takes_one_launch():
    with RunnerKernel(builds.emulated_cuda("address")) as kernel:
        assert [kernel.messages().count("launch ") for _ in run_both_paths(kernel)] == [1, 1 + 7]


@pytest.mark.parametrize("multiprocessors", ["2", "200"])
def test_the_check_on_first_use_launches_every_kernel(multiprocessors):
    command = builds.emulated_cuda("address")
    with RunnerKernel(command, EMULATED_MULTIPROCESSORS=multiprocessors, EMULATOR_ONLY_LIST="1") as kernel:
        for graphs, nodes, features, order in gpu_check.SHAPES:
            x, gradient = np.zeros((graphs, nodes, features)), np.zeros((graphs, nodes, order + 1, features))
            kernel.expand(x, k=1, order=order, gradient=gradient)
        compiled = re.findall(rb"_ZN10faultgraph4cuda\d+[a-z_]+_kernel\w+", command[0].read_bytes())
        assert {name for name, *_ in launches(kernel)} == {kernel_name(each.decode()) for each in compiled}


def test_results_do_not_depend_on_the_order_of_blocks_and_threads():
    with (
        RunnerKernel(builds.emulated_cuda("thread")) as forward,
        RunnerKernel(builds.emulated_cuda("thread"), EMULATOR_REVERSE="1") as backward,
    ):
        for one, other in zip(run_both_paths(forward), run_both_paths(backward), strict=True):
            assert np.isfinite(one).all()
            np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("barrier", list(barriers()))
def test_removing_a_barrier_is_noticed(barrier):
    with (
        RunnerKernel(builds.emulated_cuda("thread"), EMULATOR_REMOVE_BARRIER=barrier) as kernel,
        pytest.raises(RunnerDiedError, match="ThreadSanitizer: data race"),
    ):
        list(run_both_paths(kernel))
