"""Spectral indices of a cube."""

from __future__ import annotations

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import rioxarray  # noqa: F401  (gives every cube its .rio accessor)
import xarray as xr
from dask.base import tokenize
from dask.task_spec import Task, TaskRef

from geosm.core.errors import InputError
from geosm.core.variables import OPTICAL_BANDS, provenance
from geosm.optical.formulas import (
    INDICES,
    Names,
    bands_for,
    check_bands,
    compute_indices,
    index_help,
    index_names,
)
from geosm.optical.joint import Position, joint_arrays

__all__ = ["INDICES", "bands_for", "compute_indices", "index_help", "spectral_indices"]

_SPELLINGS = {
    spelling: band
    for band, code in OPTICAL_BANDS.items()
    for spelling in (band, code.lower(), f"b{code[1:]:0>2}")
}


def spectral_indices(s2: xr.Dataset, indices: Names = None) -> xr.Dataset:
    """Vegetation, soil and water indices, lazy if the bands are.

    A denominator of zero or less gives NaN. Where one band is slightly negative, a normalised
    difference stops at −1 or 1, and a ratio at 0.

    Parameters
    ----------
    s2
        Reflectance from 0 to 1 in blue, green, red, nir, swir1 and swir2, or those that are needed.
    indices
        A list, text such as "NDVI, savi", or "all"; see `INDICES`. The default is ndvi, gndvi,
        mndwi, nbri, rvi, satvi and savi.
    """
    names = index_names(indices)
    if not isinstance(s2, xr.Dataset):
        raise InputError(
            f"s2 must be an xarray Dataset with a variable for each band, and is a "
            f"{type(s2).__name__}. Split a band dimension with .to_dataset('band')."
        )
    found = {_SPELLINGS.get(str(key).lower(), key): s2[key] for key in s2}
    found |= {band: s2[band] for band in OPTICAL_BANDS if band in s2}
    check_bands(found, names)
    bands = xr.Dataset({band: without_nodata(found[band]) for band in bands_for(names)})
    dims = max((band.dims for band in bands.values()), key=len)
    dims += tuple(dim for dim in bands.dims if dim not in dims)
    sizes = {dim: bands.sizes[dim] for dim in dims}
    arrays = {band: bands[band].variable.set_dims(sizes).data for band in bands}
    results: dict[str, Any]
    if any(isinstance(array, da.Array) for array in arrays.values()):
        results = _lazily(names, arrays)
    else:
        results = compute_indices(arrays, names, workers=None)
    cube = xr.Dataset(
        {name: (dims, values, _described(name)) for name, values in results.items()},
        bands.coords,
        provenance("spectral_indices", indices=names),
    )
    if "spatial_ref" not in cube.coords and (crs := s2.rio.crs):  # held under another name
        cube.rio.write_crs(crs, inplace=True)
    return cube


def without_nodata(layer: xr.DataArray) -> xr.DataArray:
    """NaN in place of a nodata value that the layer declares and still holds."""
    nodata = layer.attrs.get("_FillValue", layer.attrs.get("nodata"))
    if nodata is None or np.isnan(nodata):
        return layer
    masked = layer.copy(deep=False, data=layer.where(layer != nodata).data)
    masked.attrs = {k: v for k, v in layer.attrs.items() if k not in ("_FillValue", "nodata")}
    return masked


def _described(name: str) -> dict[str, str]:
    return {"units": "1", "long_name": INDICES[name].long_name, "formula": INDICES[name].formula}


def _lazily(names: list[str], bands: dict[Any, Any]) -> dict[str, da.Array]:
    pairs = [(da.asarray(band), range(band.ndim)) for band in bands.values()]
    _, arrays = da.core.unify_chunks(*(item for pair in pairs for item in pair))
    sources = {band: array.name for band, array in zip(bands, arrays, strict=True)}
    name, dtypes = f"indices-{tokenize(names, sources)}", dict.fromkeys(names, np.float32)
    task_for = partial(_task, names, sources)
    return joint_arrays(name, dtypes, arrays[0].chunks, task_for, arrays, together=False)


def _task(names: list[str], sources: dict, key: tuple, at: Position, outputs: tuple) -> Task:
    asked = " ".join(names[output] for output in outputs)
    chunks = (TaskRef((sources[band], *at)) for band in bands_for(asked))
    return Task(key, _block_indices, asked, *chunks)


def _block_indices(asked: str, *chunks: np.ndarray) -> list[np.ndarray]:
    return list(compute_indices(dict(zip(bands_for(asked), chunks, strict=True)), asked).values())
