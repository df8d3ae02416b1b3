// The basis of a larger graph, by the recurrence on compressed rows, a strip of columns at a time.
//
// Two terms of a strip stay in the cache, so x is read once and the basis is written once.
#pragma once

#include "cpu/scaled_laplacian.h"
#include "math/polynomial.h"

namespace faultgraph::FG_VARIANT {

// Rows of a two-dimensional array; `data` is null where there is none.
template <typename T>
struct Rows {
  T* data = nullptr;
  int64_t stride = 0;

  FG_SHARED void prefetch_after(int index, int width) const { prefetch_row(row(index), 2 * stride, width); }
  T* row(int index) const { return data ? data + index * stride : nullptr; }
  Rows from_column(int64_t column) const { return {data ? data + column : nullptr, stride}; }
};

class SparseBasis {
 public:
  explicit SparseBasis(const Problem& problem)
      : nodes_(problem.nodes), strip_(strip_width(problem)), matrix_(problem) {}

  void prepare(const Problem& graph) {
    graph.is_backward() ? matrix_.compress(graph.scaled) : matrix_.from_adjacency(graph);
  }

  int64_t scratch_floats() const { return 2 * int64_t{nodes_} * strip_; }

  // Columns [begin, end) of the basis or, going backward, of the gradient of x.
  void apply(const Problem& graph, float* scratch, int64_t begin, int64_t end) const {
    for (int64_t column = begin; column < end; column += strip_) {
      const int width = smaller<int64_t>(strip_, end - column);
      const auto term = [&](int done) { return scratch + done % 2 * int64_t{nodes_} * strip_; };
      const auto outputs = [&](int done) {
        return Rows<float>{term_output(graph, done), output_stride(graph)}.from_column(column);
      };
      const auto first = Rows<const float>{first_term(graph), first_term_stride(graph)}.from_column(column);
      for (int row = 0; row < nodes_; ++row) {
        first.prefetch_after(row, width), outputs(0).prefetch_after(row, width);
        copy_row(first.row(row), term(0) + row * strip_, outputs(0).row(row), width);
      }
      for (int done = 0; done < graph.order; ++done) {
        const auto addends =
            Rows<const float>{step_addend(graph, done), graph.basis_stride()}.from_column(column);
        advance({next_step(graph, done), term(done), term(done + 1), done + 1 < graph.order, addends,
                 outputs(done + 1)},
                width);
      }
    }
  }

 private:
  static constexpr int kStrip = 128;
  static constexpr int kBlock = 8;  // vectors summed at once: enough to hide the latency of an FMA

  struct Pass {
    Step step;
    const float* current;
    float* previous;  // which the new term replaces, if another step needs it
    bool keeps_result;
    Rows<const float> addends;
    Rows<float> outputs;
  };

  static int strip_width(const Problem& problem) {
    return smaller<int64_t>(kStrip, round_up(problem.features, kLanes));
  }

  void advance(const Pass pass, int width) const {
    for (int row = 0; row < nodes_; ++row) {
      pass.addends.prefetch_after(row, width), pass.outputs.prefetch_after(row, width);
      int column = 0;
      for (; column + kBlock * kLanes <= width; column += kBlock * kLanes)
        advance_block<kBlock>(pass, row, column);
      if (column == width) continue;
      if (column + 4 * kLanes <= width) advance_block<4>(pass, row, column), column += 4 * kLanes;
      if (column + 2 * kLanes <= width) advance_block<2>(pass, row, column), column += 2 * kLanes;
      if (column + kLanes <= width) advance_block<1>(pass, row, column), column += kLanes;
      if (column < width) advance_block<1>(pass, row, column, width - column);
    }
  }

  // kVectors vectors of one row of the new term; a lone vector may have only `lanes` real columns.
  template <int kVectors>
  FG_SHARED void advance_block(const Pass& pass, int row, int column, int lanes = kLanes) const {
    Vector sums[kVectors] = {};
    const int64_t stride = strip_;
    const Entry *entry = matrix_.begin(row), *end = matrix_.end(row);
    do {
      const float* source = pass.current + entry->column * stride + column;
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] += entry->value * load(source + v * kLanes);
    } while (++entry != end);

    float* previous = pass.previous + row * stride + column;
    FG_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] *= pass.step.a;
    if (pass.step.b != 0) {
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] -= pass.step.b * load(previous + v * kLanes);
    }
    if (const float* addend = pass.addends.row(row)) {
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] += load_lanes(addend + column + v * kLanes, lanes);
    }
    if (pass.keeps_result) {
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) store(previous + v * kLanes, sums[v]);
    }
    if (float* output = pass.outputs.row(row)) {
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) store_lanes(output + column + v * kLanes, sums[v], lanes);
    }
  }

  const int nodes_, strip_;
  ScaledLaplacian matrix_;
};

}  // namespace faultgraph::FG_VARIANT
