"""`python -m wtsne_dask` is the `wtsne` command."""

from wtsne_dask.cli.main import program

if __name__ == "__main__":
    raise SystemExit(program())
