import pytest

import wtsne_dask as wt


@pytest.fixture
def read_text(tmp_path):
    """Read units from a file with this content, by default keyed by the column `u`."""

    def read(content, file="table.csv", **options):
        path = tmp_path / file
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return wt.read_units(path, **{"unit": "u", **options})

    return read
