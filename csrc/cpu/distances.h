// Squared distances between the nodes of one graph, from direct differences.
#pragma once

#include "cpu/resources.h"
#include "cpu/simd.h"
#include "math/graph.h"

namespace faultgraph::FG_VARIANT {

class Distances {
 public:
  explicit Distances(const Problem& problem)
      : nodes_(problem.builds_graph() ? problem.nodes : 0),
        padded_nodes_(round_up(nodes_, 4)),
        // An odd number of cache lines per row spreads a column over all cache sets.
        stride_(round_up(nodes_, kLineFloats) | kLineFloats),
        chunk_(round_up(smaller<int64_t>(problem.features, kChunk), kLanes)),
        packed_(int64_t{padded_nodes_} * kPackedStride),
        squared_(int64_t{padded_nodes_} * stride_) {}

  // Returns the factor by which x was multiplied; if that is NaN, there are no distances.
  float compute(const Problem& graph, int threads) {
    const float factor = range_factor(accumulate(graph, 1.0f, threads));
    if (factor != 1 && factor == factor) accumulate(graph, factor, threads);
    return factor;
  }

  // Infinite on the diagonal, and readable up to a whole number of vectors.
  const float* row(int node) const { return squared_.data() + int64_t{node} * stride_; }

 private:
  static constexpr int kChunk = 512;
  static constexpr int kPackedStride = kChunk + kLineFloats;
  static constexpr int kPanel = 8;  // rows that stay in L1 while the others stream past
  static constexpr int kTileRows = kRegisters / 8;

  int32_t accumulate(const Problem& graph, float factor, int threads) {
    memset(squared_.data(), 0, sizeof(float) * padded_nodes_ * stride_);
    int32_t largest_bits = 0;
    for (int64_t begin = 0; begin < graph.features; begin += chunk_) {
      const int width = smaller<int64_t>(chunk_, graph.features - begin);
      largest_bits = larger(largest_bits, pack(graph.x + begin, graph.features, width, factor));
      const bool is_last = begin + width == graph.features;
      on_threads(threads, [&](int thread, int team) {
        for (int panel = thread * kPanel; panel < nodes_; panel += team * kPanel) {
          add_panel(panel, round_up(width, kLanes), is_last);
        }
      });
    }
    for (int node = 0; node < nodes_; ++node) *at(node, node) = INFINITY;
    return largest_bits;
  }

  // Rows of x are often 4 KiB apart, where they would all compete for one cache set.
  int32_t pack(const float* x, int64_t x_stride, int width, float factor) {
    IntVector largest{};
    for (int node = 0; node < nodes_; ++node) {
      const float* source = x + node * x_stride;
      float* target = packed(node);
      const auto put = [&](int column, Vector value) {
        const IntVector bits = (IntVector)value & kMagnitudeMask;
        largest = bits > largest ? bits : largest;
        store(target + column, value * factor);
      };
      int column = 0;
#pragma GCC unroll 4
      for (; column + kLanes <= width; column += kLanes) put(column, load(source + column));
      if (column < width) put(column, load_first(source + column, width - column));
    }
    for (int node = nodes_; node < padded_nodes_; ++node) memset(packed(node), 0, sizeof(float) * chunk_);
    int32_t bits = 0;
    for (int lane = 0; lane < kLanes; ++lane) bits = larger<int32_t>(bits, largest[lane]);
    return bits;
  }

  // The 4 x 4 blocks on and below the diagonal in one panel of columns.
  void add_panel(int panel, int width, bool is_last) {
    for (int row = panel; row < nodes_; row += 4) {
      for (int column = panel; column <= row && column < panel + kPanel; column += 4) {
        if (column == row) {
          add_diagonal_block(row, width);
          continue;
        }
        for (int top = row; top < smaller(row + 4, nodes_); top += kTileRows) add_tile(top, column, width);
        if (is_last) mirror_block(row, column);
      }
    }
  }

  FG_SHARED void add_tile(int row, int column, int width) {
    const float* left = packed(row);
    const float* right = packed(column);
    Vector sums[kTileRows][4] = {};
    for (int offset = 0; offset < width; offset += kLanes) {
      FG_UNROLL
      for (int j = 0; j < 4; ++j) {
        const Vector other = in_register(load(right + j * kPackedStride + offset));
        FG_UNROLL
        for (int i = 0; i < kTileRows; ++i) {
          const Vector difference = load(left + i * kPackedStride + offset) - other;
          sums[i][j] += difference * difference;
        }
      }
    }
    FG_UNROLL
    for (int i = 0; i < kTileRows; ++i) {
      add_quad(row + i, column, totals(sums[i][0], sums[i][1], sums[i][2], sums[i][3]));
    }
  }

  FG_SHARED void add_diagonal_block(int corner, int width) {
    const float* rows = packed(corner);
    Vector sums[4][4] = {};
    for (int offset = 0; offset < width; offset += kLanes) {
      FG_UNROLL
      for (int i = 1; i < 4; ++i) {
        FG_UNROLL
        for (int j = 0; j < i; ++j) {
          const Vector difference =
              load(rows + i * kPackedStride + offset) - load(rows + j * kPackedStride + offset);
          sums[i][j] += difference * difference;
        }
      }
    }
    const Quad a = totals(sums[1][0], sums[2][0], sums[3][0], sums[2][1]);
    const Quad b = totals(sums[3][1], sums[3][2], Vector{}, Vector{});
    add_quad(corner, corner, Quad{0, a[0], a[1], a[2]});
    add_quad(corner + 1, corner, Quad{a[0], 0, a[3], b[0]});
    add_quad(corner + 2, corner, Quad{a[1], a[3], 0, b[1]});
    add_quad(corner + 3, corner, Quad{a[2], b[0], b[1], 0});
  }

  FG_SHARED void mirror_block(int row, int column) {
    Quad block[4];
    FG_UNROLL
    for (int i = 0; i < 4; ++i) block[i] = load<Quad>(at(row + i, column));
    transpose(block);
    FG_UNROLL
    for (int i = 0; i < 4; ++i) store(at(column + i, row), block[i]);
  }

  FG_SHARED void add_quad(int row, int column, Quad part) {
    store(at(row, column), load<Quad>(at(row, column)) + part);
  }

  float* at(int row, int column) { return squared_.data() + int64_t{row} * stride_ + column; }
  float* packed(int node) { return packed_.data() + int64_t{node} * kPackedStride; }

  const int nodes_, padded_nodes_, stride_, chunk_;
  Buffer<float> packed_, squared_;
};

}  // namespace faultgraph::FG_VARIANT
