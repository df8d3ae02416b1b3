// From edge weights to the entries of L and of S = 2 L / lambda_max - I.
#pragma once

#include <math.h>

#include "problem.h"

namespace faultgraph {

// One value of a compressed row.
struct alignas(8) Entry {
  int32_t column;
  float value;
};

FG_SHARED bool is_valid_weight(float weight) { return weight >= 0 && weight < INFINITY; }

// max(A_ij, A_ji), or NaN unless both are finite and not negative.
FG_SHARED float undirected_weight(float forward, float backward) {
  return is_valid_weight(forward) && is_valid_weight(backward) ? larger(forward, backward) : NAN;
}

// A node's part of L. Its self-loop cancels in D - A, and counts only towards the normalisation.
struct NodeTerms {
  double diagonal;
  double scale;  // D^-1/2 if normalised, else 1
};

FG_SHARED NodeTerms node_terms(double weight_to_others, float self_loop, bool normalized) {
  if (!normalized) return {weight_to_others + 0 * self_loop, 1.0};  // a NaN loop still spoils the graph
  const double degree = weight_to_others + self_loop;
  if (degree == 0) return {0.0, 0.0};
  return {weight_to_others / degree, 1 / sqrt(degree)};
}

// Symmetric to the last bit, as the Lanczos iteration needs.
FG_SHARED float laplacian_entry(float weight, double row_scale, double column_scale) {
  return static_cast<float>(-weight * (row_scale * column_scale));
}

// 2 / lambda_max. A graph without edges gets 0, and so S = -I.
FG_SHARED double spectrum_factor(double lambda_max) { return lambda_max == 0 ? 0.0 : 2 / lambda_max; }

FG_SHARED float scaled_diagonal(double diagonal, double factor) {
  return static_cast<float>(diagonal * factor - 1);
}

FG_SHARED float scaled_entry(float entry, double factor) { return static_cast<float>(entry * factor); }

}  // namespace faultgraph
