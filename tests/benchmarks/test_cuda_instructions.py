"""The instructions that the CUDA kernel issues for one column of x, counted in its sm_90 machine code.

It needs nvcc, cuobjdump and nvdisasm on PATH, and no GPU. `pytest -s` prints the counts.
"""

import math
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

CSRC = Path(__file__).parents[2] / "csrc"
NODES, ORDER, COLUMNS = 10, 3, 4
# The passes of each kernel's three nested loops, for one group of columns. Backward takes five rows a pass.
PASSES = {"small_graph_kernel": (1, NODES, ORDER), "small_gradient_kernel": (1, ORDER, NODES // 5)}
PRODUCTS = ORDER * NODES * NODES * COLUMNS


@pytest.fixture(scope="module")
def machine_code(tmp_path_factory):
    for tool in ("nvcc", "cuobjdump", "nvdisasm"):
        if not shutil.which(tool):
            pytest.skip(f"needs {tool} on PATH")
    cubin = tmp_path_factory.mktemp("cuda") / "launch.cubin"
    flags = ["-std=c++17", "-O3", "-arch=sm_90", "-cubin", f"-I{CSRC}"]
    subprocess.run(["nvcc", *flags, CSRC / "cuda/launch.cu", "-o", cubin], check=True)
    return subprocess.check_output(["cuobjdump", "--dump-sass", cubin], text=True)


def issued_in_column_loop(machine_code, kernel):
    """How often each opcode is issued in one pass of the loop. Code that a branch may skip counts too."""
    name = f"{kernel}ILi{NODES}ELi{COLUMNS}E"
    (code,) = (part for part in machine_code.split("Function : ") if name in part.partition("\n")[0])
    found = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?([\w.]+)([^;]*);", code)
    instructions = [(int(address, 16), opcode, operands) for address, opcode, operands in found]
    loops = [
        range(int(operands.split()[-1], 16), address + 1)
        for address, opcode, operands in instructions
        if opcode == "BRA"
    ]

    def products(loop):
        return sum(address in loop and opcode == "FFMA" for address, opcode, _ in instructions)

    per_pass = PRODUCTS // math.prod(PASSES[kernel])
    nest = sorted((loop for loop in loops if products(loop) == per_pass), key=len, reverse=True)
    passes = dict(zip(nest, PASSES[kernel], strict=True))
    issued = Counter()
    for address, opcode, _ in instructions:
        if address in nest[0]:
            issued[opcode] += math.prod(count for loop, count in passes.items() if address in loop)
    return issued


@pytest.mark.parametrize("kernel", PASSES)
def test_a_column_takes_under_600_instructions(machine_code, kernel):
    issued = issued_in_column_loop(machine_code, kernel)
    per_column = issued.total() / COLUMNS
    accesses = {opcode: count for opcode, count in issued.items() if re.match(r"(LD|ST)[GL]?(\.|$)", opcode)}
    print(f"\n{kernel}: {per_column:.0f} a column, {issued['FFMA'] // COLUMNS} of them products; {accesses}")
    assert issued["FFMA"] == PRODUCTS
    assert per_column < 600
    # Nothing is scalar, and no register has spilled to local memory.
    assert all(".128" in opcode and not opcode.startswith(("LDL", "STL")) for opcode in accesses)
