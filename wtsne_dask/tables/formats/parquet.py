"""Parquet files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from wtsne_dask.tables.formats.frames import decoded
from wtsne_dask.tables.formats.table import Batch, Table, batch_rows, numbered, reading


class Parquet(Table):
    """One file, read a few row groups and only the columns used at a time."""

    def __init__(self, path: Path) -> None:
        pd.io.parquet.get_engine("pyarrow")  # teaches Arrow pandas' periods and intervals
        self.path = path
        with reading(path, "Parquet", pa.ArrowException):
            self.schema = pq.read_schema(path)
        names = ["" if _is_row_number(name) else name for name in self.schema.names]
        super().__init__(path.name, names)
        stored = (self.schema.pandas_metadata or {}).get("index_columns", [])
        self.index = [name for name in stored if name in self.columns.named]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        fields, done = {name: self._field(name).name for name in names}, 0
        with (
            reading(self.path, "Parquet", pa.ArrowException),
            pq.ParquetFile(self.path, buffer_size=2**20, pre_buffer=False) as file,
        ):
            for part in file.iter_batches(batch_rows(names), columns=list(fields.values())):
                self.progress = (done + len(part)) / file.metadata.num_rows
                yield numbered({name: decoded(part[field]) for name, field in fields.items()}, done)
                done += len(part)

    def dtype(self, column: str) -> Any:
        field = self._field(column)
        if isinstance(field.type, pa.ExtensionType):
            return field.type.to_pandas_dtype()
        if not pa.types.is_dictionary(field.type):
            return None
        with pq.ParquetFile(self.path) as file:  # each row group lists the categories
            first = next(file.iter_batches(1, columns=[field.name]), None)
        return first[0].to_pandas().dtype if first is not None and field.type.ordered else None

    def _field(self, column: str) -> pa.Field:
        return self.schema.field(self.columns.position[column])


def _is_row_number(field: str) -> bool:
    return field.startswith("__index_level_") or field == "__null_dask_index__"
