import pandas as pd

from wtsne_dask.options.table import TableOptions
from wtsne_dask.tables.identity import source_identity


def test_identity_follows_content_and_the_options_that_matter(tmp_path):
    table, copy, info = (tmp_path / name for name in ("table.csv", "copy.csv", "info.csv"))
    for path in (table, copy, info):
        path.write_text("u,x\na,1\n")

    def identity(source=table, **options):
        return source_identity(source, TableOptions(**{"unit": "u", "unit_info": info, **options}))

    first = identity()
    assert identity(copy) == identity(seed=1) == identity(unit_info=copy) == first
    changed = [identity(where="x > 0"), identity(max_samples=5), identity(max_samples=5, seed=1)]
    for path in (table, info):
        path.write_text("u,x\na,2\n")
        changed.append(identity())
    assert len({first, *changed}) == 6
    assert identity(pd.DataFrame()) is None
    assert identity(unit_info=pd.DataFrame()) is None


def test_the_folder_names_of_a_partitioned_parquet_count(tmp_path):
    pd.DataFrame({"u": ["a"], "x": [1]}).to_parquet(tmp_path, partition_cols=["u"])
    before = source_identity(tmp_path, TableOptions())
    (tmp_path / "u=a").rename(tmp_path / "u=b")
    assert source_identity(tmp_path, TableOptions()) != before
