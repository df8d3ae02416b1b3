// From distances to edge weights.
#pragma once

#include <math.h>
#include <string.h>

#include "problem.h"

namespace faultgraph {

constexpr int32_t kMagnitudeMask = 0x7fffffff;
constexpr int32_t kInfinityBits = 0x7f800000;

// These order as |value| does, with NaN above infinity, so one integer maximum finds the scale
// of a graph and whether it is finite.
FG_SHARED int32_t magnitude_bits(float value) {
  int32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits & kMagnitudeMask;
}

// The power of two by which to multiply x so that squared distances neither overflow nor vanish:
// 1 for ordinary data, and NaN for a graph that holds NaN or infinity.
FG_SHARED float range_factor(int32_t largest_bits) {
  if (largest_bits >= kInfinityBits) return NAN;
  const int exponent = (largest_bits >> 23) - 127;
  if (largest_bits == 0 || (exponent >= -20 && exponent <= 40)) return 1.0f;
  return ldexpf(1.0f, -smaller(exponent, 126));
}

// Orders a node's candidates by distance, and equal distances by index.
FG_SHARED uint64_t neighbour_key(float squared_distance, int index) {
  return static_cast<uint64_t>(magnitude_bits(squared_distance)) << 32 | static_cast<uint32_t>(index);
}

FG_SHARED int key_index(uint64_t key) { return static_cast<int>(key & 0xffffffffu); }

FG_SHARED float key_squared_distance(uint64_t key) {
  const uint32_t bits = static_cast<uint32_t>(key >> 32);
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// 1 / (2 z^2), in the units of x * factor. `distance_sum` adds up the graph's n * k neighbour distances.
FG_SHARED double gaussian_rate(const Problem& problem, double distance_sum, float factor) {
  const double width = problem.bandwidth > 0 ? problem.bandwidth * factor
                                             : distance_sum / (double{1} * problem.nodes * problem.k);
  // The cap keeps 0 * rate at 0, so a bandwidth of 0 gives weights of 1.
  return smaller(0.5 / (width * width), 1e200);
}

FG_SHARED float gaussian_weight(float squared_distance, double rate) {
  return expf(-static_cast<float>(smaller(squared_distance * rate, 200.0)));
}

}  // namespace faultgraph
