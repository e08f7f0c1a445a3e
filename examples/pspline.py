"""A P-spline: many B-splines, held smooth by a penalty whose strength is chosen by cross-validation."""

import fastwls
import numpy as np
from scipy.interpolate import BSpline

rng = np.random.default_rng(0)
x = np.sort(rng.uniform(0, 1, 200))
weights = 1 / (1 + 3 * x)
y = np.sin(8 * x) + 0.15 * rng.normal(size=200) / np.sqrt(weights)

X = BSpline.design_matrix(x, np.arange(-3, 31) / 27, 3).toarray()
differences = np.diff(np.eye(30), 2, axis=0)

strengths = np.logspace(-3, 4, 15)
fits = [fastwls.fit(X, y, weights, penalty=np.sqrt(strength) * differences) for strength in strengths]
# Had a row been left out, its residual would be resid / (1 - leverage).
scores = [weights @ (fit.resid / (1 - fit.leverage)) ** 2 for fit in fits]
best = np.argmin(scores)

smooth = fits[best].predict(X)
print(f"strength {strengths[best]:.3g} spends {fits[best].leverage.sum():.1f} degrees of freedom")
print(f"largest distance from the true curve: {np.abs(smooth - np.sin(8 * x)).max():.2f}")
