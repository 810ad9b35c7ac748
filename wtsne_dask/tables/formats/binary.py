"""Formats that carry their own types: Parquet, SPSS, Stata and AnnData."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from wtsne_dask.errors import InputError
from wtsne_dask.tables.formats.frames import Frame, decoded
from wtsne_dask.tables.formats.table import Batch, Table, batch_rows, numbered
from wtsne_dask.units.keys import spell

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")


@contextmanager
def _reading(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    caught: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        yield
    except caught as error:
        raise InputError(f"Cannot read {path} as {kind} ({error}). Export it again.") from error


def parquet_files(path: Path) -> list[Path]:
    """Return a Parquet file itself, or a folder's parts in natural order: part.2, part.10."""
    if not path.is_dir():
        return [path]
    parts = [
        file
        for file in path.rglob("*")
        if file.is_file() and not any(name[0] in "._" for name in file.relative_to(path).parts)
    ]
    parts = [file for file in parts if file.suffix.lower() in PARQUET_SUFFIXES]
    if not parts:
        raise InputError(f"{path} is a folder without Parquet files. Name the table's file.")
    return sorted(sorted(parts), key=lambda file: re.sub(r"\d+", _padded, file.as_posix()))


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)


class Parquet(Table):
    """A file, or a folder of them in which `key=value` folders are text columns."""

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        self.path, self.files = path, parquet_files(path)
        with _reading(self.files[0], "Parquet", pa.ArrowException):
            schema = pq.read_schema(self.files[0])
        self.fields = list(dict.fromkeys([*schema.names, *self._folders(self.files[0])]))
        super().__init__(path.name, ["" if _is_row_number(name) else name for name in self.fields])
        stored = (schema.pandas_metadata or {}).get("index_columns", [])
        self.index = [name for name in stored if name in self.columns.named]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        import pyarrow.parquet as pq

        fields = {name: self.fields[self.columns.position[name]] for name in names}
        done = 0
        for number, file in enumerate(self.files):
            folders, start = self._folders(file), done
            with (
                _reading(file, "Parquet", pa.ArrowException),
                pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as parts,
            ):
                inside = [field for field in fields.values() if field in parts.schema_arrow.names]
                if absent := [f for f in fields.values() if f not in inside and f not in folders]:
                    raise InputError(f"{file} lacks the column {absent[0]!r} of the other parts.")
                for part in parts.iter_batches(batch_rows(names), columns=inside):
                    cells = {
                        name: decoded(part[field])
                        if field in inside
                        else pa.repeat(folders[field], len(part))
                        for name, field in fields.items()
                    }
                    share = (done + len(part) - start) / parts.metadata.num_rows
                    self.progress = (number + share) / len(self.files)
                    yield numbered(cells, done)
                    done += len(part)

    def _folders(self, file: Path) -> dict[str, str]:
        pairs = [name.split("=", 1) for name in file.relative_to(self.path).parts[:-1]]
        values = {pair[0]: unquote(pair[1]) for pair in pairs if len(pair) == 2}
        return {key: text.replace("__HIVE_DEFAULT_PARTITION__", "") for key, text in values.items()}


def _is_row_number(field: str) -> bool:
    return field.startswith("__index_level_") or field == "__null_dask_index__"


class Survey(Table):
    """An SPSS or Stata file: numeric codes, with the declared missing values left out."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.encoding = path, encoding
        meta = self._read(metadataonly=True)[1]
        super().__init__(path.name, meta.column_names)
        self.value_labels = {
            column: {spell(code): label for code, label in labels.items()}
            for column, labels in meta.variable_value_labels.items()
        }
        self.questions = {name: text for name, text in meta.column_names_to_labels.items() if text}
        self.nominal = {name for name, level in meta.variable_measure.items() if level == "nominal"}

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        frame = self._read(usecols=list(names))[0]
        self.progress = 1
        return Frame(frame).batches(names)

    def _read(self, **options: object) -> tuple:
        import pyreadstat

        stata = self.path.suffix.lower() == ".dta"
        read = pyreadstat.read_dta if stata else pyreadstat.read_sav
        errors = (pyreadstat.ReadstatError, UnicodeError)
        with _reading(self.path, "Stata data" if stata else "SPSS data", *errors):
            return read(str(self.path), encoding=self.encoding, **options)  # type: ignore


class Cells(Table):
    """An AnnData file: the columns of obs, then X's variables, then obsm as X_pca_1, X_pca_2, …"""

    def __init__(self, path: Path) -> None:
        try:
            import anndata
        except ImportError:
            raise InputError(
                f"Reading {path.name} needs AnnData: pip install 'wtsne-dask[anndata]'."
            ) from None
        with _reading(path, "AnnData", KeyError, TypeError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.data = anndata.read_h5ad(path)
        self.matrices = [] if self.data.X is None else [self.data.X]
        header = [*self.data.obs.columns, *(self.data.var_names if self.matrices else ())]
        for key, matrix in self.data.obsm.items():
            if matrix.ndim == 2:
                self.matrices.append(matrix.to_numpy() if hasattr(matrix, "iloc") else matrix)
                header += [f"{key}_{number + 1}" for number in range(matrix.shape[1])]
        super().__init__(path.name, header)
        if self.data.X is not None:
            self.measured = self.columns.names[self.data.obs.shape[1] :][: self.data.n_vars]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        step, total = batch_rows(names), self.data.n_obs
        positions = {name: self.columns.position[name] for name in names}
        for start in range(0, total, step):
            rows, first = slice(start, start + step), self.data.obs.shape[1]
            obs = self.data.obs.iloc[rows].reset_index(drop=True)
            columns = {name: obs.iloc[:, at] for name, at in positions.items() if at < first}
            for matrix in self.matrices:
                inside = [n for n, at in positions.items() if 0 <= at - first < matrix.shape[1]]
                block = matrix[rows][:, [positions[name] - first for name in inside]]
                dense = block.toarray() if hasattr(block, "toarray") else block
                columns.update(zip(inside, dense.T, strict=True))
                first += matrix.shape[1]
            self.progress = min(1, (start + step) / total)
            for batch in Frame(pd.DataFrame(columns)).batches(names):
                yield Batch(batch.cells, batch.rows + start)
