"""Groups of options that commands share. Names match the Python arguments."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from geosm.core.errors import OptionError

Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
Signed = Parameter(allow_leading_hyphen=True)
Repeated = Parameter(negative=(), show_default=False)


def given(*groups: object) -> dict[str, Any]:
    """The options that the user set, so that the library's own defaults hold for the rest."""
    options = {name: value for group in groups for name, value in vars(group).items()}
    return {name: value for name, value in options.items() if value is not None and value != []}


def listed(text: str | None) -> list[str] | None:
    return None if text is None else re.split(r"[,;\s]+", text.strip(", "))


def numbers(text: str | None, option: str) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(map(int, listed(text) or ()))
    except ValueError:
        raise OptionError(f"{option} takes whole numbers such as 10,50, not {text!r}.") from None


@Parameter(name="*", group=Group("Reading the files", sort_key=3))
@dataclass
class Reading:
    units: str | None = None
    "dB, power or amplitude, where the files do not say."
    scale: float | None = None
    "What stored backscatter is multiplied by."
    offset: Annotated[float | None, Signed] = None
    "What is added after the scale."
    nodata: Annotated[float | None, Signed] = None
    "A fill value that the files do not declare."
    bands: str | None = None
    "The order of unnamed bands, such as vv,vh,angle."
    dates: str | None = None
    "The dates of an undated stack, separated by commas."
    day_first: bool | None = None
    "Whether 01-02-2020, in names and tables, is the first of February."
    tracks: str | None = None
    "The tracks to keep, such as 37,88."
    catalog: Annotated[list[Path], Repeated] = field(default_factory=list)
    "A YAML file or folder that describes your own product."

    def arguments(self) -> dict[str, Any]:
        parsed = {"dates": listed(self.dates), "tracks": numbers(self.tracks, "--tracks")}
        return given(self) | parsed


@Parameter(name="*", group=Group("Masks and flags", sort_key=1))
@dataclass
class Masking:
    weather: Path | None = None
    "A table or NetCDF of temperature, which masks frost, and rain, which is plotted."
    temperature_column: str | None = None
    "The weather's temperature, if it is not recognised."
    rain_column: str | None = None
    "The weather's rain, if it is not recognised."
    water: Path | None = None
    "Your own water mask (raster or polygons), in place of the rule on dark backscatter."
    dem: Path | None = None
    "Elevation in metres, to flag steep ground."
    land_cover: Path | None = None
    "Land-cover classes, to flag forest and built-up ground."
    keep_masked: Switch = False
    "Keep the values that flags would remove."
    date_flags: Switch = False
    "Also write a series that marks single frozen and out-of-range values."


@Parameter(name="*", group=Group("Storage", sort_key=4))
@dataclass
class Storage:
    compress: str = "deflate"
    "deflate, which every GIS reads, or zstd, which is quicker."
    dtype: str = "float32"
    "float32, or int16 for scaled integers at half the size."


@Parameter(name="*", group=Group("Computing", sort_key=5))
@dataclass
class Computing:
    workers: int | None = None
    "Threads to use; by default one per core."
    scheduler: str | None = None
    "The address of a Dask scheduler, to use its cluster."
    progress: bool | None = None
    "Show progress; by default on a terminal."
