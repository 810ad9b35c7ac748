"""`wtsne inspect`."""

import pandas as pd
import pyreadstat

from wtsne_dask.cli.main import main


def test_inspect_shows_ranges_gaps_and_codes(tmp_path, capsys):
    rows = "".join(f"{n};{'ab'[n % 2]};{n % 11};0,5\n" for n in range(22))
    (path := tmp_path / "t.csv").write_text(f"Title\nid;land;trust;w\n{rows}22;;88;1,5\n23;a;;x\n")
    assert main(["inspect", str(path)]) == 0
    out, err = capsys.readouterr()
    summary, _, _, *lines = (" ".join(line.split()) for line in out.splitlines())
    assert summary.startswith("t.csv: 24 rows, 4 columns, header row 2")
    assert lines == [
        "id number 0 24 0 to 23 id?",
        "land text 1 2 'a', 'b'",
        "trust number 1 12 0 to 88 missing codes? 88",
        "w number 1 2 0.5 to 1.5 see below",
    ]
    assert "'w', line 26 of t.csv: 'x' is not a number" in err


def test_inspect_refuses_a_missing_file(tmp_path, capsys):
    assert main(["inspect", str(tmp_path / "absent.csv")]) == 2
    assert "There is no file" in capsys.readouterr().err


def test_inspect_shows_questions_and_labels_and_can_be_narrowed(tmp_path, capsys):
    frame = pd.DataFrame({"v1": [1.0], "v2": [2.0], "age": [30.0]})
    labels = {"v1": {code: f"step {code}" for code in range(8)}}
    questions = ["Trust in the police", "Trust in parties", "Age"]
    path = str(tmp_path / "t.sav")
    pyreadstat.write_sav(frame, path, column_labels=questions, variable_value_labels=labels)

    def shown(*wanted):
        assert main(["inspect", path, *wanted]) == 0
        return capsys.readouterr().out

    assert "Trust in the police\n    0 step 0; 1 step 1;" in (whole := shown())
    assert "and 2 more" in whole
    assert "2 columns" in (narrow := shown("v*"))
    assert "7 step 7" in narrow
    assert shown("trust") == shown("v1,v2") == narrow
    assert main(["inspect", path, "income"]) == 2
