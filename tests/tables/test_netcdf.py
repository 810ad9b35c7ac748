"""netCDF files and zarr stores. The oracle is netCDF4's own masking."""

import subprocess
import sys

import cftime
import dask.array as da
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import wtsne_dask as wt
from wtsne_dask.cli.main import main
from wtsne_dask.tables.formats.cf.classic import check_whole

CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def write(path, stored, attrs=None, *, rows=3, fill=None, format="NETCDF4"):
    """`v(site, t)` with `rows` sites, of which those beyond `stored` are never written."""
    with netCDF4.Dataset(path, "w", format=format) as file:
        file.createDimension("site", rows), file.createDimension("t", stored.shape[1])
        variable = file.createVariable("v", stored.dtype, ("site", "t"), fill_value=fill)
        variable.set_auto_maskandscale(False)
        variable.setncatts(attrs or {})
        variable[: len(stored)] = stored
    return path


def values(units):
    return units["samples"].values.ravel().tolist()


def said(units):
    return " ".join(units.attrs["warnings"])


@pytest.mark.filterwarnings("ignore:variable 'v' has multiple fill values")
@settings(max_examples=30)
@given(
    dtype=st.sampled_from(["f4", "f8", "i1", "i2", "i4", "u1", "u2"]),
    declared=st.sets(st.sampled_from(["fill", "missing", "range", "min", "max", "unsigned"])),
    scale=st.sampled_from([None, np.float32(0.01), -0.37]),
    seed=st.integers(0, 1000),
)
def test_random_variables_equal_netcdf4s_masked_values(tmp_path, dtype, declared, scale, seed):
    rng, kind = np.random.default_rng(seed), np.dtype(dtype).type
    stored = rng.integers(0 if "u" in dtype else -10, 30, (3, 20)).astype(dtype)
    stored[:, :5] = [12, 5, 20, 7, 8]  # one that is valid, the limits and the codes
    known = {"missing": ("missing_value", [7, 9]), "range": ("valid_range", [5, 20])}
    known |= {"min": ("valid_min", 4), "max": ("valid_max", 21)}
    attrs = {
        name: np.array(value, dtype) for key, (name, value) in known.items() if key in declared
    }
    if scale is not None:
        attrs |= {"scale_factor": scale, "add_offset": type(scale)(273.15)}
    if "unsigned" in declared and dtype in ("i1", "i2") and "fill" in declared:
        attrs["_Unsigned"] = "true"
    fill, form = kind(8) if "fill" in declared else None, rng.choice(["NETCDF4", CLASSIC[2]])
    # netCDF4 masks unwritten bytes without a `_FillValue`, which by the conventions are data.
    rows = 3 if stored.itemsize == 1 and fill is None else 4
    path = write(tmp_path / "v.nc", stored, attrs, rows=rows, fill=fill, format=form)
    with netCDF4.Dataset(path) as file:
        expected = file["v"][:].compressed()
    np.testing.assert_allclose(values(wt.read_units(path, unit="site")), expected, rtol=1e-6)
    with xr.open_dataset(path, chunks={"site": 2} if seed % 2 else None) as opened:
        source = opened["v"] if seed % 3 else opened
        np.testing.assert_allclose(values(wt.read_units(source, unit="site")), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("stored", "attrs", "meant"),
    [
        (np.float32([[1, 2]]), {}, [1, 2]),
        (np.int16([[0, 4]]), {"scale_factor": 0.5, "add_offset": 280.0}, [280, 282]),
        (np.float32([[1, 2, 99]]), {"valid_range": [0.0, 2.1]}, [1, 2]),
        (np.float32([[1, 1e20]]), {"missing_value": 1e20}, [1]),
    ],
)
def test_unwritten_and_invalid_cells_are_counted_as_gaps(tmp_path, stored, attrs, meant):
    units = wt.read_units(write(tmp_path / "v.nc", stored, attrs), unit="site")
    assert values(units) == meant
    assert sum(units.attrs["audit"]["rows_dropped"].values()) == 3 * stored.size - len(meant)


@pytest.mark.parametrize(("dtype", "default"), [("i1", -127), ("u1", 255)])
@pytest.mark.parametrize("scale", [1, 0.5])
def test_unwritten_bytes_are_kept_and_pointed_out(tmp_path, dtype, default, scale):
    stored, attrs = np.array([[2, 4]], dtype), {"scale_factor": scale} if scale != 1 else {}
    units = wt.read_units(write(path := tmp_path / "v.nc", stored, attrs, rows=2), unit="site")
    assert values(units) == [scale * value for value in (2, 4, default, default)]
    assert f"holds the byte {default}, which netCDF puts" in said(units)
    for declared in ({"missing_value": default}, {"valid_range": [0, 9]}):
        declared = {name: np.array(value, dtype) for name, value in declared.items()}
        units = wt.read_units(write(path, stored, attrs | declared, rows=2), unit="site")
        assert values(units) == [2 * scale, 4 * scale] and "holds the byte" not in said(units)


def test_a_valid_range_that_may_be_untrue_loses_nothing(tmp_path):
    path = write(tmp_path / "v.nc", np.float32([[280, 290]]), {"valid_min": 200.0}, rows=1)
    with xr.set_options(keep_attrs=True):
        celsius = xr.load_dataset(path) - 273
    units = wt.read_units(celsius, unit="site")
    assert values(units) == [7, 17] and "They were kept" in said(units)
    # Old reanalyses give the range of a packed variable in its unpacked values.
    attrs = {"scale_factor": 0.5, "add_offset": 300.0, "valid_range": np.float32([150, 350])}
    units = wt.read_units(write(path, np.int16([[-40, 0]]), attrs, rows=1), unit="site")
    assert values(units) == [280, 300] and "was not applied" in said(units)


@pytest.mark.parametrize("form", CLASSIC)
@pytest.mark.parametrize("in_records", [0, 1, 2])
def test_a_classic_file_that_is_cut_short_is_refused(tmp_path, form, in_records):
    with netCDF4.Dataset(path := tmp_path / "v.nc", "w", format=form) as file:
        file.title = "odd length"
        file.createDimension("t", None if in_records else 9), file.createDimension("site", 31)
        for name in "ab"[: in_records or 2]:
            file.createVariable(name, "i2", ("t", "site"))[:] = np.ones((9, 31))
    whole = path.read_bytes()
    assert wt.read_units(path, unit="site").sizes["sample"] == 9 * 31
    for size in (len(whole) // 2, len(whole) - 3, 30):
        path.write_bytes(whole[:size])
        with pytest.raises(wt.InputError, match="cut short"):
            wt.read_units(path, unit="site")
    path.write_bytes(whole + b"more")
    check_whole(path)


def test_zeros_that_equal_zarrs_default_fill_value_are_named(tmp_path):
    group = zarr.open_group(path := tmp_path / "v.zarr", zarr_format=2)
    array = group.create_array("v", data=np.float32([[0, 1], [2, 0]]))
    array.attrs["_ARRAY_DIMENSIONS"] = ["site", "t"]
    group.create_array("site", data=np.arange(2)).attrs["_ARRAY_DIMENSIONS"] = ["site"]
    units = wt.read_units(path, unit="site")
    assert units["unit"].values.tolist() == ["0", "1"] and "fill value 0" in said(units)
    assert "fill value 0" in said(
        wt.read_units(xr.open_zarr(path, consolidated=False), unit="site")
    )
    advised = xr.open_zarr(path, consolidated=False, mask_and_scale=False)
    del advised["v"].attrs["_FillValue"]
    assert values(wt.read_units(advised, unit="site")) == [0, 1, 2, 0]


def test_chunks_that_were_never_written_are_pointed_out(tmp_path):
    group = zarr.open_group(path := tmp_path / "v.zarr", zarr_format=3)
    layout = {"shape": (2, 2), "chunks": (1, 2), "dimension_names": ["site", "t"]}
    group.create_array("v", dtype="f4", fill_value=-5, **layout)[0] = 1
    assert "never written. If it is not data, give missing_codes='-5.0'" in said(
        wt.read_units(path, unit="site")
    )


def test_netcdfs_default_is_data_in_zarr(tmp_path):
    data = xr.Dataset({"v": (("site", "t"), np.uint16([[0, 65535]]))})
    data.to_zarr(path := tmp_path / "v.zarr", consolidated=False)
    assert values(wt.read_units(path, unit="site")) == [0, 65535]


def monthly(path, times, **attrs):
    counts = np.arange(2.0 * len(times)).reshape(-1, 2)
    odd = ("other", [1, 2], {"units": "moons since the flood"})
    variables = {"v": (("time", "site"), counts), "odd": odd}
    xr.Dataset(variables, {"time": ("time", times, attrs)}).to_netcdf(path)
    return path


@pytest.mark.parametrize(
    ("times", "attrs", "ids"),
    [
        ([0, 1, 14], {"units": "months since 1999-12-01"}, "1999-12-01 2000-01-01 2001-02-01"),
        (
            [0.5, 1.5],
            {"units": "months since 1960-01-01", "calendar": "360"},
            "1960-01-16 1960-02-16",
        ),
        (
            [0, 2],
            {"units": "years since 1850-07-01", "calendar": "noleap"},
            "1850-07-01 1852-07-01",
        ),
        ([0, 2], {"units": "days since 2000-01-01", "calendar": "mars"}, "0 2"),
    ],
)
def test_times_that_xarray_cannot_decode(tmp_path, times, attrs, ids):
    units = wt.read_units(path := monthly(tmp_path / "v.nc", times, **attrs), unit="time")
    assert units["unit"].values.tolist() == ids.split()
    assert ("is read as numbers" in said(units)) == (ids == "0 2")
    assert "decode_times" not in said(units) and "odd" not in said(units)
    assert main(["inspect", str(path)]) == 0


@pytest.mark.parametrize(
    ("where", "days"),
    [
        ("time >= 2000-03-01", [3]),
        ("time <= 2000-02-28", [0]),
        ("time < 2000-02-30", [0, 1]),
        ("time == 2000-02-30", [2]),
    ],
)
def test_filters_in_a_calendar_of_360_days(tmp_path, where, days):
    attrs = {"units": "days since 2000-01-01", "calendar": "360_day"}
    path = monthly(tmp_path / "v.nc", [57.5, 58.5, 59.5, 60.5], **attrs)
    opened = xr.load_dataset(path, drop_variables="odd")
    for source in (path, opened, opened.to_dataframe().reset_index()):
        units = wt.read_units(source, unit="site", features="v", where=[where, "site == 0"])
        assert values(units) == [2 * day for day in days]
    assert wt.read_units(path, unit="time.month")["row_size"].values.tolist() == [6, 2]


@pytest.mark.parametrize("suffix", ["nc", "zarr"])
def test_variables_in_groups(tmp_path, suffix):
    cells = (("site", "t"), np.arange(4.0).reshape(2, 2))
    groups = {
        "/": xr.Dataset(coords={"site": [10, 20]}),
        "/ocean": xr.Dataset({"salt": cells, "heat": cells}),
        "/air/high": xr.Dataset({"heat": (("site", "t"), np.ones((2, 1)))}, {"t": [5]}),
    }
    tree, path = xr.DataTree.from_dict(groups), tmp_path / f"v.{suffix}"
    tree.to_netcdf(path) if suffix == "nc" else tree.to_zarr(path, consolidated=False)
    units = wt.read_units(path, unit="site")
    assert units["unit"].values.tolist() == ["10", "20"]
    assert sorted(units["feature"].values) == ["ocean/heat", "salt"]
    assert values(wt.read_units(path, unit="site", features="ocean/salt")) == [0, 1, 2, 3]
    assert values(wt.read_units(path, unit="site", features="air/high/heat")) == [1, 1]


def test_groups_add_no_default_feature_to_those_of_the_root(tmp_path):
    data = xr.Dataset({"v": (("site", "t"), np.ones((2, 2)))})
    data.to_netcdf(path := tmp_path / "v.nc")
    data.rename(v="w").to_netcdf(path, "a", group="more")
    assert wt.read_units(path, unit="site")["feature"].values.tolist() == ["v"]


def test_flags_are_no_default_feature():
    cells = (("site", "t"), np.ones((2, 2)))
    flags = {"flag_values": [0, 1], "flag_meanings": "good bad"}
    data = xr.Dataset({"quality": (*cells, flags), "ice": (*cells, {**flags, "units": "%"})})
    assert wt.read_units(data, unit="site")["feature"].values.tolist() == ["ice"]
    assert wt.read_units(data[["quality"]], unit="site").sizes["feature"] == 1


def test_a_file_with_text_labels_that_is_open_in_xarray(tmp_path):
    labels = {"site": ["a", "b"], "kind": ("site", ["x", "y"])}
    xr.Dataset({"v": (("site", "t"), np.ones((2, 3)))}, labels).to_netcdf(tmp_path / "v.nc")
    script = (
        "import xarray as xr, wtsne_dask as wt\n"
        "mine = xr.open_dataset('v.nc')\n"
        "for _ in range(3):\n"
        "    print(*wt.read_units('v.nc', unit='site', label='kind')['label'].values)\n"
        "print(*mine['kind'].values)\n"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout.split()) == (0, [b"x", b"y"] * 4)


@pytest.mark.parametrize("fill", [9.969209968386869e36, 9.97e36, 1e20, -9.99e33])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_huge_values_among_ordinary_ones_look_like_codes(fill, dtype):
    frame = pd.DataFrame({"u": "a", "x": np.array([280.5, fill, 281.5], dtype)})
    _, advice = said(wt.read_units(frame, unit="u")).split("missing_codes='")
    assert values(wt.read_units(frame, unit="u", missing_codes=advice.split("'")[0])) == [
        280.5,
        281.5,
    ]


def test_a_column_of_huge_amounts_has_no_codes():
    for masses in (np.geomspace(1e10, 1e30, 50), [1e20, 2e20], [5e18, 1e20]):
        units = wt.read_units(pd.DataFrame({"u": "a", "x": masses}), unit="u")
        assert "missing-codes" not in said(units)


def test_default_features_cost_no_extra_load():
    loads = []
    lazy = da.ones((16, 3, 2), chunks=(1, 3, 2))
    lazy = lazy.map_blocks(lambda block: loads.append(1) or block, meta=np.ones(0))
    data = xr.Dataset({"v": (("time", "y", "x"), lazy), "note": (("time", "y", "x"), lazy > 0)})
    assert wt.read_units(data, unit="y,x")["feature"].values.tolist() == ["v"]
    assert len(loads) == 16


def test_means_and_covariances_are_not_samples():
    data = xr.Dataset(
        {
            "mean": (("unit", "feature"), np.zeros((5, 2))),
            "covariance": (("unit", "feature", "other_feature"), np.ones((5, 2, 2))),
        }
    )
    with pytest.raises(wt.InputError, match=r"no samples.*wt.gaussian_units\(mean, covariance\)"):
        wt.read_units(data)


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "julian"])
def test_keys_of_a_models_calendar_come_back_as_such(tmp_path, calendar):
    attrs = {"units": "days since 0850-01-01", "calendar": calendar}
    path = monthly(tmp_path / "v.nc", 54 + 1.5 * np.arange(8) + 1 / 3, **attrs)
    data = xr.load_dataset(path, drop_variables="odd")
    for source, unit in ((data, "time"), (path, "time"), (data, "time,site")):
        run = wt.run(source, unit=unit, resolution=1)
        clusters = wt.to_frame(run)["cluster"].to_xarray().reindex_like(data)
        assert isinstance(clusters["time"].values[0], cftime.datetime)
        np.testing.assert_array_equal(clusters.values.ravel(), run["cluster"])
