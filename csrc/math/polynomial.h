// The three-term recurrence, forward and transposed.
#pragma once

#include "problem.h"

namespace faultgraph {

// One step makes: next = a * S * current - b * previous (+ a term of the gradient, going backward).
struct Step {
  float a;
  float b;
};

// The step from P_degree to P_{degree + 1}.
FG_SHARED Step forward_step(int degree, bool chebyshev) {
  if (degree == 0) return {1.0f, 0.0f};
  if (chebyshev) return {2.0f, 1.0f};
  return {(2.0f * degree + 1) / (degree + 1), 1.0f * degree / (degree + 1)};
}

// Clenshaw's step to c_degree = g_degree + a S c_{degree + 1} - b c_{degree + 2}, from c_order = g_order.
// S is symmetric, so c_0 = sum_j P_j(S) g_j is the gradient of x.
FG_SHARED Step backward_step(int degree, bool chebyshev) {
  return {forward_step(degree, chebyshev).a, forward_step(degree + 1, chebyshev).b};
}

}  // namespace faultgraph
