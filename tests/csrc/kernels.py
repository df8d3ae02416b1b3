"""One NumPy interface to every way of running the kernel."""

import os
import subprocess
import tempfile
from types import SimpleNamespace

import numpy as np
import torch

from faultgraph.models import ops
from faultgraph.models.ops import reference


class TorchKernel:
    """The public operators on one device."""

    def __init__(self, device="cpu"):
        self.device = device

    def knn_graph(self, x, k, bandwidth=None):
        return ops.knn_graph(torch.tensor(x, device=self.device), k, bandwidth).cpu().numpy()

    def expand(self, x, adjacency=None, k=0, bandwidth=None, gradient=None, **options):
        x = torch.tensor(x, device=self.device, requires_grad=gradient is not None)
        if k:
            basis, adjacency = self.knn_legendre(x, k, bandwidth=bandwidth, **options)
        else:
            adjacency = torch.tensor(adjacency, device=self.device)
            basis = self.legendre_basis(adjacency, x, **options)
        result = SimpleNamespace(basis=basis.detach().cpu().numpy(), adjacency=adjacency.cpu().numpy())
        if gradient is not None:
            basis.backward(torch.tensor(gradient, device=self.device))
            result.x_gradient = x.grad.cpu().numpy()
        return result

    knn_legendre = staticmethod(ops.knn_legendre)
    legendre_basis = staticmethod(ops.legendre_basis)


class ReferenceKernel(TorchKernel):
    """The torch reference, in float32."""

    legendre_basis = staticmethod(reference.legendre_basis)

    def knn_graph(self, x, k, bandwidth=None):
        return reference.knn_graph(torch.tensor(x), k, bandwidth).numpy()

    def knn_legendre(self, x, k, bandwidth, **options):
        adjacency = reference.knn_graph(x, k, bandwidth)
        return reference.legendre_basis(adjacency, x, **options), adjacency


class RunnerDiedError(AssertionError):
    pass


class RunnerKernel:
    """A build of runner.cpp in a process of its own."""

    ARRAYS = ("x", "adjacency", "scaled", "basis", "basis_gradient", "x_gradient")

    def __init__(self, command, **environment):
        self.log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        # LeakSanitizer needs ptrace, which containers often forbid.
        sanitizers = {"TSAN_OPTIONS": "halt_on_error=1", "ASAN_OPTIONS": "detect_leaks=0"}
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=os.environ | sanitizers | {"OMP_WAIT_POLICY": "passive"} | environment,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        self.log.close()

    def messages(self):
        self.log.seek(0)
        return self.log.read()

    def knn_graph(self, x, k, bandwidth=None):
        matrix = (*x.shape[:2], x.shape[1])
        return self._call([*x.shape, k, bandwidth or 0, 0, 0, 0], {"x": x}, {"adjacency": matrix})[
            "adjacency"
        ]

    def expand(
        self,
        x,
        adjacency=None,
        k=0,
        bandwidth=None,
        gradient=None,
        *,
        order,
        family="legendre",
        normalized=False,
    ):
        graphs, nodes, features = x.shape
        settings = [*x.shape, k, bandwidth or 0, order, family == "chebyshev", normalized]
        inputs = {"x": x} if k else {"x": x, "adjacency": adjacency}
        outputs = {"basis": (graphs, nodes, order + 1, features)}
        if k:
            outputs["adjacency"] = (graphs, nodes, nodes)
        if gradient is not None:
            outputs["scaled"] = (graphs, nodes, nodes)
        arrays = inputs | self._call(settings, inputs, outputs)
        if gradient is not None:
            settings[3] = 0
            inputs = {"scaled": arrays["scaled"], "basis_gradient": gradient}
            arrays |= self._call(settings, inputs, {"x_gradient": x.shape})
        return SimpleNamespace(**arrays)

    def _call(self, settings, inputs, output_shapes):
        outputs = {
            name: np.empty(output_shapes[name], np.float32) for name in self.ARRAYS if name in output_shapes
        }
        lengths = {name: array.size for name, array in inputs.items()}
        lengths |= {name: -array.size for name, array in outputs.items()}
        header = np.array([*settings, *(lengths.get(name, 0) for name in self.ARRAYS)], np.float64)
        self.process.stdin.write(header.tobytes())
        for name in self.ARRAYS:
            if name in inputs:
                self.process.stdin.write(inputs[name].astype(np.float32).tobytes())
        self.process.stdin.flush()
        for array in outputs.values():
            if self.process.stdout.readinto(array) != array.nbytes:
                self.process.wait()
                raise RunnerDiedError(self.messages()[-6000:])
        return outputs
