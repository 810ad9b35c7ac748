"""Exact optimal transport between weighted samples. docs/solver.md describes the method."""

from wtsne_dask.kernels.transport.estimates import pair_bytes, pair_seconds
from wtsne_dask.kernels.transport.pairs import Solved, optimal_plan, solve_pairs

__all__ = ["Solved", "optimal_plan", "pair_bytes", "pair_seconds", "solve_pairs"]
