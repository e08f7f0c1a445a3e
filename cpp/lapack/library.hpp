// The LAPACK that NumPy has loaded: its symbols, integer width and thread count.
#pragma once

#include <mutex>
#include <optional>
#include <string>

namespace fastwls::lapack {

#define FASTWLS_ROUTINES(X) \
  X(dbdsqr)                 \
  X(dlalsd)                 \
  X(dgelsd)                 \
  X(dgemm)                  \
  X(dgemqrt)                \
  X(dgeqp3) X(dgeqrt) X(dgesdd) X(dgesv) X(dgesvd) X(dpotrf) X(dtpmqrt) X(dtpqrt) X(dtrsm) X(dtrtri)

struct Library {
  std::string file;
  int integer_bits;
#define FASTWLS_DECLARE(name) void* name;
  FASTWLS_ROUTINES(FASTWLS_DECLARE)
#undef FASTWLS_DECLARE
};

// Call once, before any problem that needs LAPACK. `module` is the path of a loaded library that is linked to
// it, such as numpy.linalg._umath_linalg, and `ilp64`
// what it says of its integers, if anything. Throws std::runtime_error if it exports no LAPACK.
void load(const std::string& module, std::optional<bool> ilp64);

// Throws std::logic_error if none is loaded.
const Library& library();

// The BLAS's current thread count, or the CPUs this process may use if the BLAS does not tell.
int thread_count();

// Hold this around every call: threaded OpenBLAS can return wrong numbers to concurrent callers.
std::mutex& call_mutex();

}  // namespace fastwls::lapack
