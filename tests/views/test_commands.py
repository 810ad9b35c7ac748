import json
import shlex

import pytest
from matplotlib.image import imread

from wtsne_dask.cli.main import main


@pytest.fixture
def wtsne(election_folder, counties, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(line):
        places = {"DIR": str(election_folder), "SHAPES": str(counties)}
        return main([places.get(word, word) for word in shlex.split(line)]), *capsys.readouterr()

    return call


def test_a_run_leaves_its_pictures_and_names_the_units_without_a_shape(election_folder):
    for name in ("map.png", "choropleth.png"):
        assert imread(election_folder / name).std() > 0.05
    warnings = json.loads((election_folder / "summary.json").read_bytes())["warnings"]
    assert sum("lacks 14 of 413 units" in warning for warning in warnings) == 1


def test_explain_a_pair(wtsne, election_folder):
    status, out, err = wtsne("explain DIR 14713 Köln")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert (status, err) == (0, "")
    assert {"exact 0.190438", "Gaussian 0.184926", "total 0.03627"} <= set(lines)
    assert "location 0.02859 78.8% AfD, GRÜNE, SPD" in lines
    assert imread(election_folder / "explain.png").std() > 0.05


def test_explain_a_unit_and_the_clusters(wtsne):
    status, out, err = wtsne("explain DIR Leipzig")
    assert status == 0 and "Zwickau" in out and "not 'Leipzig, Stadt (14/7/13)'" in err
    status, out, _ = wtsne("explain DIR")
    assert status == 0 and "mean:AfD" in out and "Moran's I" in out and "most typical" in out


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("--color correlation:AfD,SPD --shape label --names 3", "correlation of AfD and SPD"),
        ("--ellipses AfD,SPD --color Land --size 7 4", "covariance of AfD"),
        ("matrix", "distance"),
        ("choropleth --geojson SHAPES --geo-key AGS --color spread:AfD", "spread of AfD"),
        ("pair --units 14713 Köln --features FDP,SPD", "FDP"),
        ("transport --units 01001 Suhl", "Suhl, Stadt"),
    ],
)
def test_plot(wtsne, tmp_path, line, shown):
    status, out, err = wtsne(f"plot DIR {line} -o new/figure.svg")
    assert (status, out) == (0, "") and ("14 of 413" in err) == ("choropleth" in line)
    assert shown in (tmp_path / "new/figure.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain DIR Berlin Köln", "Bezirk Spandau (11/2/05)"),
        ("explain DIR 14713 05315 -o x.jpg", ".png, .pdf or .svg"),
        ("explain DIR 14713 -o x.png", "Only a pair"),
        ("explain nowhere 14713", "nowhere"),
        ("plot DIR --color mean:CDU -o x.png", "no feature 'CDU'"),
        (
            "plot DIR matrix --color label -o x.png",
            "--color goes with the figure map or choropleth",
        ),
        ("plot DIR transport -o x.png", "needs --units"),
        ("plot DIR choropleth --geojson SHAPES -o x.png", "'AGS'"),
        ("plot DIR --size 0 3 -o x.png", "size must be"),
    ],
)
def test_bad_input(wtsne, tmp_path, line, message):
    status, out, err = wtsne(line)
    assert (status, out) == (2, "") and message in err and not any(tmp_path.iterdir())
