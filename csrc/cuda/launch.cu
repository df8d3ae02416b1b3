// Picks and launches the kernels. Nothing here allocates or waits, so a call can be captured in a CUDA graph.
#include "cuda/launch.h"

#include <stdexcept>
#include <string>
#include <type_traits>

#include "cuda/large_basis.cuh"
#include "cuda/large_knn.cuh"
#include "cuda/small_graph.cuh"

namespace faultgraph::cuda {
namespace {

constexpr int kDefaultSharedBytes = 48 << 10;
// The matrices P_j(S) of a small graph come on top of that. Every card has 64 KiB.
constexpr int kPolynomialBytes = 16 << 10;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

class Launcher {
 public:
  Launcher(int device, void* stream) : device_(device), stream_(static_cast<cudaStream_t>(stream)) {}

  int64_t blocks_to_fill_card() const { return 2 * attribute(cudaDevAttrMultiProcessorCount); }
  int max_shared_bytes() const { return attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin); }

  template <typename... Arguments>
  void launch(void (*kernel)(Arguments...), int64_t blocks, int slices, int threads, int64_t shared_bytes,
              Arguments... arguments) const {
    if (blocks > INT32_MAX) throw std::runtime_error("The batch needs over 2^31 CUDA blocks; split it.");
    if (shared_bytes > kDefaultSharedBytes) {
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, max_shared_bytes()));
    }
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(blocks), slices);
    config.blockDim = dim3(threads);
    config.dynamicSmemBytes = shared_bytes;
    config.stream = stream_;
    check(cudaLaunchKernelEx(&config, kernel, arguments...));
  }

  template <typename Workspace>
  void launch_warp_per_row(void (*kernel)(Problem, Workspace), Problem problem, Workspace work) const {
    launch(kernel, divide_up(problem.graphs * problem.nodes, kBlockThreads / kWarp), 1, kBlockThreads, 0,
           problem, work);
  }

 private:
  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, device_));
    return value;
  }

  int device_;
  cudaStream_t stream_;
};

// Hands out consecutive parts of the workspace. From address 0 it measures one.
class Arena {
 public:
  explicit Arena(void* start) : next_(reinterpret_cast<uintptr_t>(start)) {}

  template <typename T>
  T* take(int64_t count) {
    T* part = reinterpret_cast<T*>(next_);
    next_ += round_up<int64_t>(count * sizeof(T), 16);
    return part;
  }

  int64_t end() const { return next_; }

 private:
  uintptr_t next_;
};

KnnWorkspace knn_workspace(const Problem& problem, const Launcher& launcher, Arena& arena) {
  const int64_t rows = problem.graphs * problem.nodes;
  const int64_t tiles = problem.graphs * tiles_per_graph(problem.nodes);
  const int splits = static_cast<int>(smaller(divide_up(launcher.blocks_to_fill_card(), tiles),
                                              divide_up(problem.features, 4 * kTileFeatures)));
  return {splits, arena.take<float>(splits * rows * problem.nodes), arena.take<int32_t>(rows),
          arena.take<uint64_t>(rows), arena.take<double>(rows)};
}

BasisWorkspace basis_workspace(const Problem& problem, Arena& arena) {
  const int64_t rows = problem.graphs * problem.nodes;
  return {arena.take<Entry>(rows * problem.nodes), arena.take<int32_t>(rows), arena.take<NodeTerms>(rows),
          arena.take<double>(2 * rows),
          arena.take<LanczosRow>(problem.graphs * max_lanczos_steps(problem.nodes))};
}

// Calls visit(kRows), with the smallest of the compiled sizes that holds a small graph.
template <typename Visit>
auto with_rows(int nodes, const Visit& visit) {
  if (nodes <= 10) return visit(std::integral_constant<int, 10>{});
  if (nodes <= 20) return visit(std::integral_constant<int, 20>{});
  return visit(std::integral_constant<int, kLargestSmallGraph>{});
}

bool has_large_basis(const Problem& problem) {
  const auto bytes = [&](auto rows) { return problem.order * sizeof(Polynomial<rows()>); };
  return problem.has_polynomial() &&
         (problem.nodes > kLargestSmallGraph || with_rows(problem.nodes, bytes) > kPolynomialBytes);
}

bool has_large_knn(const Problem& problem) {
  return problem.builds_graph() && problem.nodes > kLargestSmallGraph;
}

// Whether every row of every signal starts on a multiple of 16 bytes. A view of a tensor need not.
bool has_aligned_rows(const Problem& problem) {
  uintptr_t bits = problem.features * sizeof(float);
  const float* signals[] = {problem.x, problem.basis, problem.basis_gradient, problem.x_gradient};
  for (const float* signal : signals) bits |= reinterpret_cast<uintptr_t>(signal);
  return bits % 16 == 0;
}

template <int kRows, int kColumns>
void launch_small(const Problem& problem, const Launcher& launcher) {
  const auto threads_for = [](int64_t columns) {
    return static_cast<int>(smaller<int64_t>(round_up(columns, 2 * kWarp), kBlockThreads));
  };
  const int64_t groups = problem.features / kColumns;
  const int64_t useful_slices = problem.has_polynomial() ? divide_up(groups, 2 * kWarp) : 1;
  const int slices =
      static_cast<int>(smaller(useful_slices, divide_up(launcher.blocks_to_fill_card(), problem.graphs)));
  const int64_t polynomial_bytes = problem.order * sizeof(Polynomial<kRows>);
  if (problem.is_backward()) {
    return launcher.launch(small_gradient_kernel<kRows, kColumns>, problem.graphs, slices,
                           threads_for(divide_up(groups, slices)), polynomial_bytes, problem);
  }
  // The tile sets the order in which distances are summed, so it depends on nothing but the shape of x.
  const int64_t graph_bytes = sizeof(SmallGraph<kRows, kColumns>),
                column_bytes = problem.nodes * sizeof(float);
  const int64_t widest = (kDefaultSharedBytes - graph_bytes) / column_bytes / kWarp * kWarp;
  const int tile_width =
      problem.builds_graph() ? static_cast<int>(smaller(round_up(problem.features, 4), widest)) : 0;
  launcher.launch(small_graph_kernel<kRows, kColumns>, problem.graphs, slices, threads_for(problem.features),
                  graph_bytes + tile_width * column_bytes + polynomial_bytes, problem, tile_width);
}

void run_small(const Problem& problem, const Launcher& launcher) {
  with_rows(problem.nodes, [&](auto rows) {
    constexpr int kRows = rows();
    // Four columns of 32 rows would take all of a thread's registers.
    constexpr int kColumns = kRows <= 20 ? 4 : 2;
    (has_aligned_rows(problem) ? launch_small<kRows, kColumns> : launch_small<kRows, 1>)(problem, launcher);
  });
}

void run_large_knn(const Problem& problem, const Launcher& launcher, Arena arena) {
  const KnnWorkspace work = knn_workspace(problem, launcher, arena);
  launcher.launch_warp_per_row(magnitude_kernel, problem, work);
  launcher.launch(distance_kernel, problem.graphs * tiles_per_graph(problem.nodes), work.splits,
                  kBlockThreads, sizeof(DistanceTiles), problem, work);
  launcher.launch_warp_per_row(selection_kernel, problem, work);
  launcher.launch_warp_per_row(weight_kernel, problem, work);
}

void run_large_basis(const Problem& problem, const Launcher& launcher, Arena arena) {
  const BasisWorkspace work = basis_workspace(problem, arena);
  const int threads = problem.nodes <= 128 ? kBlockThreads : kWideBlockThreads;
  launcher.launch_warp_per_row(compression_kernel, problem, work);
  if (!problem.is_backward()) {
    launcher.launch(spectrum_kernel, problem.graphs, 1, threads, threads / kWarp * sizeof(double), problem,
                    work);
  }

  // Strips as wide as shared memory allows, but no wider than leaves work for the whole card.
  const int64_t column_bytes = 2 * problem.nodes * sizeof(float);
  const int64_t blocks_wanted = launcher.blocks_to_fill_card();
  const int max_shared_bytes = launcher.max_shared_bytes();
  const auto blocks = [&](int width) { return problem.graphs * divide_up(problem.features, width); };
  int width = 128;
  while (width > 16 && (width / 2 >= problem.features || blocks(width) < blocks_wanted)) width /= 2;
  while (width > 1 && width * column_bytes > max_shared_bytes) width /= 2;
  const bool is_wide = width >= 64;
  launcher.launch(is_wide ? recurrence_kernel<4> : recurrence_kernel<1>, blocks(width), 1, threads,
                  width * column_bytes, problem, work, is_wide ? width / 4 : width);
}

}  // namespace

int64_t workspace_bytes(const Problem& problem, int device) {
  // The two halves run one after the other, so they use the same memory.
  Arena knn(nullptr), basis(nullptr);
  if (has_large_knn(problem)) knn_workspace(problem, Launcher(device, nullptr), knn);
  if (has_large_basis(problem)) basis_workspace(problem, basis);
  return larger(knn.end(), basis.end());
}

void run(const Problem& problem, int device, void* stream, void* workspace) {
  check(cudaSetDevice(device));
  const Launcher launcher(device, stream);
  if (!has_large_knn(problem) && !has_large_basis(problem)) return run_small(problem, launcher);
  if (has_large_knn(problem)) {
    run_large_knn(problem, launcher, Arena(workspace));
  } else if (problem.builds_graph()) {
    Problem graph_only = problem;
    graph_only.basis = nullptr, graph_only.order = 0;
    run_small(graph_only, launcher);
  }
  if (has_large_basis(problem)) run_large_basis(problem, launcher, Arena(workspace));
}

const char* obstacle(int device) {
  cudaFuncAttributes attributes;
  cudaError_t status = cudaSetDevice(device);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, weight_kernel);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace faultgraph::cuda
