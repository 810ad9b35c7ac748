"""The reference's examples run, the manual's links hold, and everything public is named."""

import json
import re
import shutil

import pandas as pd
import pytest

import wtsne_dask as wt
from tests.manual import GUIDES, examples
from tests.support import ROOT
from tests.surface import command_flags

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
# Its example writes counties.csv, which must not go through a link into the real data.
DATA_PAGE = ROOT / "docs/data.md"
WITH_EXAMPLES = [page for page in PAGES if page not in (*GUIDES, DATA_PAGE) and examples(page)]
WITHOUT_DATA = ("README.md", "api.md", "execution.md", "shrinkage.md")


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda p: p.name)
def test_examples_run(page, request, tmp_path, monkeypatch):
    if page.name not in WITHOUT_DATA:
        for file in request.getfixturevalue("data").glob("*/*"):
            if not (tmp_path / file.name).exists():
                (tmp_path / file.name).symlink_to(file)
        shutil.copy(request.getfixturevalue("election_csv"), tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples(page):
        example.run(names)


def test_the_table_of_counties_can_be_made_from_the_published_zip(data, tmp_path, monkeypatch):
    shutil.unpack_archive(data / "election2024/ew24_wbz.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    examples(DATA_PAGE)[0].run({})
    made, used = (
        pd.read_csv(folder / "counties.csv", dtype=str, index_col=0).sort_index()
        for folder in (tmp_path, data / "election2024")
    )
    pd.testing.assert_frame_equal(made, used)


def test_the_counts_of_words_can_be_made_from_the_speeches(data, tmp_path, monkeypatch):
    used = pd.read_csv(data / "histograms/speeches.csv.gz", keep_default_na=False)
    used = used[used["year"] < 1793]
    monkeypatch.chdir(tmp_path)
    shutil.copy(data / "vectors/glove6b_50d_5000.csv.gz", tmp_path)
    (folder := tmp_path / "package/data").mkdir(parents=True)
    for (name, president, year), rows in used.groupby(["speech", "president", "year"]):
        text = ", The ".join(rows["word"].repeat(rows["count"]).str.title()) + " qzx."
        speech = {"year": int(year), "name": president, "text": text}
        (folder / f"{name}.json").write_text(json.dumps(speech))
    examples(DATA_PAGE)[1].run({})
    pd.testing.assert_frame_equal(pd.read_csv("speeches.csv.gz", keep_default_na=False), used)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def exists(file, anchor):
        target = page.parent / (file or page.name)
        if not (anchor and target.exists()):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
        return anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not exists(*link)] == []


def test_the_references_name_everything_public():
    api, cli, readme = (
        (ROOT / name).read_text(encoding="utf-8")
        for name in ("docs/api.md", "docs/cli.md", "README.md")
    )
    assert [name for name in wt.__all__ if not re.search(rf"`{name}\b", api)] == []
    flags = {flag for command in command_flags().values() for flag in command if flag[0] == "-"}
    assert [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", cli)] == []
    assert [page.name for page in ROOT.glob("docs/**/*.md") if page.name not in readme] == []
