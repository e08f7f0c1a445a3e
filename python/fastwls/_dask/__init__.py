"""From Dask collections to partitions whose rows belong together."""
