import numpy as np
import pytest

import wtsne_dask as wt
from wtsne_dask.tables.plain import read_table


def test_numbers_are_parsed_and_text_stays_literal(tmp_path):
    (path := tmp_path / "t.csv").write_text("Title\n\nword;id;x;\nnan;007;1,5;\ntotal;7;;\n")
    frame = read_table(path, text=["ID"])
    assert frame.fillna(-1).to_dict("list") == {
        "word": ["nan", "total"],
        "id": ["007", "7"],
        "x": [1.5, -1],
    }


def test_a_matrix_with_numeric_ids(tmp_path):
    (path := tmp_path / "t.csv").write_text(",01,1.5\n01,0,0.5\n1.5,0.5,0\n")
    frame = read_table(path, text=[0])
    assert frame.iloc[:, 0].tolist() == frame.columns[1:].tolist() == ["01", "1.5"]


def test_a_file_of_bare_numbers_loses_no_row(tmp_path):
    values = np.random.default_rng(0).normal(size=(4, 3))
    np.savetxt(tmp_path / "t.txt", values)
    np.testing.assert_array_equal(read_table(tmp_path / "t.txt"), values)


def test_a_stray_word_among_numbers_is_an_error(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b\n1,2\n3,4\n5,six\n")
    with pytest.raises(wt.InputError, match="'b', line 4"):
        read_table(path)
