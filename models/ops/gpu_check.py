"""Whether the CUDA kernel may be used. It has not run on a GPU, so each process first checks its results."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from faultgraph.models import torch_private
from faultgraph.models.ops import _kernel, native, reference

# Copies of one graph, nodes, features and order. Together they launch every kernel in csrc/cuda.
SHAPES = (
    (1, 10, 1300, 3),
    (512, 5, 7, 2),
    (1, 19, 260, 2),
    (2, 13, 33, 3),
    (1, 32, 300, 2),
    (2, 21, 9, 1),
    (2, 21, 12, 5),
    (1, 33, 391, 2),
    (512, 34, 40, 2),
    (1, 130, 9, 2),
)
NEIGHBOURS, TOLERANCE = 3, 1e-4

_usable: dict[int, bool] = {}


@torch_private.assume_constant_result
def runs_on_gpu(index: int) -> bool:
    if index not in _usable:
        if _kernel.has_cuda and torch.cuda.is_current_stream_capturing():
            return False  # the check has to wait for the GPU, so this graph gets the reference
        # A new thread is outside the caller's autocast, tracing, transforms and operation counters.
        with ThreadPoolExecutor(1) as thread:
            problem = thread.submit(_problem, index).result()
        _usable[index] = not problem
        if problem:
            warnings.warn(f"The slower torch reference is used: faultgraph's kernel {problem}", stacklevel=2)
    return _usable[index]


def _problem(index: int) -> str | None:
    obstacle = _kernel.cuda_obstacle(index) if _kernel.has_cuda else "it was built without CUDA"
    if obstacle:
        return (
            f"cannot run on this GPU ({obstacle}). To get the kernel, put the nvcc of a CUDA toolkit that"
            " your driver supports on PATH, and in faultgraph's folder run:"
            " pip install . -Ccmake.define.FAULTGRAPH_CUDA=ON"
        )
    difference = first_difference(torch.device("cuda", index))
    return difference and f"failed its check on this GPU ({difference}). Please report this."


def first_difference(device: torch.device) -> str | None:
    """The first result of the kernel that is not the reference's in float64 on the CPU, if there is one."""
    for number, shape in enumerate(SHAPES):
        try:
            wrong = _wrong_results(device, *shape, chebyshev=number % 2 == 1, normalized=number % 3 == 1)
        except RuntimeError as error:
            wrong = [str(error).partition("\n")[0]]
        if wrong:
            return f"at {'x'.join(map(str, shape))}: {', '.join(wrong)}"
    return None


def _wrong_results(
    device: torch.device,
    copies: int,
    nodes: int,
    features: int,
    order: int,
    chebyshev: bool,
    normalized: bool,
) -> list[str]:
    def on_device(tensor: Tensor) -> Tensor:
        return tensor.detach().float().to(device).expand(copies, *tensor.shape[1:])

    # Small whole numbers have exact squared distances, so rounding cannot change a node's neighbours.
    generator = torch.Generator().manual_seed(0)
    numbers = torch.randint(
        -9, 10, (1, nodes, order + 2, features), generator=generator, device="cpu"
    ).double()
    x, gradient = numbers[:, :, 0].requires_grad_(), numbers[:, :, 1:]
    adjacency = reference.knn_graph(x, NEIGHBOURS)
    basis = reference.legendre_basis(
        adjacency, x, order, "chebyshev" if chebyshev else "legendre", normalized
    )

    options = order, chebyshev, normalized
    fused, built, scaled = native.expand(on_device(x), None, NEIGHBOURS, 0.0, *options)
    results = {
        "knn_legendre's adjacency": (built, adjacency),
        "knn_legendre's basis": (fused, basis),
        "knn_graph": (native.knn_graph(on_device(x), NEIGHBOURS, 0.0), adjacency),
        "legendre_basis": (native.expand(on_device(x), on_device(adjacency), 0, 0.0, *options)[0], basis),
        "the gradient": (
            native.expand_backward(scaled, on_device(gradient), chebyshev),
            *torch.autograd.grad(basis, x, gradient),
        ),
    }
    return [
        name
        for name, (found, expected) in results.items()
        if not (found - on_device(expected)).abs().max().item() <= TOLERANCE * expected.abs().max().item()
    ]
