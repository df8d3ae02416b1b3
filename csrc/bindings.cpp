// The Python module. It knows a tensor only by its address, so it does not link libtorch.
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

template <typename T>
T from_python(py::handle value);

// The next field of a struct, whatever its type.
struct Field {
  py::handle value;
  template <typename T>
  operator T() const {
    return from_python<T>(value);
  }
};

template <typename Struct, size_t... kPlaces>
Struct from_fields(const py::tuple& fields, std::index_sequence<kPlaces...>) {
  return {Field{fields[kPlaces]}...};
}

template <typename Struct>
constexpr int kFields = 0;
template <>
constexpr int kFields<Matrix> = 4;
template <>
constexpr int kFields<Product> = 8;
template <>
constexpr int kFields<Norm> = 9;
template <>
constexpr int kFields<Pool> = 7;
template <>
constexpr int kFields<Attention> = 10;

// A pointer comes as a tensor or None, and a struct as a tuple of its fields.
template <typename T>
T from_python(py::handle value) {
  if constexpr (std::is_pointer_v<T>) {
    static const py::handle data_ptr = PyUnicode_InternFromString("data_ptr");
    return value.is_none() ? nullptr : pointer<std::remove_pointer_t<T>>(value.attr(data_ptr)());
  } else if constexpr (std::is_class_v<T>) {
    return from_fields<T>(value.cast<py::tuple>(), std::make_index_sequence<kFields<T>>());
  } else {
    return value.cast<T>();
  }
}

template <typename... Arguments>
py::cpp_function bind(void (*function)(Arguments...)) {
  return py::cpp_function([function](std::conditional_t<true, py::handle, Arguments>... values) {
    const std::tuple arguments{from_python<Arguments>(values)...};
    const py::gil_scoped_release release;
    std::apply(function, arguments);
  });
}

}  // namespace
}  // namespace faultgraph

PYBIND11_MODULE(_kernel, module) {
  using namespace faultgraph;
  using namespace py::literals;

  py::dict cpu_variants, dense;
  for (const Variant& variant : runnable_variants()) {
    cpu_variants[variant.name] = py::cpp_function([run = variant.run](const py::tuple& call, int threads) {
      const Problem problem = to_problem(call);
      const py::gil_scoped_release release;
      run(problem, threads);
    });
    const DenseKernels& all = variant.dense;
    dense[variant.name] =
        py::dict("multiply"_a = bind(all.multiply), "normalize"_a = bind(all.normalize),
                 "normalize_backward"_a = bind(all.normalize_backward), "pool"_a = bind(all.pool),
                 "pool_backward"_a = bind(all.pool_backward), "attend"_a = bind(all.attend),
                 "attend_backward"_a = bind(all.attend_backward), "centre"_a = bind(all.centre),
                 "magnitudes"_a = bind(all.magnitudes), "powers"_a = bind(all.powers));
  }
  module.attr("cpu_variants") = cpu_variants;
  module.attr("dense") = dense;
  module.attr("is_amd") = is_amd();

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
