"""`run`: all stages in a row, from a table to an output folder."""

from contextlib import nullcontext
from inspect import signature
from pathlib import Path
from typing import Any

import xarray as xr

from wtsne_dask.distances.methods import method_for
from wtsne_dask.findings.conclusions import conclude
from wtsne_dask.options.keywords import as_parameters, show_parameters
from wtsne_dask.options.run import RUN_GROUPS, RunOptions
from wtsne_dask.pipeline.folder import OutputFolder
from wtsne_dask.pipeline.intake import take_in
from wtsne_dask.pipeline.outputs import output_names, write_outputs
from wtsne_dask.pipeline.price import price
from wtsne_dask.pipeline.stages import Stages, analyse
from wtsne_dask.pipeline.summary import start_record
from wtsne_dask.progress import showing
from wtsne_dask.schema import Reading
from wtsne_dask.store.format import StorePath
from wtsne_dask.views.outputs import check_views


def run(
    source: Any, *, out: StorePath | None = None, progress: bool = False, **options: Any
) -> xr.Dataset:
    """Read units, find their neighbours, then map and cluster them.

    `source` is anything `read_units` takes, units themselves, or their store. Every flag of
    `wtsne run` is a keyword (`--lambda` is `lam`), except those that start or reach workers.
    `out` receives the files, and lets the same call resume.

    Returns the units with `embedding`, `cluster` and the other results beside them. The
    attribute `summary` is what summary.json holds.
    """
    chosen = RunOptions.from_keywords(options)
    method_for(chosen.metric)
    check_views(chosen.views)
    folder = None if out is None else OutputFolder(Path(out), output_names(chosen))
    with showing(progress):
        if chosen.job.dry_run:
            return price(source, chosen, folder)
        with nullcontext() if folder is None else folder.held():
            stages = Stages(None if folder is None else folder.store)
            with stages.timed("read"):
                units = take_in(source, chosen, stages.store)
            record = start_record(source, units.dataset, chosen, out)
            results, notes = analyse(units, chosen, stages)
            record.notes, record.timings = record.notes + notes, stages.timings
            reading = Reading.of(units.dataset)
            whole = units.dataset.assign(results).assign_attrs(record.attrs(reading))
            with stages.timed("findings"):
                concluded = conclude(whole, units, chosen, stages.store)
            record.notes += concluded.notes
            whole.attrs = results.attrs = units.dataset.attrs | record.attrs(reading)
            if folder is not None:
                write_outputs(folder, whole, results, concluded.tables, chosen, stages)
    return whole


show_parameters(run, [*signature(run).parameters.values(), *as_parameters(*RUN_GROUPS)])
