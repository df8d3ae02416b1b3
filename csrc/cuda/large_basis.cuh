// The basis on compressed rows, for a graph whose matrices P_j(S) do not fit a block: three launches
// forward, two backward.
#pragma once

#include "cuda/threads.cuh"
#include "math/eigenvalue.h"
#include "math/laplacian.h"
#include "math/polynomial.h"

namespace faultgraph::cuda {

struct BasisWorkspace {
  Entry* entries;            // [graphs][nodes][nodes]: each row packed to its left, diagonal first
  int32_t* counts;           // [graphs][nodes]
  NodeTerms* terms;          // [graphs][nodes]
  double* vectors;           // [graphs][2][nodes]
  LanczosRow* lanczos_rows;  // [graphs][max_lanczos_steps(nodes)]
};

// A warp packs one row: of the undirected adjacency or, going backward, of S.
__global__ void __launch_bounds__(kBlockThreads) compression_kernel(Problem problem, BasisWorkspace work) {
  const int64_t nodes = problem.nodes, row = batch_row();
  if (row >= problem.graphs * nodes) return;
  const int node = row % nodes;
  const Problem graph = problem.graph(row / nodes);
  const auto value_at = [&](int column) {
    if (graph.is_backward()) return graph.scaled[node * nodes + column];
    return undirected_weight(graph.adjacency[node * nodes + column], graph.adjacency[column * nodes + node]);
  };

  Entry* entries = work.entries + row * nodes;
  int count = 1;
  double weight_to_others = 0;
  for (int base = 0; base < nodes; base += kWarp) {
    const int column = base + lane_index();
    const float value = column < nodes && column != node ? value_at(column) : 0.0f;
    const unsigned kept = __ballot_sync(kAllLanes, value != 0);
    if (value != 0) entries[count + __popc(kept & ((1u << lane_index()) - 1))] = {column, value};
    count += __popc(kept);
    weight_to_others += value;
    if (column < nodes && graph.scaled && !graph.is_backward()) graph.scaled[node * nodes + column] = 0;
  }
  weight_to_others = lane_sum(weight_to_others);
  if (lane_index() == 0) {
    entries[0] = {node, value_at(node)};
    work.counts[row] = count;
    work.terms[row] = node_terms(weight_to_others, entries[0].value, graph.normalized);
  }
}

// A block turns one graph's weights into S. Eight lanes share a row, and keep to the same entries throughout.
__global__ void __launch_bounds__(kWideBlockThreads, 1)
    spectrum_kernel(Problem problem, BasisWorkspace work) {
  constexpr int kRowLanes = 8;
  const int nodes = problem.nodes;
  const int64_t first_row = int64_t{blockIdx.x} * nodes;
  const int group = thread_index() / kRowLanes, groups = thread_count() / kRowLanes;
  const int member = thread_index() % kRowLanes;
  const NodeTerms* terms = work.terms + first_row;
  const auto for_each_entry = [&](int row, const auto& visit) {
    Entry* entries = work.entries + (first_row + row) * nodes;
    const int count = work.counts[first_row + row];
    for (int i = 1 + member; i < count; i += kRowLanes) visit(entries[i]);
  };

  for (int row = group; row < nodes; row += groups) {
    for_each_entry(row, [&](Entry& entry) {
      entry.value = laplacian_entry(entry.value, terms[row].scale, terms[entry.column].scale);
    });
  }
  const auto multiply = [&](const double* vector, const auto& take) {
    for (int row = group; row < round_up(nodes, groups); row += groups) {
      double product = 0;
      if (row < nodes)
        for_each_entry(row, [&](Entry entry) { product += entry.value * vector[entry.column]; });
      product = lane_sum<kRowLanes>(product);
      if (row < nodes && member == 0) take(row, product + terms[row].diagonal * vector[row]);
    }
  };
  const BlockTeam team{reinterpret_cast<double*>(shared_memory)};
  LanczosRow* lanczos_rows = work.lanczos_rows + int64_t{blockIdx.x} * max_lanczos_steps(nodes);
  const double factor =
      spectrum_factor(largest_eigenvalue(team, nodes, multiply, work.vectors + 2 * first_row, lanczos_rows));

  for (int row = group; row < nodes; row += groups) {
    const auto put = [&](Entry& entry, float value) {
      entry.value = value;
      if (problem.scaled) problem.scaled[(first_row + row) * nodes + entry.column] = value;
    };
    if (member == 0)
      put(work.entries[(first_row + row) * nodes], scaled_diagonal(terms[row].diagonal, factor));
    for_each_entry(row, [&](Entry& entry) { put(entry, scaled_entry(entry.value, factor)); });
  }
}

// A block keeps two terms of a strip of lanes * kColumns columns in shared memory. `lanes` threads share
// a row, and a thread's columns are `lanes` apart, so that their accesses coalesce at any alignment.
template <int kColumns>
__global__ void __launch_bounds__(kWideBlockThreads, 1)
    recurrence_kernel(Problem problem, BasisWorkspace work, int lanes) {
  const int nodes = problem.nodes;
  const int64_t strips = divide_up(problem.features, lanes * kColumns);
  const int64_t first_row = blockIdx.x / strips * nodes;
  const Problem graph = problem.graph(blockIdx.x / strips);
  const int lane = thread_index() % lanes, rows_per_round = thread_count() / lanes;
  const int64_t first_column = blockIdx.x % strips * lanes * kColumns + lane;
  const auto term = [&](int done) {
    return reinterpret_cast<Columns<kColumns>*>(shared_memory) + done % 2 * nodes * lanes + lane;
  };
  const auto read = [&](const float* array, int64_t offset) {
    Columns<kColumns> result;
#pragma unroll
    for (int i = 0; i < kColumns; ++i) {
      const int64_t column = first_column + i * lanes;
      result.values[i] = array && column < graph.features ? array[offset + column] : 0;
    }
    return result;
  };
  const auto keep = [&](int done, int row, Columns<kColumns> result) {
    term(done)[row * lanes] = result;
    float* output = term_output(graph, done);
#pragma unroll
    for (int i = 0; i < kColumns; ++i) {
      const int64_t column = first_column + i * lanes;
      if (output && column < graph.features) output[row * output_stride(graph) + column] = result.values[i];
    }
  };

  for (int row = thread_index() / lanes; row < nodes; row += rows_per_round) {
    keep(0, row, read(first_term(graph), row * first_term_stride(graph)));
  }
  for (int done = 0; done < graph.order; ++done) {
    __syncthreads();
    const Step step = next_step(graph, done);
    for (int row = thread_index() / lanes; row < nodes; row += rows_per_round) {
      Columns<kColumns> result = read(step_addend(graph, done), row * graph.basis_stride());
      const Entry* entries = work.entries + (first_row + row) * nodes;
      const int count = work.counts[first_row + row];
      Columns<kColumns> sums{};
#pragma unroll 4
      for (int e = 0; e < count; ++e) {
        const Entry entry = entries[e];
        sums.add_product(entry.value, term(done)[entry.column * lanes]);
      }
      const Columns<kColumns> previous = done > 0 ? term(done + 1)[row * lanes] : Columns<kColumns>{};
#pragma unroll
      for (int i = 0; i < kColumns; ++i)
        result.values[i] += step.a * sums.values[i] - step.b * previous.values[i];
      keep(done + 1, row, result);
    }
  }
}

}  // namespace faultgraph::cuda
