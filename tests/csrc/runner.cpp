// Serves kernel calls over stdin and stdout, so that builds which Python cannot load (sanitized, emulated
// or cross-compiled) take the same tests. Every array is allocated to its exact size and starts as NaN.
#include <math.h>
#include <stdio.h>

#include <vector>

#include "cpu/variants.h"
#include "cuda/launch.h"

using faultgraph::Problem;

static void run(const Problem& problem) {
#ifdef FG_VARIANT
  faultgraph::FG_VARIANT::run(problem, 3);
#else
  std::vector<unsigned char> workspace(faultgraph::cuda::workspace_bytes(problem, 0), 0xff);
  faultgraph::cuda::run(problem, 0, nullptr, workspace.data());
#endif
}

int main() {
  // Eight settings, then the length of each array: positive for an input, negative for an output.
  double header[14];
  while (fread(header, sizeof header, 1, stdin) == 1) {
    const double* lengths = header + 8;
    std::vector<float> arrays[6];
    for (int i = 0; i < 6; ++i) {
      arrays[i].assign(fabs(lengths[i]), NAN);
      if (lengths[i] > 0 && fread(arrays[i].data(), 4, arrays[i].size(), stdin) != arrays[i].size()) return 1;
    }
    run({int64_t(header[0]), int(header[1]), int64_t(header[2]), int(header[3]), header[4], int(header[5]),
         header[6] != 0, header[7] != 0, arrays[0].data(), arrays[1].data(), arrays[2].data(),
         arrays[3].data(), arrays[4].data(), arrays[5].data()});
    for (int i = 0; i < 6; ++i) {
      if (lengths[i] < 0) fwrite(arrays[i].data(), 4, arrays[i].size(), stdout);
    }
    fflush(stdout);
  }
}
