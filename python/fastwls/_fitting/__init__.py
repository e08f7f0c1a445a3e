"""The functions that return a Fit, and the Accumulator."""
