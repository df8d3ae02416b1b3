// Products of dense matrices: blocks that fit the caches, and tiles that fit the registers.
// Each sum runs in one order, so a result depends on neither the threads nor the other rows.
#pragma once

#include <numeric>

#include "cpu/resources.h"
#include "cpu/simd.h"
#include "dense.h"

namespace faultgraph::FG_VARIANT {

constexpr int kTileRows = 6;
constexpr int kTileVectors = kRegisters / 8;
constexpr int kPanelColumns = kTileVectors * kLanes;
constexpr int kBlockDepth = 256;
constexpr int kBlockColumns = 256;

// Copies a corner of `source` to `panel`, whose rows are padded with zeros to whole vectors.
inline void pack_panel(const Matrix source, int rows, int columns, float* panel) {
  const int width = round_up(columns, kLanes);
  if (source.column_stride == 1) {
    for (int i = 0; i < rows; ++i) copy_row(source.at(i, 0).data, panel + i * width, nullptr, columns);
    return;
  }
  for (int i = 0; i < rows && columns < width; ++i) store(panel + (i + 1) * width - kLanes, Vector{});
  for (int j = 0; j < columns; j += 4) {
    const int count = smaller(4, columns - j);
    int i = 0;
    for (; source.row_stride == 1 && i + 4 <= rows; i += 4) {
      Quad quads[4];
      FG_UNROLL
      for (int n = 0; n < 4; ++n) quads[n] = n < count ? load<Quad>(source.at(i, j + n).data) : Quad{};
      transpose(quads);
      FG_UNROLL
      for (int n = 0; n < 4; ++n) store(panel + (i + n) * width + j, quads[n]);
    }
    for (; i < rows; ++i) {
      for (int n = 0; n < count; ++n) panel[i * width + j + n] = *source.at(i, j + n).data;
    }
  }
}

// A few rows of the left matrix times one panel of the right one.
struct Tile {
  Matrix left;
  const float* panel;
  float* result;
  int64_t result_stride;
  int rows, depth, columns;
  bool adds;
};

template <int kRows, int kVectors>
void multiply_tile(const Tile& tile) {
  if constexpr (kRows > 1) {
    if (tile.rows < kRows) return multiply_tile<kRows - 1, kVectors>(tile);
  }
  if constexpr (kVectors > 1) {
    if (tile.columns <= (kVectors - 1) * kLanes) return multiply_tile<kRows, kVectors - 1>(tile);
  }
  const auto [left, panel, result, result_stride, rows, depth, columns, adds] = tile;
  Vector sums[kRows][kVectors] = {};
#pragma GCC unroll 2
  for (int k = 0; k < depth; ++k) {
    Vector right[kVectors];
    FG_UNROLL
    for (int v = 0; v < kVectors; ++v) right[v] = in_register(load(panel + (k * kVectors + v) * kLanes));
    FG_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Vector factor = broadcast(*left.at(i, k).data);
      FG_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[i][v] += factor * right[v];
    }
  }
  FG_UNROLL
  for (int i = 0; i < kRows; ++i) {
    FG_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      float* target = result + i * result_stride + v * kLanes;
      const int count = v + 1 < kVectors ? kLanes : columns - v * kLanes;
      store_lanes(target, adds ? sums[i][v] + load_lanes(target, count) : sums[i][v], count);
    }
  }
}

// Rows [top, bottom) and columns [first, last) of one product of the batch.
inline void multiply_part(const Product& product, int64_t index, int64_t top, int64_t bottom, int64_t first,
                          int64_t last) {
  constexpr int kStripWidth = round_up(kTileRows, kLanes);
  static thread_local const Buffer<float> scratch(kBlockDepth * (kBlockColumns + kStripWidth));
  float* const panels = scratch.data();
  float* const strip = panels + kBlockDepth * kBlockColumns;
  const Matrix left = product.left.of_batch(index), right = product.right.of_batch(index);
  float* const result = product.result + index * product.rows * product.columns;

  for (int64_t column = first; column < last; column += kBlockColumns) {
    const int columns = smaller<int64_t>(kBlockColumns, last - column);
    for (int64_t k = 0; k < product.depth; k += kBlockDepth) {
      const int depth = smaller<int64_t>(kBlockDepth, product.depth - k);
      for (int j = 0; j < columns; j += kPanelColumns) {
        pack_panel(right.at(k, column + j), depth, smaller(kPanelColumns, columns - j), panels + j * depth);
      }
      for (int64_t row = top; row < bottom; row += kTileRows) {
        const int rows = smaller<int64_t>(kTileRows, bottom - row);
        Matrix factors = left.at(row, k);
        // The columns of a transposed matrix lie far apart, and would evict each other from the cache.
        if (left.column_stride > kLineFloats && columns > kPanelColumns) {
          pack_panel({factors.data, 0, left.column_stride, left.row_stride}, depth, rows, strip);
          factors = {strip, 0, 1, round_up(rows, kLanes)};
        }
        for (int j = 0; j < columns; j += kPanelColumns) {
          multiply_tile<kTileRows, kTileVectors>(
              {factors, panels + j * depth, result + row * product.columns + column + j, product.columns,
               rows, depth, smaller(kPanelColumns, columns - j), product.adds || k > 0});
        }
      }
    }
  }
}

// For a batch of one. Threads share out first the panels and then the rows.
inline void multiply_on_threads(const Product& product, int threads) {
  const int64_t panels = divide_up(product.columns, kPanelColumns);
  on_threads(threads, [&](int thread, int team) {
    const int across = std::gcd<int64_t>(team, product.columns % kPanelColumns ? 1 : panels);
    const auto row = [&](int part) { return share_begin(product.rows, part, team / across); };
    const auto column = [&](int part) { return share_begin(product.columns, part, across); };
    const int down = thread / across, right = thread % across;
    multiply_part(product, 0, row(down), row(down + 1), column(right), column(right + 1));
  });
}

}  // namespace faultgraph::FG_VARIANT
