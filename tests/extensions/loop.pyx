# cython: language_level=3, boundscheck=False, wraparound=False
cimport fastwls as fw
cimport openmp
from cython.parallel cimport prange
from libc.stdint cimport int64_t

fw.import_fastwls()

STATUSES = {"ok": fw.FASTWLS_OK, "weight": fw.FASTWLS_INVALID_WEIGHT}


def solve_all(const double[:, :, :] X, const double[:, :] y, const double[:, :] w, double[:, ::1] coef,
              int64_t[:, ::1] report):
    """Each row of `report` gets a status, a rank and the thread's number."""
    cdef Py_ssize_t i
    for i in prange(X.shape[0], nogil=True, num_threads=4, schedule="static"):
        report[i, 0] = fw.fastwls_solve(
            X.shape[1], X.shape[2],
            fw.fastwls_matrix(&X[i, 0, 0], fw.FASTWLS_FLOAT64, X.strides[1], X.strides[2]),
            fw.fastwls_vector(&y[i, 0], fw.FASTWLS_FLOAT64, y.strides[1]),
            fw.fastwls_vector(&w[i, 0], fw.FASTWLS_FLOAT64, w.strides[1]),
            &coef[i, 0], &report[i, 1],
        )
        report[i, 2] = openmp.omp_get_thread_num()
