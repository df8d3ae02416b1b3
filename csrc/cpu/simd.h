// Vectors of FG_LANES floats, on the vector extensions of GCC and Clang.
//
// The kernel is compiled once per instruction set, each time in the namespace FG_VARIANT, so that the
// linker can never hand one variant's code to another.
#pragma once

#include <string.h>

#include <cstdint>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include "problem.h"

namespace faultgraph::FG_VARIANT {

constexpr int kLanes = FG_LANES;
constexpr int kLineFloats = 16;
#if defined(__aarch64__) || FG_LANES == 16
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

using Vector = float __attribute__((vector_size(4 * kLanes)));
using IntVector = int32_t __attribute__((vector_size(4 * kLanes)));
using Quad = float __attribute__((vector_size(16)));

#define FG_UNROLL _Pragma("GCC unroll 16")

#if defined(__clang__)
#define FG_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
using IntQuad = int32_t __attribute__((vector_size(16)));
#define FG_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, IntQuad{__VA_ARGS__})
#endif

template <typename V = Vector>
FG_SHARED V load(const void* source) {
  V value;
  memcpy(&value, source, sizeof value);
  return value;
}

template <typename V>
FG_SHARED void store(float* target, V value) {
  typedef float Unaligned __attribute__((vector_size(sizeof(V)), aligned(4)));
  *reinterpret_cast<Unaligned*>(target) = value;
}

FG_SHARED Vector broadcast(float value) { return value - Vector{}; }

FG_SHARED IntVector lane_indices() {
  IntVector indices{};
  for (int lane = 0; lane < kLanes; ++lane) indices[lane] = lane;
  return indices;
}

// The first `count` lanes, and zeros after them. Memory past those lanes is not touched.
FG_SHARED Vector load_first(const float* source, int count) {
#if defined(__AVX512F__) && FG_LANES == 16
  return _mm512_maskz_loadu_ps((1u << count) - 1, source);
#elif defined(__AVX2__) && FG_LANES == 8
  return _mm256_maskload_ps(source, (__m256i)(lane_indices() < count));
#else
  Vector value{};
  for (int lane = 0; lane < count; ++lane) value[lane] = source[lane];
  return value;
#endif
}

FG_SHARED void store_first(float* target, Vector value, int count) {
#if defined(__AVX512F__) && FG_LANES == 16
  _mm512_mask_storeu_ps(target, (1u << count) - 1, value);
#else
  // AVX2's masked store is slower than this on AMD.
  FG_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lane < count) target[lane] = value[lane];
  }
#endif
}

FG_SHARED Vector load_lanes(const float* source, int count) {
  return count == kLanes ? load(source) : load_first(source, count);
}

FG_SHARED void store_lanes(float* target, Vector value, int count) {
  count == kLanes ? store(target, value) : store_first(target, value, count);
}

// Calls work(column, count) for each vector of columns [first, last). Whole ones get code of their own.
template <typename Work>
__attribute__((flatten)) inline void for_vectors(int64_t first, int64_t last, const Work& work) {
  for (; first + kLanes <= last; first += kLanes) work(first, kLanes);
  if (first < last) work(first, int(last - first));
}

// Copies a row to `padded`, with zeros up to a whole vector, and to `exact` unless that is null.
FG_SHARED void copy_row(const float* source, float* padded, float* exact, int width) {
  int column = 0;
#pragma GCC unroll 4
  for (; column + kLanes <= width; column += kLanes) {
    const Vector value = load(source + column);
    store(padded + column, value);
    if (exact) store(exact + column, value);
  }
  if (column < width) {
    const Vector value = load_first(source + column, width - column);
    store(padded + column, value);
    if (exact) store_first(exact + column, value, width - column);
  }
}

// Asks for the `width` floats that start `distance` past a row; they may lie outside the array. The runs of
// a strip are too short for the processor to foresee the next by itself.
FG_SHARED void prefetch_row(const float* row, int64_t distance, int width) {
  if (!row) return;
  const uintptr_t start = reinterpret_cast<uintptr_t>(row) + distance * sizeof(float);
  for (int column = 0; column < width; column += kLineFloats) {
    __builtin_prefetch(reinterpret_cast<const void*>(start + column * sizeof(float)), 0, 2);
  }
}

// Stops the compiler from loading a value anew for each instruction that uses it.
FG_SHARED Vector in_register(Vector value) {
#if defined(__AVX512F__) || (defined(__AVX2__) && FG_LANES == 8)
  asm("" : "+v"(value));
#endif
  return value;
}

// One bit for each lane in which a comparison held.
FG_SHARED uint64_t lane_bits(IntVector comparison) {
#if defined(__AVX512F__) && FG_LANES == 16
  return _mm512_test_epi32_mask((__m512i)comparison, (__m512i)comparison);
#elif defined(__AVX2__) && FG_LANES == 8
  return _mm256_movemask_ps((__m256)comparison);
#elif defined(__SSE2__) && FG_LANES == 4
  return _mm_movemask_ps((__m128)comparison);
#else
  const IntVector bits = comparison & (1 << lane_indices());
  int32_t all = 0;
  for (int lane = 0; lane < kLanes; ++lane) all += bits[lane];
  return all;
#endif
}

FG_SHARED Quad fold_to_quad(Vector value) {
  Quad sum = {value[0], value[1], value[2], value[3]};
  FG_UNROLL
  for (int lane = 4; lane < kLanes; lane += 4) {
    sum += Quad{value[lane], value[lane + 1], value[lane + 2], value[lane + 3]};
  }
  return sum;
}

inline float dot(const float* a, const float* b, int64_t width) {
  Vector sum{};
  for_vectors(0, width,
              [&](int64_t at, int count) { sum += load_lanes(a + at, count) * load_lanes(b + at, count); });
  const Quad quad = fold_to_quad(sum);
  return (quad[0] + quad[1]) + (quad[2] + quad[3]);
}

inline void scale_row(float factor, const float* source, float* target, int64_t width) {
  for_vectors(0, width, [&](int64_t at, int count) {
    store_lanes(target + at, factor * load_lanes(source + at, count), count);
  });
}

FG_SHARED void transpose(Quad (&rows)[4]) {
  const Quad low01 = FG_SHUFFLE(rows[0], rows[1], 0, 4, 1, 5);
  const Quad high01 = FG_SHUFFLE(rows[0], rows[1], 2, 6, 3, 7);
  const Quad low23 = FG_SHUFFLE(rows[2], rows[3], 0, 4, 1, 5);
  const Quad high23 = FG_SHUFFLE(rows[2], rows[3], 2, 6, 3, 7);
  rows[0] = FG_SHUFFLE(low01, low23, 0, 1, 4, 5);
  rows[1] = FG_SHUFFLE(low01, low23, 2, 3, 6, 7);
  rows[2] = FG_SHUFFLE(high01, high23, 0, 1, 4, 5);
  rows[3] = FG_SHUFFLE(high01, high23, 2, 3, 6, 7);
}

// The totals of four vectors. Each is added in the same order, so equal inputs give equal totals.
FG_SHARED Quad totals(Vector a, Vector b, Vector c, Vector d) {
  Quad parts[4] = {fold_to_quad(a), fold_to_quad(b), fold_to_quad(c), fold_to_quad(d)};
  transpose(parts);
  return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

}  // namespace faultgraph::FG_VARIANT
