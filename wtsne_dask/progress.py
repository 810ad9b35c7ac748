"""Progress on standard error, off unless a caller asks for it, and a way to stop long work."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

from tqdm import tqdm

Report = Callable[[float], None]  # takes the share done, and raises if the work is to stop

_SHOWN: ContextVar[bool] = ContextVar("progress", default=False)
_LISTENER: ContextVar[Report] = ContextVar("listener", default=lambda share: None)
_LINE_SECONDS = (10, 300)  # the least and the most between two lines of a log
_interruptions = 0


@contextmanager
def showing(progress: bool) -> Iterator[None]:
    """Show the bars of all stages inside, so that the option need not be handed down."""
    token = _SHOWN.set(progress or _SHOWN.get())
    try:
        yield
    finally:
        _SHOWN.reset(token)


def bar(stage: str, total: float | None) -> tqdm:
    """Return a bar with the time left. Stages of under a second never show one.

    Where nothing can be redrawn, as in a job's log file, it is an occasional line.
    """
    shown = _SHOWN.get() and sys.stderr is not None
    redrawn = not shown or sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__
    counted = "{desc}: {n_fmt} [{elapsed}]"
    timed = "{desc}: {percentage:3.0f}%" + ("|{bar:24}|" if redrawn else ",")
    return (tqdm if redrawn else _Lines)(
        desc=stage,
        total=total,
        disable=not shown,
        delay=1,
        mininterval=1,
        miniters=0,
        smoothing=0.05,
        unit_scale=True,
        bar_format=timed + " {elapsed}, {remaining} left" if total else counted,
    )


class _Lines(tqdm):
    """Writes whole lines, more rarely the longer its stage has run."""

    def __init__(self, **options: Any) -> None:
        super().__init__(file=_WholeLines(sys.stderr), position=0, **options)

    def update(self, n: float | None = 1) -> None:
        if super().update(n):
            least, most = _LINE_SECONDS
            self.mininterval = min(max(self.format_dict["elapsed"] / 2, least), most)


class _WholeLines:
    def __init__(self, stream: TextIO) -> None:
        self.stream, self.last = stream, ""

    def write(self, text: str) -> None:
        if (line := text.strip()) not in ("", self.last):
            print(line, file=self.stream, flush=True)
            self.last = line


@contextmanager
def listening(listener: Report) -> Iterator[None]:
    """Hear what the work inside, on this thread, tells its `reporter`."""
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)


def reporter() -> Report:
    """Return what long work calls every fraction of a second, with the share that is done.

    Ctrl-C reaches only the main thread. On the others, this call is where the work stops.
    """
    listener, interruptions = _LISTENER.get(), _interruptions

    def report(share: float) -> None:
        if _interruptions != interruptions:
            raise CancelledError("Ctrl-C")
        listener(share)

    return report


def interrupt() -> None:
    """Stop all work that has a `reporter` by now."""
    global _interruptions
    _interruptions += 1
