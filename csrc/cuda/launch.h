// The entry to the CUDA kernels. Errors are thrown as std::runtime_error.
#pragma once

#include "problem.h"

namespace faultgraph::cuda {

// The scratch memory that run() needs on that device: none where a graph and its matrices fit a block.
int64_t workspace_bytes(const Problem& problem, int device);

// Queues the work on `stream` and returns without waiting for it.
void run(const Problem& problem, int device, void* stream, void* workspace);

// Why this build cannot run on that device, or null if it can.
const char* obstacle(int device);

}  // namespace faultgraph::cuda
