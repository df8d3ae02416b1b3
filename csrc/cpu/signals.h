// Steps from signals to features, one row at a time: see models/inputs/signals.py.
// Doubles hold the square of any float, so the signal's units do not matter.
#pragma once

#include <math.h>

#include "cpu/simd.h"

namespace faultgraph::FG_VARIANT {

inline void centre_row(const float* x, int64_t length, float* shape, float& deviation, float& mean) {
  const double first = x[0];
  double sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares) simdlen(32)
  for (int64_t i = 0; i < length; ++i) sum += x[i] - first, squares += (x[i] - first) * (x[i] - first);
  const double shift = sum / length, middle = first + shift;
  const double spread = sqrt(larger(squares / length - shift * shift, 0.0)),
               scale = spread > 0 ? 1 / spread : 0;
  mean = middle, deviation = spread;
#pragma omp simd
  for (int64_t i = 0; i < length; ++i) shape[i] = (x[i] - middle) * scale;
}

// Complex numbers are pairs of floats.
inline void magnitude_row(const float* z, int64_t bins, double scale, float* result) {
#pragma omp simd
  for (int64_t i = 0; i < bins; ++i) {
    const double real = z[2 * i], imaginary = z[2 * i + 1];
    result[i] = scale * sqrt(real * real + imaginary * imaginary);
  }
}

// The mean of |z|^2 over each run of bins. The last run may be shorter.
template <int kRun>
void power_row(const float* z, int64_t bins, float* result) {
  const auto mean = [&](int64_t run, int count) {
    float sum = 0;
    FG_UNROLL
    for (int i = 0; i < 2 * count; ++i) sum += z[2 * kRun * run + i] * z[2 * kRun * run + i];
    return sum / count;
  };
  const int64_t runs = bins / kRun;
#pragma omp simd
  for (int64_t run = 0; run < runs; ++run) result[run] = mean(run, kRun);
  if (bins % kRun) result[runs] = mean(runs, bins % kRun);
}

}  // namespace faultgraph::FG_VARIANT
