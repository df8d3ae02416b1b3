// The Python module. It takes addresses and sizes rather than tensors, so it does not link libtorch.
#include <pybind11/pybind11.h>

#include "cpu/variants.h"
#ifdef FG_HAS_CUDA
#include "cuda/launch.h"
#endif

namespace py = pybind11;

namespace faultgraph {
namespace {

template <typename T = float>
T* pointer(py::handle address) {
  return reinterpret_cast<T*>(address.cast<uintptr_t>());
}

// The fields come in the order of `Call` in models/ops/native.py.
Problem to_problem(const py::tuple& call) {
  Problem problem;
  problem.graphs = call[0].cast<int64_t>();
  problem.nodes = call[1].cast<int>();
  problem.features = call[2].cast<int64_t>();
  problem.k = call[3].cast<int>();
  problem.bandwidth = call[4].cast<double>();
  problem.order = call[5].cast<int>();
  problem.chebyshev = call[6].cast<bool>();
  problem.normalized = call[7].cast<bool>();
  problem.x = pointer(call[8]);
  problem.adjacency = pointer(call[9]);
  problem.scaled = pointer(call[10]);
  problem.basis = pointer(call[11]);
  problem.basis_gradient = pointer(call[12]);
  problem.x_gradient = pointer(call[13]);
  return problem;
}

}  // namespace
}  // namespace faultgraph

PYBIND11_MODULE(_kernel, module) {
  using namespace faultgraph;

  py::dict cpu_variants;
  for (const Variant& variant : runnable_variants()) {
    cpu_variants[variant.name] = py::cpp_function([run = variant.run](const py::tuple& call, int threads) {
      const Problem problem = to_problem(call);
      const py::gil_scoped_release release;
      run(problem, threads);
    });
  }
  module.attr("cpu_variants") = cpu_variants;

#ifdef FG_HAS_CUDA
  module.attr("has_cuda") = true;
  module.def("cuda_obstacle", cuda::obstacle);
  module.def("cuda_workspace_bytes", [](const py::tuple& call, int device) {
    return cuda::workspace_bytes(to_problem(call), device);
  });
  module.def("run_cuda", [](const py::tuple& call, int device, py::int_ stream, py::int_ workspace) {
    cuda::run(to_problem(call), device, pointer<void>(stream), pointer<void>(workspace));
  });
#else
  module.attr("has_cuda") = false;
#endif
}
