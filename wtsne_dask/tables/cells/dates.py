"""Dates in filters, however the column spells them."""

import re
from collections.abc import Callable

import pandas as pd

from wtsne_dask.errors import InputError
from wtsne_dask.tables.cells.numbers import MISSING_WORDS

_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?([ T]|$)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{4}( |$)")
_MONTH_NAMED = re.compile(r"(\d\d?[ -][A-Za-z]{3,9}\.?|[A-Za-z]{3,9}\.? \d\d?,?)[ -]\d{4}( |$)")


def looks_like_date(text: str) -> bool:
    return any(form.match(text) for form in (_YEAR_FIRST, _YEAR_LAST, _MONTH_NAMED))


def parse_day(text: str) -> pd.Timestamp | None:
    """Read the date of a filter, or return None if the text is no date."""
    return parse_days([text], lambda _: "In the filter")[0] if looks_like_date(text) else None


def parse_days(texts: list[str], locate: Callable[[int], str]) -> pd.DatetimeIndex:
    """Read dates as the clock showed them. `locate` names the place of one for a message."""
    forms = [_YEAR_LAST.match(text) for text in texts]
    day_first = any(form and (form[2] == "." or int(form[1]) > 12) for form in forms)
    month_first = any(form and int(form[3]) > 12 for form in forms)
    days = []
    for position, (text, form) in enumerate(zip(texts, forms, strict=True)):
        if text.lower() in MISSING_WORDS:
            days.append(pd.NaT)
            continue
        if form and day_first == month_first and int(form[1]) != int(form[3]):
            raise InputError(
                f"{locate(position)}: {text!r} can be read with the day or the month first. "
                "Write dates as 2024-01-31."
            )
        try:
            if form:
                first, second = form[1], form[3]
                day, month = (first, second) if day_first else (second, first)
                text = f"{text[form.end(3) + 1 :][:4]}-{month}-{day} {text[form.end() :]}"
            elif not looks_like_date(text):
                raise ValueError
            days.append(pd.Timestamp(text).tz_localize(None))
        except ValueError:
            raise InputError(
                f"{locate(position)}: {texts[position]!r} is not a date. Write dates as 2024-01-31."
            ) from None
    return pd.DatetimeIndex(days)
