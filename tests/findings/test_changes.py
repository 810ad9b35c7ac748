import numpy as np
import pandas as pd
import pytest

import wtsne_dask as wt

PARTS = ["location", "spread", "correlation", "remainder"]


def survey():
    """In its last wave, A's x is 40 higher. B skips a wave, and E has only one."""
    rng = np.random.default_rng(0)
    waves = {"A": [2, 9, 10], "B": [2, 10], "C": [2, 9, 10], "D": [2, 9, 10], "E": [9]}
    keys = [(place, wave) for place in waves for wave in waves[place]] * 80
    table = pd.DataFrame(keys, columns=["place", "wave"])
    table[["x", "y"]] = rng.normal(size=(len(table), 2)) * [10, 1]
    table.loc[(table["place"] == "A") & (table["wave"] == 10), "x"] += 40
    return table


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lam": 0.2},
        {"shrink": True},
        {"method": "exact"},
        {"method": "exact", "p": 1},
        {"method": "sliced"},
    ],
)
def test_each_step_has_the_distance_of_the_run_in_parts(tmp_path, options):
    table = survey()
    run = wt.run(table, unit="place,wave", time="wave", scale="standard", out=tmp_path, **options)
    steps = pd.read_csv(tmp_path / "changes.csv")
    assert steps[["name", "from", "to"]].values.tolist()[:3] == [
        ["A", 2, 9],
        ["A", 9, 10],
        ["B", 2, 10],
    ]
    matrix = wt.distance_matrix(run, **options).to_pandas()
    expected = [matrix.loc[a, b] for a, b in zip(steps["from_unit"], steps["to_unit"], strict=True)]
    assert steps["distance"].values == pytest.approx(expected, rel=1e-12)
    assert steps[PARTS].sum(axis=1).values == pytest.approx(np.square(expected), rel=1e-8)
    assert steps["beyond_noise"][1] and steps["beyond_noise"].sum() <= 2
    means = table[table["place"] == "A"].groupby("wave")["x"].mean()
    assert steps["location_features"][1] == f"x ({means[10] - means[9]:+.3g})"
    assert run.attrs["summary"]["changes"]["moved_most"][0]["name"] == "A"
    if options == {"method": "exact"}:
        pair = wt.explain(run, "A/9", "A/10", permutations=0)
        assert steps[PARTS].values[1] == pytest.approx(pair["squared"].values)


def test_steps_without_change_are_as_long_as_their_noise(tmp_path):
    keys = [(place, wave) for place in range(100) for wave in (1, 2, 3)] * 40
    table = pd.DataFrame(keys, columns=["place", "wave"])
    table[["x", "y"]] = np.random.default_rng(0).normal(size=(len(table), 2)) * [2, 1]
    wt.run(table, unit="place,wave", time="wave", resolution=1, out=tmp_path)
    steps = pd.read_csv(tmp_path / "changes.csv")
    assert (steps["distance"] ** 2).mean() == pytest.approx((steps["noise"] ** 2).mean(), rel=0.2)
    assert steps["beyond_noise"].mean() < 0.05


def test_a_time_that_joins_nothing_is_refused():
    table = survey().assign(copy=lambda table: table["wave"])
    with pytest.raises(wt.InputError, match="No unit has two waves"):
        wt.run(table, unit="place,wave,copy", time="wave")


def test_a_sure_move_ranks_before_a_longer_one_of_a_few_rows():
    rng, rows = np.random.default_rng(0), {"few": 6, "many": 400, "still": 400, "also": 400}
    keys = [(place, wave) for place, count in rows.items() for wave in (1, 2) for _ in range(count)]
    table = pd.DataFrame(keys, columns=["place", "wave"]).assign(x=rng.normal(size=len(keys)))
    table["x"] = table.groupby(["place", "wave"])["x"].transform(lambda x: (x - x.mean()) / x.std())
    table["x"] += table["place"].map({"few": 2.5, "many": 2}).fillna(0) * table["wave"]
    changes = wt.run(table, unit="place,wave", time="wave").attrs["summary"]["changes"]
    assert [unit["name"] for unit in changes["moved_most"]] == ["many", "few"]
