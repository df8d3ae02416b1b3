// Scratch memory and threads.
#pragma once

#include <cstdint>
#include <new>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "cpu/simd.h"
#include "problem.h"

namespace faultgraph::FG_VARIANT {

// Uninitialised and aligned to a cache line. Pages that are never touched cost nothing.
template <typename T>
class Buffer {
 public:
  // Plain new with slack: the aligned form is several times slower in glibc.
  explicit Buffer(int64_t count) : block_(count > 0 ? new char[count * sizeof(T) + 63] : nullptr) {}
  ~Buffer() { delete[] block_; }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  T* data() const { return reinterpret_cast<T*>((reinterpret_cast<uintptr_t>(block_) + 63) / 64 * 64); }

 private:
  char* block_;
};

// In multiply-adds: less than this does not repay waking a thread.
constexpr double kWorkPerThread = 2e5;

inline int useful_threads(double work, int threads) {
  return static_cast<int>(larger(1.0, smaller<double>(work / kWorkPerThread, threads)));
}

// Calls work(thread, threads) on each of up to `threads` threads of torch's OpenMP pool.
template <typename Work>
void on_threads([[maybe_unused]] int threads, const Work& work) {
#ifdef _OPENMP
  if (threads > 1) {
    bool out_of_memory = false;
#pragma omp parallel num_threads(threads)
    try {
      work(omp_get_thread_num(), omp_get_num_threads());
    } catch (const std::bad_alloc&) {
#pragma omp atomic write
      out_of_memory = true;
    }
    if (out_of_memory) throw std::bad_alloc();
    return;
  }
#endif
  work(0, 1);
}

// The Team of math/eigenvalue.h.
struct OneThread {
  int rank() const { return 0; }
  int size() const { return 1; }
  void sync() const {}
  double sum(double value) const { return value; }
};

// Where the share of a thread begins, if `count` items are dealt out in runs.
FG_SHARED int64_t share_begin(int64_t count, int thread, int threads) { return count * thread / threads; }

// The same for columns, which are dealt out in whole cache lines.
FG_SHARED int64_t share_lines(int64_t columns, int thread, int threads) {
  return smaller(share_begin(divide_up(columns, kLineFloats), thread, threads) * kLineFloats, columns);
}

}  // namespace faultgraph::FG_VARIANT
