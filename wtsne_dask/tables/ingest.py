"""One reading of a table, from its first row to the finished units."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from wtsne_dask import progress
from wtsne_dask.errors import InputError
from wtsne_dask.options.table import TableOptions
from wtsne_dask.schema import ROW_VARIABLES, Audit, Reading
from wtsne_dask.tables.audit import advice
from wtsne_dask.tables.formats.table import Table
from wtsne_dask.tables.identity import recorded
from wtsne_dask.tables.prepare.census import PSU, WEIGHT, Census, first_feature
from wtsne_dask.tables.prepare.cleaning import LOST, USED, Cleaner
from wtsne_dask.tables.prepare.descriptions import Description
from wtsne_dask.tables.prepare.grouping import Grouping
from wtsne_dask.tables.prepare.pooled import Pooled
from wtsne_dask.tables.prepare.roles import assign_roles
from wtsne_dask.tables.prepare.spill import spilling
from wtsne_dask.tables.prepare.unit_info import UnitInfo
from wtsne_dask.units.layout import Piece, make_units

MOST_DROPPED_UNITS = 2000  # that the attributes name; the audit counts them all


class Destination(NamedTuple):
    """Where rows go that are not to stay in memory."""

    spill_folder: Path
    write: Callable[[xr.Dataset, Iterator[Piece]], xr.Dataset]  # units without rows, then rows


class Ingest:
    """Checks the options against the header when it is made, and reads the rows in `run`.

    `fitted` holds the features and the scaling of an earlier table, to be used again.
    """

    def __init__(self, table: Table, options: TableOptions, fitted: Mapping[str, Any]) -> None:
        self.table, self.options = table, options
        self.info = None if options.unit_info is None else UnitInfo(options, table)
        self.roles = assign_roles(table, options, self.info, fitted.get("features"))
        if len(fitted.get("center", self.roles.features)) != len(self.roles.features):
            raise InputError(f"The map has {len(fitted['center'])} features. Name as many.")
        self.fitted = {**fitted, "features": self.roles.features}
        self.cleaner = Cleaner(table, self.roles, options)
        self.census = Census(self.roles.described)
        self.first = first_feature(self.roles.psu is not None)

    def run(self, store: Destination | None) -> xr.Dataset:
        """Return the units. Both ways take the same steps, so they give the same bits."""
        options = self.options
        with spilling(store and store.spill_folder) as spill:
            grouping = Grouping(spill)
            pooled = self._scan(grouping)
            order = self.census.units.order()
            kept = order[self.census.fates[order, USED] >= options.min_samples]
            if not len(kept):
                raise self._nothing_left()
            described = Description(self.cleaner, self.census, kept, self.info)
            ids = described.ids
            sizes = self.census.fates[kept, USED]
            position = np.full(len(order), -1)
            position[kept] = np.arange(len(kept))
            grouping.deal(position, sizes)
            draw = (ids, options.max_samples, int(options.seed))
            if options.scale == "standard" and "center" not in self.fitted:
                pooled = self._fit_scale(grouping.buckets(*draw, last_time=False))
            row_size = np.minimum(sizes, options.max_samples or sizes)
            reading = Reading(
                self._audit(sizes, row_size),
                {**recorded(options), "fitted": self.fitted},
                self._warnings(order, pooled, described),
                described.keys,
                described.covariates,
                self._questions() | described.questions,
                self._dropped_units(order),
            )
            rows = self._allocate(int(row_size.sum()) if store is None else 0)
            pieces = self._pieces(grouping.buckets(*draw, last_time=True))
            if store is None:
                _fill(rows, pieces)
            units = make_units(
                row_size=row_size,
                ids=ids,
                features=self.roles.features,
                attrs=reading.attrs(),
                **rows,
            ).assign_coords({name: ("unit", values) for name, values in described.coords.items()})
            return units if store is None else store.write(units, pieces)

    def _scan(self, grouping: Grouping) -> Pooled:
        pooled = Pooled()
        with progress.bar("reading rows", 1) as bar:
            for block in self.census.count(self.cleaner):
                pooled.add(block[:, self.first :], block[:, WEIGHT])
                grouping.add(block)
                bar.update(self.table.progress - bar.n)
        return pooled

    def _fit_scale(self, blocks: Iterator[np.ndarray]) -> Pooled:
        pooled = Pooled()
        for block in blocks:
            pooled.add(block[:, self.first :], block[:, WEIGHT])
        spread = np.where(pooled.deviation > 0, pooled.deviation, 1.0)
        self.fitted.update(center=pooled.mean.tolist(), spread=spread.tolist())
        return pooled

    def _allocate(self, count: int) -> dict[str, Any]:
        shapes = {"samples": (count, len(self.roles.features)), "weight": (count,), "psu": (count,)}
        names = [name for name in shapes if name != "psu" or self.roles.psu is not None]
        return {name: np.empty(shapes[name], ROW_VARIABLES[name].dtype) for name in names}

    def _pieces(self, blocks: Iterator[np.ndarray]) -> Iterator[Piece]:
        psu_rank = np.argsort(self.census.psus.order())
        for block in blocks:
            piece = {"samples": block[:, self.first :], "weight": block[:, WEIGHT]}
            if self.options.scale == "standard":
                piece["samples"] = (piece["samples"] - self.fitted["center"]) / self.fitted[
                    "spread"
                ]
            if self.roles.psu is not None:
                piece["psu"] = psu_rank[block[:, PSU].astype(np.int64)]
            yield piece

    def _questions(self) -> dict[str, str]:
        columns = {name: terms[0] for name, terms in self.roles.features.items() if len(terms) == 1}
        asked = self.table.questions
        return {name: asked[column] for name, column in columns.items() if column in asked}

    def _why_dropped(self) -> dict[str, np.ndarray]:
        """Mark the units of the census that are left out, by reason."""
        used, lost = self.census.fates[:, USED], self.census.fates[:, LOST]
        return {
            "no usable row": (used == 0) & (lost > 0),
            "min_samples": (used > 0) & (used < self.options.min_samples),
            "where": (used == 0) & (lost == 0),
        }

    def _dropped_units(self, order: np.ndarray) -> dict[str, str]:
        found: dict[str, str] = {}
        for reason, which in self._why_dropped().items():
            named = order[which[order]][: MOST_DROPPED_UNITS - len(found)]
            found |= dict.fromkeys(self.census.units.values.take(named).to_pylist(), reason)
        return found

    def _audit(self, sizes: np.ndarray, row_size: np.ndarray) -> Audit:
        used = self.census.fates[:, USED]
        rows = {
            **self.cleaner.dropped,
            "min_samples": used.sum() - sizes.sum(),
            "max_samples": sizes.sum() - row_size.sum(),
        }
        units = {reason: which.sum() for reason, which in self._why_dropped().items()}
        return Audit(
            self.cleaner.rows_read,
            int(row_size.sum()),
            {reason: int(count) for reason, count in rows.items() if count},
            {reason: int(count) for reason, count in units.items() if count},
        )

    def _warnings(self, order: np.ndarray, pooled: Pooled, described: Description) -> list[str]:
        census, options = self.census, self.options
        ids = census.units.values.take(order)
        spelled = dict(described.parts)
        if any(each.name == "label" and each.kind != "number" for each in described.covariates):
            spelled[str(options.label or "label")] = described.coords["label"]
        return [
            *dict.fromkeys(self.table.warnings),
            *self.roles.warnings,
            *(warning for each in self.cleaner.filters for warning in each.warnings()),
            *advice.on_dropped_rows(self.cleaner),
            *advice.on_dropped_units(ids, census.fates[order], options.min_samples),
            *advice.on_codes(self.cleaner),
            *advice.on_spread(list(self.roles.features), pooled.deviation, options.scale != "none"),
            *(self.info.warnings if self.info else ()),
            *advice.on_spelling(spelled, self.roles.key),
        ]

    def _nothing_left(self) -> InputError:
        cleaner, title = self.cleaner, self.table.title
        if not cleaner.rows_read:
            return InputError(f"{title} has no rows below its header.")
        if largest := self.census.fates[:, USED].max(initial=0):
            return InputError(
                f"No unit has {self.options.min_samples} usable rows; the largest has {largest}. "
                "Lower --min-samples."
            )
        reasons = ", ".join(f"{why}: {count:,}" for why, count in (+cleaner.dropped).items())
        hints = [warning for each in cleaner.filters for warning in each.warnings()]
        hints += [f"Most gaps are in {name!r}." for name, _ in (+cleaner.gaps).most_common(1)]
        remedy = " ".join([*hints, "Check the filters and the choice of columns."])
        return InputError(f"No row of {title} is left ({reasons}). {remedy}")


def _fill(arrays: Mapping[str, np.ndarray], pieces: Iterator[Piece]) -> None:
    start = 0
    for piece in pieces:
        for name, values in piece.items():
            arrays[name][start : start + len(values)] = values
        start += len(piece["weight"])
