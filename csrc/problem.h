// One call of the kernel, as both devices receive it. Python has checked every size.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define FG_SHARED __host__ __device__ __forceinline__
#else
#define FG_SHARED inline __attribute__((always_inline))
#endif

namespace faultgraph {

// The stages that run follow from what is set: k > 0 builds the graph, `basis` expands x over it,
// and `x_gradient` runs the backward pass instead. All arrays are contiguous.
struct Problem {
  int64_t graphs = 0;
  int nodes = 0;
  int64_t features = 0;

  int k = 0;
  double bandwidth = 0;  // 0 asks for the mean neighbour distance
  int order = 0;
  bool chebyshev = false;
  bool normalized = false;

  const float* x = nullptr;    // [graphs, nodes, features]
  float* adjacency = nullptr;  // [graphs, nodes, nodes]: written if k > 0, else only read
  float* scaled = nullptr;     // [graphs, nodes, nodes]: S, an optional output that the backward pass reads
  float* basis = nullptr;      // [graphs, nodes, order + 1, features]

  const float* basis_gradient = nullptr;
  float* x_gradient = nullptr;

  FG_SHARED bool builds_graph() const { return k > 0; }
  FG_SHARED bool is_backward() const { return x_gradient != nullptr; }
  FG_SHARED bool has_polynomial() const { return basis != nullptr || is_backward(); }

  FG_SHARED int64_t matrix_size() const { return int64_t{nodes} * nodes; }
  FG_SHARED int64_t signal_size() const { return nodes * features; }
  FG_SHARED int64_t basis_stride() const { return (order + 1) * features; }

  // The same problem cut down to one graph.
  FG_SHARED Problem graph(int64_t index) const {
    Problem one = *this;
    one.graphs = 1;
    if (x) one.x += index * signal_size();
    if (adjacency) one.adjacency += index * matrix_size();
    if (scaled) one.scaled += index * matrix_size();
    if (basis) one.basis += index * nodes * basis_stride();
    if (basis_gradient) one.basis_gradient += index * nodes * basis_stride();
    if (x_gradient) one.x_gradient += index * signal_size();
    return one;
  }
};

template <typename T>
FG_SHARED constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
FG_SHARED constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

template <typename T>
FG_SHARED constexpr T divide_up(T value, int64_t step) {
  return static_cast<T>((value + step - 1) / step);
}

template <typename T>
FG_SHARED constexpr T round_up(T value, int64_t step) {
  return static_cast<T>(divide_up(value, step) * step);
}

}  // namespace faultgraph
