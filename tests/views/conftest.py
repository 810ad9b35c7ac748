import shutil

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import wtsne_dask as wt
from tests.support import ELECTION_RECIPE
from wtsne_dask.store.results import save_group
from wtsne_dask.views.outputs import refresh_report


@pytest.fixture
def ax():
    return FigureCanvasAgg(Figure(layout="constrained")).figure.subplots()


@pytest.fixture(scope="session")
def counties(data):
    return data / "election2024/kreise_2023.geojson"


@pytest.fixture(scope="session")
def election_folder(data, election_csv, counties, tmp_path_factory):
    """The election recipe, run with a choropleth."""
    folder, info = tmp_path_factory.mktemp("views") / "out", data / "election2024/counties.csv"
    geography = {"geojson": counties, "geo_key": "AGS"}
    wt.run(election_csv, unit_info=info, lam=0.75, out=folder, **geography, **ELECTION_RECIPE)
    return folder


@pytest.fixture(scope="session")
def swept_report(election_folder, tmp_path_factory):
    folder = shutil.copytree(election_folder, tmp_path_factory.mktemp("swept") / "out")
    run = wt.open_run(folder)
    save_group(folder / "store.zarr", "sweep", wt.sweep(run, lam=[0, 0.75, 1], seeds=1))
    refresh_report(run, folder)
    return folder / "report.html"
