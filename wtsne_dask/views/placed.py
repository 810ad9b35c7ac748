"""New units drawn over the map that they were placed on."""

from pathlib import Path

import xarray as xr
from matplotlib.patheffects import withStroke

from wtsne_dask.units.names import display_names
from wtsne_dask.views.canvas import INK, LITERAL, add_note, new_figure, save_figure, short
from wtsne_dask.views.map import panel_size, plot_map

_MOST_NAMED = 12
_HALO = withStroke(linewidth=2.5, foreground="white")
_TEXT = {"color": INK, "fontsize": 8, "path_effects": [_HALO], "zorder": 6, **LITERAL}


def write_placed(run: xr.Dataset, placed: xr.Dataset, path: Path) -> list[str]:
    """Draw the run's map with a cross for each new unit. Returns warnings."""
    figure = new_figure(panel=panel_size(run, "xy"))
    ax = plot_map(run, names=0, ax=figure.axes[0])
    points = placed["embedding"].values[:, :2]
    size = max(4, min(70, 4000 / len(points)))
    x, y = points.T
    ax.scatter(x, y, s=size, c=INK, marker="X", edgecolors="white", linewidths=0.6, zorder=5)
    if len(points) <= _MOST_NAMED:
        for name, point in zip(display_names(placed), points, strict=True):
            ax.annotate(short(name, 24), point, (5, 5), textcoords="offset points", **_TEXT)
    add_note(ax, f"Crosses: new units ({len(points):,})")
    return save_figure(figure, path, 150)
