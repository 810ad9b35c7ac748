"""Progress bars on standard error, off unless a caller asks for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_SHOWN: ContextVar[bool] = ContextVar("progress", default=False)


@contextmanager
def showing(progress: bool) -> Iterator[None]:
    """Show the bars of all stages inside, so that the option need not be handed down."""
    token = _SHOWN.set(progress or _SHOWN.get())
    try:
        yield
    finally:
        _SHOWN.reset(token)


def bar(stage: str, total: float | None) -> tqdm:
    """Return a bar with the time left. Stages of under a second never show one."""
    counted = "{desc}: {n_fmt} [{elapsed}]"
    timed = "{desc}: {percentage:3.0f}%|{bar:24}| {elapsed}, {remaining} left"
    return tqdm(
        desc=stage,
        total=total,
        disable=not _SHOWN.get(),
        delay=1,
        mininterval=1,
        smoothing=0.05,
        unit_scale=True,
        bar_format=timed if total else counted,
    )
