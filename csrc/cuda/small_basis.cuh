// The basis of a graph of up to 32 nodes, as dense products with the matrices P_j(S).
//
// A block forms the matrices once in shared memory. A thread then holds kColumns adjacent columns of all
// kRows nodes in registers, so that each matrix entry that it reads serves kColumns products, and each
// access to device memory is one vector. tests/benchmarks/test_cuda_instructions.py counts the result.
#pragma once

#include "cuda/threads.cuh"
#include "math/polynomial.h"

namespace faultgraph::cuda {

// These walk a pointer: row * stride would be hoisted out of the outer loops, into two registers a row.
template <int kRows, int kColumns>
__device__ inline void load_rows(Columns<kColumns> (&values)[kRows], const float* source, int64_t stride,
                                 int rows) {
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    values[row] = {};
    if (row < rows) values[row] = *reinterpret_cast<const Columns<kColumns>*>(source), source += stride;
  }
}

template <int kRows, int kColumns>
__device__ inline void store_rows(const Columns<kColumns> (&values)[kRows], float* target, int64_t stride,
                                  int rows) {
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    if (row < rows) *reinterpret_cast<Columns<kColumns>*>(target) = values[row], target += stride;
  }
}

// One P_j(S), zero outside the graph. Its rows are read 16 bytes at a time.
template <int kRows>
struct Polynomial {
  struct alignas(16) Row {
    float values[kRows];
  };
  Row rows[kRows];
};

// Fills `polynomials` with P_1 ... P_order, from scaled(row, column) = S.
template <int kRows, typename Scaled>
__device__ void form_polynomials(const Problem& graph, Polynomial<kRows>* polynomials, const Scaled& scaled) {
  const auto entry = [&](int degree, int row, int column) -> float& {
    return polynomials[degree - 1].rows[row].values[column];
  };
  for (int degree = 0; degree < graph.order; ++degree) {
    const Step step = coefficients(degree, graph.chebyshev);
    const auto next = [&](int row, int column) {
      if (degree == 0) return scaled(row, column);
      float sum = 0;
      for (int i = 0; i < graph.nodes; ++i) sum += entry(1, row, i) * entry(degree, i, column);
      return step.a * sum - step.b * (degree == 1 ? row == column : entry(degree - 1, row, column));
    };
    for (int cell = thread_index(); cell < kRows * kRows; cell += thread_count()) {
      const int row = cell / kRows, column = cell % kRows;
      entry(degree + 1, row, column) = row < graph.nodes && column < graph.nodes ? next(row, column) : 0.0f;
    }
    __syncthreads();
  }
}

// Calls visit(first column) for this thread's columns. The gridDim.y blocks of a graph take turns, a warp
// at a time, so that all of them have work even if there are fewer columns than threads.
template <int kColumns, typename Visit>
__device__ inline void for_own_columns(int64_t features, const Visit& visit) {
  const int warp = warp_index() * gridDim.y + blockIdx.y;
  const int round = gridDim.y * thread_count() * kColumns;
#pragma unroll 1
  for (int64_t column = (warp * kWarp + lane_index()) * kColumns; column < features; column += round) {
    visit(column);
  }
}

// Writes the basis of x, whose rows are `stride` apart.
template <int kRows, int kColumns>
__device__ void expand_columns(const Problem& graph, const Polynomial<kRows>* polynomials, const float* x,
                               int64_t stride) {
  for_own_columns<kColumns>(graph.features, [&](int64_t column) {
    Columns<kColumns> values[kRows];
    load_rows(values, x + column, stride, graph.nodes);
    float* target = graph.basis + column;
    store_rows(values, target, graph.basis_stride(), graph.nodes);
#pragma unroll 1
    for (int row = 0; row < graph.nodes; ++row, target += graph.features) {
#pragma unroll 1
      for (int degree = 1; degree <= graph.order; ++degree) {
        target += graph.features;
        const auto weights = polynomials[degree - 1].rows[row];
        Columns<kColumns> sum{};
#pragma unroll
        for (int i = 0; i < kRows; ++i) sum.add_product(weights.values[i], values[i]);
        *reinterpret_cast<Columns<kColumns>*>(target) = sum;
      }
    }
  });
}

// The gradient of x, g_0 + sum_j P_j(S)^T g_j. blockIdx.x is the graph.
template <int kRows, int kColumns>
__global__ void __launch_bounds__(kBlockThreads, 2) small_gradient_kernel(Problem problem) {
  // Rows of g that are loaded together, to hide the wait for memory.
  constexpr int kBatch = kRows % 5 == 0 ? 5 : 4;
  static_assert(kRows % kBatch == 0);
  const Problem graph = problem.graph(blockIdx.x);
  const int64_t stride = graph.basis_stride();
  auto* polynomials = reinterpret_cast<Polynomial<kRows>*>(shared_memory);
  form_polynomials(graph, polynomials,
                   [&](int row, int column) { return graph.scaled[row * graph.nodes + column]; });

  for_own_columns<kColumns>(graph.features, [&](int64_t column) {
    Columns<kColumns> sums[kRows];
    load_rows(sums, graph.basis_gradient + column, stride, graph.nodes);
#pragma unroll 1
    for (int degree = 1; degree <= graph.order; ++degree) {
      const float* source = graph.basis_gradient + degree * graph.features + column;
#pragma unroll 1
      for (int first = 0; first < graph.nodes; first += kBatch, source += kBatch * stride) {
        Columns<kColumns> values[kBatch];
        load_rows(values, source, stride, graph.nodes - first);
#pragma unroll
        for (int row = 0; row < kBatch; ++row) {
          const auto weights = polynomials[degree - 1].rows[first + row];
#pragma unroll
          for (int i = 0; i < kRows; ++i) sums[i].add_product(weights.values[i], values[row]);
        }
      }
    }
    store_rows(sums, graph.x_gradient + column, graph.features, graph.nodes);
  });
}

}  // namespace faultgraph::cuda
