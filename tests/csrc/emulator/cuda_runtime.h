// Stands in for the CUDA runtime, so that a host compiler builds csrc/cuda unchanged.
#pragma once

#include <string.h>

#include <cstdint>
#include <functional>

#define __global__
#define __device__
#define __shared__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __syncthreads() ::emulator::block_barrier(__FILE__, __LINE__)
#define __syncwarp() ::emulator::warp_barrier(__FILE__, __LINE__)

struct dim3 {
  dim3(unsigned x = 1, unsigned y = 1) : x(x), y(y) {}
  unsigned x, y;
};

struct alignas(16) float4 {
  float x, y, z, w;
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration };
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount, cudaDevAttrMaxSharedMemoryPerBlockOptin };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
using cudaStream_t = struct Stream*;
struct cudaFuncAttributes {};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

namespace emulator {

// From the environment: EMULATED_MULTIPROCESSORS, EMULATED_SHARED_BYTES.
int device_attribute(cudaDeviceAttr which);
cudaError_t allow_shared_bytes(const void* kernel, int bytes);
cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, const std::function<void()>& thread);

// EMULATOR_REMOVE_BARRIER=FILE:LINE turns that barrier into nothing.
void block_barrier(const char* file, int line);
void warp_barrier(const char* file, int line);

// Waits for the whole warp, and like the real thing orders no memory.
uint64_t exchange(unsigned mask, uint64_t value, int lane_xor);
unsigned vote(unsigned mask, bool value);

}  // namespace emulator

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int lane_xor) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = emulator::exchange(mask, bits, lane_xor);
  memcpy(&value, &bits, sizeof value);
  return value;
}

inline unsigned __ballot_sync(unsigned mask, bool value) { return emulator::vote(mask, value); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

inline const char* cudaGetErrorString(cudaError_t) { return "invalid launch configuration"; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int) {
  *value = emulator::device_attribute(which);
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, Kernel*) {
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute, int bytes) {
  return emulator::allow_shared_bytes(reinterpret_cast<const void*>(kernel), bytes);
}

template <typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Arguments...),
                               Arguments... arguments) {
  return emulator::launch(*config, reinterpret_cast<const void*>(kernel), [&] { kernel(arguments...); });
}
