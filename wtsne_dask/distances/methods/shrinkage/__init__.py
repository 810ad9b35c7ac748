"""Each unit's population, estimated with the help of all other units. See docs/shrinkage.md."""

from wtsne_dask.distances.methods.shrinkage.prior import Prior

__all__ = ["Prior"]
