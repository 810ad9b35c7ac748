"""Run the paper's simulated mixture, which needs no file.

Its four classes share means in pairs and covariances in pairs, so only a map that sees both
tells them apart.
"""

from argparse import ArgumentParser, Namespace

import wtsne_dask as wt
from wtsne_dask.cli.commands.run import run_and_report
from wtsne_dask.cli.flags import add_flags
from wtsne_dask.options.run import RUN_GROUPS
from wtsne_dask.options.table import TableOptions
from wtsne_dask.options.views import ViewOptions
from wtsne_dask.options.workers import WorkerOptions

_LAMBDA = 0.75  # where the paper's clusters are best


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--out", metavar="DIR", default="wtsne-demo", help="folder for the results"
    )
    groups = [group for group in RUN_GROUPS if group not in (TableOptions, ViewOptions)]
    add_flags(parser, *groups, WorkerOptions)
    parser.epilog = f"Here --lambda is {_LAMBDA} unless it or --p is given."


def execute(args: Namespace) -> None:
    if args.lam is None and args.p is None:
        args.lam = _LAMBDA
    run_and_report(wt.simulate_units, args)
