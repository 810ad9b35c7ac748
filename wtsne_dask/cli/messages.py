"""What commands say on the terminal."""

import sys
from collections.abc import Iterable


def warn(warnings: Iterable[str]) -> None:
    """Print a stage's warnings on standard error."""
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
