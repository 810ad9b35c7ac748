"""q-SNE, Figures 4 to 8 and Table I: four sets of images, beside SNE and UMAP."""

from collections.abc import Iterator

import pandas as pd
from image_grid import QS, SETS, ImageSet, load_set, run_grid
from matplotlib.axes import Axes
from workspace import Workspace, draw_points, table

from wtsne_dask.views.canvas import new_figure
from wtsne_dask.views.coloring import PALETTE

CREDITS = "; ".join(images.credit for images in SETS)


def reproduce(work: Workspace) -> Iterator[str]:
    grid = run_grid(work)
    sets = {images: grid[grid["stem"] == images.stem] for images in SETS}
    if not work.quick:
        yield "## Figure 4: UMAP's accuracy"
        for images, maps in sets.items():
            accuracy = _mean_accuracy(maps, "UMAP")
            header = [f"{images.title}: n_neighbors", *(f"min_dist {d:g}" for d in accuracy)]
            yield table(header, accuracy.itertuples())
    yield "## Figures 5 to 7"
    yield _draw_maps(work, sets)
    yield "## Figure 8: accuracy (k = 10), mean over the seeds"
    figure = new_figure(1, len(sets), (2.7, 2.9))
    for ax, (images, maps) in zip(figure.axes, sets.items(), strict=True):
        _draw_curves(ax, images, maps)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside right center",
        frameon=False,
        fontsize=8,
    )
    yield work.save(figure, "accuracy", CREDITS)
    for images, maps in sets.items():
        accuracy = _mean_accuracy(maps, "q-SNE")[list(QS)]
        yield table(
            [f"{images.title}: perplexity", *(f"q = {q}" for q in QS)], accuracy.itertuples()
        )
    for score, title in (("accuracy", "Accuracy"), ("q_local", "Table I: Q_local")):
        yield f"## {title} at the paper's perplexity, mean ± deviation over the seeds"
        cells = pd.DataFrame(
            {
                images.title: {
                    name: _spread(each[score]) for name, each in _compared(images, maps).items()
                }
                for images, maps in sets.items()
            }
        )
        yield table(["", *cells], cells.fillna("").itertuples())


def _spread(scores: pd.Series) -> str:
    return "" if scores.isna().all() else f"{scores.mean():.3f} ± {scores.std(ddof=0):.3f}"


def _mean_accuracy(maps: pd.DataFrame, method: str) -> pd.DataFrame:
    """Return a row per perplexity or n_neighbors, and a column per q or min_dist."""
    return maps[maps["method"] == method].pivot_table("accuracy", "size", "setting")


def _compared(images: ImageSet, maps: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return each method's maps: at the paper's perplexity, and for UMAP at its best setting."""
    usual = maps[(maps["size"] == images.perplexity) & (maps["method"] != "UMAP")]
    chosen = {"SNE": usual[usual["method"] == "SNE"]}
    for q, seeds in usual[usual["method"] == "q-SNE"].groupby("setting"):
        chosen["symmetric SNE" if q == 1 else f"q = {q}"] = seeds
    settings = [seeds for _, seeds in maps[maps["method"] == "UMAP"].groupby(["setting", "size"])]
    chosen["UMAP"] = max(settings, key=lambda seeds: seeds["accuracy"].mean(), default=maps[:0])
    return chosen


def _draw_maps(work: Workspace, sets: dict[ImageSet, pd.DataFrame]) -> str:
    shown = ("SNE", "symmetric SNE", "q = 1.1", "q = 1.5", "q = 2.0", "q = 2.5", "UMAP")
    figure = new_figure(len(sets), len(shown), (1.9, 2.0))
    axes = iter(figure.axes)
    for images, maps in sets.items():
        compared, labels = _compared(images, maps), load_set(work, images)[1]
        for name, ax in zip(shown, axes, strict=False):
            ax.set_axis_off()
            if len(compared[name]):
                points = compared[name]["points"].iloc[0]
                draw_points(ax, points, labels % 20, f"{images.title}\n{name}", cmap="tab20")
    return work.save(figure, "image_maps", CREDITS)


def _draw_curves(ax: Axes, images: ImageSet, maps: pd.DataFrame) -> None:
    accuracy = _mean_accuracy(maps, "q-SNE")
    for q, color in zip(QS, PALETTE, strict=False):
        ax.plot(accuracy[q], "o-", ms=3, color=color, label=f"q = {q}")
    compared = _compared(images, maps)
    if len(compared["UMAP"]):
        ax.axhline(
            compared["UMAP"]["accuracy"].mean(), color="black", ls="--", lw=1, label="best UMAP"
        )
    for name, marker in (("symmetric SNE", "x"), ("SNE", "+")):
        ax.plot(images.perplexity, compared[name]["accuracy"].mean(), f"k{marker}", label=name)
    ax.set(xlabel="perplexity", title=images.title, ylabel="accuracy" if images is SETS[0] else "")
    ax.spines[["top", "right"]].set_visible(False)
