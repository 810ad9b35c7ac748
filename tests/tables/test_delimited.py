"""Text files as people save them."""

import bz2
import gzip
import io
import lzma
import unicodedata
import zipfile

import numpy as np
import pyarrow as pa
import pytest

import wtsne_dask as wt
from wtsne_dask.tables.formats import delimited

CLEAN = "u,x,y\nKöln,1.5,-2\nBad Tölz,1234.25,0.5\nKöln,3,4\nZürich,5,6\n"
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return file.getvalue()


def assert_clean(units):
    assert units["unit"].values.tolist() == ["Bad Tölz", "Köln", "Zürich"]
    assert units["row_size"].values.tolist() == [1, 2, 1]
    assert units["samples"].values.tolist() == [[1234.25, 0.5], [1.5, -2], [3, 4], [5, 6]]
    audit = units.attrs["audit"]
    assert audit["rows_read"] == audit["rows_used"] + sum(audit["rows_dropped"].values())


SPELLINGS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal comma": GERMAN,
    "thousands point": GERMAN.replace("1234", "1.234"),
    "thousands space": GERMAN.replace("1234", "1\u00a0234"),
    "thousands comma": CLEAN.replace("1234.25", '"1,234.25"'),
    "aligned": 'u   x  y\n Köln 1.5  -2\n"Bad Tölz" 1234.25 0.5\nKöln  3 4 \nZürich 5   6\n',
    "minus sign": CLEAN.replace("-", "−").replace(",3", ",+3"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": GERMAN.encode("cp1252"),
    "one decomposed accent": CLEAN.replace("Köln", unicodedata.normalize("NFD", "Köln"), 1),
    "spaces": CLEAN.replace(",", " , "),
    "header case": HEADER.upper() + BODY,
    "titles": "Survey, second wave\n\nExported;today\n" + GERMAN,
    "sep line": "sep=;\n" + GERMAN,
    "two header rows": ",answers,answers\n" + CLEAN,
    "empty rows": HEADER + "\n,,\n  \n" + BODY + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator ends rows only": HEADER + BODY.replace("\n", ",\n"),
    "separator ends one row": CLEAN.replace("-2\n", "-2,,\n"),
    "repeated header": HEADER + ROWS[0] + HEADER + "".join(ROWS[1:]),
    "total row": CLEAN + "Total,1243.75,8.5\n",
    "total and source": CLEAN + "Total,1243.75,8.5\n,,\nSource: a survey,,\n",
    "long unused cell": CLEAN.replace("\n", f",{'z' * 140_000}\n"),
    "footnote": CLEAN + "\nSource: a survey\n",
    "pandas index": f",{HEADER}" + "".join(f"{n},{row}" for n, row in enumerate(ROWS)),
    "R row names": (HEADER + "".join(f"r{n},{r}" for n, r in enumerate(ROWS))).replace(",", "\t"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("features", ["x,y", None])
def test_spellings_read_like_the_clean_file(read_text, spelling, features):
    assert_clean(read_text(SPELLINGS[spelling], features=features))


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("t.csv.gz", gzip.compress),
        ("t.CSV.BZ2", bz2.compress),
        ("t.tsv.xz", lzma.compress),
        ("t.csv.zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
        ("t.zip", lambda data: zipped(t_csv=data, notes_pdf=b"%PDF")),
    ],
)
def test_compressed_files_are_read_unless_cut_short(read_text, name, pack):
    packed = pack(CLEAN.encode())
    assert_clean(read_text(packed, name))
    with pytest.raises(wt.InputError, match="Cannot read"):
        read_text(packed[:-12], name)


def test_a_zip_of_several_tables_asks_which(read_text):
    archive = zipped(one_csv="u,x\na,1\n", two_csv=CLEAN)
    with pytest.raises(wt.InputError, match=r"'one.csv', 'two.csv'.*sheet="):
        read_text(archive, "t.zip")
    assert_clean(read_text(archive, "t.zip", sheet="two.csv"))


def test_options_overrule_detection(read_text):
    content = "u:x\nignored:9\nu:x\nМосква:1.234\n".encode("cp1251")
    units = read_text(content, separator=":", encoding="cp1251", decimal="comma", header_row=3)
    assert (units["unit"].item(), units["samples"].item()) == ("Москва", 1234)


def test_a_file_without_a_header(read_text):
    assert_clean(read_text(BODY.encode("utf-8-sig"), unit="x1", header_row=0, encoding="utf8"))


def test_a_guessed_code_page_is_reported(read_text):
    warnings = read_text(CLEAN.encode("cp1252")).attrs["warnings"]
    assert any("Windows-1252" in warning and "--encoding" in warning for warning in warnings)


def test_ascii_at_the_start_is_read_as_utf8(read_text, monkeypatch):
    monkeypatch.setattr(delimited, "_ENCODING_BYTES", 64)
    units = read_text("u,x\n" + "a,1\n" * 50 + "é,2\n", features="x")
    assert units["unit"].values.tolist() == ["a", "é"]
    assert units.attrs["warnings"] == []


def test_lines_outside_the_table_are_counted(read_text):
    units = read_text(CLEAN + HEADER + "a note\nTotal,1,2\n")
    reasons = ["repeated header", "note outside the table", "total row"]
    assert units.attrs["audit"]["rows_dropped"] == dict.fromkeys(reasons, 1)


def test_a_unit_named_total_is_kept_with_a_warning(read_text):
    units = read_text("u,x\nTotal,1\nShell,2\nTotal,3\n")
    assert units["row_size"].values.tolist() == [1, 2]
    assert any("total row" in warning for warning in units.attrs["warnings"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN + "Ulm,1\n", "Line 6 .* 2 fields"),
        (CLEAN + "Ulm,1,5,2\n", "Line 6 .* 4 fields"),
        ("u,x\na,1,5\nb,2,5\n", "Line 2 .* 3 fields"),
        ('u,x,note\na,1,"open\nb,2,ok', "never closed, near line 2"),
        ("Title\n\n" + CLEAN + "\n \nUlm,1,two\n", "'y', line 10 .*'two' is not a number"),
        (bytes(range(256)) * 4, "does not read as text"),
        ("u,x,x\na,1,2\n", r"several columns named 'x'.*'x \(column 2\)'"),
    ],
)
def test_faults_are_named(read_text, content, message):
    with pytest.raises(wt.InputError, match=message):
        read_text(content, features="x,y" if "y" in str(content) else "x")


def test_blocks_never_split_a_quoted_cell(read_text, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 16)
    rows = "".join(f'"a\n{n % 3},""b""\n\nc",{n}\n' for n in range(30))
    units = read_text("u,x\n" + rows)
    assert units["unit"].values.tolist() == [f'a\n{n},"b"\n\nc' for n in range(3)]
    np.testing.assert_array_equal(units["samples"][:, 0], np.arange(30).reshape(10, 3).T.ravel())


def test_lines_are_counted_across_blocks(read_text, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 64)
    with pytest.raises(wt.InputError, match="line 602 "):
        read_text("u,x\n" + "a,1\n\n" * 300 + "a,?\n")


@pytest.mark.parametrize("rows", range(20, 29))
def test_a_total_row_is_found_wherever_the_last_batch_ends(read_text, monkeypatch, rows):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
    body = "".join(f"{'abc'[n % 3]},{n}\n" for n in range(rows))
    units = read_text(f"u,x\n{body}Total,999\n\n")
    assert sorted(units["samples"].values[:, 0]) == list(range(rows))


def test_a_value_given_as_the_unit_does_not_make_its_row_the_header(read_text):
    with pytest.raises(wt.InputError, match=r"no column 'Köln'.*'u', 'x', 'y'"):
        read_text(CLEAN, unit="Köln")


def test_years_as_column_names_below_a_title(read_text):
    assert_clean(read_text("Turnout\nSource,office\nu,2019,2024\n" + BODY, features="2019,2024"))
