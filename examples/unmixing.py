"""Spectral unmixing: the share of each material in every pixel. Shares are non-negative and sum to one."""

import fastwls
import numpy as np

rng = np.random.default_rng(0)
wavelength = np.linspace(0.4, 2.5, 200)[:, None]
absorption = np.array([0.65, 1.0, 1.4, 1.9, 2.2])  # where each material is dark
spectra = 0.6 - 0.4 * np.exp(-(((wavelength - absorption) / 0.3) ** 2))

truth = rng.dirichlet(np.full(5, 0.3), size=(100, 100))
sigma = 0.01 + 0.01 * wavelength[:, 0]  # the sensor is noisier in the infrared
image = truth @ spectra.T + sigma * rng.normal(size=(100, 100, 200))

shares = fastwls.solve(spectra[None, None], image, sigma=sigma, bounds=(0, None), constraints=(np.ones(5), 1))
print(f"mean error {np.abs(shares - truth).mean():.4f}; {(shares == 0).mean():.0%} of shares are zero")
