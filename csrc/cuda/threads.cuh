// How the threads of a block work together. Sums follow a fixed tree, so results are reproducible.
#pragma once

#include <cuda_runtime.h>
#include <math.h>

#include "problem.h"

namespace faultgraph::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kBlockThreads = 256;
constexpr int kWideBlockThreads = 1024;

extern __shared__ __align__(16) unsigned char shared_memory[];

__device__ inline int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ inline int thread_count() { return static_cast<int>(blockDim.x); }
__device__ inline int lane_index() { return thread_index() % kWarp; }
__device__ inline int warp_index() { return thread_index() / kWarp; }
__device__ inline int warp_count() { return thread_count() / kWarp; }

// For kernels that give a warp to each row of each graph.
__device__ inline int64_t batch_row() { return int64_t{blockIdx.x} * warp_count() + warp_index(); }

// Over each aligned group of kGroup lanes; every lane of the warp must call it.
template <int kGroup = kWarp, typename T, typename Combine>
__device__ inline T lane_reduce(T value, Combine combine) {
#pragma unroll
  for (int distance = kGroup / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

template <int kGroup = kWarp, typename T>
__device__ inline T lane_sum(T value) {
  return lane_reduce<kGroup>(value, [](T a, T b) { return a + b; });
}

template <typename T>
__device__ inline T lane_max(T value) {
  return lane_reduce(value, [](T a, T b) { return larger(a, b); });
}

template <typename T>
__device__ inline T lane_min(T value) {
  return lane_reduce(value, [](T a, T b) { return smaller(a, b); });
}

// The two Teams of math/eigenvalue.h.
struct WarpTeam {
  __device__ int rank() const { return lane_index(); }
  __device__ int size() const { return kWarp; }
  __device__ void sync() const { __syncwarp(); }
  __device__ double sum(double value) const { return lane_sum(value); }
};

struct BlockTeam {
  double* warp_sums;  // in shared memory, one per warp

  __device__ int rank() const { return thread_index(); }
  __device__ int size() const { return thread_count(); }
  __device__ void sync() const { __syncthreads(); }
  __device__ double sum(double value) const {
    value = lane_sum(value);
    if (lane_index() == 0) warp_sums[warp_index()] = value;
    __syncthreads();
    double total = 0;
    for (int warp = 0; warp < warp_count(); ++warp) total += warp_sums[warp];
    __syncthreads();
    return total;
  }
};

// The values of one node in a few columns, which move as one vector.
template <int kColumns>
struct alignas(sizeof(float) * kColumns) Columns {
  float values[kColumns];

  __device__ void add_product(float weight, const Columns& other) {
#pragma unroll
    for (int i = 0; i < kColumns; ++i) values[i] += weight * other.values[i];
  }
};

__device__ inline float add_squared_differences(float sum, float4 a, float4 b) {
  const float differences[4] = {a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w};
#pragma unroll
  for (int i = 0; i < 4; ++i) sum = fmaf(differences[i], differences[i], sum);
  return sum;
}

}  // namespace faultgraph::cuda
