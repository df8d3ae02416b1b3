// The weighted nearest-neighbour graph of one set of nodes.
#pragma once

#include <algorithm>

#include "cpu/distances.h"

namespace faultgraph::FG_VARIANT {

class GraphBuilder {
 public:
  explicit GraphBuilder(const Problem& problem)
      : nodes_(problem.nodes),
        k_(problem.k),
        stride_(round_up(nodes_, kLanes)),
        distances_(problem),
        squared_(int64_t{k_} * stride_),
        indices_(int64_t{k_} * stride_) {}

  void build(const Problem& graph, int threads) {
    const float factor = distances_.compute(graph, threads);
    if (factor != factor) {
      for (int64_t i = 0; i < graph.matrix_size(); ++i) graph.adjacency[i] = NAN;
      return;
    }
    on_threads(threads, [&](int thread, int team) {
      for (int first = thread * kLanes; first < nodes_; first += team * kLanes) {
        k_ <= kLongestInsertion ? select_by_insertion(first) : select_by_partition(first);
      }
    });
    write_weights(graph, factor);
  }

 private:
  static constexpr int kLongestInsertion = 48;

  // One node per lane, without branches. Distances are symmetric, so a stretch of the candidate's row
  // holds its distance to each of these nodes. A strict comparison leaves ties to the lower index.
  void select_by_insertion(int first) {
    Vector best[kLongestInsertion];
    IntVector best_index[kLongestInsertion];
    const int k = k_;
    for (int rank = 0; rank < k; ++rank) best[rank] = broadcast(INFINITY), best_index[rank] = IntVector{};
    for (int candidate = 0; candidate < nodes_; ++candidate) {
      const Vector distance = load(distances_.row(candidate) + first);
      // Only late candidates fail often enough for this branch to be predictable.
      if (candidate > 16 * kLanes && !lane_bits(distance < best[k - 1])) continue;
      Vector pushed = distance;
      IntVector pushed_index = IntVector{} + candidate;
      for (int rank = 0; rank < k; ++rank) {
        const Vector held = best[rank];
        const IntVector held_index = best_index[rank];
        const IntVector moves = distance < held;
        best[rank] = moves ? pushed : held;
        best_index[rank] = moves ? pushed_index : held_index;
        pushed = moves ? held : pushed;
        pushed_index = moves ? held_index : pushed_index;
      }
    }
    for (int rank = 0; rank < k; ++rank) {
      store(squared_.data() + slot(rank, first), best[rank]);
      memcpy(indices_.data() + slot(rank, first), &best_index[rank], sizeof(IntVector));
    }
  }

  void select_by_partition(int first) {
    struct Key {  // a type of this variant's own keeps std::nth_element apart from the others'
      uint64_t value;
      bool operator<(Key other) const { return value < other.value; }
    };
    const Buffer<Key> buffer(nodes_);
    Key* keys = buffer.data();
    for (int node = first; node < smaller(first + kLanes, nodes_); ++node) {
      for (int other = 0; other < nodes_; ++other) {
        keys[other] = {neighbour_key(distances_.row(node)[other], other)};
      }
      std::nth_element(keys, keys + k_, keys + nodes_);
      for (int rank = 0; rank < k_; ++rank) {
        squared_.data()[slot(rank, node)] = key_squared_distance(keys[rank].value);
        indices_.data()[slot(rank, node)] = key_index(keys[rank].value);
      }
    }
  }

  void write_weights(const Problem& graph, float factor) {
    const float* squared = squared_.data();
    const int32_t* indices = indices_.data();
    double distance_sum = 0;
    for (int rank = 0; rank < k_; ++rank) {
      for (int node = 0; node < nodes_; ++node) distance_sum += sqrtf(squared[slot(rank, node)]);
    }
    const double rate = gaussian_rate(graph, distance_sum, factor);
    memset(graph.adjacency, 0, sizeof(float) * graph.matrix_size());
    for (int rank = 0; rank < k_; ++rank) {
      for (int64_t node = 0; node < nodes_; ++node) {
        const int64_t other = indices[slot(rank, node)];
        const float weight = gaussian_weight(squared[slot(rank, node)], rate);
        graph.adjacency[node * nodes_ + other] = graph.adjacency[other * nodes_ + node] = weight;
      }
    }
  }

  int64_t slot(int rank, int node) const { return int64_t{rank} * stride_ + node; }

  const int nodes_, k_, stride_;
  Distances distances_;
  Buffer<float> squared_;
  Buffer<int32_t> indices_;
};

}  // namespace faultgraph::FG_VARIANT
