"""scripts/reproduce at toy sizes."""

import subprocess
import sys

import numpy as np
import pandas as pd

from tests.support import ROOT


def mock_2017_file(path):
    """Random votes in the layout of btw17_wbz_zweitstimmen.csv."""
    parties = ["CDU", "SPD", "DIE LINKE", "GRÜNE", "CSU", "FDP", "AfD"]
    votes = pd.DataFrame(np.random.default_rng(0).integers(5, 90, (299 * 8, 7)), columns=parties)
    votes.insert(0, "Gültige", votes.sum(axis=1) + 10)
    votes.insert(0, "Wahlkreis", np.arange(len(votes)) // 8 + 1)
    titles = "© Wiesbaden 2017\nWahl zum Bundestag\nZweitstimmen\n\n"
    path.write_text(titles + votes.to_csv(sep=";", index=False), encoding="latin-1")
    return path


def reproduce(*arguments):
    command = [sys.executable, ROOT / "scripts/reproduction", "--quick", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def test_every_part_runs(data, tmp_path):
    raw = mock_2017_file(tmp_path / "btw17.csv")
    done = reproduce("--data", data, "--raw-2017", raw, "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    pages = {path.stem: path.read_text("utf-8") for path in (tmp_path / "quick").glob("*.md")}
    assert set(pages) == {"election", "images", "mixture", "swiss_roll", "transport", "words"}
    assert "| d_W | 11.7 | 11.668 |" in pages["transport"]
    assert "| Mittelems / Mittelsachsen |" in pages["election"]
    assert "pairs of Figure 6: 0.409 and 0.145" in pages["election"]  # as the file has them
    figures = {path.name for path in (tmp_path / "quick").glob("*.png")}
    assert len(figures) == sum(page.count("![") for page in pages.values()) > 20
