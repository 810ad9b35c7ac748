"""Show a table's columns, ranges, gaps and likely missing codes."""

from argparse import ArgumentParser, Namespace

from wtsne_dask.cli.flags import add_flags, keywords
from wtsne_dask.cli.messages import warn
from wtsne_dask.options.file import FileOptions

_HEADINGS = ("column", "type", "missing", "distinct", "values", "notes")
_ALIGNMENT = "<<>><<"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="any file that `wtsne run` reads")
    add_flags(parser, FileOptions)


def execute(args: Namespace) -> None:
    from wtsne_dask.progress import showing
    from wtsne_dask.tables.audit.profile import profile_table

    with showing(True):
        table, rows, columns = profile_table(args.table, FileOptions(**keywords(args, FileOptions)))
    facts = [f"{rows:,} rows", f"{len(columns):,} columns"]
    facts += [f"{what} {value!r}" for what, value in table.format.items()]
    facts += [f"{count:,} skipped ({why})" for why, count in table.skipped.items()]
    print(f"{table.title}: {', '.join(facts)}\n")
    lines = [_HEADINGS]
    for each in columns:
        name = each.name if each.name.isprintable() else repr(each.name)
        notes = "; ".join(each.notes())
        lines.append((name, each.kind, f"{each.missing:,}", each.distinct, each.values, notes))
    widths = [min(40, max(map(len, cells))) for cells in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, _ALIGNMENT, widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
    warn([*table.warnings, *(each.problem for each in columns if each.problem)])
