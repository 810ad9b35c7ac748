"""Writing CSV that is safe to open in a spreadsheet."""

import os
import re

import pandas as pd

from wtsne_dask.store.files import replacing

_FORMULA = re.compile(r"[\t\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# Where Excel expects semicolons or tabs, it starts a new cell after one, whatever the quotes.
_LATER_FORMULA = re.compile(r'([;\t\n])(?=[ "]*[=+\-@])')
# The csv module leaves a bare carriage return unquoted, which would end the row.
_RETURN = re.compile(r"\r\n?")


def defused(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str) or _NUMBER.fullmatch(value):
        return value
    value = _LATER_FORMULA.sub(r"\1'", _RETURN.sub("\n", value))
    return f"'{value}" if _FORMULA.match(value) else value


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write the columns, without the index, as UTF-8. Floats read back to the bit.

    The file appears whole or not at all.
    """
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufmM":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(defused))
    header = [defused(str(name)) for name in frame.columns]
    with replacing(path) as partial:
        safe.to_csv(partial, index=False, header=header, encoding="utf-8", lineterminator="\n")
