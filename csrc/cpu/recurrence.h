// The polynomial recurrence over one graph, a strip of columns at a time.
//
// Two terms of a strip stay in the cache, so x is read once and the basis is written once.
#pragma once

#include "cpu/scaled_laplacian.h"
#include "math/polynomial.h"

#ifndef STRIP
#define STRIP 2560
#endif
#ifndef AHEAD
#define AHEAD 1
#endif

namespace faultgraph::FG_VARIANT {

class Recurrence {
 public:
  explicit Recurrence(const Problem& problem)
      : nodes_(problem.has_polynomial() ? problem.nodes : 0),
        stride_(strip_width(problem)),
        terms_(2 * int64_t{nodes_} * stride_) {}

  // Columns [begin, end) of the basis or, going backward, of the gradient of x.
  void run(const Problem& graph, const ScaledLaplacian& matrix, int64_t begin, int64_t end) {
    for (int64_t column = begin; column < end; column += stride_) {
      const int width = smaller<int64_t>(stride_, end - column);
      const auto output = [&](int done) {
        return Rows<float>{term_output(graph, done), output_stride(graph), column};
      };
      start({first_term(graph), first_term_stride(graph), column}, output(0), width);
      for (int done = 0; done < graph.order; ++done) {
        advance(matrix, done, next_step(graph, done),
                {step_addend(graph, done), graph.basis_stride(), column}, output(done + 1), width);
      }
    }
  }

 private:
  static constexpr int kBlock = 8;  // vectors summed at once: enough to hide the latency of an FMA

  // Rows of an array outside the cache; `data` is null where a step has none.
  template <typename T>
  struct Rows {
    T* data;
    int64_t stride, first_column;
    T* row(int index) const { return data ? data + index * stride + first_column : nullptr; }
  };

  struct RowJob {
    const Entry *begin, *end;
    const float* current;
    float* previous;  // this row of it, which the new term replaces
    const float* addend;
    float* output;
  };

  static int strip_width(const Problem& problem) {
    const int blocks = larger(1, STRIP / (problem.nodes * kBlock * kLanes));
    return smaller<int64_t>(blocks * kBlock * kLanes, round_up(problem.features, kLanes));
  }

  void start(Rows<const float> input, Rows<float> output, int width) {
    for (int row = 0; row < nodes_; ++row) {
      const float* source = input.row(row);
      float* copy = output.row(row);
      float* target = term(0) + row * stride_;
      int column = 0;
#pragma GCC unroll 4
      for (; column + kLanes <= width; column += kLanes) {
        const Vector value = load(source + column);
        store(target + column, value);
        if (copy) store(copy + column, value);
      }
      if (column < width) {
        const Vector value = load_first(source + column, width - column);
        store(target + column, value);
        if (copy) store_first(copy + column, value, width - column);
      }
    }
  }

  void advance(const ScaledLaplacian& matrix, int steps_done, Step step, Rows<const float> addend,
               Rows<float> output, int width) {
    for (int row = 0; row < nodes_; ++row) {
      const RowJob job{matrix.begin(row), matrix.end(row),
                       term(steps_done),  term(steps_done + 1) + row * stride_,
                       addend.row(row),   output.row(row)};
      int column = 0;
      for (; column + kBlock * kLanes <= width; column += kBlock * kLanes) {
        if (AHEAD)
          for (int line = 0; line < kBlock * kLanes; line += kLineFloats) {
            if (job.output) __builtin_prefetch(job.output + AHEAD * output.stride + column + line, 1);
            if (job.addend) __builtin_prefetch(job.addend + AHEAD * addend.stride + column + line);
          }
        advance_block<kBlock>(job, step, column);
      }
      if (column + 4 * kLanes <= width) advance_block<4>(job, step, column), column += 4 * kLanes;
      if (column + 2 * kLanes <= width) advance_block<2>(job, step, column), column += 2 * kLanes;
      if (column + kLanes <= width) advance_block<1>(job, step, column), column += kLanes;
      if (column < width) advance_block<1>(job, step, column, width - column);
    }
  }

  // kVectors vectors of one row of the new term; a lone vector may have only `lanes` real columns.
  template <int kVectors>
  FG_SHARED void advance_block(const RowJob& job, Step step, int column, int lanes = kLanes) {
    Vector sums[kVectors] = {};
    const int64_t stride = stride_;
    const Entry* entry = job.begin;
    do {
      const float* source = job.current + entry->column * stride + column;
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] += entry->value * load(source + v * kLanes);
    } while (++entry != job.end);

    float* previous = job.previous + column;
    FG_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] *= step.a;
    if (step.b != 0) {
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] -= step.b * load(previous + v * kLanes);
    }
    if (job.addend) {
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const float* source = job.addend + column + v * kLanes;
        sums[v] += lanes == kLanes ? load(source) : load_first(source, lanes);
      }
    }
    FG_UNROLL
    for (int v = 0; v < kVectors; ++v) store(previous + v * kLanes, sums[v]);
    if (job.output) {
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        float* target = job.output + column + v * kLanes;
        lanes == kLanes ? store(target, sums[v]) : store_first(target, sums[v], lanes);
      }
    }
  }

  float* term(int steps_done) { return terms_.data() + steps_done % 2 * int64_t{nodes_} * stride_; }

  const int nodes_, stride_;
  Buffer<float> terms_;
};

}  // namespace faultgraph::FG_VARIANT
