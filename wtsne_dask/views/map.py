"""The map: one mark per unit."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from wtsne_dask.errors import InputError
from wtsne_dask.findings.traits import sample_positions
from wtsne_dask.options.views import MapStyle
from wtsne_dask.schema import require
from wtsne_dask.units.features import find_feature_pair
from wtsne_dask.units.names import display_names
from wtsne_dask.views.canvas import (
    MOST_VECTOR_MARKS,
    MUTED,
    PANEL,
    add_legend,
    add_note,
    add_scale,
    axes_or_new,
    short,
)
from wtsne_dask.views.coloring import (
    MISSING,
    MOST_CLASSES,
    PALETTE,
    Classes,
    Scale,
    as_map,
    central_members,
    cluster_colors,
    resolve,
)
from wtsne_dask.views.ellipses import draw_ellipses
from wtsne_dask.views.names import Names

MARKERS = ("o", "^", "s", "D", "v", "P", "*", "<")
NO_CLASS_MARKER = "X"
MOST_MARKS = 50_000  # beyond this, units are pixels
MOST_SHAPES = 10_000  # beyond this, marks are too small to have a shape
MOST_ELLIPSES = 1_000
ALL_NAMED, _SOME_NAMED, _MOST_CLUSTER_NUMBERS = 60, 2_000, 80

Section = tuple[str, list[tuple[Line2D, str]]]


def plot_map(
    run: xr.Dataset | xr.DataArray,
    *,
    color: Any = MapStyle.color,
    shape: Any = MapStyle.shape,
    names: int | None = MapStyle.names,
    ellipses: str | tuple[str, str] | None = MapStyle.ellipses,
    view: str = MapStyle.view,
    ax: Axes | None = None,
) -> Axes:
    """Draw a run's map, or the result of `embed`, and return the axes.

    `color` is "cluster", "label", another per-unit variable, "mean:F", "spread:F",
    "correlation:F,G", or a value per unit. `shape` is a second class. `names` is the most names
    to write. `ellipses` names two features whose covariance is drawn around each unit.
    """
    style = MapStyle(color=color, shape=shape, names=names, ellipses=ellipses, view=view)
    run = as_map(run)
    points, coloring = _points(run, style.view), resolve(run, style.color)
    shapes = None if style.shape is None else _shapes(run, style.shape)
    covariances = None if style.ellipses is None else _covariances(run, style.ellipses)
    ax = axes_or_new(ax)

    sections: list[Section] = []
    notes = [f"{style.view[0]} across, {style.view[1]} up"] * (run.sizes["axis"] == 3)
    markers = np.zeros(len(points), int)
    if isinstance(coloring, Scale):
        colors = add_scale(ax, coloring, "right" if shapes is None else "bottom")
        notes += ["grey: undefined"] * bool(np.isnan(coloring.values).any())
    elif coloring.clusters and len(coloring.names) > len(PALETTE):
        colors = to_rgba_array([*cluster_colors(points, coloring), MISSING])[coloring.codes]
        centers = points[central_members(points, coloring.codes)[: 4 * _MOST_CLUSTER_NUMBERS]]
        numbers = coloring.names[: len(centers)]
        ax.add_artist(
            Names(centers, numbers, 0, _MOST_CLUSTER_NUMBERS, centers, size=8, weight="bold")
        )
        notes.append(f"{len(coloring.names):,} clusters, numbered by size; colours repeat")
    else:
        spare_markers = shapes is None and len(points) <= MOST_SHAPES
        classes = coloring.largest(MOST_CLASSES if spare_markers else len(PALETTE))
        colors = to_rgba_array([*classes.colors, MISSING])[classes.codes]
        markers = np.append(classes.variants, 0)[classes.codes]
        if classes.names != [""]:
            sections.append(_key(classes, classes.colors, classes.variants, (MISSING, MARKERS[0])))
    if shapes is not None:
        markers = shapes.codes
        sections.append(_key(shapes, [MUTED] * len(shapes.names), np.arange(len(shapes.names))))

    diameter = float(np.clip(110 * _room(ax) / np.sqrt(len(points)), 0.9, 8))
    if covariances is not None:
        notes.append(_add_ellipses(ax, points, covariances, colors))
        diameter *= 0.6 if shapes is not None else 0.3
    if len(points) > MOST_MARKS:
        _draw_pixels(ax, points, colors)
    else:
        _draw_marks(ax, points, colors, markers, diameter)
    _add_names(ax, run, points, style.names, diameter)
    if sections:
        add_legend(ax, sections)
    add_note(ax, "\n".join(notes))
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.05 if len(points) > ALL_NAMED else 0.1)
    ax.spines[:].set_visible(False)
    return ax


def panel_size(run: xr.Dataset, view: str) -> tuple[float, float]:
    """Return the inches that suit a map's proportions, with room for its key."""
    across, up = np.ptp(_points(run, view), axis=0)
    height = np.clip(0.85 * PANEL[0] * up / across, 3.4, 6) if across else PANEL[1]
    return PANEL[0], round(float(height), 1)


def _room(ax: Axes) -> float:
    """Return how much smaller marks must be in a narrow panel than in one of the usual width."""
    inches = ax.bbox.width / ax.figure.dpi
    return float(np.clip(inches / (0.7 * PANEL[0]), 0.5, 1))


def _points(run: xr.Dataset, view: str) -> np.ndarray:
    sides = ["xyz".index(side) for side in view]
    if max(sides) >= run.sizes["axis"]:
        raise InputError(f"This map has {run.sizes['axis']} axes, so there is no view {view!r}.")
    return run["embedding"].values[:, sides]


def _shapes(run: xr.Dataset, shape: Any) -> Classes:
    shapes = resolve(run, shape)
    if isinstance(shapes, Scale):
        raise InputError("Marker shapes need classes, such as 'label' or 'cluster', not numbers.")
    if run.sizes["unit"] > MOST_MARKS:
        raise InputError(
            f"Above {MOST_MARKS:,} units a mark is one pixel and has no shape. "
            "Show the second class by colour, in a second figure."
        )
    return shapes.largest(len(MARKERS))


def _covariances(run: xr.Dataset, features: str | tuple[str, str]) -> xr.DataArray:
    require(run, "covariance")
    pair = list(find_feature_pair(run, features))
    return run["covariance"].isel(feature=pair, other_feature=pair)


def _key(
    classes: Classes,
    colors: list[str],
    markers: np.ndarray,
    rest: tuple[str, str] = (MUTED, NO_CLASS_MARKER),
) -> Section:
    marks = [*zip(colors, [MARKERS[i] for i in markers], classes.names, strict=True)]
    marks += [(*rest, classes.rest)] * bool((classes.codes < 0).any())
    return classes.title, [
        (Line2D([], [], color=color, marker=marker, markeredgewidth=0, linestyle="none"), name)
        for color, marker, name in marks
    ]


def _shuffled(count: int) -> np.ndarray:
    """Ids are sorted, so drawing in their order would bury the first classes under the last."""
    return np.random.default_rng(0).permutation(count)


def _draw_marks(
    ax: Axes, points: np.ndarray, colors: np.ndarray, markers: np.ndarray, diameter: float
) -> None:
    order = _shuffled(len(points))
    for marker in np.unique(markers):
        chosen = order[markers[order] == marker]
        ax.scatter(
            points[chosen, 0],
            points[chosen, 1],
            s=diameter**2,
            c=colors[chosen],
            marker=(*MARKERS, NO_CLASS_MARKER)[marker],
            # The outline keeps the pale middle of a diverging scale visible on white.
            edgecolors=(0, 0, 0, 0.35),
            linewidths=0.3 if diameter > 3 else 0,
            rasterized=len(points) > MOST_VECTOR_MARKS,
        )


def _draw_pixels(ax: Axes, points: np.ndarray, colors: np.ndarray) -> None:
    """Each pixel shows one of its units at random, so no colour appears that the key lacks."""
    low, span = points.min(axis=0), np.ptp(points, axis=0).max() or 1.0
    step = span / np.clip(1.4 * np.sqrt(len(points)), 400, 800)
    order = _shuffled(len(points))
    column, row = ((points[order] - low) / step).astype(int).T
    image = np.zeros((row.max() + 1, column.max() + 1, 4), np.uint8)
    image[row, column] = np.round(255 * colors[order])
    right, top = low + step * np.array(image.shape[1::-1])
    ax.use_sticky_edges = False
    ax.imshow(image, origin="lower", extent=(low[0], right, low[1], top), interpolation="nearest")


def _add_ellipses(
    ax: Axes, points: np.ndarray, covariances: xr.DataArray, colors: np.ndarray
) -> str:
    """Draw ellipses on one common scale, and return their caption."""
    chosen = _shuffled(len(points))[:MOST_ELLIPSES]
    values = covariances.values[chosen]
    usual = np.quantile(np.trace(values, axis1=1, axis2=2), 0.8) or values.max() or 1.0
    radius = np.ptp(points, axis=0).max() * min(0.07, 0.4 / np.sqrt(len(chosen)))
    draw_ellipses(
        ax,
        points[chosen],
        values * (radius**2 / usual),
        facecolors=colors[chosen] * [1, 1, 1, 0.35],
        edgecolors=colors[chosen],
        linewidths=0.6,
    )
    across, up = (short(name, 24) for name in covariances["feature"].values)
    some = f" of {len(chosen):,} random units" * (len(chosen) < len(points))
    return f"ellipses{some}: covariance of {across} (across) and {up} (up), on one scale"


def _add_names(
    ax: Axes, run: xr.Dataset, points: np.ndarray, most: int | None, diameter: float
) -> None:
    """Name the largest units first, since they are the ones that readers know."""
    if most is None:
        some = 15 if "name" in run and len(points) <= _SOME_NAMED else 0
        most = ALL_NAMED if len(points) <= ALL_NAMED else some
    if not most:
        return
    sizes = run["row_size"].values if "row_size" in run else np.zeros(len(points))
    chosen = np.argsort(-sizes, kind="stable")[: max(4 * most, ALL_NAMED)]
    size = 8 if len(points) <= ALL_NAMED else 6.5
    others = points[sample_positions(len(points), _SOME_NAMED)]
    names = list(display_names(run)[chosen])
    ax.add_artist(Names(points[chosen], names, diameter / 2, most, others, size=size))
