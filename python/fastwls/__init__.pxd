# The C interface for Cython. fastwls.h, in this folder, has the contracts.

from libc.stdint cimport int32_t, int64_t

cdef extern from "fastwls.h":
    int import_fastwls() except -1

cdef extern from "fastwls.h" nogil:
    enum:
        FASTWLS_ABI_VERSION
        FASTWLS_API_VERSION

    enum:
        FASTWLS_FLOAT64
        FASTWLS_FLOAT32
        FASTWLS_INT64
        FASTWLS_INT32
        FASTWLS_UINT8

    enum:
        FASTWLS_OK
        FASTWLS_NOT_IMPORTED
        FASTWLS_INVALID_ARGUMENT
        FASTWLS_INVALID_WEIGHT
        FASTWLS_INVALID_X
        FASTWLS_INVALID_Y
        FASTWLS_NO_ROWS
        FASTWLS_NO_MEMORY
        FASTWLS_FAILED

    ctypedef struct fastwls_array:
        const void* data
        int64_t row_stride
        int64_t column_stride
        int32_t type

    fastwls_array fastwls_matrix(const void* data, int type, int64_t row_stride, int64_t column_stride)
    fastwls_array fastwls_vector(const void* data, int type, int64_t stride)
    fastwls_array fastwls_no_weights()

    int fastwls_solve(
        int64_t rows, int64_t columns,
        fastwls_array x, fastwls_array y, fastwls_array weights, double* coef, int64_t* rank,
    )
    int fastwls_solve_responses(
        int64_t rows, int64_t columns, int64_t responses,
        fastwls_array x, fastwls_array y, fastwls_array weights, double* coef, int64_t* rank,
    )

    const char* fastwls_status_message(int status)
    const char* fastwls_last_error()
