// Runs a CUDA block on the CPU, with a fibre for each of its threads.
//
// ThreadSanitizer is told that every fibre is a thread, and that only barriers order them. It therefore
// reports a missing barrier whatever order the fibres ran in. This file itself is built without
// sanitizers, so that its bookkeeping orders nothing. Blocks run one after another; EMULATOR_REVERSE
// turns the order of blocks and threads around, which exposes any dependence between them.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#include <map>

#include "cuda_runtime.h"

#define OPTIONAL extern "C" __attribute__((weak))
OPTIONAL void* __tsan_get_current_fiber();
OPTIONAL void* __tsan_create_fiber(unsigned flags);
OPTIONAL void __tsan_switch_to_fiber(void* fiber, unsigned flags);
OPTIONAL void __tsan_acquire(void* address);
OPTIONAL void __tsan_release(void* address);
OPTIONAL void __asan_poison_memory_region(const volatile void* address, size_t size);
OPTIONAL void __asan_unpoison_memory_region(const volatile void* address, size_t size);

dim3 threadIdx, blockIdx, blockDim, gridDim;

constexpr size_t kSharedCapacity = 256 << 10;
namespace faultgraph::cuda {
alignas(16) unsigned char shared_memory[kSharedCapacity];
}

namespace emulator {
namespace {

constexpr int kWarp = 32, kMaxThreads = 1024, kStackBytes = 64 << 10;
constexpr unsigned kWithoutSynchronising = 1;

enum class State { kAtWarpStep, kAtBlockBarrier, kDone };

struct Fibre {
  ucontext_t context;
  void* sanitizer_fibre;
  State state;
  int line;  // of the barrier at which it waits; 0 for a shuffle
  // Two sets take turns, since a thread may reach its next meeting while others still leave the last.
  unsigned warp_turn, block_turn;
  uint64_t offered[2];
};

Fibre fibres[kMaxThreads], scheduler;
alignas(64) char stacks[kMaxThreads][kStackBytes];
char launch_clock, finish_clock, block_clocks[2], warp_clocks[kMaxThreads / kWarp][2];
const std::function<void()>* thread_body;
std::map<const void*, size_t> shared_allowances;
const char* const removed_barrier = getenv("EMULATOR_REMOVE_BARRIER");
const bool reverse = getenv("EMULATOR_REVERSE");

[[noreturn]] void fail(const char* why) {
  fprintf(stderr, "emulator: %s\n", why);
  _Exit(1);
}

void release(char& clock) {
  if (__tsan_release) __tsan_release(&clock);
}

void acquire(char& clock) {
  if (__tsan_acquire) __tsan_acquire(&clock);
}

unsigned in_order(unsigned index, unsigned count) { return reverse ? count - 1 - index : index; }

void switch_fibre(Fibre& from, Fibre& to) {
  // libc's own: AddressSanitizer's wrapper would wipe the guards on the stack at every switch.
  static const auto swap =
      reinterpret_cast<decltype(&swapcontext)>(dlsym(dlopen("libc.so.6", RTLD_NOW), "swapcontext"));
  if (__tsan_switch_to_fiber) __tsan_switch_to_fiber(to.sanitizer_fibre, kWithoutSynchronising);
  swap(&from.context, &to.context);
}

Fibre& self() { return fibres[threadIdx.x]; }

void wait_as(State state, int line) {
  self().state = state;
  self().line = line;
  switch_fibre(self(), scheduler);
}

void fibre_main() {
  for (;;) {
    acquire(launch_clock);
    (*thread_body)();
    release(finish_clock);
    wait_as(State::kDone, 0);
  }
}

void prepare(int thread) {
  Fibre& fibre = fibres[thread];
  if (!fibre.context.uc_stack.ss_sp) {
    getcontext(&fibre.context);
    fibre.context.uc_stack = {stacks[thread], 0, kStackBytes};
    makecontext(&fibre.context, fibre_main, 0);
    if (__tsan_create_fiber) fibre.sanitizer_fibre = __tsan_create_fiber(0);
  }
  fibre.warp_turn = fibre.block_turn = 0;
}

// Stricter than the hardware: all threads must wait at one place, and none may have left.
void require_agreement(int first, int count, const char* complaint) {
  for (int i = first; i < first + count; ++i) {
    if (fibres[i].state != fibres[first].state || fibres[i].line != fibres[first].line) fail(complaint);
  }
}

// Runs a warp as far ahead of the others as it can get.
void run_warp(int first) {
  do {
    for (int lane = 0; lane < kWarp; ++lane) {
      threadIdx.x = first + in_order(lane, kWarp);
      switch_fibre(scheduler, self());
    }
    require_agreement(first, kWarp, "the lanes of a warp wait at different places");
  } while (fibres[first].state == State::kAtWarpStep);
}

void run_block(size_t shared_bytes) {
  using faultgraph::cuda::shared_memory;
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(shared_memory, shared_bytes);
  memset(shared_memory, 0xff, shared_bytes);  // NaN, so that reading what nobody wrote shows
  if (__asan_poison_memory_region)
    __asan_poison_memory_region(shared_memory + shared_bytes, kSharedCapacity - shared_bytes);

  const unsigned warps = blockDim.x / kWarp;
  for (unsigned thread = 0; thread < blockDim.x; ++thread) prepare(thread);
  release(launch_clock);
  do {
    for (unsigned warp = 0; warp < warps; ++warp) run_warp(in_order(warp, warps) * kWarp);
    require_agreement(0, blockDim.x, "the warps of a block wait at different places");
  } while (fibres[0].state != State::kDone);
  acquire(finish_clock);
}

bool is_removed(const char* file, int line) {
  const char* colon = removed_barrier ? strrchr(removed_barrier, ':') : nullptr;
  return colon && atoi(colon + 1) == line && strncmp(removed_barrier, file, colon - removed_barrier) == 0;
}

// Offers a value and waits for the warp. Returns the set in which the offers lie.
unsigned meet_warp(unsigned mask, uint64_t value) {
  if (mask != 0xffffffffu) fail("only whole warps can shuffle here");
  const unsigned turn = self().warp_turn++ % 2;
  self().offered[turn] = value;
  wait_as(State::kAtWarpStep, 0);
  return turn;
}

}  // namespace

int device_attribute(cudaDeviceAttr which) {
  const bool is_count = which == cudaDevAttrMultiProcessorCount;
  const char* value = getenv(is_count ? "EMULATED_MULTIPROCESSORS" : "EMULATED_SHARED_BYTES");
  return value ? atoi(value) : is_count ? 2 : 64 << 10;
}

cudaError_t allow_shared_bytes(const void* kernel, int bytes) {
  if (bytes > device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)) return cudaErrorInvalidConfiguration;
  shared_allowances[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   const std::function<void()>& thread) {
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  const size_t allowance = shared_allowances.try_emplace(kernel, 48 << 10).first->second;
  if (gridDim.x == 0 || gridDim.y == 0 || gridDim.y > 65535 || blockDim.x == 0 || blockDim.x % kWarp != 0 ||
      blockDim.x > kMaxThreads || config.dynamicSmemBytes > allowance) {
    return cudaErrorInvalidConfiguration;
  }
  Dl_info symbol;
  fprintf(stderr, "launch %s %u %u %u\n", dladdr(kernel, &symbol) ? symbol.dli_sname : "?", gridDim.x,
          gridDim.y, blockDim.x);
  if (getenv("EMULATOR_ONLY_LIST")) return cudaSuccess;

  if (__tsan_get_current_fiber) scheduler.sanitizer_fibre = __tsan_get_current_fiber();
  thread_body = &thread;
  for (unsigned block = 0; block < gridDim.x * gridDim.y; ++block) {
    const unsigned index = in_order(block, gridDim.x * gridDim.y);
    blockIdx = dim3(index % gridDim.x, index / gridDim.x);
    run_block(config.dynamicSmemBytes);
  }
  return cudaSuccess;
}

void block_barrier(const char* file, int line) {
  if (is_removed(file, line)) return;
  char& clock = block_clocks[self().block_turn++ % 2];
  release(clock);
  wait_as(State::kAtBlockBarrier, line);
  acquire(clock);
}

void warp_barrier(const char* file, int line) {
  if (is_removed(file, line)) return;
  char& clock = warp_clocks[threadIdx.x / kWarp][self().warp_turn++ % 2];
  release(clock);
  wait_as(State::kAtWarpStep, line);
  acquire(clock);
}

uint64_t exchange(unsigned mask, uint64_t value, int lane_xor) {
  const unsigned turn = meet_warp(mask, value);
  return fibres[threadIdx.x ^ lane_xor].offered[turn];
}

unsigned vote(unsigned mask, bool value) {
  const unsigned turn = meet_warp(mask, value);
  unsigned votes = 0;
  for (int lane = 0; lane < kWarp; ++lane)
    votes |= fibres[threadIdx.x / kWarp * kWarp + lane].offered[turn] << lane;
  return votes;
}

}  // namespace emulator
