// Batch normalisation with its ReLU and the mean of each graph's nodes. Threads share out the features.
#pragma once

#include <math.h>

#include "cpu/resources.h"
#include "cpu/simd.h"
#include "dense.h"

namespace faultgraph::FG_VARIANT {

// Some features of one call. Sums over a few dozen rows are floats, and their totals doubles.
class NormPart {
 public:
  NormPart(const Norm& norm, int thread, int threads)
      : norm_(norm),
        first_(share_lines(norm.features, thread, threads)),
        last_(share_lines(norm.features, thread + 1, threads)),
        totals_(2 * norm.features) {}

  void forward(float* running_mean, float* running_variance, double momentum, double epsilon, float* y,
               float* means) const {
    const Norm norm = norm_;
    const int64_t rows = norm.graphs * norm.nodes;
    if (norm.training) {
      add_up([&](int64_t graph, int64_t j, int count, Vector& sum, Vector&) {
        for_nodes(graph, j, [&](int64_t at) { sum += load_lanes(norm.x + at, count); });
      });
      for (int64_t j = first_; j < last_; ++j) norm.statistics[j] = total(0, j) / rows;
      add_up([&](int64_t graph, int64_t j, int count, Vector&, Vector& squares) {
        const Vector mean = load_lanes(norm.statistics + j, count);
        for_nodes(graph, j, [&](int64_t at) {
          const Vector centred = load_lanes(norm.x + at, count) - mean;
          squares += centred * centred;
        });
      });
    }
    for (int64_t j = first_; j < last_; ++j) {
      const double variance = norm.training ? total(1, j) / rows : running_variance[j];
      norm.statistics[norm.features + j] = 1 / sqrt(variance + epsilon);
      if (norm.training) {
        running_mean[j] = (1 - momentum) * running_mean[j] + momentum * norm.statistics[j];
        running_variance[j] = (1 - momentum) * running_variance[j] + momentum * variance * rows / (rows - 1);
      } else {
        norm.statistics[j] = running_mean[j];
      }
    }
    for (int64_t graph = 0; graph < norm.graphs; ++graph) {
      for_vectors(first_, last_, [&](int64_t j, int count) {
        const Scaling scaling(norm, j, count);
        Vector sum{};
        for_nodes(graph, j, [&](int64_t at) {
          Vector value = scaling.output(scaling.standard(load_lanes(norm.x + at, count)));
          if (norm.relu) value = value < 0 ? Vector{} : value;
          store_lanes(y + at, value, count);
          sum += value;
        });
        if (means) store_lanes(means + graph * norm.features + j, sum / float(norm.nodes), count);
      });
    }
  }

  void backward(const float* y_gradient, const float* means_gradient, float* x_gradient,
                float* weight_gradient, float* bias_gradient) const {
    const Norm norm = norm_;
    // For now, x_gradient gets the gradient before the ReLU.
    add_up([&](int64_t graph, int64_t j, int count, Vector& sum, Vector& weighted) {
      const Scaling scaling(norm, j, count);
      Vector shared{};
      if (means_gradient)
        shared = load_lanes(means_gradient + graph * norm.features + j, count) / float(norm.nodes);
      for_nodes(graph, j, [&](int64_t at) {
        const Vector standard = scaling.standard(load_lanes(norm.x + at, count));
        Vector gradient = y_gradient ? shared + load_lanes(y_gradient + at, count) : shared;
        if (norm.relu) gradient = scaling.output(standard) <= 0 ? Vector{} : gradient;
        store_lanes(x_gradient + at, gradient, count);
        sum += gradient, weighted += gradient * standard;
      });
    });
    for (int64_t j = first_; j < last_; ++j) bias_gradient[j] = total(0, j), weight_gradient[j] = total(1, j);
    const float share = 1.0 / (norm.graphs * norm.nodes);
    for (int64_t graph = 0; graph < norm.graphs; ++graph) {
      for_vectors(first_, last_, [&](int64_t j, int count) {
        const Scaling scaling(norm, j, count);
        const Vector offset = share * load_lanes(bias_gradient + j, count);
        const Vector slope = share * load_lanes(weight_gradient + j, count);
        for_nodes(graph, j, [&](int64_t at) {
          Vector gradient = load_lanes(x_gradient + at, count);
          if (norm.training) gradient -= offset + slope * scaling.standard(load_lanes(norm.x + at, count));
          store_lanes(x_gradient + at, gradient * (scaling.weight * scaling.inverse_deviation), count);
        });
      });
    }
  }

 private:
  // One vector of features. Both passes use it, so that they agree on where the ReLU cuts.
  struct Scaling {
    Vector mean, inverse_deviation, weight, bias;

    FG_SHARED Scaling(const Norm& norm, int64_t j, int count)
        : mean(load_lanes(norm.statistics + j, count)),
          inverse_deviation(load_lanes(norm.statistics + norm.features + j, count)),
          weight(load_lanes(norm.weight + j, count)),
          bias(load_lanes(norm.bias + j, count)) {}
    FG_SHARED Vector standard(Vector x) const { return (x - mean) * inverse_deviation; }
    FG_SHARED Vector output(Vector standard) const { return standard * weight + bias; }
  };

  // Calls work(place) with the place of feature j in each node of a graph.
  template <typename Work>
  FG_SHARED void for_nodes(int64_t graph, int64_t j, const Work& work) const {
    const int64_t step = norm_.features, size = norm_.nodes * step;
    for (int64_t at = graph * size + j, end = at + size; at < end; at += step) work(at);
  }

  // Forms two totals of each feature, from calls of add(graph, j, count, first sum, second sum).
  template <typename Add>
  FG_SHARED void add_up(const Add& add) const {
    for (int64_t j = first_; j < last_; ++j) total(0, j) = total(1, j) = 0;
    const int64_t run = divide_up(int64_t{64}, norm_.nodes);
    for (int64_t top = 0; top < norm_.graphs; top += run) {
      for_vectors(first_, last_, [&](int64_t j, int count) {
        Vector a{}, b{};
        for (int64_t graph = top; graph < smaller(top + run, norm_.graphs); ++graph)
          add(graph, j, count, a, b);
        for (int lane = 0; lane < count; ++lane) total(0, j + lane) += a[lane], total(1, j + lane) += b[lane];
      });
    }
  }

  double& total(int which, int64_t j) const { return totals_.data()[2 * j + which]; }

  const Norm norm_;
  const int64_t first_, last_;
  const Buffer<double> totals_;
};

}  // namespace faultgraph::FG_VARIANT
