"""How neighbours become clusters."""

from dataclasses import dataclass

from wtsne_dask.options.declare import check_count, check_number, option
from wtsne_dask.options.seed import Seeded


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(Seeded):
    """clusters"""

    k: int = option(5, "neighbours per unit in the graph that Leiden cuts", type=int, metavar="N")
    resolution: float = option(0.08, "higher values give more clusters", type=float, metavar="R")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("k", self.k, 1)
        check_number("resolution", self.resolution, 0)

    def neighbors_needed(self, n: int) -> int:
        """Return how many neighbours of each of n units the graph holds."""
        return min(n - 1, int(self.k))
