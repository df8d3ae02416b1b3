// Serves kernel calls over stdin and stdout, so that builds which Python cannot load (sanitized, emulated
// or cross-compiled) take the same tests. Every array is allocated to its exact size and starts as NaN.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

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
  // RUNNER_MISALIGN starts each array one value late, as a view of a tensor may.
  const int offset = getenv("RUNNER_MISALIGN") ? 1 : 0;
  // Eight settings, then the length of each array: positive for an input, negative for an output.
  double header[14];
  while (fread(header, sizeof header, 1, stdin) == 1) {
    const double* lengths = header + 8;
    std::vector<float> storage[6];
    float* arrays[6] = {};
    for (int i = 0; i < 6; ++i) {
      if (lengths[i] == 0) continue;
      storage[i].assign(offset + fabs(lengths[i]), NAN);
      arrays[i] = storage[i].data() + offset;
      if (lengths[i] > 0 && fread(arrays[i], 4, lengths[i], stdin) != lengths[i]) return 1;
    }
    run({int64_t(header[0]), int(header[1]), int64_t(header[2]), int(header[3]), header[4], int(header[5]),
         header[6] != 0, header[7] != 0, arrays[0], arrays[1], arrays[2], arrays[3], arrays[4], arrays[5]});
    for (int i = 0; i < 6; ++i) {
      if (lengths[i] < 0) fwrite(arrays[i], 4, -lengths[i], stdout);
    }
    fflush(stdout);
  }
}
