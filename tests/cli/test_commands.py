import os
import subprocess
import sys

import numba
import pytest

from tests.support import random_clouds, start_wtsne, summary_in, write_table
from wtsne_dask.cli.main import main
from wtsne_dask.cli.messages import compile_notice

ROWS = "unit,x,w\na,1,1\nb,2,1\n"


def test_help_imports_no_numerical_library():
    code = (
        "import sys, wtsne_dask.cli.main as m; m.build_parser().format_help(); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "pandas", "dask", "numba", "tqdm"} & set(loaded.stdout.split())


def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path):
    (tmp_path / "table.csv").write_text("unit,x\nKöln,1\nBonn,2\n", encoding="utf-8")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    output, errors = start_wtsne("inspect", tmp_path / "table.csv", env=ascii_only).communicate()
    assert r"K\xf6ln" in output, errors


def test_the_demo_separates_the_four_classes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    assert summary_in(tmp_path / "wtsne-demo")["knn_accuracy"] > 0.95
    assert "400 units from 12,000" in capsys.readouterr().out
    again = start_wtsne("demo", "-o", "again").communicate()
    assert "400 units" in again[0] and "Compiling" not in again[1]


def test_compiling_is_announced_once(capsys):
    with compile_notice():
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert capsys.readouterr().err.count("Compiling") == 1


@pytest.mark.parametrize(
    ("last_row", "flags", "message"),
    [
        ("b,3,1", [], "at least 3 units"),
        ("c,3,1", ["--features", "y"], "'y'"),
        ("c,three,1", ["--features", "x"], "three"),
        ("c,inf,1", [], "inf is not a finite number"),
        ("c,3,-1", ["--weight", "w"], "negative"),
        ("c,3,1", ["--lambda", "2"], "lambda"),
        ("c,3,1", ["--lambda", "half"], "--lambda"),
        ("c,3,1", ["--p", "0", "--method", "exact"], "p must"),
        ("c,3,1", ["--q", "3"], "q must"),
        ("c,3,1", ["--workers", "2", "--cluster", "pbs"], "Choose one"),
        ("c,3,1", ["--scheduler-file", "absent.json", "--wait", "1"], "absent.json"),
    ],
)
def test_bad_input_is_one_message_and_status_2(tmp_path, capsys, last_row, flags, message):
    (tmp_path / "t.csv").write_text(ROWS + last_row)
    arguments = [str(tmp_path / "t.csv"), "--unit", "unit", "-o", str(tmp_path / "out"), *flags]
    assert main(["run", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_dry_run_prints_the_price(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_table("t.csv", random_clouds(10))
    assert main(["run", "t.csv", "--unit", "unit", "--dry-run"]) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("10 units", "pairs:  45", "time:", "memory:", "disk:"))
