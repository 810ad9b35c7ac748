"""An output folder, in which a run replaces its own files and nobody else's."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import xarray as xr

from wtsne_dask.errors import InputError, listed
from wtsne_dask.execution.tasks import check_shared
from wtsne_dask.store.files import replacing
from wtsne_dask.store.format import writing
from wtsne_dask.store.results import STORE_NAME, open_run, store_in

_RECORD = ".wtsne-files"


class OutputFolder:
    """A folder that is to receive a store and the files `names`."""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.path, self.names, self.store = path, names, path / STORE_NAME
        if any(each.exists() and not each.is_dir() for each in (path, *path.parents)):
            raise InputError(f"{path} is a file, or inside one. Name a folder for the results.")
        foreign = [name for name in names if (path / name).exists() and name not in self._ours()]
        if foreign:
            raise InputError(
                f"{path} holds files that no wtsne run wrote, and that this one would replace: "
                f"{listed(foreign)}. Move them, or choose another folder."
            )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other runs out, and make sure that the workers can get in."""
        with writing(self.store) as root:
            check_shared(root)
            yield

    def clear(self) -> None:
        """Remove an earlier run's files, so that old and new never mix, and claim this run's."""
        for name in self._ours():
            (self.path / Path(name).name).unlink(missing_ok=True)
        (self.path / _RECORD).unlink(missing_ok=True)
        self.claim()

    def claim(self) -> None:
        """Record the files as ours, for a later run to replace or remove."""
        with replacing(self.path / _RECORD) as record:
            record.write_text("\n".join(sorted({*self._ours(), *self.names})), encoding="utf-8")

    def _ours(self) -> list[str]:
        record = self.path / _RECORD
        return record.read_text(encoding="utf-8").split() if record.exists() else []


@contextmanager
def derived_from(saved: Path, *outputs: Path) -> Iterator[xr.Dataset]:
    """Hold a saved run while files are made from it. Those in its folder go when it goes."""
    home = store_in(saved).parent
    open_run(saved)
    with writing(store_in(saved)):
        own = [path.name for path in outputs if path.resolve().parent == home.resolve()]
        OutputFolder(home, own).claim()
        yield open_run(saved)
