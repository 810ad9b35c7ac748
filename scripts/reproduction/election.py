"""Wasserstein t-SNE, Figures 6 to 10, and the baselines: German elections."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial.distance import squareform
from scoring import SCORES, baselines, draw_lambda_curves, lambda_scores, lambda_table, scores_of
from workspace import Workspace, table

import wtsne_dask as wt
from wtsne_dask.maps.alignment import aligned
from wtsne_dask.views.canvas import new_figure

PARTIES = "Union=CDU+CSU,SPD,AfD,GRÜNE,FDP,DIE LINKE"
PANEL = (4.0, 3.2)


class Election(NamedTuple):
    """An election's units, the two pairs of Figure 6, and its shapes if we have them."""

    year: int
    units: xr.Dataset
    pairs: tuple[tuple[str, str], tuple[str, str]]
    shapes: Path | None

    @property
    def credit(self) -> str:
        return f"© Die Bundeswahlleiterin, Wiesbaden {self.year}"


def reproduce(work: Workspace) -> Iterator[str]:
    yield from _published_matrix(work)
    yield from _figures(work, _election_2024(work))
    if work.raw_2017 is None:
        yield "Figures 6 to 10 were not run on the 2017 polling stations: pass `--raw-2017`."
    else:
        yield from _figures(work, _election_2017(work, work.raw_2017))


def _election_2024(work: Workspace) -> Election:
    folder = work.data / "election2024"
    reading = {
        "unit": "Land,Reg.-Bezirk,Kreis",
        "sheet": "Wbz_EW24_Ergebnisse.csv",
        "unit_info": folder / "counties.csv",
        "name": "name",
        "label": "region",
    }
    # Nearest to the paper's districts: Emsland and Mittelsachsen, Neukölln and Hamburg.
    pairs = (("03/4/54", "14/5/22"), ("11/2/08", "02/0/00"))
    units = _read(work, folder / "ew24_wbz.zip", "gültig", pairs, reading)
    return Election(2024, units, pairs, folder / "kreise_2023.geojson")


def _election_2017(work: Workspace, path: Path) -> Election:
    reading = {
        "unit": "Wahlkreis",
        "encoding": "latin-1",
        "separator": ";",
        "header_row": 5,
        "unit_info": work.data / "election2017/districts.csv",
        "name": "Gebiet",
        "label": "Label",
    }
    # Mittelems and Mittelsachsen, Berlin-Neukölln and Hamburg-Mitte.
    pairs = (("31", "161"), ("82", "18"))
    return Election(2017, _read(work, path, "Gültige", pairs, reading), pairs, None)


def _read(
    work: Workspace, path: Path, total: str, pairs: Any, reading: dict[str, Any]
) -> xr.Dataset:
    most = 12 if work.quick else None
    units = wt.read_units(
        path, features=PARTIES, per=total, where=f"{total} > 20", max_samples=most, **reading
    )
    if work.quick:
        return wt.select_units(units, [*units["unit"].values[::16], *pairs[0], *pairs[1]])
    return units


def _published_matrix(work: Workspace) -> Iterator[str]:
    folder = work.data / "election2017"
    matrix = pd.read_csv(folder / "exact_distances.csv.gz", index_col=0)
    labels = pd.read_csv(folder / "districts.csv", index_col=0)["Label"][matrix.index].to_numpy()
    figure = new_figure(panel=(5, 3.6))
    wt.plot_map(_mapped(matrix, labels), color="label", ax=figure.axes[0])
    yield "## Figure 10A, from the published 2017 matrix"
    yield work.save(figure, "figure_10a_published", "Bachmann et al.")
    yield table(SCORES, [scores_of(work, matrix, labels)])
    distances = [matrix.loc[31, "161"], matrix.loc[82, "18"]]
    yield "Its entries for the pairs of Figure 6: {:.3f} and {:.3f}.".format(*distances)


def _mapped(matrix: Any, labels: np.ndarray) -> xr.Dataset:
    found = xr.Dataset({"embedding": wt.embed(matrix), "cluster": wt.cluster(matrix)})
    return found.assign_coords(label=("unit", labels))


def _figures(work: Workspace, election: Election) -> Iterator[str]:
    store = work.folder / f"election_{election.year}.zarr"
    exact = wt.distance_matrix(election.units, method="exact", store=store, progress=True).compute()
    gaussian = wt.distance_matrix(election.units).compute()
    yield f"## Figure 6, {election.year}"
    yield from _figure_6(work, election, gaussian, exact)
    yield f"## Figures 7 and 8, {election.year}"
    yield from _variants(work, election, 7, [("full", 0), ("full", 0.75), ("full", 1)])
    yield from _variants(work, election, 8, [("full", 1), ("diagonal", 1), ("correlation", 1)])
    yield f"## Figure 9, {election.year}"
    yield from _figure_9(work, election)
    yield f"## Figure 10, {election.year}"
    yield from _figure_10(work, election, gaussian, exact)
    yield from baselines(work, election.units, f"election_{election.year}", election.credit)


def _figure_6(
    work: Workspace, election: Election, gaussian: xr.DataArray, exact: xr.DataArray
) -> Iterator[str]:
    figure, rows = new_figure(1, 2, (4.6, 4)), []
    for ax, (a, b) in zip(figure.axes, election.pairs, strict=True):
        wt.plot_pair(election.units, a, b, features=("AfD", "DIE LINKE"), ax=ax)
        names = " / ".join(election.units["name"].sel(unit=[a, b]).values)
        rows.append([names, *(each.sel(unit=a, other=b).item() for each in (gaussian, exact))])
    yield work.save(figure, f"figure_6_{election.year}", election.credit)
    yield table(["pair", "Gaussian", "exact"], rows)


def _variants(
    work: Workspace, election: Election, number: int, settings: list[tuple[str, float]]
) -> Iterator[str]:
    labels = election.units["label"].values
    figure, rows = new_figure(1, 3, PANEL), []
    for ax, (covariance, lam) in zip(figure.axes, settings, strict=True):
        matrix = wt.distance_matrix(election.units, lam=lam, covariance=covariance).compute()
        mapped = _mapped(matrix, labels)
        wt.plot_map(mapped, color="cluster", shape="label", names=0, ax=ax)
        ax.set_title(f"λ = {lam}, {covariance}", fontsize=10)
        clusters = mapped["cluster"].attrs["n_clusters"]
        rows.append([lam, covariance, clusters, *scores_of(work, matrix, labels)])
    yield work.save(figure, f"figure_{number}_{election.year}", election.credit)
    yield table(["λ", "covariance", "clusters (seed 0)", *SCORES], rows)


def _figure_9(work: Workspace, election: Election) -> Iterator[str]:
    run = wt.run(election.units, lam=0.75)
    ranked = wt.rank_correlations(run)
    shown = ranked["pair"].values[: 1 if work.quick else 5]
    figure = new_figure(1 + (election.shapes is not None), len(shown), (3.2, 3.2))
    above, below = figure.axes[: len(shown)], figure.axes[len(shown) :]
    for ax, pair in zip(above, shown, strict=True):
        wt.plot_map(run, color=pair, names=0, ax=ax)
    for ax, pair in zip(below, shown, strict=False):
        wt.plot_choropleth(run, election.shapes, "AGS", color=pair, ax=ax)
    shapes = "; shapes © BKG (2025), dl-de/by-2-0, changed" if election.shapes else ""
    yield work.save(figure, f"figure_9_{election.year}", election.credit + shapes)
    rows, classes = [], np.unique(run["label"])
    for entry in ranked:
        pair = [entry["first"].item(), entry["second"].item()]
        (a, both), (_, b) = (
            run["covariance"].sel(feature=pair, other_feature=pair).values.transpose(1, 2, 0)
        )
        by_class = pd.Series(both / np.sqrt(a * b)).groupby(run["label"].values).mean()
        rows.append([", ".join(pair), entry.item(), *by_class[classes]])
    yield "How well each correlation follows the map, and its mean in each class:"
    yield table(["parties", "Moran's I", *classes], rows)


def _figure_10(
    work: Workspace, election: Election, gaussian: xr.DataArray, exact: xr.DataArray
) -> Iterator[str]:
    labels = election.units["label"].values
    figure = new_figure(2, 2, (4.2, 2.9))
    maps = [_mapped(matrix, labels) for matrix in (exact, gaussian)]
    maps[1]["embedding"].values = aligned(*(each["embedding"].values for each in maps[::-1]))
    for ax, mapped, title in zip(figure.axes, maps, ("exact", "Gaussian, λ = 0.5"), strict=False):
        wt.plot_map(mapped, color="label", names=0, ax=ax)
        ax.set_title(title, fontsize=10)
    ours, of_exact = lambda_scores(work, election.units), scores_of(work, exact, labels)
    published = pd.read_csv(work.data / "election2017/published_sweep.csv", index_col=0)
    for ax, score in zip(figure.axes[2:], ("accuracy", "ARI"), strict=True):
        ax.axhline(of_exact[score], color="black", linestyle="--", lw=1, label="ours, exact")
    draw_lambda_curves(figure.axes[2:], ours, published, "published, 2017")
    yield work.save(figure, f"figure_10_{election.year}", election.credit)
    yield lambda_table(ours, published, "published, 2017")
    agreement = np.corrcoef(squareform(exact.values), squareform(gaussian.values))[0, 1]
    yield f"The exact distances, which correlate with the Gaussian ones at {agreement:.4f}:"
    yield table(SCORES, [of_exact])
