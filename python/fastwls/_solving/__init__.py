"""Coefficients alone: `solve`, the drop-ins and streams. Nothing here knows of the statistics."""
