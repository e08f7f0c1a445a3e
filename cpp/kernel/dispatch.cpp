#include <cstdlib>
#include <stdexcept>
#include <string>

#ifdef FASTWLS_X86_KERNELS
#include <cpuid.h>
#endif

#include "kernel/kernel.hpp"

namespace fastwls {

extern const Kernel baseline_kernel, avx2_kernel, avx512_kernel;

namespace {

#ifdef FASTWLS_X86_KERNELS
// The processor is asked directly, since __builtin_cpu_supports needs a runtime that Clang does not link on
// Windows. The system must also save the wider registers, which XCR0 tells.
const Kernel& best_kernel(bool allows_avx512) {
  const auto has = [](unsigned flags, unsigned wanted) { return (flags & wanted) == wanted; };
  unsigned eax, ebx, ecx, edx;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA))
    return baseline_kernel;
  constexpr unsigned saves_avx = 0x06, saves_avx512 = 0xe6;
  unsigned saved;
  asm volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  if (!has(saved, saves_avx) || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) || !has(ebx, bit_AVX2))
    return baseline_kernel;
  return allows_avx512 && has(saved, saves_avx512) && has(ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL)
             ? avx512_kernel
             : avx2_kernel;
}
#else
const Kernel& best_kernel(bool) { return baseline_kernel; }
#endif

const Kernel& select_kernel(const char* limit) {
  const std::string name = limit && *limit ? limit : "avx512";
  if (name != "baseline" && name != "avx2" && name != "avx512") {
    throw std::invalid_argument("FASTWLS_ISA is '" + name + "'; expected baseline, avx2 or avx512");
  }
  return name == "baseline" ? baseline_kernel : best_kernel(name == "avx512");
}

}  // namespace

const Kernel& kernel() {
  static const Kernel& selected = select_kernel(std::getenv("FASTWLS_ISA"));
  return selected;
}

}  // namespace fastwls
