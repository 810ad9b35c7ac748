import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from scipy.spatial.distance import cdist

import wtsne_dask as wt
from tests import oracles
from tests.support import ROOT, random_clouds, units_from
from tests.views.drawn import legend, marks, written
from tests.views.runs import MARKUP, as_run, made_up_run
from wtsne_dask.views import marks as marks_module
from wtsne_dask.views import matrix as matrix_module
from wtsne_dask.views.canvas import save_figure
from wtsne_dask.views.clusters import cluster_colors
from wtsne_dask.views.coloring import MISSING, PALETTE, resolve
from wtsne_dask.views.outputs import write_map


def test_colour_and_shape_show_two_classes(ax):
    run = made_up_run(12, label=["10", "9", ""] * 4)
    assert wt.plot_map(run, shape="label", ax=ax) is ax
    colors, markers = zip(*marks(ax, run), strict=True)
    assert list(colors) == [PALETTE[cluster] for cluster in run["cluster"].values]
    assert len(set(markers)) == len(set(zip(markers, run["label"].values, strict=True))) == 3
    assert legend(ax) == ["cluster", *"0123", "", "label", "9", "10", "none"]


def test_colours_by_moments_follow_the_samples():
    clouds = random_clouds(6)
    run = as_run(units_from(clouds))
    expected = {
        "mean:x2": [cloud[:, 1].mean() for cloud in clouds],
        "spread:X3": [cloud[:, 2].std() for cloud in clouds],
        "correlation:x3,x1": [np.corrcoef(cloud.T)[0, 2] for cloud in clouds],
        "n": [len(cloud) for cloud in clouds],
    }
    for color, values in expected.items():
        assert resolve(run, color).values == pytest.approx(values)


def test_a_correlation_runs_from_blue_to_red_and_is_grey_where_undefined(ax):
    line = np.array([[0.0, 0], [1, 1]])
    run = as_run(units_from([line * [1, -1], line, line * [1, 0]]))
    wt.plot_map(run, color="correlation:x1,x2", ax=ax)
    ends = [to_hex(mpl.colormaps["RdBu_r"](end)) for end in (0.0, 1.0)]
    assert [color for color, _ in marks(ax, run)] == [*ends, MISSING]


def test_own_values_are_matched_by_id():
    run = made_up_run(4)
    backwards = pd.Series([3.0, 2, 1], index=run["unit"].values[:0:-1])
    assert np.array_equal(resolve(run, backwards).values, [np.nan, 1, 2, 3], equal_nan=True)


def test_many_labels_each_look_different_and_the_smallest_are_pooled(ax):
    run = made_up_run(85, label=[f"c{i % 45}" for i in range(85)])
    wt.plot_map(run, color="label", ax=ax)
    assert len(set(marks(ax, run))) == 41 and legend(ax)[-1] == "5 others"


def test_many_clusters_are_numbered_and_adjacent_ones_differ_in_colour(ax):
    grid = np.indices((8, 10)).reshape(2, -1).T * 1.0
    run = as_run(units_from(random_clouds(80)), np.arange(80), grid)
    colors = np.array(cluster_colors(grid, resolve(run, "cluster")))
    first, second = np.nonzero(cdist(grid, grid) == 1)
    assert (colors[first] != colors[second]).all()
    assert [text.get_text() for text in written(wt.plot_map(run, ax=ax))] == list(
        map(str, range(80))
    )


@pytest.mark.parametrize(("count", "least"), [(10, 10), (300, 10)])
def test_names_stay_apart_and_inside(ax, count, least):
    run = made_up_run(count, name=[f"County number {i}" for i in range(count)])
    boxes = [text.get_window_extent() for text in written(wt.plot_map(run, ax=ax))]
    assert len(boxes) >= least
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) for box in boxes)


def test_ellipses_have_the_shape_of_the_covariances_on_one_scale(ax):
    run = made_up_run(5)
    wt.plot_map(run, ellipses="x3,x1", ax=ax)
    ratios = []
    for outline in (path.vertices[:-1] for path in ax.collections[0].get_paths()):
        unit = cdist([outline.mean(axis=0)], run["embedding"]).argmin()
        ratios.append(np.cov(outline.T) / run["covariance"].values[unit][np.ix_([2, 0], [2, 0])])
    assert len(ratios) == 5 and np.allclose(ratios, ratios[0][0, 0])


def test_a_crowd_becomes_pixels_in_the_same_places_and_colours(ax, monkeypatch):
    monkeypatch.setattr(marks_module, "MOST_MARKS", 5)
    run = made_up_run(8)
    image = wt.plot_map(run, ax=ax).images[0]
    left, right, bottom, _ = image.get_extent()
    pixels = image.get_array()
    step = (right - left) / pixels.shape[1]
    column, row = ((run["embedding"].values - [left, bottom]) / step + 1e-9).astype(int).T
    assert [to_hex(pixel / 255) for pixel in pixels[row, column]] == list(PALETTE[:4]) * 2


def test_a_3d_map_is_seen_from_its_sides(ax, tmp_path):
    run = made_up_run(9, axes=3)
    assert len(marks(wt.plot_map(run, view="yz", ax=ax), run, (1, 2))) == 9
    write_map(run, tmp_path / "map.png")
    height, width, _ = mpl.image.imread(tmp_path / "map.png").shape
    assert width > 3 * height


def test_the_result_of_embed_is_a_map_too(ax):
    assert len(wt.plot_map(made_up_run(9)["embedding"], ax=ax).collections[0].get_offsets()) == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color": "size"}, "'cluster'.*mean:FEATURE"),
        ({"color": "mean:x9"}, "no feature 'x9'"),
        ({"color": [1, 2]}, "each of 5 units"),
        ({"shape": "mean:x1"}, "need classes"),
        ({"ellipses": "x1"}, "two different features"),
        ({"view": "xz"}, "has 2 axes"),
        ({"names": -1}, "whole number"),
    ],
)
def test_bad_choices(ax, options, message):
    with pytest.raises(wt.InputError, match=message):
        wt.plot_map(made_up_run(5), ax=ax, **options)


def test_matrix_has_clusters_as_blocks(ax):
    clouds = random_clouds(9)
    run = as_run(units_from(clouds), np.arange(9) % 3)
    wt.plot_matrix(run, ax=ax)
    order = [int(label.get_text()[1:]) for label in ax.get_yticklabels()]
    assert [unit % 3 for unit in order] == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    distances = oracles.matrix(clouds)[np.ix_(order, order)]
    expected = mpl.colormaps["viridis"](distances / distances.max())
    assert np.allclose(ax.images[0].get_array(), expected, atol=0.02)


@pytest.mark.parametrize(("matrix", "shown"), [(True, 8), (False, 5)])
def test_an_exact_matrix_is_sampled_unless_it_was_kept(ax, tmp_path, monkeypatch, matrix, shown):
    monkeypatch.setattr(matrix_module, "MOST_SOLVED", 5)
    wt.run(units_from(random_clouds(8)), method="exact", matrix=matrix, out=tmp_path)
    wt.plot_matrix(wt.open_run(tmp_path), ax=ax)
    assert len(ax.images[0].get_array()) == shown
    assert ax.get_title("left") == ("" if matrix else "A random 5 of 8 units")


def test_pair_shows_the_features_that_differ_with_weights_as_areas(ax):
    x = np.array([[0.0, 0, 0], [0, 0, 0], [1, 1, 2]])
    units = units_from([x, x + np.array([5, 0, 9])], [[1, 2, 1], [1, 1, 1]])
    wt.plot_pair(units, "u0000", "u0001", ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel(), legend(ax)) == ("x1", "x3", ["u0000", "u0001"])
    assert ax.collections[0].get_offsets().tolist() == [[0, 0], [1, 2]]
    assert np.divide(*ax.collections[0].get_sizes()) == pytest.approx(3)
    outline = ax.collections[2].get_paths()[0].vertices
    assert np.ptp(outline[:, 0]) == pytest.approx(4 * (3 / 16) ** 0.5, rel=0.01)


def test_one_feature_is_drawn_as_cumulative_shares(ax):
    units = units_from([np.array([[1.0], [2]]), np.array([[5.0]])], [[3, 1], [1]])
    assert list(wt.plot_pair(units, "u0000", "u0001", ax=ax).lines[0].get_ydata()) == [0, 0.75, 1]


@pytest.mark.parametrize("d", [1, 3])
def test_transport_joins_each_sample_to_its_shifted_copy(ax, d):
    x = random_clouds(1, d)[0]
    plan = wt.transport_plan(units_from([x, x[::-1] + np.array([2, 0, 3][:d])]), "u0000", "u0001")
    lines = np.array(wt.plot_transport(plan, ax=ax).collections[0].get_segments())
    assert len(lines) == len(x)
    assert np.allclose(lines[:, 1] - lines[:, 0], [2, 3] if d == 3 else [2, -1])


DRAWINGS = {
    "map": lambda run, ax: wt.plot_map(
        run, color="mean:$a_{$", shape="label", ellipses=("$a_{$", "b"), ax=ax
    ),
    "matrix": lambda run, ax: wt.plot_matrix(run, ax=ax),
    "pair": lambda run, ax: wt.plot_pair(run, "_$x^$", "u0000001", ax=ax),
}


@pytest.mark.parametrize("figure", DRAWINGS)
def test_text_is_never_a_formula_or_markup(ax, tmp_path, figure):
    names = ["_$x^$", MARKUP, "bell\x07"]
    DRAWINGS[figure](made_up_run(3, d=2, features=["$a_{$", "b"], name=names, label=names), ax)
    with mpl.rc_context({"svg.fonttype": "none"}):
        assert save_figure(ax.figure, tmp_path / "figure.svg") == []
    assert "_$x^$" in ElementTree.parse(tmp_path / "figure.svg").getroot().itertext()


@pytest.mark.parametrize(
    ("kind", "magic"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?x")]
)
def test_files_repeat_to_the_byte(tmp_path, kind, magic):
    for name in "ab":
        write_map(made_up_run(6), tmp_path / f"{name}.{kind}")
    first, second = (path.read_bytes() for path in tmp_path.iterdir())
    assert first == second and first.startswith(magic) and b"CreationDate" not in first


def test_a_failed_drawing_keeps_the_old_file(ax, tmp_path):
    (path := tmp_path / "map.svg").write_text("old")
    ax.set_title("$x^$")
    with pytest.raises(ValueError, match="x"):
        save_figure(ax.figure, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_missing_glyphs_become_one_sentence(tmp_path, recwarn):
    warnings = write_map(made_up_run(3, name=["東京", "大阪", "x"]), tmp_path / "map.png")
    assert len(warnings) == 1 and "font" in warnings[0] and not recwarn


def test_files_need_neither_pyplot_nor_bokeh_and_notebooks_get_pyplot(tmp_path):
    script = """
import sys, wtsne_dask as wt
from tests.views.drawn import legend, marks, written
from tests.views.runs import made_up_run
from wtsne_dask.views.outputs import write_views
write_views(made_up_run(5), sys.argv[1])
assert not {"matplotlib.pyplot", "bokeh"} & set(sys.modules)
from matplotlib import pyplot
pyplot.switch_backend("agg")
assert wt.plot_map(made_up_run(5)) is pyplot.gca()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT, check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["map.png", "report.html"]


def test_the_matrix_of_some_units_keeps_the_runs_shrinkage(monkeypatch):
    monkeypatch.setattr(matrix_module, "MOST_UNITS", 6)
    run = wt.run(units_from(random_clouds(20)), shrink=True)
    chosen, shown = matrix_module._distances(run)
    whole = wt.distance_matrix(run, shrink=True).values
    assert len(chosen) == 6 and shown == pytest.approx(whole[np.ix_(chosen, chosen)])
