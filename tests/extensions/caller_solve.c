#define FASTWLS_UNIQUE_SYMBOL caller_fastwls
#define FASTWLS_NO_IMPORT
#include "fastwls.h"

/* Reads (address, type, row stride, column stride), or None for no weights. */
static int read_array(PyObject* object, void* target) {
  long long address, row_stride, column_stride;
  int type;
  *(fastwls_array*)target = fastwls_no_weights();
  if (object == Py_None) return 1;
  if (!PyArg_ParseTuple(object, "LiLL", &address, &type, &row_stride, &column_stride)) return 0;
  *(fastwls_array*)target = fastwls_matrix((void*)(intptr_t)address, type, row_stride, column_stride);
  return 1;
}

/* Returns (status, rank, last error). */
PyObject* caller_solve(PyObject* self, PyObject* arguments) {
  long long n, p, k, address;
  fastwls_array x, y, weights;
  double* coef;
  int64_t rank = -1;
  int status;
  PyThreadState* state;
  (void)self;
  if (!PyArg_ParseTuple(arguments, "LLLO&O&O&L", &n, &p, &k, read_array, &x, read_array, &y, read_array,
                        &weights, &address))
    return NULL;
  coef = (double*)(intptr_t)address;
  state = PyEval_SaveThread();
  status = k == 1 ? fastwls_solve(n, p, x, y, weights, coef, &rank)
                  : fastwls_solve_responses(n, p, k, x, y, weights, coef, &rank);
  PyEval_RestoreThread(state);
  return Py_BuildValue("iLs", status, (long long)rank, fastwls_last_error());
}
