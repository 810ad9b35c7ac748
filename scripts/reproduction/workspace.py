"""What the parts share: where things are, results that are kept, tables and figures."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wtsne_dask.views.canvas import save_figure

DATA = Path(os.environ.get("WTSNE_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))


@dataclass(frozen=True)
class Workspace:
    """One call of the script."""

    folder: Path
    data: Path
    quick: bool
    raw_2017: Path | None

    @property
    def seeds(self) -> range:
        return range(1 if self.quick else 5)

    def kept(self, name: str, compute: Callable[[], Mapping[str, Any]]) -> dict[str, np.ndarray]:
        """Return named arrays from an earlier call, or compute and keep them."""
        path = self.folder / "kept" / f"{name}.npz"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            partial = path.with_suffix(".partial.npz")
            np.savez(partial, **compute())
            partial.replace(path)
        with np.load(path) as arrays:
            return dict(arrays)

    def save(self, figure: Figure, name: str, credit: str = "") -> str:
        """Write a figure and return the Markdown that shows it."""
        if credit:
            figure.supxlabel(f"Data: {credit}", fontsize=7, color="0.4", x=0.995, ha="right")
        save_figure(figure, self.folder / f"{name}.png", dpi=30 if self.quick else 100)
        return f"![{name}]({name}.png)"


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """Return a Markdown table, with floats to three decimals."""

    def line(cells: Iterable[object]) -> str:
        texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return f"| {' | '.join(texts)} |"

    header = list(header)
    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def draw_points(ax: Axes, points: Any, colors: Any, title: str, **style: Any) -> None:
    """Draw a map without axes."""
    x, y = np.asarray(points).T
    size = float(np.clip(4000 / len(x), 1.5, 12))
    ax.scatter(x, y, c=colors, s=size, linewidths=0, **style)
    ax.set_title(title, fontsize=10)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
