"""The pickled forms of Accumulator and Fit: dicts of plain values and arrays, laid out in docs/storage.md."""
