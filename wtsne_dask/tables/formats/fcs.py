"""Flow and mass cytometry files."""

import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from wtsne_dask.tables.cells.columns import fold
from wtsne_dask.tables.formats.table import Batch, Table, batch_rows, numbered, optional, reading


class Cytometry(Table):
    """A row per event. A channel is a column under its own name, and again under its marker's."""

    row_word = "event"

    def __init__(self, path: Path) -> None:
        self.path = path
        header = self._read(only_text=True)
        channels, markers = header.pnn_labels, header.pns_labels
        uses = Counter(map(fold, [*channels, *markers]))
        marked = [at for at, name in enumerate(map(fold, markers)) if name and uses[name] == 1]
        self.channel_at = [*range(len(channels)), *marked]
        super().__init__(path.name, [*channels, *(markers[at] for at in marked)])
        names = self.columns.names
        marker_of = dict(zip(marked, names[len(channels) :], strict=True))
        self.columns.synonyms = {marker: names[at] for at, marker in marker_of.items()}
        self.questions = {names[at]: marker for at, marker in marker_of.items()}
        # Panels move a marker from channel to channel, so files are matched by marker.
        self.measured = [
            marker_of.get(at, names[at]) for at in range(len(channels)) if at != header.time_index
        ]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        events, step = self._read(only_text=False), batch_rows(names)
        channels = {name: self.channel_at[self.columns.position[name]] for name in names}
        for start in range(0, len(events), step):
            part = events[start : start + step]
            self.progress = (start + len(part)) / len(events)
            yield numbered({name: pa.array(part[:, at]) for name, at in channels.items()}, start)

    def _read(self, *, only_text: bool) -> Any:
        flowio = optional("flowio", "fcs", self.path)
        errors = (ValueError, LookupError, EOFError, NotImplementedError, struct.error)
        with reading(self.path, "FCS", flowio.exceptions.FlowIOException, *errors):
            data = flowio.FlowData(self.path, only_text=only_text)
            return data if only_text else data.as_array()
