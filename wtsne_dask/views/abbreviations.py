"""Long names, cut to fit without becoming alike."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from wtsne_dask.units.names import printable

_LEAST = 12  # characters that are kept of the part in which names differ


def short(text: object, most: int = 40) -> str:
    """Return text that fits one line of a figure."""
    line = printable(text).strip()
    return line if len(line) <= most else line[: most - 1] + "…"


def short_apart(texts: Iterable[object], most: int = 40) -> list[str]:
    """Shorten texts that are read side by side. Those that begin alike lose their middle."""
    lines = [printable(text).strip() for text in texts]
    alike = defaultdict(set)
    for line in lines:
        alike[short(line, most)].add(line)
    cut = {}
    for beginning, group in alike.items():
        if len(group) == 1:
            cut[group.pop()] = beginning
            continue
        same = takewhile(lambda signs: len(set(signs)) == 1, zip(*group, strict=False))
        shared, head = "".join(signs[0] for signs in same), beginning[: most // 3].rstrip() + "…"
        # Resume at the start of the word that differs, if that is near.
        start = max(shared.rfind(" ") + 1, len(shared) - _LEAST // 2)
        tails = short_apart((line[start:] for line in group), max(most - len(head), _LEAST))
        cut.update(zip(group, (head + tail for tail in tails), strict=True))
    return [cut[line] for line in lines]
