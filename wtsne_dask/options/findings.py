"""What a run looks for once it has its map."""

from dataclasses import dataclass

from wtsne_dask.options.seed import Seeded


@dataclass(frozen=True, kw_only=True)
class FindingOptions(Seeded):
    """findings"""
