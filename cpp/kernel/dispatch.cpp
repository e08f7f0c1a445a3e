#include <cstdlib>
#include <stdexcept>
#include <string>

#include "kernel/kernel.hpp"

namespace fastwls {

extern const Kernel baseline_kernel, avx2_kernel, avx512_kernel;

namespace {

const Kernel& select_kernel(const char* limit) {
  const std::string name = limit && *limit ? limit : "avx512";
  if (name != "baseline" && name != "avx2" && name != "avx512") {
    throw std::invalid_argument("FASTWLS_ISA is '" + name + "'; expected baseline, avx2 or avx512");
  }
#ifdef FASTWLS_X86_KERNELS
  if (name == "baseline" || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return baseline_kernel;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  return name == "avx512" && avx512 ? avx512_kernel : avx2_kernel;
#else
  return baseline_kernel;
#endif
}

}  // namespace

const Kernel& kernel() {
  static const Kernel& selected = select_kernel(std::getenv("FASTWLS_ISA"));
  return selected;
}

}  // namespace fastwls
