// Graph attention, for one head of one graph: see GATConv in models/layers/convolutions.py.
#pragma once

#include <math.h>

#include "cpu/resources.h"
#include "cpu/simd.h"
#include "dense.h"

namespace faultgraph::FG_VARIANT {

class AttentionHead {
 public:
  AttentionHead(const Attention& call, int64_t graph, int64_t head)
      : nodes_(call.nodes),
        width_(call.width),
        stride_(call.heads * call.width),
        start_(graph * nodes_ * stride_ + head * width_),
        slope_(call.slope),
        values_(call.values + start_),
        adjacency_(call.adjacency + graph * nodes_ * nodes_),
        sender_(call.sender + head * width_),
        receiver_(call.receiver + head * width_),
        shares_(call.shares + (graph * call.heads + head) * nodes_ * (nodes_ + 2)),
        sending_(shares_ + nodes_ * nodes_),
        receiving_(sending_ + nodes_) {}

  void forward(float* y) const {
    for (int64_t i = 0; i < nodes_; ++i) {
      sending_[i] = dot(values_ + i * stride_, sender_, width_);
      receiving_[i] = dot(values_ + i * stride_, receiver_, width_);
    }
    const Buffer<float> factors(nodes_);
    for (int64_t i = 0; i < nodes_; ++i) {
      float* const shares = shares_ + i * nodes_;
      float highest = -INFINITY, sum = 0;
      for (int64_t j = 0; j < nodes_; ++j) {
        shares[j] = weight(i, j) == 0 ? -INFINITY : leak(i, j) * (receiving_[i] + sending_[j]);
        highest = larger(highest, shares[j]);
      }
      for (int64_t j = 0; j < nodes_; ++j) sum += shares[j] = expf(shares[j] - highest);
      for (int64_t j = 0; j < nodes_; ++j) factors.data()[j] = (shares[j] /= sum) * weight(i, j);
      mix_rows(factors.data(), values_, y + start_ + i * stride_);
    }
  }

  // The last two gradients are this graph's share, `width` floats each.
  void backward(const float* y_gradient, float* values_gradient, float* sender_gradient,
                float* receiver_gradient) const {
    const Buffer<float> scratch(3 * nodes_);
    float *const row = scratch.data(), *const sent = row + nodes_, *const received = sent + nodes_;
    memset(sent, 0, 2 * nodes_ * sizeof(float));
    y_gradient += start_;
    for (int64_t i = 0; i < nodes_; ++i) {
      const float* const shares = shares_ + i * nodes_;
      float mean = 0;
      for (int64_t j = 0; j < nodes_; ++j) {
        row[j] = weight(i, j) * dot(y_gradient + i * stride_, values_ + j * stride_, width_);
        mean += shares[j] * row[j];
      }
      for (int64_t j = 0; j < nodes_; ++j) {
        const float score_gradient = shares[j] * (row[j] - mean) * leak(i, j);
        sent[j] += score_gradient, received[i] += score_gradient;
      }
    }
    for (int64_t j = 0; j < nodes_; ++j) {
      float* const target = values_gradient + start_ + j * stride_;
      for (int64_t i = 0; i < nodes_; ++i) row[i] = shares_[i * nodes_ + j] * weight(i, j);
      mix_rows(row, y_gradient, target);
      for_vectors(0, width_, [&](int64_t at, int count) {
        const Vector more =
            sent[j] * load_lanes(sender_ + at, count) + received[j] * load_lanes(receiver_ + at, count);
        store_lanes(target + at, load_lanes(target + at, count) + more, count);
      });
    }
    mix_rows(sent, values_, sender_gradient);
    mix_rows(received, values_, receiver_gradient);
  }

 private:
  // Each node has a loop of weight 1.
  float weight(int64_t i, int64_t j) const { return i == j ? 1 : adjacency_[i * nodes_ + j]; }
  float leak(int64_t i, int64_t j) const { return receiving_[i] + sending_[j] > 0 ? 1 : slope_; }

  // target = sum_j factors[j] rows[j]
  void mix_rows(const float* factors, const float* rows, float* target) const {
    for_vectors(0, width_, [&](int64_t at, int count) {
      Vector sum{};
      for (int64_t j = 0; j < nodes_; ++j) sum += factors[j] * load_lanes(rows + j * stride_ + at, count);
      store_lanes(target + at, sum, count);
    });
  }

  const int64_t nodes_, width_, stride_, start_;
  const float slope_;
  const float *const values_, *const adjacency_, *const sender_, *const receiver_;
  float *const shares_, *const sending_, *const receiving_;
};

}  // namespace faultgraph::FG_VARIANT
