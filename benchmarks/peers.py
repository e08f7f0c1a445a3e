"""Other ways to solve one weighted problem. Each takes (X, y, w); those not installed are left out."""

from importlib.util import find_spec

import numpy as np


def scaled(X, y, w):
    s = np.sqrt(w)
    return X * s[:, None], y * s


def numpy_lstsq(X, y, w):
    s = np.sqrt(w)
    return np.linalg.lstsq(X * s[:, None], y * s, rcond=None)[0]


def numpy_normal(X, y, w):
    A, b = scaled(X, y, w)
    return np.linalg.solve(A.T @ A, A.T @ b)


STABLE = {"numpy lstsq": numpy_lstsq}
NORMAL_EQUATIONS = {"numpy normal": numpy_normal}

if find_spec("scipy"):
    from scipy import linalg

    def augmented(X, y, w):
        s = np.sqrt(w)
        both = np.empty((len(y), X.shape[1] + 1), order="F")
        np.multiply(X, s[:, None], out=both[:, :-1])
        np.multiply(y, s, out=both[:, -1])
        return both

    def dgels(X, y, w):
        both, (n, p) = augmented(X, y, w), X.shape
        work = int(linalg.lapack.dgels_lwork(n, p, 1)[0])
        return linalg.lapack.dgels(both[:, :p], both[:, p], lwork=work, overwrite_a=True)[1][:p]

    def dgeqrt(X, y, w):
        p = X.shape[1]
        r = linalg.lapack.dgeqrt(min(p + 1, 32), augmented(X, y, w), overwrite_a=True)[0]
        return linalg.lapack.dtrtrs(r[:p, :p], r[:p, p])[0]

    STABLE |= {
        "scipy lstsq": lambda *rows: linalg.lstsq(*scaled(*rows), check_finite=False)[0],
        "dgels": dgels,
        "dgeqrt": dgeqrt,
    }

if find_spec("numba") and find_spec("scipy"):
    import numba

    @numba.njit
    def numba_lstsq(X, y, w):
        s = np.sqrt(w)
        return np.linalg.lstsq(X * s.reshape(-1, 1), y * s)[0]

    @numba.njit(fastmath=True)
    def numba_normal(X, y, w):
        n, p = X.shape
        A, b = np.empty((n, p)), np.empty(n)
        for i in range(n):
            s = np.sqrt(w[i])
            b[i] = s * y[i]
            for j in range(p):
                A[i, j] = s * X[i, j]
        return np.linalg.solve(A.T @ A, A.T @ b)

    @numba.njit(fastmath=True)
    def numba_loops(X, y, w):
        n, p = X.shape
        gram, moments = np.zeros((p, p)), np.zeros(p)
        for i in range(n):
            for j in range(p):
                weighted = w[i] * X[i, j]
                moments[j] += weighted * y[i]
                for k in range(p):
                    gram[j, k] += weighted * X[i, k]
        return np.linalg.solve(gram, moments)

    @numba.njit(fastmath=True)
    def numba_cholesky(X, y, w):
        """With no call to LAPACK, which takes longer than a tiny problem's arithmetic."""
        n, p = X.shape
        lower, b = np.zeros((p, p)), np.zeros(p)
        for i in range(n):
            for j in range(p):
                weighted = w[i] * X[i, j]
                b[j] += weighted * y[i]
                for k in range(j + 1):
                    lower[j, k] += weighted * X[i, k]
        for j in range(p):
            for k in range(j + 1):
                rest = lower[j, k]
                for m in range(k):
                    rest -= lower[j, m] * lower[k, m]
                lower[j, k] = np.sqrt(rest) if k == j else rest / lower[k, k]
            for k in range(j):
                b[j] -= lower[j, k] * b[k]
            b[j] /= lower[j, j]
        for j in range(p - 1, -1, -1):
            for k in range(j + 1, p):
                b[j] -= lower[k, j] * b[k]
            b[j] /= lower[j, j]
        return b

    STABLE["numba lstsq"] = numba_lstsq
    NORMAL_EQUATIONS |= {"numba normal": numba_normal, "numba loops": numba_loops}

if find_spec("tabmat"):
    import tabmat

    NORMAL_EQUATIONS["tabmat"] = lambda X, y, w: np.linalg.solve(
        tabmat.DenseMatrix(X).sandwich(w), X.T @ (w * y)
    )
