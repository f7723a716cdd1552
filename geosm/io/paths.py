"""Finding the raster files behind a path, folder, glob or list."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import cast

from geosm.core.errors import InputError
from geosm.io.gridded import NETCDF_SUFFIXES, is_zarr

Paths = str | Path | Sequence[str | Path]

_SUFFIXES = (".tif", ".tiff", ".gtiff", ".img", *NETCDF_SUFFIXES)
MOST_FILES = 200_000


def find_rasters(source: Paths) -> list[Path]:
    """Every raster once, as an absolute path, in the order given; folders at any depth."""
    found: dict[Path, None] = {}
    for entry in _entries(source):
        paths = list(islice(_expand(Path(entry).expanduser()), MOST_FILES + 1))
        if not paths:
            raise InputError(
                f"{entry} holds no GeoTIFF, NetCDF or Zarr file. Unpack any zip archives first."
            )
        for path in sorted(paths, key=_numbers_in_order):
            found[Path(os.path.abspath(path))] = None  # noqa: PTH100 (a link keeps its own name)
        if len(found) > MOST_FILES:
            raise InputError(f"{entry} holds over {MOST_FILES:,} rasters. Name fewer.")
    if not found:
        raise InputError("No source was given. Name a file, a folder or a glob.")
    return list(found)


def _numbers_in_order(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(16), str(path))


def name_of(source: Paths) -> str:
    first, *others = _entries(source)
    return f"{first} and {len(others)} more" if others else str(first)


def _entries(source: Paths) -> list[str | Path]:
    entries = (
        list(source) if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    )
    for entry in entries:
        if not isinstance(entry, str | os.PathLike):
            raise InputError(f"Expected the path of a raster, and got a {type(entry).__name__}.")
    return cast(list[str | Path], entries)


def _expand(path: Path) -> Iterator[Path]:
    if path.suffix.lower() == ".dim":  # SNAP keeps the bands beside its header
        path = path.with_suffix(".data")
    if path.is_file():
        yield path
        return
    matches = [path] if path.is_dir() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    if not matches:
        raise InputError(f"Nothing is found at {path}. Check the path or pattern.")
    for match in matches:
        yield from _walk(Path(match), set())


def _walk(path: Path, visited: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        if path.suffix.lower() in _SUFFIXES:
            yield path
    elif is_zarr(path):
        yield path
    elif (real := path.resolve()) not in visited:
        visited.add(real)
        for child in path.iterdir():
            if not child.name.startswith((".", "__MACOSX")):
                yield from _walk(child, visited)


def stamp(path: Path) -> tuple[int, int]:
    """Size and time of change, which tell whether staged work still fits its inputs."""
    states = [part.stat() for part in (path.rglob("*") if path.is_dir() else [path])]
    return sum(state.st_size for state in states), max(state.st_mtime_ns for state in states)
