// The three-term recurrence of one graph, forward and transposed.
//
// Both directions take `order` steps of the form next = a S current - b previous + addend.
// Forward, they start from P_0 = x, add nothing, and write every term. Backward (Clenshaw's method) they
// start from g_order, add g_{order - 1} ... g_0 in turn, and write only the last result, which is
// sum_j P_j(S) g_j: the gradient of x, because S is symmetric. `done` counts the steps taken.
#pragma once

#include "problem.h"

namespace faultgraph {

struct Step {
  float a;
  float b;
};

// P_{degree + 1} = a S P_degree - b P_{degree - 1}
FG_SHARED Step coefficients(int degree, bool chebyshev) {
  if (degree == 0) return {1.0f, 0.0f};
  if (chebyshev) return {2.0f, 1.0f};
  return {(2.0f * degree + 1) / (degree + 1), 1.0f * degree / (degree + 1)};
}

// b is 0 in the first step, which has no previous term.
FG_SHARED Step next_step(const Problem& graph, int done) {
  if (!graph.is_backward()) return coefficients(done, graph.chebyshev);
  const int degree = graph.order - 1 - done;
  return {coefficients(degree, graph.chebyshev).a,
          done == 0 ? 0.0f : coefficients(degree + 1, graph.chebyshev).b};
}

FG_SHARED const float* first_term(const Problem& graph) {
  return graph.is_backward() ? graph.basis_gradient + graph.order * graph.features : graph.x;
}

FG_SHARED int64_t first_term_stride(const Problem& graph) {
  return graph.is_backward() ? graph.basis_stride() : graph.features;
}

// What the next step adds, in rows that are basis_stride() apart; null for nothing.
FG_SHARED const float* step_addend(const Problem& graph, int done) {
  return graph.is_backward() ? graph.basis_gradient + (graph.order - 1 - done) * graph.features : nullptr;
}

// Where the current term goes; null for nowhere.
FG_SHARED float* term_output(const Problem& graph, int done) {
  if (!graph.is_backward()) return graph.basis + done * graph.features;
  return done == graph.order ? graph.x_gradient : nullptr;
}

FG_SHARED int64_t output_stride(const Problem& graph) {
  return graph.is_backward() ? graph.features : graph.basis_stride();
}

}  // namespace faultgraph
