#include "lapack/library.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#ifndef _WIN32
#include <pthread.h>
#endif

#include "lapack/loader.hpp"
#include "support/threads.hpp"

namespace fastwls::lapack {
namespace {

struct Scheme {
  const char *prefix, *suffix;
  int integer_bits;  // 0 where the name does not tell
};

// One scheme serves all symbols, since MKL exports several at once. The plain name comes last: in
// Accelerate it is LAPACK 3.2.1.
constexpr Scheme schemes[] = {
    {"scipy_", "_64_", 64}, {"", "_64_", 64},       {"", "$NEWLAPACK$ILP64", 64},
    {"scipy_", "_", 32},    {"", "$NEWLAPACK", 32}, {"", "_", 0},
};

constexpr const char* thread_queries[] = {
    "scipy_openblas_get_num_threads64_",
    "scipy_openblas_get_num_threads",
    "openblas_get_num_threads64_",
    "openblas_get_num_threads",
    "MKL_Get_Max_Threads",
    "flexiblas_get_num_threads",
    "bli_thread_get_num_threads",
};

// For a library that cannot be asked. Dask and joblib set these for their workers.
constexpr const char* thread_variables[] = {"OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"};

Library loaded;
int (*blas_threads)() = nullptr;
int environment_threads = 0;  // none
std::mutex mutex;

// A 32-bit library overwrites only the low half of the version number.
int measure_integer_bits(void* ilaver) {
  std::int64_t major = -1, minor = -1, patch = -1;
  reinterpret_cast<void (*)(void*, void*, void*)>(ilaver)(&major, &minor, &patch);
  return major < 0 ? 32 : 64;
}

bool bind(const std::string& module, const Scheme& scheme) {
  const auto find = [&](const std::string& name) {
    return find_symbol(module, scheme.prefix + name + scheme.suffix);
  };
#define FASTWLS_BIND(name) \
  if (!(loaded.name = find(#name))) return false;
  FASTWLS_ROUTINES(FASTWLS_BIND)
#undef FASTWLS_BIND
  void* ilaver = find("ilaver");
  loaded.integer_bits = scheme.integer_bits || !ilaver ? scheme.integer_bits : measure_integer_bits(ilaver);
  return loaded.integer_bits != 0;
}

}  // namespace

void load(const std::string& module, std::optional<bool> ilp64) {
  const bool found = std::ranges::any_of(schemes, [&](const Scheme& scheme) {
    return !(ilp64 && scheme.integer_bits == (*ilp64 ? 32 : 64)) && bind(module, scheme);
  });
  if (!found) {
    throw std::runtime_error("fastwls uses the LAPACK that NumPy has loaded, but " + module +
                             " exports none. Install a NumPy built with LAPACK, such as the official wheel.");
  }
  loaded.file = file_of(loaded.dgeqrt);
  // On Windows the module may import only a library that forwards to the real one.
  for (const std::string& file : {module, loaded.file}) {
    for (const char* name : thread_queries) {
      if (!blas_threads) blas_threads = reinterpret_cast<int (*)()>(find_symbol(file, name));
    }
  }
  for (const char* name : thread_variables) {
    const char* text = std::getenv(name);
    const int count = text ? std::atoi(text) : 0;
    if (count > 0 && (environment_threads == 0 || count < environment_threads)) environment_threads = count;
  }
#ifndef _WIN32
  // A fork waits for the call in flight: OpenBLAS stops its threads at a fork, even in mid-call.
  static std::once_flag registered;
  std::call_once(
      registered, pthread_atfork, [] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
#endif
}

const Library& library() {
  if (loaded.file.empty()) throw std::logic_error("this problem needs LAPACK: call lapack::load first");
  return loaded;
}

int thread_count() {
  if (const int count = blas_threads ? blas_threads() : 0; count > 0) return count;
  return environment_threads > 0 ? std::min(environment_threads, available_processors())
                                 : available_processors();
}

std::mutex& call_mutex() { return mutex; }

}  // namespace fastwls::lapack
