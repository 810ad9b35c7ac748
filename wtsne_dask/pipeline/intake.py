"""Get a run's units: from its store if nothing has changed, else from the source."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import xarray as xr

from wtsne_dask.distances.limits import check_matrix_fits, check_pairs_fit
from wtsne_dask.distances.methods import method_for, metric_for
from wtsne_dask.distances.scanned import ScannedUnits
from wtsne_dask.distances.vector_summaries import check_vectors_fit
from wtsne_dask.errors import InputError, listed
from wtsne_dask.findings.conclusions import refuse_impossible_findings
from wtsne_dask.options.run import RunOptions
from wtsne_dask.options.table import NOT_ONLY_FOR_READING, SIDE_TABLES, TableOptions
from wtsne_dask.pipeline.folder import units_provenance
from wtsne_dask.pipeline.footprint import lack_of_memory
from wtsne_dask.pipeline.outputs import CSV_BYTES_PER_DISTANCE
from wtsne_dask.pipeline.reading import read_into, read_units, scratch_beside
from wtsne_dask.schema import UNITS_HOLD, Notes, Reading
from wtsne_dask.store.digests import remember_units
from wtsne_dask.store.files import local_path
from wtsne_dask.store.folder import OutputFolder
from wtsne_dask.store.format import VERSION_KEY, read_attrs
from wtsne_dask.store.rows import DamagedUnits
from wtsne_dask.store.units import open_units
from wtsne_dask.store.writing import publish_units, save_units
from wtsne_dask.tables.formats.paths import with_files_listed
from wtsne_dask.tables.identity import source_files, source_identity
from wtsne_dask.tables.ingest import Effort, Ingested
from wtsne_dask.uncertainty.checks import refuse_impossible_checks
from wtsne_dask.units.attributes import portable
from wtsne_dask.units.layout import check_enough_units, is_units
from wtsne_dask.views.outputs import check_views

_SOURCE_KEY = "wtsne_source"


def load_units(
    source: Any, options: RunOptions, store: Path | None, notes: Notes | None = None
) -> ScannedUnits:
    """Return units that the run can cope with. Only then do they replace those in `store`.

    `notes` hears of the files that go with the old units.
    """
    given = _ready_made(source, options.table)
    if store is None:
        return _accept(
            read_units(source, options=options.table) if given is None else given, options, None
        )
    if (
        given is not None
        and isinstance(source, str | os.PathLike)
        and store.samefile(local_path(source))
    ):
        return _accept(given, options, store)
    identity = None
    if given is None:
        source = with_files_listed(source, options.table.unit_info)
        identity = source_identity(source, options.table)
    if identity is not None and read_attrs(store).get(_SOURCE_KEY) == identity:
        shutil.rmtree(scratch_beside(store), ignore_errors=True)  # of a killed run on other data
        with suppress(DamagedUnits):
            return _accept(open_units(store), options, store)
    scratch = store.with_name(".wtsne-incoming")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        candidate = scratch / store.name
        units = _accept(
            _stored(source, given, options.table, candidate, store).units, options, store
        )
        removed = OutputFolder(store.parent).keep_only(units_provenance(units), partly=True)
        if notes is not None:
            notes.warnings += removed
        remember_units(store)
        publish_units(candidate, store, {_SOURCE_KEY: identity})
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return units.moved_to(open_units(store))


def load_for_dry_run(
    source: Any, options: RunOptions, scratch: Path
) -> tuple[ScannedUnits, Effort]:
    """Return the units for a dry run: stored in `scratch`, and checked by their sizes alone."""
    given, start = _ready_made(source, options.table), time.perf_counter()
    if given is None:
        source = with_files_listed(source, options.table.unit_info)
        source_identity(source, options.table)  # a run takes the time for this too
    hashing = time.perf_counter() - start
    units, effort = _stored(source, given, options.table, scratch, scratch)
    effort.waited += hashing
    return _check_sizes(units, options, scratch), effort


def _stored(
    source: Any, given: xr.Dataset | None, options: TableOptions, at: Path, store: Path
) -> Ingested:
    """Write the units that are meant for `store` into the one `at`."""
    if given is None:
        return read_into(source, options, at, scratch_beside(store))
    save_units(given, at)
    return Ingested(open_units(at), Effort())


def _ready_made(source: Any, options: TableOptions) -> xr.Dataset | None:
    """Return the source if it is units already, or a store of them."""
    with suppress(InputError):  # any other source is for the readers to judge
        source = local_path(source) if VERSION_KEY in read_attrs(local_path(source)) else source
    if isinstance(source, Path) and VERSION_KEY in read_attrs(source):
        source = open_units(source)
    if not is_units(source):
        return None
    reading = [each for each in fields(options) if each.name not in NOT_ONLY_FOR_READING]
    given = [
        each.name for each in reading if repr(getattr(options, each.name)) != repr(each.default)
    ]
    if given:
        raise InputError(f"The units are already made, so {listed(given)} cannot apply to them.")
    # What an earlier run left beside them is no longer true.
    stale = [name for name in source.data_vars if name not in UNITS_HOLD]
    described = {("unit",), *((dim,) for each in UNITS_HOLD.values() for dim in each.dims)}
    stale += [name for name in source.coords if source[name].dims not in described]
    units = source.drop_vars(stale)
    kept = {k: v for k, v in source.attrs.items() if k not in ("summary", "reading_warnings")}
    units.attrs = kept | Reading.of(units).attrs()
    return portable(units)


def _accept(dataset: xr.Dataset, options: RunOptions, store: Path | None) -> ScannedUnits:
    units = _check_sizes(dataset, options, store)
    if lack := lack_of_memory(units, options, store is not None):
        raise InputError(lack)
    _ = units.moments  # reads every row, which finds damage and impossible values now
    return units


def _check_sizes(dataset: xr.Dataset, options: RunOptions, store: Path | None) -> ScannedUnits:
    units = ScannedUnits(dataset)
    n = len(units.ids)
    check_enough_units(n)
    method = method_for(metric_for(dataset, options.metric))
    check_pairs_fit(units, method)
    check_vectors_fit(n, units.dimension, method)
    if options.job.matrix:
        check_matrix_fits(n, store, 16 if store is None else CSV_BYTES_PER_DISTANCE)
    refuse_impossible_checks(units, options)
    refuse_impossible_findings(dataset, options)
    check_views(options.views, dataset)
    return units


def input_files(source: Any, options: RunOptions) -> list[Path]:
    """Return the files that a run reads."""
    sides = [getattr(options.table, name) for name in SIDE_TABLES]
    return [
        file for given in (source, *sides, options.views.geojson) for file in named_files(given)
    ]


def named_files(source: Any) -> list[Path]:
    """Return the files behind a source. That it has none is for its reader to say."""
    with suppress(InputError):
        return source_files(source)
    return []
