"""`factor(X).solve(y)`: the same answers as `solve`, from what is kept."""

import copy
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import exact
import fastwls
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import changed, cubic_in_the_year, deficient, each_hard_kind, hard, noise, ordinary, spectra


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwls.RankWarning)
        return function(*arguments, **options)


def solved_afresh(factor):
    return factor._design.core.solved_afresh


def responses(X, y, seed=0):
    """The given one, an exact fit, one that X hardly explains, one far from zero, a spike, and zeros."""
    rng = np.random.default_rng(seed)
    size, units = np.abs(y).max(), np.abs(X).max(axis=0)
    fitted = X / np.where(units > 0, units, 1) @ rng.normal(size=X.shape[1]) * size
    spike = changed(np.zeros(len(y)), rng.integers(len(y)), size)
    return np.column_stack([y, fitted, rng.normal(size=len(y)) * size, y * 1e-6 + size, spike, 0 * y])


def assert_like_solve(factor, X, Y, w, **options):
    """Both are within twelve digits of the truth."""
    dense = X.toarray() if hasattr(X, "nnz") else X
    expected = quietly(fastwls.solve, X, Y, w, **options)
    for y, together, truth in zip(Y.T, factor.solve(Y).T, expected.T, strict=True):
        assert exact.error(factor.solve(y), truth, dense, y, w) < 2e-12
        assert exact.error(together, truth, dense, y, w) < 2e-12


@each_hard_kind
def test_twelve_digits(kind):
    for seed in range(4):
        X, y, w = hard(kind, seed)
        factor, Y = fastwls.factor(X, w), responses(X, y, seed)
        for column, together in zip(Y.T, factor.solve(Y).T, strict=True):
            truth = exact.solve(X, column, w)
            assert exact.error(factor.solve(column), truth, X, column, w) <= 1e-12
            assert exact.error(together, truth, X, column, w) <= 1e-12


@pytest.mark.parametrize(
    ("n", "p"), [(1, 1), (7, 7), (33, 2), (131, 9), (517, 27), (300, 53), (700, 131), (70_001, 3), (9001, 61)]
)
def test_every_width_and_remainder(n, p):
    X, y, w = ordinary(n, p)
    X[:, p // 2], w[10::11] = 2, 0
    factor = fastwls.factor(X, w)
    assert_like_solve(factor, X, responses(X, y), w)
    assert solved_afresh(factor) == 0


def everyday_designs():
    X, _, _ = ordinary(600, 6)
    ones, levels = np.ones(600), np.arange(600)[:, None] % 5 == np.arange(5)
    stamps = 1.8e9 + 60.0 * np.arange(600)
    return {
        "uncentred": np.c_[ones, X + 1e4],
        "uncentred with no constant": X + 1e4,
        "dummies alone": np.eye(40)[np.arange(600) % 40],
        "two sets of dummies": np.c_[np.eye(40)[np.arange(600) % 40], np.eye(23)[np.arange(600) % 23]],
        "time stamps": np.c_[stamps, X, ones],
        "dummies and time stamps": np.c_[levels, stamps],
        "cubic in the year": np.vander(1960.0 + np.arange(600) % 60, 4),
        "spectra": spectra(600, 12),
        "repeated rows": np.tile(np.c_[ones, X][:8] + 0.1, (75, 1)),
        "dummy trap": np.c_[ones, levels, X],
        "dummy trap, constant last": np.c_[levels, X + 50, ones],
        "empty column": np.c_[X, 0 * ones],
        "rescaled copy": np.c_[X, 0.3 * X[:, 1]],
    }


@pytest.mark.parametrize("name", everyday_designs())
@pytest.mark.parametrize("layout", ["dense", "csr", "csc"])
@pytest.mark.parametrize("side", ["none", "ridge", "penalty"])
def test_everyday_designs_are_never_factored_again(name, layout, side):
    X, (_, y, w) = everyday_designs()[name], ordinary(600, 6)
    p, w[::7] = X.shape[1], 0
    options = {"none": {}, "ridge": {"ridge": 0.5}, "penalty": {"penalty": np.diff(np.eye(p), axis=0)}}[side]
    Y = responses(X, y)
    if layout != "dense":
        X = pytest.importorskip("scipy.sparse").csr_array(X).asformat(layout)
    factor = quietly(fastwls.factor, X, w, **options)
    assert_like_solve(factor, X, np.c_[Y, 1e-200 * y, 1e200 * y], w, **options)
    assert solved_afresh(factor) == 0


@pytest.mark.parametrize("seed", range(40))
def test_minimum_norm(seed):
    X, y, w, rank = deficient(seed)
    with pytest.warns(fastwls.RankWarning, match=f"rank {rank} but") as caught:
        factor = fastwls.factor(X, w)
    assert (len(caught), caught[0].filename, factor.rank) == (1, __file__, rank)
    assert exact.error(factor.solve(y), exact.solve(X, y, w), X, y, w) < 1e-11


@pytest.mark.parametrize("ridge", [0.0, 1e-9, 2.0, np.arange(90.0)], ids=["none", "slight", "some", "spares"])
def test_fewer_rows_than_columns(ridge):
    X, y, w = ordinary(20, 90)
    w[3] = 0
    factor = quietly(fastwls.factor, X, w, ridge=ridge)
    assert factor.rank == (90 if np.any(ridge) else 19)
    assert_like_solve(factor, X, np.c_[responses(X, y), 1e200 * y], w, ridge=ridge)
    assert solved_afresh(factor) == 0


def test_a_wide_ridge_needs_no_square_factor():
    X, y, w = ordinary(6, 200_000)  # which would take 320 GB
    dual = np.linalg.solve(X @ X.T + np.diag(3 / w), y)
    assert_allclose(fastwls.factor(X, w, ridge=3).solve(y), X.T @ dual, atol=1e-12)


@pytest.mark.parametrize("layout", ["dense", "csr"])
@pytest.mark.parametrize("dependent", [False, True])
def test_the_caller_may_overwrite_everything(layout, dependent):
    X, y, w = hard(cubic_in_the_year, 0)
    X = np.c_[X, X[:, -1] * dependent + (1 - dependent) * noise(len(y))]
    ridge, penalty = np.array([1.0, 1, 0, 0, 0]), np.array([[1.0, -1, 0, 0, 0]])
    X = X if layout == "dense" else pytest.importorskip("scipy.sparse").csr_array(X)
    factor = quietly(fastwls.factor, X, w, ridge=ridge, penalty=penalty)
    masked = np.ma.masked_array(y, np.arange(len(y)) == 2)
    before = factor.solve(y), factor.solve(masked)
    for array in (w, ridge, penalty, *([X] if layout == "dense" else [X.data, X.indices])):
        array[...] = -1
    assert_array_equal((factor.solve(y), factor.solve(masked)), before)


X0, Y0, W0 = ordinary(40, 3)
MATRIX = noise(40, 4)
DESIGNS = {
    "doubles": X0,
    "list": X0.tolist(),
    "integers": (10 * X0).astype(np.int16),
    "float32": X0.astype("f"),
    "reversed": X0[::-1, ::-1],
    "one column": X0[:, 0],
    "complex": X0 + 1j * X0[::-1],
    "complex64": (X0 + 1j * X0[::-1]).astype("F"),
    "masked": np.ma.masked_array(X0, X0 > 2),
    "no columns": X0[:, :0],
}
RESPONSES = [
    Y0, Y0.tolist(), (9 * Y0).astype(int), Y0 > 0, Y0.astype("f"), Y0.astype(">f8"), Y0.astype("e"), Y0[::-1],
    np.broadcast_to(2.0, 40), Y0 + 2j * Y0[::-1], (Y0 + 1j).astype("F"), np.ma.masked_array(Y0, Y0 > 1),
    np.ma.masked_array(Y0), MATRIX, MATRIX[:, :1], MATRIX[:, :2], MATRIX[:, :0], np.asfortranarray(MATRIX),
    MATRIX.astype("f"), MATRIX + 1j * MATRIX[::-1], np.ma.masked_array(MATRIX, MATRIX > 1),
    np.ma.masked_array(MATRIX + 1j, MATRIX > 1), noise(40, 200),
]  # fmt: skip


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize(
    "options",
    [{}, {"weights": W0}, {"weights": 3, "ridge": 2}, {"sigma": W0}, {"sigma": 1e-200 * W0}],
    ids=["plain", "weights", "ridge", "sigma", "tiny sigma"],
)
def test_shapes_and_types_follow_solve(name, options):
    factor = fastwls.factor(DESIGNS[name], **options)
    for y in RESPONSES:
        coef, expected = factor.solve(y), fastwls.solve(DESIGNS[name], y, **options)
        assert (type(coef), coef.shape, coef.dtype) == (np.ndarray, expected.shape, expected.dtype)
        assert_allclose(
            coef, expected, atol=1e4 * np.finfo(coef.dtype).eps if coef.dtype.char in "dD" else 1e-6
        )


@pytest.mark.parametrize("dtype", ["f", "i8", "?", "D"])
def test_sparse_types(dtype):
    X = pytest.importorskip("scipy.sparse").coo_array((3 * X0 * (X0 > 0)).astype(dtype))
    for y in (Y0.astype("f"), MATRIX + 1j):
        coef, expected = fastwls.factor(X, W0).solve(y), fastwls.solve(X, y, W0)
        assert coef.dtype == expected.dtype
        assert_allclose(coef, expected, atol=1e-6 if dtype == "f" else 1e-12)


def test_rank_is_that_of_the_stored_precision():
    X = np.c_[X0, X0 @ [0.3, 0.7, 0.1]].astype("f")
    for design in (X, pytest.importorskip("scipy.sparse").csr_array(X)):
        factor = quietly(fastwls.factor, design)
        assert factor.rank == pickle.loads(pickle.dumps(factor)).rank == 3
        assert_allclose(factor.solve(Y0), quietly(fastwls.solve, X, Y0), atol=1e-6)


@pytest.mark.parametrize(("n", "p", "ridge"), [(40, 3, 0.0), (40, 60, 1.0), (40, 60, 0.0)])
def test_absent_rows_may_hold_anything(n, p, ridge):
    X, y, w = ordinary(n, p)
    X[:, 0], w[[0, -1]] = 1, 0
    factor = quietly(fastwls.factor, changed(X, 0, np.nan), w, ridge=ridge)
    expected = quietly(fastwls.solve, X, y, w, ridge=ridge)
    for absent in (changed(y, [0, -1], [np.nan, np.inf]), np.ma.masked_array(y, w == 0)):
        assert_allclose(factor.solve(absent), expected, atol=1e-12)
    assert solved_afresh(factor) == 0
    for bad in (np.nan, np.inf):
        with pytest.raises(ValueError, match=rf"y\[5\] is {bad} \(row 5\).*weight 0$"):
            factor.solve(changed(y, 5, bad))
    with pytest.raises(ValueError, match=r"y\[5, 2\] is nan"):
        factor.solve(changed(MATRIX, (5, 2), np.nan))
    assert_allclose(factor.solve(y), expected, atol=1e-12)


def test_a_mask_warns_only_if_it_lowers_the_rank():
    factor = quietly(fastwls.factor, np.c_[X0, X0[:, 0]])
    factor.solve(np.ma.masked_array(Y0, np.arange(40) > 9))
    with pytest.warns(fastwls.RankWarning, match="rank 2 but 4"):
        factor.solve(np.ma.masked_array(Y0, np.arange(40) > 1))
    with pytest.raises(ValueError, match="no rows"):
        factor.solve(np.ma.masked_array(Y0, True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": changed(X0, (4, 1), np.inf)}, r"X\[4, 1\] is inf"),
        ({"X": changed(X0, (4, 1), np.nan)}, r"X\[4, 1\] is nan.*weight 0$"),
        ({"X": changed(noise(5, 40), (4, 1), np.nan), "ridge": 1}, r"X\[4, 1\] is nan"),
        ({"X": X0[None]}, "factor takes one design"),
        ({"X": 3.0}, "X is a scalar"),
        ({"X": X0[:0]}, "no rows"),
        ({"weights": 0 * W0}, "no rows"),
        ({"weights": changed(W0, 2, -1)}, r"weights\[2\] is -1"),
        ({"weights": W0[1:]}, "X has 40 rows but weights has 39"),
        ({"weights": MATRIX**2}, "one value for each row"),
        ({"sigma": 0 * W0}, "must be positive"),
        ({"weights": W0, "sigma": W0}, "not both"),
        ({"ridge": -1}, "non-negative"),
        ({"ridge": np.ones((2, 3))}, "ridge has shape"),
        ({"penalty": np.ones((2, 4))}, "penalty has shape"),
    ],
)
def test_a_bad_design_is_refused_at_once(arguments, message):
    with pytest.raises(ValueError, match=message):
        fastwls.factor(**{"X": X0} | arguments)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y0[1:], "40 rows but y has 39"),
        (1.0, "scalar"),
        (MATRIX[None], "shape"),
        (MATRIX.T, "y has 4"),
        (None, "None"),
        (["a"] * 40, "text"),
    ],
)
def test_a_bad_response_is_refused(y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastwls.factor(X0).solve(y)


def test_labels_are_checked():
    pd = pytest.importorskip("pandas")
    X = pd.DataFrame(X0, index=pd.date_range("2020", periods=40), columns=list("abc"))
    y, ridge = pd.Series(Y0, X.index), pd.Series({"c": 9.0, "a": 0.0, "b": 1.0})
    original = fastwls.factor(X, ridge=ridge)
    for factor in (original, pickle.loads(pickle.dumps(original))):
        assert_allclose(factor.solve(y), fastwls.solve(X0, Y0, ridge=[0, 1, 9]))
        with pytest.raises(ValueError, match="index of y differs from that of X"):
            factor.solve(y[::-1])
    with pytest.raises(ValueError, match="index of y differs from that of weights"):
        fastwls.factor(X0, y**2).solve(y[::-1].to_frame())


def test_dimensions_are_checked():
    xr = pytest.importorskip("xarray")
    factor = fastwls.factor(xr.DataArray(X0, dims=("time", "term")))
    assert_allclose(factor.solve(xr.DataArray(Y0, dims="time")), fastwls.solve(X0, Y0))
    with pytest.raises(ValueError, match="dimension 'depth'"):
        factor.solve(xr.DataArray(Y0, dims="depth"))


def test_polars():
    pl = pytest.importorskip("polars")
    assert_allclose(
        fastwls.factor(pl.DataFrame(X0), pl.Series(W0)).solve(pl.Series(Y0)), fastwls.solve(X0, Y0, W0)
    )


@pytest.mark.parametrize(("n", "p", "ridge"), [(20_000, 12, 0.0), (60, 900, 1.0), (60, 90, 0.0)])
def test_threads_share_a_factor(n, p, ridge):
    X, _, w = ordinary(n, p)
    factor, Y = quietly(fastwls.factor, X + 1e3, w, ridge=ridge), noise(60, n)
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(factor.solve, Y)), list(map(factor.solve, Y)))


def is_plain(value):
    if type(value) is dict:
        return all(map(is_plain, value.values()))
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    return value is None or type(value) in (int, bool, float, str, np.ndarray)


@pytest.mark.parametrize("name", [*DESIGNS, "sparse", "deficient"])
def test_pickle_and_copy(name):
    X = DESIGNS.get(name, np.c_[X0, X0] if name == "deficient" else None)
    X = pytest.importorskip("scipy.sparse").csc_array(X0) if X is None else X
    p = np.shape(X)[1] if np.ndim(X) == 2 else 1
    for options in ({"weights": 2}, {"sigma": W0, "ridge": np.arange(p), "penalty": np.ones((1, p))}):
        factor = quietly(fastwls.factor, X, **options)
        assert is_plain(factor.__getstate__())
        for other in (pickle.loads(pickle.dumps(factor)), copy.copy(factor), copy.deepcopy(factor)):
            assert (type(other), other.shape, other.rank) == (fastwls.Factor, (40, p), factor.rank)
            assert_array_equal(other.solve(Y0), factor.solve(Y0))


def test_a_later_format_is_refused():
    factor = fastwls.factor(X0)
    assert repr(factor) == "Factor(shape=(40, 3), rank=3)"
    with pytest.raises(ValueError, match="Factor was saved in format version 99"):
        factor.__setstate__(factor.__getstate__() | {"version": 99})


def test_many_near_exact_responses_stay_with_the_projection():
    t = np.linspace(0, 1, 200)[:, None]
    X = (0.3 + 0.5 * t) * (1 - 0.08 * np.exp(-(((t - np.linspace(0.1, 0.9, 6)) / 0.2) ** 2)))
    Y = X @ np.random.default_rng(0).dirichlet(np.full(6, 0.3), 400).T
    solution, ones = fastwls.solve(X, Y, full=True), np.ones(200)
    assert (solution.path == "projection").all()
    for y, coef, bound in zip(Y.T[:8], solution.coef.T, solution.error_bound, strict=False):
        assert exact.error(coef, exact.solve(X, y, ones), X, y, ones) < bound / 2
