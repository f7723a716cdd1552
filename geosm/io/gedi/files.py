"""Telling footprints from rasters among a source's files, and reading them all."""

from __future__ import annotations

import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geosm.core.errors import InputError, unreadable
from geosm.io.gedi.granules import GRANULE_SUFFIXES, sift_granule
from geosm.io.gedi.points import VECTOR_SUFFIXES, Points
from geosm.io.gedi.shots import NotFootprints, Sieve
from geosm.io.heights import HEIGHT_SUFFIXES
from geosm.io.paths import Paths, archive_of, find_rasters, name_of
from geosm.io.stac.documents import is_stac, parts_of
from geosm.io.stac.links import is_web

FOOTPRINT_SUFFIXES = (*GRANULE_SUFFIXES, *VECTOR_SUFFIXES, ".csv", ".tsv", ".xlsx")
_EITHER_KIND = (".json", ".txt")  # also metadata and ASCII grids
_HEAD = 1 << 16  # bytes


def is_plain_geojson(source: object) -> bool:
    """Whether a source starts with a local JSON file that is not STAC, which ends alike."""
    first = next(iter(parts_of(source)), None)
    if not isinstance(first, str | Path) or is_web(str(first)) or not is_stac(first):
        return False
    with find_rasters(first, VECTOR_SUFFIXES)[0].open("rb") as file:
        return not re.search(rb'"(stac_version|assets|rel)"', file.read(_HEAD))


def footprint_files(source: Paths, percentile: int, band: str | int | None) -> list[Path]:
    """The files that may hold footprints; none if the source is rasters."""
    paths = find_rasters(source, (*FOOTPRINT_SUFFIXES, *HEIGHT_SUFFIXES))
    if paths[0].suffix.lower() in (".parquet", ".geoparquet"):
        raise InputError(
            f"{paths[0]} is Parquet, which geosm does not read. Save it as CSV or GeoPackage, or "
            "pass open_canopy its data frame."
        )
    found = {path: None for path in paths if _may_hold_shots(path)}
    rasters = [p for p in paths if p not in found and p.suffix.lower() not in _EITHER_KIND]
    if not rasters:
        return list(found)
    if shots := next((path for path in found if _holds_shots(path, percentile, band)), None):
        raise InputError(
            f"{name_of(source)} holds both rasters ({rasters[0].name}) and GEDI footprints "
            f"({shots.name}). Name one kind, with a glob such as '*{rasters[0].suffix}' or "
            f"'*{shots.suffix}'."
        )
    return []


def sift_files(
    source: Paths,
    paths: list[Path],
    sieve: Sieve,
    percentile: int,
    band: str | int | None,
    crs: str | None,
) -> list[Path]:
    """Gives the files of other kinds, such as L2B granules or an outline, that were passed over."""
    named = {Path(entry).expanduser().resolve() for entry in parts_of(source)}
    others: dict[Path, NotFootprints] = {}
    for path in paths:
        try:
            with _unpacked(path) as plain:
                if _is_granule(path):
                    sift_granule(plain, str(path), sieve, percentile)
                else:
                    Points(plain, str(path)).sift(sieve, percentile, band, crs)
        except NotFootprints as other:
            if path.resolve() in named and not _is_granule(path):
                raise
            others[path] = other
    if len(others) == len(paths):
        raise others[max(others, key=_is_granule)]
    return list(others)


def _is_granule(path: Path) -> bool:
    return path.suffix.lower() in GRANULE_SUFFIXES


def _may_hold_shots(path: Path) -> bool:
    if path.suffix.lower() not in _EITHER_KIND:
        return path.suffix.lower() in FOOTPRINT_SUFFIXES
    with _unpacked(path) as plain, plain.open("rb") as file:
        head = file.read(_HEAD)
    return bool(re.search(rb"(?i)\brh[_\[ p]*\d\d", head))


def _holds_shots(path: Path, percentile: int, band: str | int | None) -> bool:
    if _is_granule(path):
        return True
    try:
        with _unpacked(path) as plain:
            Points(plain, str(path)).height_column(percentile, band)
    except InputError:
        return False
    return True


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """HDF5 is read by seeking, which a zip does slowly. A shapefile brings its companions."""
    if (archive := archive_of(path)) is None:
        yield path
        return
    member = path.relative_to(archive)
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(archive) as opened:
                for name in opened.namelist():
                    if (Path(name).parent, Path(name).stem) == (member.parent, member.stem):
                        opened.extract(name, folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise unreadable(archive, error) from error
        yield folder / member
