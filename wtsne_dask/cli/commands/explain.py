"""Say why two units differ, which are nearest to one, or what sets the clusters apart.

With A and B, split their distance into parts and draw their samples. With A, list its nearest
units. With neither, describe the clusters. A unit is an id, with or without "/", or a name.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wtsne_dask.cli.messages import warn
from wtsne_dask.errors import InputError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="output folder of `wtsne run`")
    parser.add_argument("a", metavar="A", nargs="?", help="a unit")
    parser.add_argument("b", metavar="B", nargs="?", help="a second unit")
    parser.add_argument(
        "-o", "--out", type=Path, metavar="FILE", help="the pair's figure [DIR/explain.png]"
    )


def execute(args: Namespace) -> None:
    from wtsne_dask.store.results import open_run, store_in
    from wtsne_dask.units.lookup import namesakes
    from wtsne_dask.views import prose

    if args.out is not None and args.b is None:
        raise InputError("Only a pair has a figure. Name two units, or leave out -o.")
    run = open_run(args.folder)
    for unit in filter(None, (args.a, args.b)):
        warn(namesakes(run, unit))
    if args.a is None:
        print(prose.about_clusters(run))
    elif args.b is None:
        print(prose.about_unit(run, args.a))
    else:
        from wtsne_dask.views.canvas import check_format, save_figure
        from wtsne_dask.views.pair import pair_figure

        out = args.out or store_in(args.folder).parent / "explain.png"
        check_format(out)
        print(prose.about_pair(run, args.a, args.b), flush=True)
        warn(save_figure(pair_figure(run, args.a, args.b), out))
        print(f"\nFigure: {out}")
