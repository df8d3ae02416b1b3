// Pooling by score, for one graph: see ScorePool in models/layers/pooling.py.
#pragma once

#include <math.h>

#include <algorithm>
#include <numeric>

#include "cpu/resources.h"
#include "cpu/simd.h"
#include "dense.h"

namespace faultgraph::FG_VARIANT {

inline void pool_graph(const Pool& pool, int64_t graph, const float* adjacency, float* y,
                       float* y_adjacency) {
  const auto [graphs, nodes, size, features, x, all_scores, all_kept] = pool;
  const float* const scores = all_scores + graph * nodes;
  int64_t* const kept = all_kept + graph * size;
  const Buffer<int64_t> order(nodes);
  std::iota(order.data(), order.data() + nodes, 0);
  // NaN comes first, so that it is an order, and so that it shows in the result.
  const auto value = [&](int64_t node) { return isnan(scores[node]) ? INFINITY : scores[node]; };
  std::sort(order.data(), order.data() + nodes,
            [&](int64_t a, int64_t b) { return value(a) > value(b) || (value(a) == value(b) && a < b); });
  std::copy_n(order.data(), size, kept);

  for (int64_t place = 0; place < size; ++place) {
    const int64_t from = graph * nodes + kept[place], to = graph * size + place;
    scale_row(tanhf(all_scores[from]), x + from * features, y + to * features, features);
    for (int64_t other = 0; other < size; ++other)
      y_adjacency[to * size + other] = adjacency[from * nodes + kept[other]];
  }
}

inline void pool_graph_backward(const Pool& pool, int64_t graph, const float* y_gradient, float* x_gradient,
                                float* scores_gradient) {
  const auto [graphs, nodes, size, features, x, scores, kept] = pool;
  memset(x_gradient + graph * nodes * features, 0, nodes * features * sizeof(float));
  memset(scores_gradient + graph * nodes, 0, nodes * sizeof(float));
  for (int64_t to = graph * size; to < (graph + 1) * size; ++to) {
    const int64_t from = graph * nodes + kept[to];
    const float gate = tanhf(scores[from]);
    scale_row(gate, y_gradient + to * features, x_gradient + from * features, features);
    scores_gradient[from] =
        (1 - gate * gate) * dot(y_gradient + to * features, x + from * features, features);
  }
}

}  // namespace faultgraph::FG_VARIANT
