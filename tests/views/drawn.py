"""Reading a figure back from its axes."""

from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex

from wtsne_dask.views.names import Names


def marks(ax, run, sides=(0, 1)):
    """Each unit's colour and the number of its marker, read back from the axes."""
    drawn = {
        tuple(point): (to_hex(color), number)
        for number, collection in enumerate(ax.collections)
        if isinstance(collection, PathCollection)
        for point, color in zip(collection.get_offsets(), collection.get_facecolors(), strict=True)
    }
    return [drawn[tuple(point)] for point in run["embedding"].values[:, sides]]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def written(ax):
    ax.figure.draw_without_rendering()
    return [text for artist in ax.artists if isinstance(artist, Names) for text in artist.written]
