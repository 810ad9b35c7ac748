"""Sliced W₂: each unit becomes one vector of quantiles, and shape² their squared distance."""

from wtsne_dask.kernels.sliced.directions import layout
from wtsne_dask.kernels.sliced.gaps import gap_pairs, gap_tile
from wtsne_dask.kernels.sliced.quantiles import quantile_vectors

__all__ = ["gap_pairs", "gap_tile", "layout", "quantile_vectors"]
