// The nearest-neighbour graph of more than 32 nodes, in four launches.
#pragma once

#include "cuda/threads.cuh"
#include "math/graph.h"

namespace faultgraph::cuda {

constexpr int kTileNodes = 64;
constexpr int kTileFeatures = 32;

// Few graphs make too few tiles to fill the card, so the features are cut into `splits` as well.
struct KnnWorkspace {
  int splits;
  float* squared;         // [splits][graphs][nodes][nodes]; the selection adds them up in the first
  int32_t* largest_bits;  // these three: [graphs][nodes]
  uint64_t* last_key;     // of a node's k-th neighbour
  double* distance_sum;
};

__device__ inline float graph_range_factor(const KnnWorkspace& work, int64_t graph, int nodes) {
  int32_t bits = 0;
  for (int node = lane_index(); node < nodes; node += kWarp)
    bits = larger(bits, work.largest_bits[graph * nodes + node]);
  return range_factor(lane_max(bits));
}

__global__ void __launch_bounds__(kBlockThreads) magnitude_kernel(Problem problem, KnnWorkspace work) {
  const int64_t row = batch_row();
  if (row >= problem.graphs * problem.nodes) return;
  int32_t bits = 0;
#pragma unroll 8
  for (int64_t column = lane_index(); column < problem.features; column += kWarp) {
    bits = larger(bits, magnitude_bits(problem.x[row * problem.features + column]));
  }
  bits = lane_max(bits);
  if (lane_index() == 0) work.largest_bits[row] = bits;
}

FG_SHARED int tiles_per_graph(int nodes) {
  const int side = divide_up(nodes, kTileNodes);
  return side * (side + 1) / 2;
}

struct alignas(16) DistanceTiles {
  float rows[2][kTileNodes][kTileFeatures + 4];  // padded against bank conflicts

  __device__ float4 quad(int side, int row, int feature) const {
    return *reinterpret_cast<const float4*>(&rows[side][row][feature]);
  }
};

// A block takes one tile on or below the diagonal, and each of its 16 x 16 threads 4 x 4 pairs of nodes.
__global__ void __launch_bounds__(kBlockThreads, 2) distance_kernel(Problem problem, KnnWorkspace work) {
  auto& tiles = *reinterpret_cast<DistanceTiles*>(shared_memory);
  const int nodes = problem.nodes;
  const int64_t graph = blockIdx.x / tiles_per_graph(nodes);
  int tile_row = 0, tile_column = blockIdx.x % tiles_per_graph(nodes);
  while (tile_column > tile_row) tile_column -= ++tile_row;
  const int corner[2] = {tile_row * kTileNodes, tile_column * kTileNodes};
  const int down = thread_index() / 16, across = thread_index() % 16;
  const float factor = graph_range_factor(work, graph, nodes);
  const float* x = problem.graph(graph).x;

  float totals[4][4] = {};
  for (int64_t begin = int64_t{blockIdx.y} * kTileFeatures; begin < problem.features;
       begin += work.splits * kTileFeatures) {
    const int64_t column = begin + lane_index();
#pragma unroll
    for (int side = 0; side < 2; ++side) {
#pragma unroll
      for (int top = 0; top < kTileNodes; top += kBlockThreads / kWarp) {
        const int row = top + warp_index(), node = corner[side] + row;
        const bool is_inside = node < nodes && column < problem.features;
        tiles.rows[side][row][lane_index()] = is_inside ? x[node * problem.features + column] * factor : 0;
      }
    }
    __syncthreads();
    float sums[4][4] = {};  // short sums, added to long ones, keep the rounding error small
#pragma unroll 2
    for (int feature = 0; feature < kTileFeatures; feature += 4) {
#pragma unroll
      for (int pair = 0; pair < 16; ++pair) {
        const int i = pair / 4, j = pair % 4;
        sums[i][j] = add_squared_differences(sums[i][j], tiles.quad(0, down + 16 * i, feature),
                                             tiles.quad(1, across + 16 * j, feature));
      }
    }
#pragma unroll
    for (int pair = 0; pair < 16; ++pair) totals[pair / 4][pair % 4] += sums[pair / 4][pair % 4];
    __syncthreads();
  }

  float* squared = work.squared + (blockIdx.y * problem.graphs + graph) * problem.matrix_size();
#pragma unroll
  for (int pair = 0; pair < 16; ++pair) {
    const int64_t row = corner[0] + down + 16 * (pair / 4), column = corner[1] + across + 16 * (pair % 4);
    if (row >= nodes || column >= nodes) continue;
    squared[row * nodes + column] = totals[pair / 4][pair % 4];
    if (tile_row != tile_column) squared[column * nodes + row] = totals[pair / 4][pair % 4];
  }
}

// k times over, the warp finds the smallest key above the last.
__global__ void __launch_bounds__(kBlockThreads) selection_kernel(Problem problem, KnnWorkspace work) {
  const int nodes = problem.nodes;
  const int64_t row = batch_row();
  if (row >= problem.graphs * nodes) return;
  const int node = row % nodes;
  float* squared = work.squared + row * nodes;
  for (int other = lane_index(); other < nodes && work.splits > 1; other += kWarp) {
    float sum = 0;
    for (int split = 0; split < work.splits; ++split)
      sum += squared[split * problem.graphs * problem.matrix_size() + other];
    squared[other] = sum;
  }

  uint64_t last = 0;
  double distance_sum = 0;
  for (int rank = 0; rank < problem.k; ++rank) {
    uint64_t best = ~uint64_t{0};
    for (int other = lane_index(); other < nodes; other += kWarp) {
      const uint64_t key = neighbour_key(squared[other], other);
      if (other != node && (rank == 0 || key > last)) best = smaller(best, key);
    }
    last = lane_min(best);
    distance_sum += sqrtf(key_squared_distance(last));
  }
  if (lane_index() == 0) {
    work.last_key[row] = last;
    work.distance_sum[row] = distance_sum;
  }
}

__global__ void __launch_bounds__(kBlockThreads) weight_kernel(Problem problem, KnnWorkspace work) {
  const int nodes = problem.nodes;
  const int64_t row = batch_row();
  if (row >= problem.graphs * nodes) return;
  const int node = row % nodes;
  const int64_t first_row = row - node;
  const float factor = graph_range_factor(work, row / nodes, nodes);
  double distance_sum = 0;
  for (int other = lane_index(); other < nodes; other += kWarp)
    distance_sum += work.distance_sum[first_row + other];
  const double rate = gaussian_rate(problem, lane_sum(distance_sum), factor);

  for (int other = lane_index(); other < nodes; other += kWarp) {
    const float squared = work.squared[row * nodes + other];
    const bool is_edge = other != node && (neighbour_key(squared, other) <= work.last_key[row] ||
                                           neighbour_key(squared, node) <= work.last_key[first_row + other]);
    problem.adjacency[row * nodes + other] = factor != factor ? NAN
                                             : is_edge        ? gaussian_weight(squared, rate)
                                                              : 0.0f;
  }
}

}  // namespace faultgraph::cuda
