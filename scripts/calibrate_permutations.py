"""How often the permutation test rejects, at the 5% level, when no unit differs from another.

Usage: python scripts/calibrate_permutations.py [--sets 200] [--method exact]
Exits with 1 if a design that the test claims to handle is rejected outside 2–9% of the time.
"""

import argparse
import sys

import numpy as np
import pandas as pd

import wtsne_dask as wt

UNITS, FEATURES, PERMUTATIONS, LEVEL = 12, ["a", "b", "c"], 99, 0.05
ACCEPTED = (0.02, 0.09)
# name: (whether rows of one PSU are alike, options of read_units, whether the test should hold)
DESIGNS = {
    "plain": (False, {}, True),
    "weighted": (False, {"weight": "weight"}, True),
    "clustered, with psu": (True, {"weight": "weight", "psu": "psu"}, True),
    "clustered, psu ignored": (True, {"weight": "weight"}, False),
}


def null_survey(rng: np.random.Generator, clustered: bool) -> pd.DataFrame:
    """Draw skewed answers for units of 4 to 15 PSUs, each of 2 to 8 respondents."""
    unit_of_psu = np.repeat(np.arange(UNITS), rng.integers(4, 16, UNITS))
    psu = np.repeat(np.arange(len(unit_of_psu)), rng.integers(2, 9, len(unit_of_psu)))
    answers = rng.gamma(4, 0.5, (len(psu), len(FEATURES)))
    if clustered:  # an intraclass correlation of 0.1
        answers += rng.normal(0, 1 / 3, (len(unit_of_psu), len(FEATURES)))[psu]
    weight = rng.lognormal(0, 0.5, len(psu)) * np.sqrt(np.abs(answers[:, 0]))
    table = pd.DataFrame(answers, columns=FEATURES)
    return table.assign(unit=unit_of_psu[psu], psu=psu, weight=weight)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--method", default="gaussian")
    args = parser.parse_args()
    missed = False
    for number, (name, (clustered, options, holds)) in enumerate(DESIGNS.items()):
        rejected = 0
        for seed in range(args.sets):
            table = null_survey(np.random.default_rng([number, seed]), clustered)
            units = wt.read_units(table, unit="unit", features=FEATURES, **options)
            test = wt.permutation_test(
                units, permutations=PERMUTATIONS, method=args.method, seed=seed
            )
            rejected += float(test["p_value"]) <= LEVEL
        rate = rejected / args.sets
        missed |= holds and not ACCEPTED[0] <= rate <= ACCEPTED[1]
        print(f"{name:24} {rejected:4} of {args.sets} rejected ({rate:.1%})", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
