"""How the rows of a table become units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wtsne_dask.errors import InputError
from wtsne_dask.options.declare import check_choice, check_count, check_number, option
from wtsne_dask.options.file import FileOptions
from wtsne_dask.options.seed import Seeded

SCALES = ("none", "standard")
TRANSFORMS = ("none", "log10", "log1p", "asinh")
GAPS = ("drop", "impute")
CENTERS = ("none", "rows")
ROW_SUM = "sum"
# These set the scale of the features, so new units are placed with the map's own.
FIXED_BY_MAP = ("categorical", "transform", "cofactor", "center", "scale")

# Spelled as on the command line ("A,B"), or a list.
Names = str | Sequence[str] | None
Codes = str | float | Sequence[str | float] | Mapping[str, Any] | None
Bins = str | Sequence[str] | Mapping[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class TableOptions(Seeded, FileOptions):
    """table"""

    unit: Names = option(None, "column or columns that identify a unit", metavar="A[,B]")
    features: Names = option(
        None,
        "columns, patterns (trust_*) and sums (S=P+Q); by default all numeric columns "
        "without another role",
        metavar="X,Y",
    )
    weight: str | None = option(None, "column of row weights", metavar="COL")
    psu: str | None = option(None, "column of primary sampling units", metavar="COL")
    per: str | None = option(
        None, "divide the features by this column, or by their row's sum (sum)", metavar="COL"
    )
    where: Names = option(
        None, "keep rows that pass a comparison; repeatable", action="append", metavar="'COL > 20'"
    )
    missing_codes: Codes = option(
        None,
        "values that mean missing, in all features (77,88) or in some columns ('val_*=7,8,9'); "
        "repeatable. Write negative ones as --missing-codes=-9,-8",
        action="append",
        metavar="CODES",
    )
    bin: Bins = option(
        None,
        "cut a column of numbers into ranges, closed on the left, for use as key, label or "
        "covariate; repeatable",
        action="append",
        metavar="COL=30,45",
    )
    gaps: str = option(
        "drop",
        "drop a row that lacks a feature, or impute it from similar rows of its unit",
        choices=GAPS,
    )
    categorical: Names = option(
        None, "columns that become a feature per answer, any two answers 1 apart", metavar="A,B"
    )
    transform: str = option("none", "applied to every numeric feature", choices=TRANSFORMS)
    cofactor: float | None = option(
        None, "divide by this before asinh, such as 5 or 150", type=float, metavar="C"
    )
    center: str = option(
        "none", "rows subtracts each row's mean over its numeric features", choices=CENTERS
    )
    scale: str = option(
        "none", "standard gives every feature a pooled deviation of 1", choices=SCALES
    )
    min_samples: int = option(1, "drop units with fewer rows", type=int, metavar="N")
    max_samples: int | None = option(
        None, "draw this many rows from larger units", type=int, metavar="N"
    )
    unit_info: Any = option(
        None, "table with a row per unit, keyed by its first column", metavar="FILE"
    )
    name: str | None = option(None, "column with the units' names", metavar="COL")
    label: str | None = option(None, "column with the units' known classes", metavar="COL")
    covariates: Names = option(
        None,
        "columns that describe a unit, by their weighted mean or most common value",
        metavar="A,B",
    )

    def __post_init__(self) -> None:
        Seeded.__post_init__(self)
        FileOptions.__post_init__(self)
        check_choice("scale", self.scale, SCALES)
        check_choice("transform", self.transform, TRANSFORMS)
        check_choice("gaps", self.gaps, GAPS)
        check_choice("center", self.center, CENTERS)
        if self.cofactor is not None:
            check_number("cofactor", self.cofactor, 1e-30, 1e30)
            if self.transform != "asinh":
                raise InputError("--cofactor goes with --transform asinh. Give both, or neither.")
        check_count("min_samples", self.min_samples, 1)
        if self.max_samples is not None:
            check_count("max_samples", self.max_samples, self.min_samples)
        for role in ("weight", "psu", "per", "name", "label"):
            column = getattr(self, role)
            if not isinstance(column, str | int | None):
                raise InputError(f"{role} must name one column, not be a {type(column).__name__}.")
