// S = 2 L / lambda_max - I  of one larger graph, as compressed rows.
#pragma once

#include "cpu/resources.h"
#include "cpu/simd.h"
#include "math/eigenvalue.h"
#include "math/laplacian.h"

namespace faultgraph::FG_VARIANT {

class ScaledLaplacian {
 public:
  explicit ScaledLaplacian(const Problem& problem)
      : nodes_(problem.has_polynomial() ? problem.nodes : 0),
        starts_(nodes_ + 1),
        entries_(int64_t{nodes_} * nodes_),
        terms_(nodes_),
        vectors_(2 * nodes_),
        lanczos_rows_(max_lanczos_steps(nodes_)) {}

  // A row's first entry is its diagonal, so no row is empty.
  const Entry* begin(int row) const { return entries_.data() + starts_.data()[row]; }
  const Entry* end(int row) const { return begin(row + 1); }

  void from_adjacency(const Problem& graph) {
    compress(graph.adjacency);
    if (!is_valid_and_symmetric(graph.adjacency)) compress_undirected(graph.adjacency);
    to_laplacian(graph.normalized);
    const double factor = spectrum_factor(lambda_max());
    for (int row = 0; row < nodes_; ++row) {
      first(row)->value = scaled_diagonal(terms_.data()[row].diagonal, factor);
      for (Entry* entry = first(row) + 1; entry != end(row); ++entry) {
        entry->value = scaled_entry(entry->value, factor);
      }
    }
    if (graph.scaled) write_dense(graph.scaled);
  }

  void compress(const float* matrix) {
    Entry* next = entries_.data();
    const int nodes = nodes_;
    for (int row = 0; row < nodes; ++row, matrix += nodes) {
      starts_.data()[row] = next - entries_.data();
      *next++ = {row, matrix[row]};
      for (int base = 0; base < nodes; base += 64) {
        uint64_t columns = nonzero_bits(matrix + base, smaller(64, nodes - base));
        if (row / 64 == base / 64) columns &= ~(uint64_t{1} << row % 64);
        for (; columns; columns &= columns - 1) {
          const int column = base + __builtin_ctzll(columns);
          *next++ = {column, matrix[column]};
        }
      }
    }
    starts_.data()[nodes] = next - entries_.data();
  }

 private:
  Entry* first(int row) { return entries_.data() + starts_.data()[row]; }

  static FG_SHARED uint64_t nonzero_bits(const float* values, int count) {
    uint64_t bits = 0;
    int offset = 0;
    for (; offset + kLanes <= count; offset += kLanes)
      bits |= lane_bits(load(values + offset) != 0) << offset;
    if (offset < count) bits |= lane_bits(load_first(values + offset, count - offset) != 0) << offset;
    return bits;
  }

  bool is_valid_and_symmetric(const float* adjacency) const {
    bool holds = true;
    for (int row = 0; row < nodes_; ++row) {
      for (const Entry* entry = begin(row); entry != end(row); ++entry) {
        const float mirrored = adjacency[int64_t{entry->column} * nodes_ + row];
        holds &= is_valid_weight(entry->value) & (entry->value == mirrored);
      }
    }
    return holds;
  }

  void compress_undirected(const float* adjacency) {
    const int64_t nodes = nodes_;
    const Buffer<float> undirected(nodes * nodes);
    for (int64_t i = 0; i < nodes; ++i) {
      for (int64_t j = 0; j < nodes; ++j) {
        undirected.data()[i * nodes + j] =
            undirected_weight(adjacency[i * nodes + j], adjacency[j * nodes + i]);
      }
    }
    compress(undirected.data());
  }

  // Turns the weights into L, whose diagonal goes to terms_.
  void to_laplacian(bool normalized) {
    NodeTerms* terms = terms_.data();

    for (int row = 0; row < nodes_; ++row) {
      double weight_to_others = 0;
      for (const Entry* entry = begin(row) + 1; entry != end(row); ++entry) weight_to_others += entry->value;
      terms[row] = node_terms(weight_to_others, begin(row)->value, normalized);
    }
    for (int row = 0; row < nodes_; ++row) {
      for (Entry* entry = first(row) + 1; entry != end(row); ++entry) {
        entry->value = laplacian_entry(entry->value, terms[row].scale, terms[entry->column].scale);
      }
    }
  }

  double lambda_max() {
    const auto multiply = [this](const double* vector, const auto& take) {
      for (int row = 0; row < nodes_; ++row) {
        double product = terms_.data()[row].diagonal * vector[row];
        for (const Entry* entry = begin(row) + 1; entry != end(row); ++entry) {
          product += entry->value * vector[entry->column];
        }
        take(row, product);
      }
    };
    return largest_eigenvalue(OneThread{}, nodes_, multiply, vectors_.data(), lanczos_rows_.data());
  }

  void write_dense(float* matrix) const {
    memset(matrix, 0, sizeof(float) * nodes_ * nodes_);
    for (int row = 0; row < nodes_; ++row, matrix += nodes_) {
      for (const Entry* entry = begin(row); entry != end(row); ++entry) matrix[entry->column] = entry->value;
    }
  }

  const int nodes_;
  Buffer<int32_t> starts_;
  Buffer<Entry> entries_;
  Buffer<NodeTerms> terms_;
  Buffer<double> vectors_;
  Buffer<LanczosRow> lanczos_rows_;
};

}  // namespace faultgraph::FG_VARIANT
