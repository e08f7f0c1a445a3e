"""The cases that a search found to be slowest beside their peers."""

from functools import partial

import fastwls
import numpy as np
from cases import versus


def _beside_numpy():
    rng = np.random.default_rng(0)

    def both(name, a):
        b = rng.normal(size=len(a))
        return versus(
            name, lambda: fastwls.lstsq(a, b)[0], "numpy lstsq", lambda: np.linalg.lstsq(a, b, rcond=None)[0]
        )

    def halved(n, p):
        return rng.normal(size=(n, min(n, p) // 2)) @ rng.normal(size=(min(n, p) // 2, p))

    yield both("lstsq, complex 8 x 8", rng.normal(size=(8, 16)).view(complex))
    yield both("lstsq, complex 400 x 400", rng.normal(size=(400, 800)).view(complex))
    yield both("lstsq, 1,500 x 1,500 of half rank", halved(1500, 1500))
    yield both("lstsq, 800 x 1,000 of half rank", halved(800, 1000))


def _on_digits():
    """scikit-learn's copy of Alpaydin and Kaynak's handwritten digits, whose pixels are rank deficient."""
    from scipy.optimize import lsq_linear
    from sklearn.datasets import load_digits
    from sklearn.linear_model import LinearRegression
    from sklearn.preprocessing import OneHotEncoder

    X, y = load_digits(return_X_y=True)
    y, images, dummies = y.astype(float), X[:500].T.copy(), OneHotEncoder().fit_transform(X)
    yield versus(
        "bounds, one digit's 64 pixels from 500 others",
        lambda: images @ fastwls.solve(images, X[700], bounds=(-0.1, 0.1)),
        "lsq_linear, bvls",
        lambda: images @ lsq_linear(images, X[700], (-0.1, 0.1), method="bvls").x,
    )
    yield versus(
        "`positive=True`, one-hot digits, 1,797 x 890",
        lambda: fastwls.sklearn.WeightedLinearRegression(positive=True).fit(dummies, y).predict(dummies),
        "LinearRegression",
        lambda: LinearRegression(positive=True).fit(dummies.toarray(), y).predict(dummies),
        comparable=False,  # its coefficients reach 1e14, and its residual is larger
    )
    yield versus(
        "kept `factor`, digits, 1,797 x 64",
        partial(fastwls.factor(X).solve, y),
        "pinv @ y",
        partial(np.matmul, np.linalg.pinv(X), y),
    )


def losses():
    yield from _beside_numpy()
    yield from _on_digits()
