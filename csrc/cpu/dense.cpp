// The kernels of dense layers and features for one instruction set, named by FG_VARIANT.
#include "cpu/attention.h"
#include "cpu/norm.h"
#include "cpu/pool.h"
#include "cpu/product.h"
#include "cpu/signals.h"

namespace faultgraph::FG_VARIANT {
namespace {

// Calls work(index) for `count` indices, each of which costs about `cost` multiply-adds.
template <typename Work>
void for_each_on_threads(int64_t count, double cost, int threads, const Work& work) {
  on_threads(useful_threads(count * cost, threads), [&](int thread, int team) {
    const int64_t end = share_begin(count, thread + 1, team);
    for (int64_t index = share_begin(count, thread, team); index < end; ++index) work(index);
  });
}

int norm_threads(const Norm& norm, int threads) {
  return useful_threads(2.0 * norm.graphs * norm.nodes * norm.features, threads);
}

void multiply(int threads, Product product) {
  const double cost = 0.25 * product.rows * product.depth * product.columns;
  if (product.batch == 1) return multiply_on_threads(product, useful_threads(cost, threads));
  for_each_on_threads(product.batch, cost, threads, [&](int64_t index) {
    multiply_part(product, index, 0, product.rows, 0, product.columns);
  });
}

void normalize(int threads, Norm norm, float* running_mean, float* running_variance, double momentum,
               double epsilon, float* y, float* means) {
  on_threads(norm_threads(norm, threads), [&](int thread, int team) {
    NormPart(norm, thread, team).forward(running_mean, running_variance, momentum, epsilon, y, means);
  });
}

void normalize_backward(int threads, Norm norm, const float* y_gradient, const float* means_gradient,
                        float* x_gradient, float* weight_gradient, float* bias_gradient) {
  on_threads(norm_threads(norm, threads), [&](int thread, int team) {
    NormPart(norm, thread, team)
        .backward(y_gradient, means_gradient, x_gradient, weight_gradient, bias_gradient);
  });
}

void pool(int threads, Pool pool, const float* adjacency, float* y, float* y_adjacency) {
  for_each_on_threads(pool.graphs, pool.nodes * pool.features, threads,
                      [&](int64_t graph) { pool_graph(pool, graph, adjacency, y, y_adjacency); });
}

void pool_backward(int threads, Pool pool, const float* y_gradient, float* x_gradient,
                   float* scores_gradient) {
  for_each_on_threads(pool.graphs, pool.nodes * pool.features, threads, [&](int64_t graph) {
    pool_graph_backward(pool, graph, y_gradient, x_gradient, scores_gradient);
  });
}

void attend(int threads, Attention call, float* y) {
  for_each_on_threads(
      call.graphs * call.heads, call.nodes * call.nodes * call.width, threads,
      [&](int64_t index) { AttentionHead(call, index / call.heads, index % call.heads).forward(y); });
}

void attend_backward(int threads, Attention call, const float* y_gradient, float* values_gradient,
                     float* vector_gradients) {
  const int64_t count = call.graphs * call.heads;
  for_each_on_threads(count, call.nodes * call.nodes * call.width, threads, [&](int64_t index) {
    float* const first = vector_gradients + index * call.width;
    AttentionHead(call, index / call.heads, index % call.heads)
        .backward(y_gradient, values_gradient, first, first + count * call.width);
  });
}

void centre(int threads, int64_t rows, int64_t length, const float* x, float* shape, float* deviation,
            float* mean) {
  for_each_on_threads(rows, 2 * length, threads, [&](int64_t row) {
    centre_row(x + row * length, length, shape + row * length, deviation[row], mean[row]);
  });
}

void magnitudes(int threads, int64_t rows, int64_t length, const float* spectrum, float* result) {
  const int64_t bins = length / 2;
  for_each_on_threads(rows, 2 * length, threads, [&](int64_t row) {
    magnitude_row(spectrum + row * 2 * (bins + 1), bins, 1 / sqrt(length), result + row * bins);
  });
}

void powers(int threads, int64_t rows, int64_t bins, bool smoothed, const float* spectrum, float* result) {
  constexpr int kRun = 4;  // SMOOTHED_BINS
  for_each_on_threads(rows, 2 * bins, threads, [&](int64_t row) {
    const float* const z = spectrum + row * 2 * bins;
    smoothed ? power_row<kRun>(z, bins, result + row * divide_up(bins, kRun))
             : power_row<1>(z, bins, result + row * bins);
  });
}

}  // namespace

extern const DenseKernels dense{multiply,        normalize, normalize_backward, pool,  pool_backward, attend,
                                attend_backward, centre,    magnitudes,         powers};

}  // namespace faultgraph::FG_VARIANT
