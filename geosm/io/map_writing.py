"""A cube as a folder of Cloud-Optimised GeoTIFFs, computed in one pass."""

from __future__ import annotations

import json
import math
import re
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import dask.array as da
import numpy as np
import xarray as xr
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task

from geosm.core.blocks import Block, gathered, is_stamped
from geosm.core.errors import InputError, OptionError
from geosm.core.executor import Executor
from geosm.core.grid import Window, grid_of, shape_of
from geosm.core.progress import progress_bar
from geosm.core.variables import conform
from geosm.core.version import VERSION
from geosm.core.windows import Windows
from geosm.io.cog import COMPRESSIONS, MapFormat, write_cog
from geosm.io.folder import FORMAT, MANIFEST, OutputFolder, Run
from geosm.io.map_reading import came_from
from geosm.io.raster_source import gdal_settings
from geosm.io.staging import Stage

_INT16_STEPS = {"%": 0.01, "m3/m3": 0.0001, "dB": 0.01, "degree": 0.02, "1": 0.0001}


class Summary(Protocol):
    """Tables and figures that are gathered in the same pass as the maps."""

    @property
    def files(self) -> Sequence[str]: ...

    def measure(self, block: Block, window: Window) -> Block:
        """A few numbers for one block; runs on the worker."""

    def write(self, stage: Stage, folder: Path) -> None:
        """Write `files` from the measures in `stage.notes`."""


def write_maps(
    cube: xr.Dataset | xr.DataArray,
    folder: str | Path,
    *,
    compress: str = "deflate",
    dtype: str = "float32",
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
    summary: Summary | None = None,
) -> list[Path]:
    """Write `folder/<variable>/<date>.tif` for each series and `folder/<variable>.tif` otherwise.

    The folder changes only once everything is written, and then an earlier run's maps are all
    replaced. An interrupted run takes up its finished windows. Returns the files written.

    Parameters
    ----------
    compress
        "deflate", which every GIS reads, or "zstd", which is quicker.
    dtype
        "int16" stores series as scaled integers, at half the size.
    workers, scheduler
        A number of threads, or a Dask scheduler's address or Client. The default is the active
        Client if there is one, and otherwise a thread per core.
    progress
        Whether to show progress bars; by default, on a terminal.
    """
    _check_storage(compress, dtype)
    executor = Executor(workers, scheduler)
    cube = _writable(cube)
    maps = _map_files(cube)
    files = [*maps, *(summary.files if summary else ())]
    described = next(iter(cube.values())).attrs | cube.attrs
    run = Run(str(described.get("method", "")), files, amends=came_from(cube, folder))
    layouts = {name: _layout(cube[name], compress.lower(), dtype.lower()) for name in cube}
    with OutputFolder(folder).locked() as output, gdal_settings():
        output.plan_swap(run)
        stage = _compute(cube, output, layouts, summary, executor, progress)
        with progress_bar("Writing", len(maps), progress) as advance:
            tags = {name: _tagger(cube, str(name)) for name in cube}

            def write_map(file: str, name: str, step: int) -> None:
                (output.new / file).parent.mkdir(exist_ok=True)
                with gdal_settings():
                    write_cog(
                        output.new / file, stage.pieces(name, step), layouts[name], tags[name](step)
                    )
                advance()

            jobs = [partial(summary.write, stage, output.new)] if summary else []
            executor.run_here(
                [*jobs, *(partial(write_map, file, *at) for file, at in maps.items())]
            )
        output.publish(run)
    return [output.path / file for file in files]


def _check_storage(compress: str, dtype: str) -> None:
    if compress.lower() not in COMPRESSIONS:
        raise OptionError(f"compress must be deflate or zstd, and was {compress!r}.")
    if dtype.lower() not in ("float32", "int16"):
        raise OptionError(f"dtype must be float32 or int16, and was {dtype!r}.")


def _writable(cube: xr.Dataset | xr.DataArray) -> xr.Dataset:
    if isinstance(cube, xr.DataArray):
        if cube.name is None:
            raise InputError("The array needs a name for its files: use .rename('name').")
        cube = cube.to_dataset()
    cube = conform(cube)
    cube = cube.set_coords([name for name in cube if not {"y", "x"} & set(cube[name].dims)])
    if not cube.data_vars or not cube.sizes.get("time", 1):
        raise InputError("The cube has no maps to write.")
    folded = Counter(str(name).lower() for name in (*cube, MANIFEST))
    for name, array in cube.items():
        if array.dims not in (("time", "y", "x"), ("y", "x")) or array.dtype.kind not in "biuf":
            raise InputError(
                f"Maps are numbers as (time, y, x) or (y, x); {name} is {array.dtype} {array.dims}."
            )
        if not re.fullmatch(r"\w([\w .+-]*\w)?", str(name)) or folded[str(name).lower()] > 1:
            raise InputError(f"{name!r} cannot be a file's name on every system. Rename it.")
    return cube.rename({name: str(name) for name in cube if not isinstance(name, str)})


def _map_files(cube: xr.Dataset) -> dict[str, tuple[str, int]]:
    """Each file's variable and step. A day with several passes has their times in its names."""
    times = cube["time"].to_numpy() if "time" in cube.dims else np.empty(0, "M8[s]")
    days, seconds = (np.datetime_as_string(times, unit).tolist() for unit in ("D", "s"))
    if len(set(seconds)) < len(seconds):
        raise InputError("The cube has times less than a second apart, which names cannot tell.")
    passes = Counter(days)
    stems = [
        day if passes[day] == 1 else second.replace(":", "")
        for day, second in zip(days, seconds, strict=True)
    ]
    files: dict[str, tuple[str, int]] = {}
    for name, array in cube.items():
        paths = [f"{name}/{stem}.tif" for stem in stems] if array.ndim == 3 else [f"{name}.tif"]
        files |= {path: (str(name), step) for step, path in enumerate(paths)}
    return files


def _layout(array: xr.DataArray, compress: str, dtype: str) -> MapFormat:
    grid, units, is_float = (
        grid_of(array),
        str(array.attrs.get("units", "")),
        array.dtype.kind == "f",
    )
    scale = None
    if dtype == "int16" and is_float and array.ndim == 3:
        if units not in _INT16_STEPS:
            raise OptionError(
                f"No int16 scale is known for {array.name} in {units!r}. Use float32."
            )
        scale = _INT16_STEPS[units]
    stored = np.dtype({"f": np.float32, "b": np.uint8}.get(array.dtype.kind, array.dtype.type))
    nodata = np.nan if is_float else array.attrs.get("nodata", array.attrs.get("_FillValue"))
    return MapFormat(
        str(array.name),
        grid.shape.yx,
        grid.affine,
        grid.crs.wkt,
        stored,
        nodata,
        units,
        compress,
        scale,
    )


def _tagger(cube: xr.Dataset, name: str) -> Callable[[int], dict[str, str]]:
    """Tags for people, and one in JSON from which `open_maps` rebuilds the labels."""
    array = cube[name]
    known = cube.attrs | array.attrs
    plain = {
        key: str(known[key])
        for key in ("units", "long_name", "method", "parameters", "flag_masks", "flag_meanings")
        if key in known
    }
    plain |= {"geosm_version": VERSION, "geosm_format": str(FORMAT)}
    along_time = {
        str(key): np.datetime_as_string(coord, "ns")
        if coord.dtype.kind == "M"
        else coord.to_numpy()
        for key, coord in array.coords.items()
        if coord.dims == ("time",)
    }

    def tags(step: int) -> dict[str, str]:
        coords = {key: values[step] for key, values in along_time.items()}
        labels = {"cube": cube.attrs, "variable": array.attrs, "coords": coords}
        readable = {key: str(coords[key])[:19] for key in ("time", "track") if key in coords}
        return plain | readable | {"geosm_labels": json.dumps(labels, default=_jsonable)}

    return tags


def _jsonable(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _compute(
    cube: xr.Dataset,
    output: OutputFolder,
    layouts: Mapping[Any, MapFormat],
    summary: Summary | None,
    executor: Executor,
    progress: bool | None,
) -> Stage:
    """Compute every block of every variable together, so that each input is read once."""
    lazy = [array for array in cube.values() if isinstance(array.data, da.Array)]
    chunks = dict(cube.sizes) | dict(max(lazy, key=lambda a: a.ndim).chunksizes if lazy else {})
    edges = {dim: (0, *np.cumsum(chunks.get(dim, 1)).tolist()) for dim in ("time", "y", "x")}
    arrays = {
        str(name): da.from_array(array.data, -1, name=False) if array.chunks is None else array.data
        for name, array in cube.items()
    }
    arrays = {
        name: a.rechunk(tuple(chunks[dim] for dim in cube[name].dims)) for name, a in arrays.items()
    }
    graph = HighLevelGraph.merge(*(array.dask for array in arrays.values()))
    names = {name: array.name for name, array in arrays.items()}
    fingerprint = tokenize(VERSION, names, summary) if is_stamped(graph) else uuid.uuid4().hex
    stage = Stage(
        output.stage(fingerprint),
        {name: layout.dtype for name, layout in layouts.items()},
        frozenset(name for name, array in arrays.items() if array.ndim == 3),
        edges["time"],
        Windows(edges["y"], edges["x"]),
    )
    stage.resume()
    run = f"measure-{uuid.uuid4().hex}"
    shared = DataNode(f"summary-{run}", summary)
    tasks = []
    # The largest come first, so that no thread is left with one at the end. A window's dates follow
    # each other, so that the inputs that they share are soon let go.
    in_order = sorted(stage, key=lambda block: (-math.prod(shape_of(block[2])), block[0][1:]))
    for position, _, window in in_order:
        if position not in stage.notes:
            block = gathered({name: (a.name, *position[-a.ndim :]) for name, a in arrays.items()})
            tasks.append(Task((run, *position), _measure, block, shared.ref(), window))
    with progress_bar("Computing", len(tasks), progress) as advance:

        def receive(key: tuple, result: tuple[Block, Block]) -> None:
            stage.put(key[1:], *result)
            advance()

        (executor if lazy else Executor(executor.threads)).run(
            {**graph, shared.key: shared}, tasks, receive
        )
    return stage


def _measure(block: Block, summary: Summary | None, window: Window) -> tuple[Block, Block]:
    return block, summary.measure(block, window) if summary else {}
