"""How often the tests beside the findings raise a false alarm, and how often a true one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from harness import DATA, Result

import wtsne_dask as wt

SEEDS = range(5)
PAIRS_PER_SEED, ROWS = 30, 100
LEVEL = 0.05


def measure(folder: Path) -> Iterator[Result]:
    yield from pair_test()
    yield from profiles_of_noise()
    yield from null_covariates()
    yield from real_covariates()


def pair_test() -> Iterator[Result]:
    for d in (6, 30, 50):
        pairs = explained(d, 0)
        rate = float((pairs["p_value"] <= LEVEL).mean())
        yield Result(f"pair test, d = {d}: false alarms", f"{rate:.1%}", "≤ 10%", rate <= 0.1)
        ratio = (pairs["squared"].mean("pair") / pairs["chance"].mean("pair")).values
        yield Result(f"pair test, d = {d}: parts ÷ chance", ", ".join(f"{r:.2f}" for r in ratio))
    rate = float((explained(6, 0, gaps=0.2)["p_value"] <= LEVEL).mean())
    yield Result("pair test, 20% imputed: false alarms", f"{rate:.1%}", "≤ 10%", rate <= 0.1)
    power = float((explained(6, 0.7)["p_value"] <= LEVEL).mean())
    yield Result("pair test: finds 0.7 sd in one of 6", f"{power:.1%}", "≥ 80%", power >= 0.8)


def explained(d: int, shift: float, gaps: float = 0) -> xr.Dataset:
    pairs = []
    for seed in SEEDS:
        rng = np.random.default_rng([seed, d])
        for rows in rng.normal(size=(PAIRS_PER_SEED, 2 * ROWS, d)):
            rows[ROWS:, 0] += shift
            rows[rng.random(rows.shape) < gaps] = np.nan
            table = pd.DataFrame(rows).add_prefix("x").assign(unit=np.repeat(["a", "b"], ROWS))
            units = wt.read_units(table, unit="unit", gaps="impute" if gaps else "drop")
            pair = wt.explain(units, "a", "b", permutations=39 if gaps else None)
            pairs.append(pair[["squared", "chance", "p_value"]])
    return xr.concat(pairs, "pair")


def profiles_of_noise() -> Iterator[Result]:
    """Map and cluster real surveys whose rows have been shuffled between the units."""
    anes = wt.read_units(
        DATA / "surveys/anes_partytherms.csv", unit="stateabb,year", features="therm_dem,therm_gop"
    )
    schools = wt.read_units(
        DATA / "surveys/Hsb82.csv", unit="school", features="mAch,ses", scale="standard"
    )
    patients = wt.read_units(DATA / "patients/kidney_igan.h5ad", unit="sampleID", scale="standard")
    for name, units in {"ANES": anes, "schools": schools, "kidney": patients}.items():
        effects, scores, unmarked, shown = [], [], 0, 0
        for seed in SEEDS:
            order = np.random.default_rng(seed).permutation(units.sizes["sample"])
            run = wt.run(units.isel(sample=order), resolution=1, seed=seed)
            profiles, ranking = wt.cluster_profiles(run), wt.rank_correlations(run).dropna("pair")
            marks = [*profiles["by_chance"].values[profiles["trait"] != ""], *ranking["by_chance"]]
            unmarked, shown = unmarked + len(marks) - int(sum(marks)), shown + len(marks)
            effects.append(float(abs(profiles["effect"]).max()))
            scores.append(float(ranking.max()))
        reached = f"up to {max(effects):.1f} sd and I = {max(scores):.2f}"
        measured = f"{unmarked} of {shown} ({reached})"
        yield Result(
            f"{name} shuffled: findings not marked", measured, "≤ 1%", unmarked <= shown / 100
        )


def null_covariates() -> Iterator[Result]:
    """With `given`, each covariate follows the given one, which alone drives the units."""
    for waves in (1, 5):
        for given in (None, "class", "number"):
            p = pd.concat(idle_p_values(seed, given, waves) for seed in SEEDS)
            rates = (p <= LEVEL).groupby(lambda name: name.rstrip("0123456789")).mean()
            job = f"null covariates{', --time' * (waves > 1)}, given {given or 'nothing'}"
            measured = ", ".join(f"{kind} {rate:.1%}" for kind, rate in rates.items())
            yield Result(job, measured, "2–8%", bool(rates.between(0.02, 0.08).all()))


def idle_p_values(seed: int, given: str | None, waves: int, each: int = 150) -> pd.Series:
    rng, places = np.random.default_rng(seed), 60
    cause = rng.integers(3, size=places) if given == "class" else rng.normal(size=places)
    place = np.repeat(np.arange(places), rng.integers(1, waves + 1, places))
    table = pd.DataFrame({"place": place, "wave": pd.Series(place).groupby(place).cumcount()})
    table = table.loc[table.index.repeat(rng.integers(5, 40, len(table)))]
    centers = cause[:, None] + rng.normal(size=(places, 3))
    table[["a", "b", "c"]] = centers[table["place"]] + rng.normal(size=(len(table), 3))
    units = wt.read_units(table, unit="place,wave")
    place = units["place"].values.astype(int)
    numbers = (rng.normal(size=(2 * each, places)) + cause * bool(given))[:, place]
    columns = {f"number{i}": row for i, row in enumerate(numbers[:each])}
    classes = np.digitize(numbers[each:], [-0.5, 0.5, 1.5]).astype(str).astype(object)
    columns |= {f"class{i}": row for i, row in enumerate(classes)}
    columns["cause"] = cause[place].astype(str).astype(object) if given == "class" else cause[place]
    units = units.assign_coords({name: ("unit", values) for name, values in columns.items()})
    if waves > 1:
        units.attrs["summary"] = {"parameters": {"time": "wave"}}
    found = wt.associations(units, 99, given and "cause", seed=seed)
    return found["p_value"].to_series().filter(regex=r"\d")


def real_covariates() -> Iterator[Result]:
    anes = wt.read_units(
        DATA / "surveys/anes_partytherms.csv", unit="stateabb,year", features="therm_dem,therm_gop"
    )
    r2 = wt.associations(anes)["r2"].to_series()
    measured = f"{r2['year']:.1%} and {r2['stateabb']:.1%}"
    yield Result("ANES: year and state", measured, "23.3% and 26.1%", measured == "23.3% and 26.1%")
    patients = wt.read_units(
        DATA / "patients/kidney_igan.h5ad",
        unit="sampleID",
        scale="standard",
        covariates="status,Age,sex",
    )
    for row in wt.associations(patients).to_dataframe().itertuples():
        measured = f"{row.r2:.1%} (chance {row.r2_chance:.1%}, p = {row.p_value:.3f})"
        yield Result(f"kidney patients: {row.Index}", measured)
