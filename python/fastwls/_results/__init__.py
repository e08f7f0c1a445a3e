"""`Fit`, its summary and its plot: results in the caller's layout and dtype."""
