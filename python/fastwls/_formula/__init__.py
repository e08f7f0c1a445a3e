"""Models written as formulas, on formulaic."""
