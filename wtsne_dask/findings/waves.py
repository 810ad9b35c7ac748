"""Units that were measured several times: which waves belong together, and in what order."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from wtsne_dask.errors import InputError, listed
from wtsne_dask.options.findings import FindingOptions
from wtsne_dask.schema import Covariate, RunRecord
from wtsne_dask.tables.cells.columns import fold
from wtsne_dask.tables.cells.dates import looks_like_date, parse_days
from wtsne_dask.units.covariates import covariates_of
from wtsne_dask.units.keys import id_of, key_parts, split_key

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"\b({'|'.join(_MONTHS)})[a-z]*")
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")


class Waves(NamedTuple):
    """The mapped units as waves. A series is all the waves of one unit."""

    column: str
    times: list[str]  # ascending, with value labels in place of codes
    time: np.ndarray  # of each mapped unit, as a position in `times`
    names: list[str]  # of the series, all different
    series: np.ndarray  # of each mapped unit, as a position in `names`
    doubtful: bool  # whether the order of the times is no more than alphabetical

    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of each wave that has a later one, and of the next of those."""
        order = np.lexsort((self.time, self.series))
        joined = np.diff(self.series[order]) == 0
        return order[:-1][joined], order[1:][joined]


def paths(run: xr.Dataset) -> dict[str, np.ndarray]:
    """Return, by a unit's readable name, the positions of its waves in time order.

    The result is empty for a run without `--time`.
    """
    if (waves := waves_of(run)) is None:
        return {}
    order = np.lexsort((waves.time, waves.series))
    edges = np.cumsum(np.bincount(waves.series))[:-1]
    return dict(zip(waves.names, np.split(order, edges), strict=True))


def waves_of(run: xr.Dataset) -> Waves | None:
    """Return the waves of a run that was given `--time`."""
    time = RunRecord.of(run).options(FindingOptions).time
    return None if time is None else find_waves(run, time)


def find_waves(units: xr.Dataset, time: str) -> Waves:
    """Split the units' keys into the part `time` and the rest."""
    columns, ids = [part.column for part in key_parts(units)], units["unit"].values
    spelt = [fold(column) for column in columns]
    if fold(time) not in spelt:
        raise InputError(
            f"--time names {time!r}, but the units are identified by {listed(columns)}. "
            "Add it to --unit, so that each wave is a unit."
        )
    at = columns.index(time) if time in columns else spelt.index(fold(time))
    keys = [split_key(unit) if len(columns) > 1 else [unit] for unit in ids]
    known = {each.column: each for each in covariates_of(units) if each.is_key}
    parts = [known.get(column, Covariate(column, column)) for column in columns]
    clock = parts.pop(at)
    when, times = pd.factorize(np.array([key.pop(at) for key in keys], dtype=object))
    order, doubtful = _in_time_order(list(times), clock)
    series, rest = pd.factorize(pd.Series(map(tuple, keys)))
    return Waves(
        columns[at],
        [clock.value_labels.get(times[each], times[each]) for each in order],
        np.argsort(order)[when],
        _series_names(units, series, list(rest), parts),
        series,
        doubtful,
    )


def _in_time_order(times: list[str], clock: Covariate) -> tuple[np.ndarray, bool]:
    """Return the order of the times, and whether it rests on the alphabet."""
    if set(times) <= set(clock.levels):
        return np.argsort([clock.levels.index(each) for each in times]), False
    numbers = pd.to_numeric(pd.Series(times), errors="coerce")
    if numbers.notna().all():
        return np.argsort(numbers.to_numpy(), kind="stable"), False
    if all(map(looks_like_date, times)):
        days = parse_days(times, lambda _: f"In {clock.column!r} (--time)")
        return np.argsort(days.to_numpy(), kind="stable"), False
    words, counts = zip(*map(_words_and_counts, times), strict=True)
    order = sorted(range(len(times)), key=lambda at: (words[at], counts[at]))
    return np.array(order), len(set(words)) > 1


def _words_and_counts(time: str) -> tuple[str, list[float]]:
    """Part 'wave 10', 'Q2 2021' or 'March 2020' into its words and its numbers, years first."""
    text = _MONTH.sub(lambda month: f"{_MONTHS.index(month[1]) + 1} ", time.casefold())
    counts = _YEAR.findall(text) + re.findall(r"(?:(?<!\w)-)?\d+(?:\.\d+)?", _YEAR.sub("y", text))
    return "".join(filter(str.isalpha, text)), [float(count) for count in counts]


def _series_names(
    units: xr.Dataset, series: np.ndarray, keys: list[tuple[str, ...]], parts: list[Covariate]
) -> list[str]:
    """Return the name that a series' waves share, or else the rest of their key."""
    names = [
        " / ".join(part.value_labels.get(text, text) for part, text in zip(parts, key, strict=True))
        or "all"
        for key in keys
    ]
    if "name" in units and parts:
        given = pd.Series(units["name"].values).replace("", None).groupby(series)
        shared = given.first()[given.nunique() == 1]
        # Where names tell waves apart, that of a lone wave would name its time too.
        if given.nunique().max() == 1:
            names = [shared.get(number, name) for number, name in enumerate(names)]
    count = Counter(names)
    return [
        name if count[name] == 1 else f"{name} ({id_of(key)})"
        for name, key in zip(names, keys, strict=True)
    ]
