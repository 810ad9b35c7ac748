"""The checks of whether a map's structure is more than sampling noise."""

from collections.abc import Sequence
from dataclasses import dataclass

from wtsne_dask.errors import InputError
from wtsne_dask.options.declare import check_count, option
from wtsne_dask.options.seed import Seeded


@dataclass(frozen=True, kw_only=True)
class CheckOptions(Seeded):
    """is the structure real?"""

    bootstrap: int = option(
        0, "resample within units B times and report how stable clusters are", type=int, metavar="B"
    )
    pair: Sequence[str] | None = option(
        None,
        "ids of two units whose distance gets a bootstrap interval",
        nargs=2,
        metavar=("A", "B"),
    )
    permutations: int = option(
        0, "test with B shuffles whether units differ more than by chance", type=int, metavar="B"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("bootstrap", self.bootstrap, 0)
        check_count("permutations", self.permutations, 0)
        if self.pair is None:
            return
        listed = isinstance(self.pair, list | tuple) and len(self.pair) == 2
        if not listed or str(self.pair[0]) == str(self.pair[1]):
            raise InputError(f"pair must be the ids of two different units, not {self.pair!r}.")
        if not self.bootstrap:
            raise InputError("The intervals of a pair come from resamples: add --bootstrap 200.")
