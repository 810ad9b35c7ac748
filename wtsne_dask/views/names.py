"""Names on a map that never cover each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from matplotlib.text import Text
from matplotlib.transforms import IdentityTransform

from wtsne_dask.views.abbreviations import short_apart
from wtsne_dask.views.canvas import INK, LITERAL

# Where a name may stand, seen from its point: right, left, above, below, and the corners.
_BESIDE = np.array([[1, 0], [-1, 0], [0, 1], [0, -1], [1, 0.7], [-1, 0.7], [1, -0.7], [-1, -0.7]])
_ON_TOP = np.zeros((1, 2))
_HALO = withStroke(linewidth=2.2, foreground="white", alpha=0.9)


class Names(Artist):
    """Writes the names that fit, earlier ones first.

    They are placed at every draw, so they suit whatever size, layout or zoom the axes end up with.
    `gap` is the distance in points from a name to its point; at 0 it stands on the point.
    A name takes the side where it hides the fewest `marks`.
    """

    zorder = 5

    def __init__(
        self,
        points: np.ndarray,
        names: Sequence[str],
        gap: float,
        most: int,
        marks: np.ndarray,
        **font: Any,
    ) -> None:
        super().__init__()
        self._points, self._names = points, short_apart(names, 28)
        self._gap, self._most, self._font = gap, most, FontProperties(**font)
        self._marks, self._some = marks, len(marks) > most
        self.written: list[Text] = []
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        if self.axes is None or not self.get_visible():
            return
        self.written = []
        for name, pixel, (x, y) in self._placed(renderer):
            if self._gap and self._some:  # a ring says which mark is meant
                radius = self._gap * _point(renderer)
                Circle(tuple(pixel), radius, fill=False, edgecolor=INK, linewidth=0.7).draw(
                    renderer
                )
            text = Text(x, y, name, fontproperties=self._font, color=INK, **LITERAL)
            text.set(ha="center", va="center", path_effects=[_HALO], transform=IdentityTransform())
            text.set_figure(self.axes.figure)
            text.draw(renderer)
            self.written.append(text)

    def _placed(self, renderer: RendererBase) -> list[tuple[str, np.ndarray, np.ndarray]]:
        assert self.axes is not None
        pixels = self.axes.transData.transform(self._points)
        marks = self.axes.transData.transform(self._marks)
        low, high = self.axes.bbox.min, self.axes.bbox.max
        point = _point(renderer)
        height = 1.3 * self._font.get_size_in_points() * point
        sides = _BESIDE if self._gap else _ON_TOP
        placed: list[tuple[str, np.ndarray, np.ndarray]] = []
        centers, halves = np.empty((0, 2)), np.empty((0, 2))
        for name, pixel in zip(self._names, pixels, strict=True):
            if len(placed) == self._most:
                break
            width = renderer.get_text_width_height_descent(name, self._font, False)[0]
            half = np.array([width + 3 * point, height]) / 2
            spots = pixel + sides * (half + self._gap * point)
            free = ((spots - half >= low) & (spots + half <= high)).all(axis=1)
            free &= ~(np.abs(spots[:, None] - centers) < half + halves).all(axis=2).any(axis=1)
            ring = np.full(2, self._gap * point)
            hidden = self._gap and (np.abs(pixel - centers) < halves).all(axis=1).any()
            if free.any() and not (hidden and self._some):
                reach = half + 0.7 * self._gap * point
                covered = (np.abs(spots[:, None] - marks) < reach).all(axis=2).sum(axis=1)
                spot = spots[np.argmin(np.where(free, covered, np.inf))]
                placed.append((name, pixel, spot))
                centers = np.vstack([centers, spot, pixel])
                halves = np.vstack([halves, half, 0.9 * ring])
        return placed


def _point(renderer: RendererBase) -> float:
    """Return the pixels in a printer's point."""
    return np.asarray(renderer.points_to_pixels(1.0)).item()
