// The basis of a graph of up to 16 nodes, as one dense product with the matrices P_j(S).
//
// At this size S has few zeros to skip, and a product keeps more in registers than the recurrence does.
#pragma once

#include "cpu/resources.h"
#include "cpu/simd.h"
#include "math/eigenvalue.h"
#include "math/laplacian.h"
#include "math/polynomial.h"

namespace faultgraph::FG_VARIANT {

class SmallBasis {
 public:
  static constexpr int kMaxNodes = 16;

  explicit SmallBasis(const Problem& problem)
      : nodes_(problem.nodes),
        order_(problem.order),
        packed_rows_(nodes_ * (problem.is_backward() ? larger(order_, 1) : 1)),
        strip_(strip_width(problem.features)),
        polynomials_(int64_t{nodes_} * (order_ + 1) * kMaxNodes),
        coefficients_(int64_t{nodes_} * order_ * nodes_ + kLanes) {}

  void prepare(const Problem& graph) {
    memset(scaled_, 0, sizeof scaled_[0] * nodes_);
    if (graph.is_backward()) {
      for_each_cell([&](int i, int j) { scaled_[i][j] = graph.scaled[i * nodes_ + j]; });
    } else {
      scale_laplacian(graph);
      if (graph.scaled) for_each_cell([&](int i, int j) { graph.scaled[i * nodes_ + j] = scaled_[i][j]; });
    }
    form_polynomials(graph.chebyshev);
  }

  int64_t scratch_floats() const { return int64_t{strip_} * packed_rows_; }

  // Columns [begin, end) of the basis or, going backward, of the gradient of x.
  void apply(const Problem& graph, float* packed, int64_t begin, int64_t end) const {
    for (int64_t column = begin; column < end; column += strip_) {
      const int width = smaller<int64_t>(strip_, end - column);
      graph.is_backward() ? backward(graph, packed, column, width) : forward(graph, packed, column, width);
    }
  }

 private:
  static constexpr int kTileRows = kRegisters / 8, kTileVectors = 4;
  static constexpr int kStripFloats = 5120;  // the packed strip takes 20 KiB of the L1 cache
  static constexpr int kDoubleLanes = kLanes / 2;
  using Doubles = double __attribute__((vector_size(8 * kDoubleLanes)));

  struct VectorTeam : OneThread {
    using OneThread::sum;
    double sum(Doubles value) const {
      FG_UNROLL
      for (int half = kDoubleLanes / 2; half > 0; half /= 2) {
        FG_UNROLL
        for (int lane = 0; lane < half; ++lane) value[lane] += value[lane + half];
      }
      return value[0];
    }
  };

  struct Target {
    float* output;
    const float* addend;  // or null
  };

  // A few rows of coefficients, and where their products with the packed strip go.
  struct Product {
    const float* coefficients;
    int depth;
    const float* packed;
    const Target* targets;
  };

  int strip_width(int64_t features) const {
    const int tiles = larger(1, kStripFloats / (packed_rows_ * kTileVectors * kLanes));
    return smaller<int64_t>(tiles * kTileVectors * kLanes, round_up(features, kLanes));
  }

  template <typename Visit>
  FG_SHARED void for_each_cell(const Visit& visit) const {
    for (int i = 0; i < nodes_; ++i) {
      for (int j = 0; j < nodes_; ++j) visit(i, j);
    }
  }

  void scale_laplacian(const Problem& graph) {
    const int nodes = nodes_;
    for (int i = 0; i < nodes; ++i) {
      for (int j = 0; j <= i; ++j) {
        scaled_[i][j] = scaled_[j][i] =
            undirected_weight(graph.adjacency[i * nodes + j], graph.adjacency[j * nodes + i]);
      }
    }
    NodeTerms terms[kMaxNodes];
    for (int i = 0; i < nodes; ++i) {
      const float self_loop = scaled_[i][i];
      scaled_[i][i] = 0;
      double weight_to_others = 0;
      for (int j = 0; j < nodes; ++j) weight_to_others += scaled_[i][j];
      terms[i] = node_terms(weight_to_others, self_loop, graph.normalized);
    }
    alignas(64) double laplacian[kMaxNodes][kMaxNodes];
    memset(laplacian, 0, sizeof laplacian[0] * nodes);
    for_each_cell([&](int i, int j) {
      laplacian[i][j] = laplacian_entry(scaled_[i][j], terms[i].scale, terms[j].scale);
    });
    for (int i = 0; i < nodes; ++i) laplacian[i][i] = terms[i].diagonal;

    const auto multiply = [&](const Doubles* vector, const auto& take) {
      const double* components = reinterpret_cast<const double*>(vector);
      for (int part = 0; part * kDoubleLanes < nodes; ++part) {
        Doubles product{};
        for (int j = 0; j < nodes; ++j)
          product += components[j] * load<Doubles>(&laplacian[j][part * kDoubleLanes]);
        take(part, product);
      }
    };
    Doubles vectors[2 * kMaxNodes / kDoubleLanes];
    LanczosRow rows[max_lanczos_steps(kMaxNodes)];
    const double factor = spectrum_factor(largest_eigenvalue(VectorTeam{}, nodes, multiply, vectors, rows));
    for_each_cell([&](int i, int j) { scaled_[i][j] = scaled_entry(laplacian[i][j], factor); });
    for (int i = 0; i < nodes; ++i) scaled_[i][i] = scaled_diagonal(terms[i].diagonal, factor);
  }

  // Leaves row i of P_1 ... P_order side by side in `coefficients_`, for each i.
  void form_polynomials(bool chebyshev) {
    const int nodes = nodes_;
    const auto row = [&](int degree, int i) {
      return polynomials_.data() + (degree * nodes + i) * kMaxNodes;
    };
    memset(row(0, 0), 0, sizeof scaled_[0] * nodes);
    for (int i = 0; i < nodes; ++i) row(0, i)[i] = 1;
    if (order_ > 0) memcpy(row(1, 0), scaled_, sizeof scaled_[0] * nodes);
    for (int degree = 1; degree < order_; ++degree) {
      const Step step = coefficients(degree, chebyshev);
      for (int i = 0; i < nodes; ++i) {
        Vector sums[kMaxNodes / kLanes] = {};
        for (int j = 0; j < nodes; ++j) {
          FG_UNROLL
          for (int v = 0; v < kMaxNodes / kLanes; ++v)
            sums[v] += scaled_[i][j] * load(row(degree, j) + v * kLanes);
        }
        FG_UNROLL
        for (int v = 0; v < kMaxNodes / kLanes; ++v) {
          store(row(degree + 1, i) + v * kLanes,
                step.a * sums[v] - step.b * load(row(degree - 1, i) + v * kLanes));
        }
      }
    }
    float* next = coefficients_.data();
    for (int i = 0; i < nodes; ++i) {
      for (int degree = 1; degree <= order_; ++degree, next += nodes)
        copy_row(row(degree, i), next, nullptr, nodes);
    }
  }

  // Rows of x are often 4 KiB apart, where they would all compete for one cache set: hence the packing.
  void forward(const Problem& graph, float* packed, int64_t column, int width) const {
    float* basis = graph.basis + column;
    for (int i = 0; i < nodes_; ++i) {
      copy_row(graph.x + i * graph.features + column, packed + i * strip_, basis + i * graph.basis_stride(),
               width);
    }
    multiply(nodes_ * order_, nodes_, packed, width,
             [&](int row) { return Target{basis + (row + row / order_ + 1) * graph.features, nullptr}; });
  }

  // P_j(S) is symmetric, so the same coefficients serve, and P_0 = I makes g_0 an addend.
  void backward(const Problem& graph, float* packed, int64_t column, int width) const {
    const float* gradient = graph.basis_gradient + column;
    for (int i = 0; i < nodes_; ++i) {
      for (int degree = 1; degree <= order_; ++degree) {
        const float* source = gradient + i * graph.basis_stride() + degree * graph.features;
        prefetch_row(source, graph.basis_stride(), width);
        copy_row(source, packed + ((degree - 1) * nodes_ + i) * strip_, nullptr, width);
      }
    }
    multiply(nodes_, nodes_ * order_, packed, width, [&](int row) {
      return Target{graph.x_gradient + row * graph.features + column, gradient + row * graph.basis_stride()};
    });
  }

  // The coefficients, as [rows][depth], times the packed strip, [depth][strip_].
  template <typename TargetOf>
  void multiply(int rows, int depth, const float* packed, int width, const TargetOf& target_of) const {
    for (int first = 0, tiles = divide_up(rows, kTileRows); tiles > 0; --tiles) {
      const int count = divide_up(rows - first, tiles);
      Target targets[kTileRows];
      for (int i = 0; i < count; ++i) targets[i] = target_of(first + i);
      multiply_rows<kTileRows>(count, {coefficients_.data() + first * depth, depth, packed, targets}, width);
      first += count;
    }
  }

  template <int kRows>
  void multiply_rows(int count, const Product& product, int width) const {
    if constexpr (kRows > 1) {
      if (count < kRows) return multiply_rows<kRows - 1>(count, product, width);
    }
    int column = 0;
    for (; column + kTileVectors * kLanes <= width; column += kTileVectors * kLanes) {
      multiply_tile<kRows, kTileVectors>(product, column);
    }
    for (; column + kLanes <= width; column += kLanes) multiply_tile<kRows, 1>(product, column);
    if (column < width) multiply_tile<kRows, 1>(product, column, width - column);
  }

  // A lone vector may have only `lanes` real columns.
  template <int kRows, int kVectors>
  FG_SHARED void multiply_tile(const Product& product, int column, int lanes = kLanes) const {
    Vector sums[kRows][kVectors] = {};
    const float* source = product.packed + column;
    const int64_t depth = product.depth, stride = strip_;
#pragma GCC unroll 2
    for (const float *c = product.coefficients, *end = c + depth; c != end; ++c, source += stride) {
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vector values = in_register(load(source + v * kLanes));
        FG_UNROLL
        for (int i = 0; i < kRows; ++i) sums[i][v] += c[i * depth] * values;
      }
    }
    FG_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Target target = product.targets[i];
      if (target.addend) {
        FG_UNROLL
        for (int v = 0; v < kVectors; ++v)
          sums[i][v] += load_lanes(target.addend + column + v * kLanes, lanes);
      }
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) store_lanes(target.output + column + v * kLanes, sums[i][v], lanes);
    }
  }

  const int nodes_, order_, packed_rows_, strip_;
  alignas(64) float scaled_[kMaxNodes][kMaxNodes];
  Buffer<float> polynomials_, coefficients_;
};

}  // namespace faultgraph::FG_VARIANT
