"""Distances between units, as Dask tasks: the matrix, the neighbours and resuming them."""
