"""The election without this package. `peers.py FILE` maps it the authors' way."""

import sys

import pandas as pd

PARTIES = ["Union", "SPD", "AfD", "GRÜNE", "FDP", "DIE LINKE"]
KEY = ["Land", "Reg.-Bezirk", "Kreis"]


def election_shares(path: str) -> pd.DataFrame:
    """Return the recipe's rows, indexed by unit."""
    columns = [*KEY, "gültig", "CDU", "CSU", *PARTIES[1:]]
    table = pd.read_csv(path, sep=";", usecols=columns, dtype=dict.fromkeys(KEY, str))
    table = table[table["gültig"] > 20].assign(Union=lambda rows: rows["CDU"] + rows["CSU"])
    shares = table[PARTIES].div(table["gültig"], axis=0)
    return shares.set_axis(table["Land"] + table["Reg.-Bezirk"] + table["Kreis"])


def authors_map(path: str) -> None:
    """Distances, map and clusters by WassersteinTSNE. It writes no file."""
    import WassersteinTSNE as authors

    gaussians = authors.Dataset2Gaussians(election_shares(path))
    matrix = authors.GaussianWassersteinDistance(gaussians).matrix(w=0.75)
    authors.ComputeTSNE(matrix, seed=0)
    authors.LeidenClusters(matrix, dict.fromkeys(matrix.index, 0), seed=0)


if __name__ == "__main__":
    authors_map(sys.argv[1])
