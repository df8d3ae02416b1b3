"""The operators under torch.compile and export."""

import pytest
import torch

from faultgraph.models.errors import ModelError
from faultgraph.models.ops import knn_graph, knn_legendre, legendre_basis, library

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU, and torch sees none")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def x(request):
    return torch.randn(2, 6, 5, generator=torch.Generator().manual_seed(0)).to(request.param).requires_grad_()


class AllOperators(torch.nn.Module):
    def forward(self, x):
        basis, adjacency = knn_legendre(x, k=2, order=3, family="chebyshev")
        return basis + legendre_basis(
            adjacency + knn_graph(x, k=3, bandwidth=2.0), x, order=3, normalized=True
        )


def test_opcheck(x):
    adjacency = knn_graph(x, 2)
    basis, scaled = library.legendre_basis(x, adjacency, 2, False, False)
    for operator, arguments in (
        (library.knn_graph, (x, 2, 0.0)),
        (library.legendre_basis, (x, adjacency, 2, True, True)),
        (library.knn_legendre, (x, 2, 1.5, 3, False, False)),
        (library.basis_backward, (scaled, basis.detach().requires_grad_(), False)),
    ):
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_the_registered_operators_check_what_the_kernel_trusts(x):
    with pytest.raises(ModelError, match="float32"):
        library.knn_graph(x.half(), 2, 0.0)
    with pytest.raises(ModelError, match="k=6"):
        library.knn_legendre(x, 6, 0.0, 2, False, False)
    with pytest.raises(ModelError, match="shape"):
        library.legendre_basis(x, x, 2, False, False)


def test_compile_takes_the_kernel_into_one_graph(x):
    called = set()

    def recording_backend(graph, inputs):
        called.update(str(node.target) for node in graph.graph.nodes)
        return torch._dynamo.lookup_backend("inductor")(graph, inputs)

    model = AllOperators()
    found = torch.compile(model, fullgraph=True, backend=recording_backend)(x)
    expected = model(x)
    assert {
        f"faultgraph.{name}.default" for name in ("knn_graph", "legendre_basis", "knn_legendre")
    } <= called
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(result, x, expected) for result in (found, expected)))


def test_compile_with_changing_sizes(x):
    compiled = torch.compile(AllOperators(), fullgraph=True, dynamic=True, backend="aot_eager")
    for batch in (x.detach(), torch.randn(3, 40, 9, device=x.device)):
        torch.testing.assert_close(compiled(batch), AllOperators()(batch))


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_export_to_onnx_takes_the_reference():
    pytest.importorskip("onnxscript")
    pytest.importorskip("onnxruntime")

    class Fused(torch.nn.Module):
        def forward(self, x):
            return knn_legendre(x, k=2, order=3)

    x = torch.randn(3, 6, 5, generator=torch.Generator().manual_seed(0))
    x[0, 1:4] = x[0, 0]
    program = torch.onnx.export(
        Fused().eval(), (x[:2],), dynamic_shapes=[{0: "graphs"}], dynamo=True, verbose=False
    )
    torch.testing.assert_close(tuple(program(x)), Fused()(x))
