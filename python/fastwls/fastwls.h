/* The C interface of fastwls, for C99 and C++. Compile with the folder that fastwls.get_include() names, and
 * link nothing.
 *
 *   if (import_fastwls() < 0) return NULL;    once, holding the GIL
 *
 *   status = fastwls_solve(n, p, fastwls_matrix(X, FASTWLS_FLOAT64, 8 * p, 8),
 *                          fastwls_vector(y, FASTWLS_FLOAT64, 8), fastwls_no_weights(), coef, &rank);
 *
 * Only import_fastwls needs the GIL. Any number of threads may call the other functions at once.
 *
 * Each source file has its own pointer to the functions, and so calls import_fastwls itself. To share one
 * call instead, define FASTWLS_UNIQUE_SYMBOL as the same name in every file, and FASTWLS_NO_IMPORT in all but
 * the one that makes the call. */
#ifndef FASTWLS_H
#define FASTWLS_H

#include <Python.h>
#include <stdint.h>

/* An extension runs with any fastwls of the same ABI version and at least its API version. The first changes
 * if anything here changes its meaning, and the second when something is added. */
#define FASTWLS_ABI_VERSION 1
#define FASTWLS_API_VERSION 1
#define FASTWLS_CAPSULE "fastwls._core.c_api"

#ifdef __cplusplus
extern "C" {
#endif

/* The types of element, all in native byte order. FASTWLS_UINT8 also reads booleans. */
enum { FASTWLS_FLOAT64 = 1, FASTWLS_FLOAT32, FASTWLS_INT64, FASTWLS_INT32, FASTWLS_UINT8 };

/* The statuses. Later versions may add more, and only FASTWLS_OK will ever mean success. */
enum {
  FASTWLS_OK = 0,
  FASTWLS_NOT_IMPORTED,     /* import_fastwls has not succeeded */
  FASTWLS_INVALID_ARGUMENT, /* a size, a pointer or a type */
  FASTWLS_INVALID_WEIGHT,   /* negative, infinite or NaN */
  FASTWLS_INVALID_X,        /* infinite or NaN in a row of positive weight */
  FASTWLS_INVALID_Y,        /* likewise */
  FASTWLS_NO_ROWS,          /* there are none, or all have weight zero */
  FASTWLS_NO_MEMORY,
  FASTWLS_FAILED /* anything else, such as a problem too large for a 32-bit LAPACK */
};

/* Borrowed numbers. Element (i, j) is i * row_stride + j * column_stride bytes from `data`. Strides may be
 * zero or negative, and nothing has to be aligned. */
typedef struct fastwls_array {
  const void* data;
  int64_t row_stride, column_stride;
  int32_t type;
} fastwls_array;

/* What the capsule points to. New functions go at the end. */
typedef struct fastwls_api {
  int32_t abi_version, api_version;
  int (*solve)(int64_t rows, int64_t columns, int64_t responses, const fastwls_array* x,
               const fastwls_array* y, const fastwls_array* weights, double* coef, int64_t* rank);
  const char* (*status_message)(int status);
  const char* (*last_error)(void);
} fastwls_api;

#ifdef FASTWLS_UNIQUE_SYMBOL
#define FASTWLS_TABLE FASTWLS_UNIQUE_SYMBOL
extern const fastwls_api* FASTWLS_TABLE;
#ifndef FASTWLS_NO_IMPORT
const fastwls_api* FASTWLS_TABLE = NULL;
#endif
#elif defined(FASTWLS_NO_IMPORT)
#error "FASTWLS_NO_IMPORT needs FASTWLS_UNIQUE_SYMBOL"
#else
#define FASTWLS_TABLE fastwls_table
static const fastwls_api* FASTWLS_TABLE = NULL;
#endif

/* Returns 0, or -1 with a Python exception set. */
static inline int import_fastwls(void) {
  const fastwls_api* api = (const fastwls_api*)PyCapsule_Import(FASTWLS_CAPSULE, 0);
  if (!api) {
    if (PyErr_ExceptionMatches(PyExc_AttributeError))
      PyErr_SetString(PyExc_ImportError, "the installed fastwls has no C interface; upgrade it");
    return -1;
  }
  if (api->abi_version != FASTWLS_ABI_VERSION || api->api_version < FASTWLS_API_VERSION) {
    PyErr_Format(PyExc_ImportError,
                 "this extension was built for version %d.%d of fastwls's C interface, but the installed "
                 "fastwls has %d.%d; rebuild the extension, or install the fastwls that it was built for",
                 FASTWLS_ABI_VERSION, FASTWLS_API_VERSION, (int)api->abi_version, (int)api->api_version);
    return -1;
  }
  FASTWLS_TABLE = api;
  return 0;
}

static inline fastwls_array fastwls_matrix(const void* data, int type, int64_t row_stride,
                                           int64_t column_stride) {
  const fastwls_array array = {data, row_stride, column_stride, type};
  return array;
}

static inline fastwls_array fastwls_vector(const void* data, int type, int64_t stride) {
  return fastwls_matrix(data, type, stride, 0);
}

static inline fastwls_array fastwls_no_weights(void) {
  static const double unit = 1;
  return fastwls_vector(&unit, FASTWLS_FLOAT64, 0);
}

/* As fastwls_solve, for a y of `responses` columns that share one factorisation. Response c gets the
 * `columns` numbers from coef[c * columns] on. */
static inline int fastwls_solve_responses(int64_t rows, int64_t columns, int64_t responses, fastwls_array x,
                                          fastwls_array y, fastwls_array weights, double* coef,
                                          int64_t* rank) {
  if (!FASTWLS_TABLE) return FASTWLS_NOT_IMPORTED;
  return FASTWLS_TABLE->solve(rows, columns, responses, &x, &y, &weights, coef, rank);
}

/* Writes to `coef` the `columns` numbers b that minimise sum(weights * (y - x b)^2), and returns a status.
 * They are those of fastwls.solve, bit for bit. Dependent columns give FASTWLS_OK, the minimum-norm b and a
 * rank below `columns`. `rank` may be NULL, and `coef` may overlap the input.
 *
 * FASTWLS_NOT_IMPORTED and FASTWLS_INVALID_ARGUMENT write nothing. Any other failure writes NaN and a rank
 * of 0. */
static inline int fastwls_solve(int64_t rows, int64_t columns, fastwls_array x, fastwls_array y,
                                fastwls_array weights, double* coef, int64_t* rank) {
  return fastwls_solve_responses(rows, columns, 1, x, y, weights, coef, rank);
}

/* What a status means. The text is never freed. */
static inline const char* fastwls_status_message(int status) {
  return FASTWLS_TABLE ? FASTWLS_TABLE->status_message(status) : "call import_fastwls() first";
}

/* The calling thread's latest failure in detail, such as "weights[3] is -1: ...". The text lasts until that
 * thread fails again or ends. */
static inline const char* fastwls_last_error(void) {
  return FASTWLS_TABLE ? FASTWLS_TABLE->last_error() : fastwls_status_message(FASTWLS_NOT_IMPORTED);
}

#ifdef __cplusplus
}
#endif

#endif
