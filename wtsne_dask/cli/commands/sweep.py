"""Map and score a grid of settings, solving each pair of units once.

Give a TABLE and -o, which first makes a run, or the folder of a run, whose options then hold
for all that is not given. The folder receives sweep.csv and sweep.png, and its report a slider.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from wtsne_dask.cli.flags import add_flags, keywords
from wtsne_dask.cli.messages import warn
from wtsne_dask.errors import InputError
from wtsne_dask.options.clusters import ClusterOptions
from wtsne_dask.options.mapping import MapOptions
from wtsne_dask.options.metric import Metric
from wtsne_dask.options.sweep import SweepOptions
from wtsne_dask.options.table import TableOptions
from wtsne_dask.options.workers import WorkerOptions

_FIXED = (TableOptions, Metric, MapOptions, ClusterOptions)
_SCORES = {"knn_accuracy": "kNN accuracy", "ari": "ARI"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="TABLE|DIR", help="a row per sample, or a run's folder")
    parser.add_argument(
        "-o", "--out", type=Path, metavar="DIR", help="folder for a TABLE's results"
    )
    add_flags(parser, SweepOptions, *_FIXED, WorkerOptions)


def execute(args: Namespace) -> None:
    given = keywords(args, SweepOptions)
    grid = replace(SweepOptions(**given), resolution=given.get("resolution"))
    swept = {each.name for each in fields(grid)}
    options = {name: value for name, value in keywords(args, *_FIXED).items() if name not in swept}
    clusterings = grid.clusterings(ClusterOptions())
    if "resolution" in given and len(clusterings) == 1:  # then a TABLE's run takes it too
        grid, options["resolution"] = replace(grid, resolution=None), clusterings[0].resolution
    where = WorkerOptions(**keywords(args, WorkerOptions))

    from wtsne_dask.cli.workers import workers
    from wtsne_dask.pipeline.sweep_run import sweep_run, sweep_table
    from wtsne_dask.progress import showing
    from wtsne_dask.store.files import store_in

    store = store_in(args.source)
    if store.exists() and args.out is not None and store.parent.resolve() != args.out.resolve():
        raise InputError("The sweep of a run is kept in the run's folder. Leave out -o.")
    if not store.exists() and args.out is None:
        raise InputError(f"{args.source} holds no run. For a table, name a folder with -o DIR.")
    with workers(where), showing(True):
        if store.exists():
            result = sweep_run(Path(args.source), grid, options)
        else:
            result = sweep_table(args.source, args.out, grid, options)
    warn(result.attrs["warnings"])
    _report(result)
    print(f"Results are in {args.out or store.parent}: sweep.png, sweep.csv and report.html")


def _report(result: Any) -> None:
    print(f"{result['kl_divergence'].size:,} maps; {result.attrs['pairs_solved']:,} pairs solved")
    for name, best in result.attrs["best"].items():
        settings = [
            value if axis == "covariance" else f"{'lambda' if axis == 'lam' else axis} {value:.3g}"
            for axis, value in best.items()
            if result.sizes.get(axis, 1) > 1
        ]
        at = f" at {', '.join(settings)}" if settings else ""
        chance = float(result[f"{name}_chance"].mean())
        print(f"Best {_SCORES[name]}: {best['score']:.3f}{at} (by chance {chance:.3f})")
    if not result.attrs["best"]:
        print(
            "Without --label no setting is best: the scores tell how well each map shows its own "
            "distances, not which distances suit your question."
        )
