"""The data that a Fit keeps, and how its rows divide into members."""
