// lambda_max of a Laplacian: Lanczos in double precision, with Laguerre's method on its tridiagonal.
//
// The iteration stops on the residual of the top Ritz pair, not on a count or on a stalled estimate.
// It can then miss an eigenvalue that lies a relative gap g higher only if the pseudo-random start
// vector has less than kResidualTolerance / g of that direction.
#pragma once

#include <math.h>
#include <string.h>

#include "problem.h"

namespace faultgraph {

constexpr double kResidualTolerance = 1e-10;

// One row of the tridiagonal; `beta` couples it to the next.
struct LanczosRow {
  double alpha;
  double beta;
  double inverse_beta;
};

// Exact arithmetic would end after `nodes` steps; rounding delays that.
FG_SHARED constexpr int max_lanczos_steps(int nodes) { return smaller(3 * nodes + 8, 4096); }

// Laguerre's iteration falls monotonically to the largest root of the characteristic polynomial.
FG_SHARED double tridiagonal_largest(const LanczosRow* rows, int size) {
  double x = 0;
  for (int i = 0; i < size; ++i) {
    x = larger(x, rows[i].alpha + (i > 0 ? rows[i - 1].beta : 0) + (i + 1 < size ? rows[i].beta : 0));
  }
  for (int iteration = 0; iteration < 200; ++iteration) {
    // The polynomial and its two derivatives at x, up to a common positive factor.
    double value = x - rows[0].alpha, slope = 1, curve = 0;
    double old_value = 1, old_slope = 0, old_curve = 0;
    for (int i = 1; i < size; ++i) {
      const double shift = x - rows[i].alpha, back = rows[i - 1].beta * rows[i - 1].beta;
      const double new_value = shift * value - back * old_value;
      const double new_slope = shift * slope + (value - back * old_slope);
      const double new_curve = shift * curve + (2 * slope - back * old_curve);
      old_value = value, old_slope = slope, old_curve = curve;
      value = new_value, slope = new_slope, curve = new_curve;
      if (__builtin_expect(slope > 1e60 || slope < 1e-60, false)) {
        const double shrink = 1 / slope;
        value *= shrink, slope *= shrink, curve *= shrink;
        old_value *= shrink, old_slope *= shrink, old_curve *= shrink;
      }
    }
    if (!(value > 0)) break;
    const double spread = (size - 1) * ((size - 1) * slope * slope - size * value * curve);
    const double step = size * value / (slope + sqrt(larger(spread, 0.0)));
    if (!(step > 0)) break;
    x -= step;
    if (step < 1e-11 * x) break;
  }
  return x;
}

// Whether beta * |last component of the top eigenvector| is within the tolerance. The vector is built
// from its last component upward, the direction in which it grows and is stable.
FG_SHARED bool has_converged(const LanczosRow* rows, int size, double ritz_value) {
  const double needed_norm = rows[size - 1].beta / (kResidualTolerance * ritz_value);
  double component = 1, below = 0, squared_norm = 1;
  for (int i = size - 1; i > 0 && squared_norm < needed_norm * needed_norm; --i) {
    const double above =
        ((ritz_value - rows[i].alpha) * component - rows[i].beta * below) * rows[i - 1].inverse_beta;
    below = component, component = above;
    squared_norm += above * above;
  }
  return squared_norm >= needed_norm * needed_norm;
}

FG_SHARED double start_component(int index) {
  uint32_t hash = (index + 1) * 0x9e3779b9u;
  hash = (hash ^ hash >> 16) * 0x85ebca6bu;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
  return (hash ^ hash >> 16) * 0x1p-31 - 1;
}

// The threads of a Team call this together. A Team has rank(), size(), sync(), and sum(), which gives
// every member the same total. `multiply(v, take)` calls take(i, (L v)_i) once for each row i; if that
// is not on member i % size(), sum() must order memory too. `vectors` holds 2 * nodes values, and `rows`
// max_lanczos_steps(nodes), which only rank 0 touches. A matrix that holds NaN gives NaN.
//
// An Element is a double, or a vector of them that stands for so many consecutive rows.
template <typename Team, typename Multiply, typename Element>
FG_SHARED double largest_eigenvalue(const Team& team, int nodes, const Multiply& multiply, Element* vectors,
                                    LanczosRow* rows) {
  constexpr int kWidth = sizeof(Element) / sizeof(double);
  const int elements = divide_up(nodes, kWidth);
  Element* current = vectors;
  Element* next = vectors + elements;
  Element partial{};
  for (int i = team.rank(); i < elements; i += team.size()) {
    double components[kWidth];
    for (int lane = 0, row = i * kWidth; lane < kWidth; ++lane, ++row)
      components[lane] = row < nodes ? start_component(row) : 0;
    memcpy(&current[i], components, sizeof components);
    next[i] = Element{};
    partial += current[i] * current[i];
  }
  double beta = 0, largest_alpha = 0;
  double inverse_norm = 1 / sqrt(team.sum(partial));
  int check_at = smaller(nodes, 20);

  for (int size = 1;; ++size) {
    for (int i = team.rank(); i < elements; i += team.size()) current[i] *= inverse_norm;
    team.sync();
    partial = Element{};
    multiply(current, [&](int i, Element product) {
      next[i] = product - beta * next[i];
      partial += next[i] * current[i];
    });
    const double alpha = team.sum(partial);
    partial = Element{};
    for (int i = team.rank(); i < elements; i += team.size()) {
      next[i] -= alpha * current[i];
      partial += next[i] * next[i];
    }
    beta = sqrt(team.sum(partial));
    if (beta != beta) return beta;

    largest_alpha = larger(largest_alpha, alpha);
    const bool is_last = beta <= kResidualTolerance * largest_alpha || size == max_lanczos_steps(nodes);
    inverse_norm = is_last ? 0.0 : 1 / beta;
    if (team.rank() == 0) rows[size - 1] = {alpha, beta, inverse_norm};
    if (is_last || size == check_at) {
      double answer = 0;  // rank 0 decides, and the sum tells the others
      if (team.rank() == 0) {
        answer = tridiagonal_largest(rows, size);
        if (!is_last && !has_converged(rows, size, answer)) answer = -1;
      }
      answer = team.sum(answer);
      if (answer >= 0) return answer;
      check_at += 2 + size / 4;
    }
    Element* const spare = current;
    current = next, next = spare;
  }
}

}  // namespace faultgraph
