"""Covariances, tests, diagnostics and prediction, in float64 and in the extension's layout."""
