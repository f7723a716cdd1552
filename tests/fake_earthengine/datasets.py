"""Simulated datasets with the names, types and projections of the real ones."""

import numpy as np
import pandas as pd
import shapely
from affine import Affine

from fake_earthengine.images import Image, Projection, stored_band, transformer

# On the lattices of 10, 20, 25, 30 and 90 m, and well inside a tile of each.
WEST, NORTH, CRS = 503_100, 5_001_300, "EPSG:32632"
SIDE = 90  # pixels of 10 m

S1, S2 = "COPERNICUS/S1_GRD", "COPERNICUS/S2_SR_HARMONIZED"
S2_BANDS = {"blue": "B2", "green": "B3", "red": "B4", "nir": "B8", "swir1": "B11", "swir2": "B12"}


def in_degrees(shape, crs=CRS):
    return shapely.transform(shape, transformer(crs, "EPSG:4326").transform, interleaved=False)


def area(left=0, top=0, right=SIDE, bottom=SIDE):
    """A box of 10 m pixels, in degrees, just inside their edges."""
    box = shapely.box(WEST + 10 * left, NORTH - 10 * bottom, WEST + 10 * right, NORTH - 10 * top)
    return in_degrees(box.buffer(-1))


def utm(pixel, west=WEST, north=NORTH, crs=CRS):
    return Projection(crs, Affine(pixel, 0, west, 0, -pixel, north))


def image(bands, time=None, footprint=None, **properties):
    """`bands` maps names to values and their projection; NaN and masked values are masked."""
    stored = [stored_band(name, np.ma.masked_invalid(v), at) for name, (v, at) in bands.items()]
    values, (crs, affine) = next(iter(bands.values()))
    outline = shapely.box(*affine @ (0, values.shape[0]), *affine @ (values.shape[1], 0))
    if time is not None:
        properties["system:time_start"] = pd.Timestamp(time).value // 10**6
    return Image(tuple(stored), footprint or in_degrees(outline, crs), properties)


def add(assets, collection, index, one):
    one.properties["system:index"] = index
    assets.setdefault(collection, []).append(one)
    assets[f"{collection}/{index}"] = one


def add_slice(assets, time, vv, vh=None, track=15, at=None, mode="IW", name="VV", footprint=None):
    at = at or utm(10)
    angle = (
        np.full((1, 1), 30 + track / 10, "f4"),
        Projection(at.crs, at.affine @ Affine.scale(1e3)),
    )
    bands = {name: (vv, at)} | ({} if vh is None else {"VH": (vh, at)}) | {"angle": angle}
    facts = {
        "instrumentMode": mode,
        "relativeOrbitNumber_start": track,
        "orbitProperties_pass": "ASCENDING" if track < 100 else "DESCENDING",
        "platform_number": "A",
    }
    index = f"S1A_{mode}_GRDH_1SDV_{pd.Timestamp(time):%Y%m%dT%H%M%S}"
    add(assets, S1, index, image(bands, time, footprint, **facts))


def add_sentinel1(assets, times, side=SIDE, seed=0, sliced=True):
    """Passes of two tracks in turn. Returns VV in dB, of which VH is 7 dB less."""
    rng = np.random.default_rng(seed)
    wetness = rng.uniform(-14, -8, (len(times), 1, 1))
    truth = (wetness + 10 * np.log10(rng.gamma(4.4, 1 / 4.4, (len(times), side, side)))).astype(
        "f4"
    )
    truth = np.maximum(truth, -29)
    for number, (time, vv) in enumerate(zip(times, truth, strict=True)):
        # The join is inside a 90 m cell.
        for later, (top, bottom) in enumerate(((0, 40), (40, side)) if sliced else ((0, side),)):
            part, at = vv[top:bottom], utm(10, north=NORTH - 10 * top)
            moment = time + pd.Timedelta(seconds=25 * later)
            add_slice(assets, moment, part, part - 7, (15, 168)[number % 2], at)
    return truth


def add_granule(assets, time, bands, scl, cloud=5.0, baseline="05.00", produced=0):
    """`bands` holds stored numbers by variable; the SWIR bands and `scl` have 20 m pixels."""
    stored = {
        S2_BANDS[name]: (values.astype("u2"), utm(20 if "swir" in name else 10))
        for name, values in bands.items()
    }
    facts = {
        "CLOUDY_PIXEL_PERCENTAGE": cloud,
        "PROCESSING_BASELINE": baseline,
        "GENERATION_TIME": produced,
    }
    index = f"{pd.Timestamp(time):%Y%m%dT%H%M%S}_{len(assets):03}_T32TNR"
    add(assets, S2, index, image(stored | {"SCL": (scl.astype("u1"), utm(20))}, time, **facts))


def reflectances(seed):
    rng = np.random.default_rng(seed)
    sides = {name: SIDE // 2 if "swir" in name else SIDE for name in S2_BANDS}
    return {name: rng.integers(200, 4000, (side, side)) for name, side in sides.items()}


def ground(x, y):
    """A plane, which bilinear resampling keeps and nearest neighbour turns into stripes."""
    return 400 + 0.2 * (x - WEST) - 0.1 * (y - NORTH)


def dem_tile(band, west, east, dtype="f4", columns_per_degree=3600):
    """The plane in degrees, between two longitudes counted in arc seconds."""
    affine = Affine(1 / columns_per_degree, 0, west / 3600, 0, -1 / 3600, 45.18)
    rows, columns = np.mgrid[:150, : (east - west) * columns_per_degree // 3600]
    x, y = transformer("EPSG:4326", CRS).transform(*affine @ (columns + 0.5, rows + 0.5))
    heights = ground(x, y) if dtype == "f4" else ground(x, y).round()
    return image({band: (heights.astype(dtype), Projection("EPSG:4326", affine))}, "2000-02-11")
