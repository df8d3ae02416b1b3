// Graphs of up to 32 nodes: every stage in one launch, with the graph in shared memory.
//
// blockIdx.x is the graph. To fill the card at a small batch, the gridDim.y blocks of a graph each build
// it anew and then share out the columns of the basis.
#pragma once

#include "cuda/small_basis.cuh"
#include "cuda/threads.cuh"
#include "math/eigenvalue.h"
#include "math/graph.h"
#include "math/laplacian.h"

namespace faultgraph::cuda {

constexpr int kLargestSmallGraph = kWarp;

// The start of shared memory. A tile of x, [nodes][tile_width], follows it, and then the polynomials.
template <int kRows, int kColumns>
struct alignas(16) SmallGraph {
  float matrix[kRows][kRows];  // the weights, then L, then S
  float squared[kRows][kRows + 1];
  float picked[kRows][kRows + 1];  // the distance to a chosen neighbour, else -1
  double scales[kRows];
  double vectors[2 * kRows];
  LanczosRow lanczos_rows[max_lanczos_steps(kRows)];
  int32_t largest_bits[kBlockThreads / kWarp];

  __device__ float* tile() { return reinterpret_cast<float*>(this + 1); }

  // Fills `squared`, off its diagonal, for x * factor. Returns the largest magnitude_bits of x.
  __device__ int32_t measure_distances(const Problem& graph, int tile_width, float factor) {
    int32_t bits = 0;
    for (int64_t begin = 0; begin < graph.features; begin += tile_width) {
      const int width = static_cast<int>(smaller<int64_t>(tile_width, graph.features - begin));
      for (int column = thread_index() * kColumns; column < round_up(width, 4);
           column += thread_count() * kColumns) {
        Columns<kColumns> rows[kRows];
        load_rows(rows, graph.x + begin + column, graph.features, column < width ? graph.nodes : 0);
#pragma unroll
        for (int cell = 0; cell < kRows * kColumns; ++cell) {
          float& value = rows[cell / kColumns].values[cell % kColumns];
          bits = larger(bits, magnitude_bits(value));
          value *= factor;
        }
        store_rows(rows, tile() + column, tile_width, graph.nodes);
      }
      bits = lane_max(bits);
      if (lane_index() == 0) largest_bits[warp_index()] = bits;
      __syncthreads();
      for (int warp = 0; warp < warp_count(); ++warp) bits = larger(bits, largest_bits[warp]);
      add_tile_distances(graph.nodes, tile_width / 4, divide_up(width, 4), begin == 0);
      __syncthreads();
    }
    return bits;
  }

  // Warps take turns at a node and four earlier ones.
  __device__ void add_tile_distances(int nodes, int stride, int width, bool is_first) {
    const float4* rows = reinterpret_cast<const float4*>(tile());
    int turn = 0;
    for (int row = 1; row < nodes; ++row) {
      for (int first = 0; first < row; first += 4, turn = turn + 1 == warp_count() ? 0 : turn + 1) {
        if (turn != warp_index()) continue;
        float sums[4] = {};
        for (int column = lane_index(); column < width; column += kWarp) {
          const float4 own = rows[row * stride + column];
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            if (first + i < row)
              sums[i] = add_squared_differences(sums[i], own, rows[(first + i) * stride + column]);
          }
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const int other = first + i;
          if (other >= row) break;
          const float sum = lane_sum(sums[i]);
          if (lane_index() == 0)
            squared[other][row] = squared[row][other] = sum + (is_first ? 0 : squared[row][other]);
        }
      }
    }
  }

  // Fills `matrix` with the adjacency. Returns whether the tile now holds all of x, unscaled.
  __device__ bool build_graph(const Problem& graph, int tile_width) {
    const int nodes = graph.nodes;
    float factor = 1;
    for (int pass = 0; pass < 2; ++pass) {
      factor = range_factor(measure_distances(graph, tile_width, factor));
      if (factor == 1 || factor != factor) break;
    }

    for (int pair = thread_index(); pair < nodes * nodes; pair += thread_count()) {
      const int node = pair / nodes, other = pair % nodes;
      int rank = graph.k;
      if (other != node) {
        const uint64_t key = neighbour_key(squared[node][other], other);
        rank = 0;
        for (int rival = 0; rival < nodes; ++rival) {
          if (rival != node) rank += neighbour_key(squared[node][rival], rival) < key;
        }
      }
      picked[node][other] = rank < graph.k ? sqrtf(squared[node][other]) : -1.0f;
    }
    __syncthreads();

    double distance_sum = 0;
    for (int other = 0; other < nodes && lane_index() < nodes; ++other) {
      distance_sum += larger(picked[lane_index()][other], 0.0f);
    }
    const double rate = gaussian_rate(graph, lane_sum(distance_sum), factor);
    fill_matrix(nodes, [&](int row, int column) {
      const bool is_edge = picked[row][column] >= 0 || picked[column][row] >= 0;
      const float weight = factor != factor ? NAN
                           : is_edge        ? gaussian_weight(squared[row][column], rate)
                                            : 0.0f;
      if (blockIdx.y == 0) graph.adjacency[row * nodes + column] = weight;
      return weight;
    });
    return factor == 1 && graph.features <= tile_width;
  }

  template <typename Value>
  __device__ void fill_matrix(int nodes, const Value& value) {
    for (int cell = thread_index(); cell < kRows * kRows; cell += thread_count()) {
      const int row = cell / kRows, column = cell % kRows;
      if (row < nodes && column < nodes) matrix[row][column] = value(row, column);
    }
  }

  // Run by one warp, a lane per node. The matrix is symmetric, so a lane works down its own column,
  // which keeps clear of bank conflicts.
  __device__ void scale_laplacian(const Problem& graph) {
    const int nodes = graph.nodes, node = lane_index();
    const int rows = node < nodes ? nodes : 0;
    NodeTerms terms{};
    if (node < nodes) {
      double weight_to_others = 0;
      for (int row = 0; row < nodes; ++row) weight_to_others += row == node ? 0.0f : matrix[row][node];
      terms = node_terms(weight_to_others, matrix[node][node], graph.normalized);
      scales[node] = terms.scale;
    }
    __syncwarp();
    for (int row = 0; row < rows; ++row) {
      matrix[row][node] = row == node ? 0.0f : laplacian_entry(matrix[row][node], scales[row], terms.scale);
    }
    const auto multiply = [&](const double* vector, const auto& take) {
      if (node >= nodes) return;
      double product = terms.diagonal * vector[node];
      for (int row = 0; row < nodes; ++row) product += matrix[row][node] * vector[row];
      take(node, product);
    };
    const double factor =
        spectrum_factor(largest_eigenvalue(WarpTeam{}, nodes, multiply, vectors, lanczos_rows));
    for (int row = 0; row < rows; ++row) {
      const float value =
          row == node ? scaled_diagonal(terms.diagonal, factor) : scaled_entry(matrix[row][node], factor);
      matrix[row][node] = value;
      if (graph.scaled && blockIdx.y == 0) graph.scaled[row * nodes + node] = value;
    }
  }
};

template <int kRows, int kColumns>
__global__ void __launch_bounds__(kBlockThreads, kRows <= 10 ? 4 : 2)
    small_graph_kernel(Problem problem, int tile_width) {
  auto& shared = *reinterpret_cast<SmallGraph<kRows, kColumns>*>(shared_memory);
  const Problem graph = problem.graph(blockIdx.x);
  const int nodes = graph.nodes;

  bool x_is_in_tile = false;
  if (graph.builds_graph()) {
    x_is_in_tile = shared.build_graph(graph, tile_width);
  } else {
    shared.fill_matrix(nodes, [&](int row, int column) {
      return undirected_weight(graph.adjacency[row * nodes + column], graph.adjacency[column * nodes + row]);
    });
  }
  if (!graph.has_polynomial()) return;
  __syncthreads();
  if (warp_index() == 0) shared.scale_laplacian(graph);
  __syncthreads();

  auto* polynomials = reinterpret_cast<Polynomial<kRows>*>(shared.tile() + nodes * tile_width);
  form_polynomials(graph, polynomials, [&](int row, int column) { return shared.matrix[row][column]; });
  expand_columns<kRows, kColumns>(graph, polynomials, x_is_in_tile ? shared.tile() : graph.x,
                                  x_is_in_tile ? tile_width : graph.features);
}

}  // namespace faultgraph::cuda
