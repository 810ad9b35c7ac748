import csv

import numpy as np
import pandas as pd
import pytest

from wtsne_dask.store.export import write_csv


def written(frame, folder, **dialect):
    write_csv(frame, folder / "out.csv")
    with (folder / "out.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, **dialect))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1", "a;=1"])
@pytest.mark.parametrize("delimiter", ",;")
def test_no_cell_starts_a_formula(tmp_path, text, delimiter):
    frame = pd.DataFrame({text: [text], "category": pd.Categorical([text])})
    cells = [cell for row in written(frame, tmp_path, delimiter=delimiter) for cell in row]
    assert len(cells) >= 2
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_numbers_and_ordinary_text_are_unchanged(tmp_path):
    ids = ["-5", "007", 'Köln, "Stadt"', "a-b"]
    values = -np.random.default_rng(0).random(4) * [1, 1e-300, 1e20, 1 / 3]
    header, *rows = written(pd.DataFrame({"unit": ids, "-1": values}), tmp_path)
    assert header == ["unit", "-1"]
    assert [(unit, float(value)) for unit, value in rows] == list(zip(ids, values, strict=True))
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]
