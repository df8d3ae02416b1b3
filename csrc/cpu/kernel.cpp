// The CPU kernel for one instruction set, named by FG_VARIANT, with vectors of FG_LANES floats.
#include "cpu/neighbours.h"
#include "cpu/small_basis.h"
#include "cpu/sparse_basis.h"

namespace faultgraph::FG_VARIANT {
namespace {

// Threads that share one graph must pass its data between their caches, so they need more.
constexpr double kSplitPenalty = 5;

double distance_work(const Problem& problem) {
  return problem.builds_graph() ? 0.5 * problem.matrix_size() * (problem.features + 64) : 0;
}

double polynomial_work(const Problem& problem) {
  return problem.has_polynomial() ? 10.0 * problem.nodes * (problem.basis_stride() + 256) : 0;
}

// Takes graphs [begin, end) through every stage one at a time, while their data is still in the cache.
// The threads, if several, share each graph.
template <typename Basis>
void run_graphs(const Problem& problem, int64_t begin, int64_t end, int threads) {
  GraphBuilder builder(problem);
  Basis basis(problem);
  const int distance_threads = useful_threads(distance_work(problem) / kSplitPenalty, threads);
  const int basis_threads = useful_threads(polynomial_work(problem) / kSplitPenalty, threads);
  const int64_t scratch_floats = problem.has_polynomial() ? round_up(basis.scratch_floats(), kLineFloats) : 0;
  const Buffer<float> scratch(basis_threads * scratch_floats);

  for (int64_t index = begin; index < end; ++index) {
    const Problem graph = problem.graph(index);
    if (graph.builds_graph()) builder.build(graph, distance_threads);
    if (!graph.has_polynomial()) continue;
    basis.prepare(graph);
    on_threads(basis_threads, [&](int thread, int team) {
      const int64_t first = share_lines(graph.features, thread, team);
      const int64_t last = share_lines(graph.features, thread + 1, team);
      basis.apply(graph, scratch.data() + thread * scratch_floats, first, last);
    });
  }
}

}  // namespace

void run(const Problem& problem, int threads) {
  const auto run_range =
      problem.nodes <= SmallBasis::kMaxNodes ? run_graphs<SmallBasis> : run_graphs<SparseBasis>;
  const double work = distance_work(problem) + polynomial_work(problem);
  threads = useful_threads(work * problem.graphs, threads);

  // Threads take whole graphs. A few large ones left over are each split among all threads instead.
  const int64_t left_over = problem.graphs % threads;
  const int64_t split = 2 * left_over <= useful_threads(work / kSplitPenalty, threads) ? left_over : 0;
  const int64_t whole = problem.graphs - split;
  if (whole > 0) {
    on_threads(smaller<int64_t>(threads, whole), [&](int thread, int team) {
      run_range(problem, share_begin(whole, thread, team), share_begin(whole, thread + 1, team), 1);
    });
  }
  if (split > 0) run_range(problem, whole, problem.graphs, threads);
}

}  // namespace faultgraph::FG_VARIANT
