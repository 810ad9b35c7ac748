"""Write a table drawn from the hierarchical Gaussian mixture.

By default it is Figure 5 of the Wasserstein t-SNE paper. The columns are unit, class, x1, x2, …
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wtsne_dask.cli.flags import add_flags, keywords
from wtsne_dask.errors import InputError
from wtsne_dask.options.simulation import SimulationOptions


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--out", type=Path, required=True, metavar="FILE", help="ends in .csv or .parquet")
    add_flags(parser, SimulationOptions)


def execute(args: Namespace) -> None:
    options = SimulationOptions(**keywords(args, SimulationOptions))
    if args.out.suffix not in (".csv", ".parquet"):
        raise InputError(f"The table's name must end in .csv or .parquet, not {args.out.name!r}.")

    from wtsne_dask.simulate import simulate_table
    from wtsne_dask.store.export import write_csv
    from wtsne_dask.store.files import replacing

    table = simulate_table(options)
    with replacing(args.out) as path:
        if args.out.suffix == ".csv":
            write_csv(table, path)
        else:
            table.to_parquet(path, index=False)
    print(f"{len(table):,} rows of {table['unit'].nunique():,} units are in {args.out}.")
    print("`wtsne run` maps them with --unit unit --label class.")
