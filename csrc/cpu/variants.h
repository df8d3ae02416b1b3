// The builds of the CPU kernel, and which of them this processor can run.
#pragma once

#include <vector>

#include "problem.h"

namespace faultgraph {

#define FG_DECLARE_VARIANT(name)                 \
  namespace name {                               \
  void run(const Problem& problem, int threads); \
  }
FG_DECLARE_VARIANT(avx512)
FG_DECLARE_VARIANT(avx2)
FG_DECLARE_VARIANT(neon)
FG_DECLARE_VARIANT(portable)
#undef FG_DECLARE_VARIANT

struct Variant {
  const char* name;
  void (*run)(const Problem& problem, int threads);
};

// The fastest comes first.
inline std::vector<Variant> runnable_variants() {
  std::vector<Variant> variants;
#ifdef FG_HAS_avx512
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq")) {
    variants.push_back({"avx512", avx512::run});
  }
#endif
#ifdef FG_HAS_avx2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    variants.push_back({"avx2", avx2::run});
#endif
#ifdef FG_HAS_neon
  variants.push_back({"neon", neon::run});
#endif
  variants.push_back({"portable", portable::run});
  return variants;
}

}  // namespace faultgraph
