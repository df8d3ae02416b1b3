// The CPU kernel for one instruction set, named by FG_VARIANT, with vectors of FG_LANES floats.
#include "cpu/neighbours.h"
#include "cpu/recurrence.h"

namespace faultgraph::FG_VARIANT {
namespace {

// In multiply-adds: less than this does not repay waking a thread.
constexpr double kWorkPerThread = 2e5;

double distance_work(const Problem& problem) {
  return problem.builds_graph() ? 0.5 * problem.matrix_size() * (problem.features + 64) : 0;
}

double polynomial_work(const Problem& problem) {
  return problem.has_polynomial() ? 10.0 * problem.nodes * (problem.basis_stride() + 256) : 0;
}

int useful_threads(double work, int threads) {
  return static_cast<int>(larger(1.0, smaller<double>(work / kWorkPerThread, threads)));
}

// Takes graphs through every stage one at a time, while their data is still in the cache.
class Pipeline {
 public:
  explicit Pipeline(const Problem& problem) : builder_(problem), matrix_(problem), recurrence_(problem) {}

  void run(const Problem& graph, int threads) {
    if (graph.builds_graph()) builder_.build(graph, useful_threads(distance_work(graph) / 4, threads));
    if (!graph.has_polynomial()) return;
    if (graph.is_backward()) {
      matrix_.compress(graph.scaled);
    } else if (graph.order > 0 || graph.scaled) {
      matrix_.from_adjacency(graph);
    }
    const int64_t lines = divide_up(graph.features, kLineFloats);
    on_threads(useful_threads(polynomial_work(graph), threads), [&](int thread, int team) {
      const int64_t begin = share_begin(lines, thread, team) * kLineFloats;
      const int64_t end = smaller(share_begin(lines, thread + 1, team) * kLineFloats, graph.features);
      if (thread == 0) {
        recurrence_.run(graph, matrix_, begin, end);
      } else {
        Recurrence(graph).run(graph, matrix_, begin, end);
      }
    });
  }

 private:
  GraphBuilder builder_;
  ScaledLaplacian matrix_;
  Recurrence recurrence_;
};

}  // namespace

void run(const Problem& problem, int threads) {
  const double work = distance_work(problem) + polynomial_work(problem);
  threads = useful_threads(work * problem.graphs, threads);

  // Threads take whole graphs. A few large ones left over are each split among all threads instead.
  const int64_t left_over = problem.graphs % threads;
  const int64_t split = 2 * left_over <= useful_threads(work, threads) ? left_over : 0;
  const int64_t whole = problem.graphs - split;
  if (whole > 0) {
    on_threads(smaller<int64_t>(threads, whole), [&](int thread, int team) {
      Pipeline pipeline(problem);
      const int64_t end = share_begin(whole, thread + 1, team);
      for (int64_t i = share_begin(whole, thread, team); i < end; ++i) pipeline.run(problem.graph(i), 1);
    });
  }
  if (split > 0) {
    Pipeline pipeline(problem);
    for (int64_t i = whole; i < problem.graphs; ++i) pipeline.run(problem.graph(i), threads);
  }
}

}  // namespace faultgraph::FG_VARIANT
