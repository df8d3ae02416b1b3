// The builds of the CPU kernel, and which of them this processor can run.
#pragma once

#include <vector>

#include "dense.h"
#include "problem.h"

namespace faultgraph {

#define FG_DECLARE_VARIANT(name)                 \
  namespace name {                               \
  void run(const Problem& problem, int threads); \
  extern const DenseKernels dense;               \
  }
FG_DECLARE_VARIANT(avx512)
FG_DECLARE_VARIANT(avx2)
FG_DECLARE_VARIANT(neon)
FG_DECLARE_VARIANT(portable)
#undef FG_DECLARE_VARIANT

struct Variant {
  const char* name;
  void (*run)(const Problem& problem, int threads);
  const DenseKernels& dense;
};
#define FG_FUNCTIONS(name) {#name, name::run, name::dense}

inline bool is_amd() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

// The fastest comes first.
inline std::vector<Variant> runnable_variants() {
  std::vector<Variant> variants;
#ifdef FG_HAS_avx512
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq")) {
    variants.push_back(FG_FUNCTIONS(avx512));
  }
#endif
#ifdef FG_HAS_avx2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) variants.push_back(FG_FUNCTIONS(avx2));
#endif
#ifdef FG_HAS_neon
  variants.push_back(FG_FUNCTIONS(neon));
#endif
  variants.push_back(FG_FUNCTIONS(portable));
  return variants;
}

}  // namespace faultgraph
