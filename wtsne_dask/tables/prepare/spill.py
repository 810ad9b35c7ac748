"""Where rows wait between passes: in memory, or in files beside the store."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np


class Spill:
    """Named piles of rows of float64."""

    def __init__(self) -> None:
        self._piles: defaultdict[str, list[np.ndarray]] = defaultdict(list)

    def append(self, pile: str, rows: np.ndarray) -> None:
        self._piles[pile].append(rows)

    def read(self, pile: str) -> np.ndarray:
        blocks = self._piles[pile]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def remove(self, pile: str) -> None:
        del self._piles[pile]


class _DiskSpill(Spill):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._widths: dict[str, int] = {}

    def append(self, pile: str, rows: np.ndarray) -> None:
        self._widths[pile] = rows.shape[1]
        with (self._folder / pile).open("ab") as file:
            file.write(rows.ravel().data)

    def read(self, pile: str) -> np.ndarray:
        return np.fromfile(self._folder / pile).reshape(-1, self._widths[pile])

    def remove(self, pile: str) -> None:
        (self._folder / pile).unlink()


@contextmanager
def spilling(folder: Path | None) -> Iterator[Spill]:
    """Provide a spill. The caller owns the folder, so any files found there are a dead run's."""
    if folder is None:
        yield Spill()
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        yield _DiskSpill(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
