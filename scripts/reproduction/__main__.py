"""Repeat the experiments of the Wasserstein t-SNE and q-SNE papers.

Each part writes its figures and a page of tables, PART.md. An interrupted part resumes.
"""

import argparse
import ast
import sys
from importlib import import_module
from pathlib import Path

from workspace import DATA, Workspace

from wtsne_dask import InputError


def available() -> dict[str, str]:
    """Return each part's name and first line, without importing it."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        module = ast.parse(path.read_text(encoding="utf-8"))
        if any(getattr(node, "name", "") == "reproduce" for node in module.body):
            found[path.stem] = (ast.get_docstring(module) or "").splitlines()[0]
    return found


def main() -> int:
    parts = available()
    parser = argparse.ArgumentParser(
        prog="scripts/reproduce",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:14}{about}" for name, about in parts.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="what to run [all]")
    parser.add_argument("--quick", action="store_true", help="a smoke test: tiny sizes, no UMAP")
    parser.add_argument("--data", type=Path, default=DATA, help="folder of the data sets")
    parser.add_argument("--raw-2017", type=Path, metavar="CSV", help="btw17_wbz_zweitstimmen.csv")
    parser.add_argument("-o", "--out", type=Path, default=Path("reproduction"), metavar="DIR")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    # Results of the smoke test must never be taken up by a real run.
    folder = args.out / "quick" if args.quick else args.out
    folder.mkdir(parents=True, exist_ok=True)
    for name in args.parts or parts:
        work = Workspace(folder, args.data, args.quick, args.raw_2017)
        try:
            page = "\n\n".join([f"# {parts[name]}", *import_module(name).reproduce(work)])
        except (FileNotFoundError, InputError) as error:
            print(f"{name}: {error}\nSee docs/papers.md for the data sets.", file=sys.stderr)
            return 2
        (folder / f"{name}.md").write_text(page + "\n", encoding="utf-8")
        print(page, end="\n\n", flush=True)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
