import zipfile

import pytest
from hypothesis import HealthCheck, settings

import wtsne_dask as wt
from tests.support import ELECTION_RECIPE, SHARED_DATA, require

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    require(SHARED_DATA.is_dir(), "the real data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def election_csv(data, tmp_path_factory):
    with zipfile.ZipFile(data / "election2024/ew24_wbz.zip") as archive:
        return archive.extract("Wbz_EW24_Ergebnisse.csv", tmp_path_factory.mktemp("election"))


@pytest.fixture(scope="session")
def election(data, election_csv):
    counties = data / "election2024/counties.csv"
    return wt.read_units(election_csv, unit_info=counties, **ELECTION_RECIPE)


@pytest.fixture(scope="session")
def toy(data):
    return wt.read_units(data / "hgmm/toy.csv", unit="unit", features=["x1", "x2"], label="class")
