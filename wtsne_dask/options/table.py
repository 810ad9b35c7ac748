"""How a table is read and how its rows become units."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wtsne_dask.errors import InputError
from wtsne_dask.options.declare import check_choice, check_count, option
from wtsne_dask.options.seed import Seeded

SCALES = ("none", "standard")
TRANSFORMS = ("none", "log10", "asinh")
DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

# Spelled as on the command line ("A,B"), or a list.
Names = str | Sequence[str] | None
Codes = str | float | Sequence[str | float] | Mapping[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """file format (detected unless given)"""

    separator: str | None = option(None, "one character, tab or space", metavar="CHAR")
    decimal: str | None = option(None, "decimal mark: point or comma", metavar="MARK")
    encoding: str | None = option(None, "text encoding, such as cp1251", metavar="NAME")
    header_row: int | None = option(
        None, "line with the column names, from 1; 0 names them x1, x2, ...", type=int, metavar="N"
    )
    sheet: str | None = option(None, "sheet of a workbook, or table in a zip", metavar="NAME")

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(str(separator).encode()) != 1 or separator in ('"', "\r", "\n"):
                raise InputError(
                    f"separator must be one ASCII character, tab or space, not {self.separator!r}."
                )
            object.__setattr__(self, "separator", separator)
        if self.decimal is not None:
            if self.decimal not in DECIMAL_MARKS:
                raise InputError(f"decimal must be point or comma, not {self.decimal!r}.")
            object.__setattr__(self, "decimal", DECIMAL_MARKS[self.decimal])
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
                "a".encode(self.encoding)  # refuses codecs that are not for text
            except LookupError:
                raise InputError(
                    f"Unknown encoding {self.encoding!r}. Try utf-8, cp1252 or utf-16."
                ) from None
        if self.header_row is not None:
            check_count("header_row", self.header_row, 0)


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
    transform: str = option("none", "applied to every feature", choices=TRANSFORMS)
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

    def __post_init__(self) -> None:
        Seeded.__post_init__(self)
        FileOptions.__post_init__(self)
        check_choice("scale", self.scale, SCALES)
        check_choice("transform", self.transform, TRANSFORMS)
        check_count("min_samples", self.min_samples, 1)
        if self.max_samples is not None:
            check_count("max_samples", self.max_samples, self.min_samples)
        for role in ("weight", "psu", "per", "name", "label"):
            column = getattr(self, role)
            if not isinstance(column, str | int | None):
                raise InputError(f"{role} must name one column, not be a {type(column).__name__}.")


def as_list(value: Any) -> list[Any]:
    """Return an option that takes one value or several as a list."""
    if value is None:
        return []
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)
