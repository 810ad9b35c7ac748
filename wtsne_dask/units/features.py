"""Finding features by what people call them."""

from collections.abc import Sequence

import xarray as xr

from wtsne_dask.errors import InputError, listed


def find_feature(units: xr.Dataset, name: object) -> int:
    """Return a feature's position. Case and outer spaces count only where they must."""
    features = [str(feature) for feature in units["feature"].values]
    if str(name) in features:
        return features.index(str(name))
    loose = [feature.strip().casefold() for feature in features]
    if loose.count(wanted := str(name).strip().casefold()) == 1:
        return loose.index(wanted)
    raise InputError(f"There is no feature {name!r}. Choose from {listed(features, 20)}.")


def find_feature_pair(units: xr.Dataset, pair: str | Sequence[str]) -> tuple[int, int]:
    """Return the positions of two features, given as a pair or as 'F,G'."""
    parts = list(pair)
    if isinstance(pair, str):
        # A feature's name may itself hold a comma.
        cuts = [[pair[:at], pair[at + 1 :]] for at, sign in enumerate(pair) if sign == ","]
        known = set(units["feature"].values)
        parts = next((cut for cut in cuts if set(cut) <= known), pair.split(","))
    found = [find_feature(units, part) for part in parts]
    if len(found) != 2 or found[0] == found[1]:
        choices = listed(units["feature"].values, 20)
        raise InputError(f"Name two different features out of {choices}, not {pair!r}.")
    return found[0], found[1]
