"""Which shots count as footprints, and why the others do not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geosm.core.errors import GridError, InputError, OptionError, RecordError, UnitsError
from geosm.core.periods import Period, in_period, limits_of, span_of
from geosm.io.gedi.region import MARGIN, Region, compact_region

# Each field's names, as granules spell them. Version 3 renamed the quality flag.
FIELDS = {
    "quality_flag": (
        "quality_flag",
        "l2a_quality_flag_rel3",
        "l2a_quality_flag",
        "l2a_quality_flag_rel2",
    ),
    "degrade_flag": ("degrade_flag",),
    "sensitivity": ("sensitivity",),
    "delta_time": ("delta_time",),
}
EPOCH = np.datetime64("2018-01-01", "ns")
_LOWEST, _TALLEST = -1, 120  # m; bare ground's lower percentiles lie just below zero
_ORBIT = Region(-180, -56, 180, 56)  # the space station's 51.6°, and GEDI's pointing beyond it
_SAME_PLACE = 1e-6  # degrees. Spreadsheets round shot numbers, so places tell repeats instead.

# Gives "height" or one of FIELDS for some rows, or None if the source lacks it.
ReadField = Callable[[str, slice], np.ndarray | None]


class NotFootprints(InputError):
    """A readable file of another kind, which may be passed over in a folder."""


class Footprints(NamedTuple):
    lon: np.ndarray
    lat: np.ndarray
    height: np.ndarray


class Sieve:
    """Takes shots batch by batch, and keeps only the good ones in the region."""

    def __init__(self, region: Region | None, period: Period, sensitivity: float) -> None:
        if not 0 <= sensitivity <= 1:
            raise OptionError(f"sensitivity must be 0 to 1, such as 0.95, and was {sensitivity}.")
        limits_of(period)  # refuses a bad period before any reading
        self.region, self.period, self.sensitivity = region, period, sensitivity
        self.dropped: Counter[str] = Counter()
        self._kept: list[Footprints] = []
        self._times: list[np.datetime64] = []
        self._example: str | None = None
        self._nearby = self._nearby_if_swapped = self._too_tall = 0

    def add(self, name: str, lon: np.ndarray, lat: np.ndarray, read: ReadField) -> None:
        placed = _ORBIT.holds(lon, lat) & ((lon != 0) | (lat != 0))
        keep = placed if self.region is None else placed & self.region.holds(lon, lat)
        self.dropped["no valid position"] += int((~placed).sum())
        self.dropped["outside the area"] += int((placed & ~keep).sum())
        self._nearby += int(keep.sum())
        if not keep.any():
            self._note_miss(name, lon, lat)
            return
        rows = slice(int(keep.argmax()), len(keep) - int(keep[::-1].argmax()))
        lon, lat, keep = lon[rows], lat[rows], keep[rows]

        def require(reason: str, passes: np.ndarray) -> None:
            self.dropped[reason] += int((keep & ~passes).sum())
            keep[~passes] = False

        if self.period is not None:
            require("outside the period", self._in_period(name, read("delta_time", rows)))
        if (flag := read("quality_flag", rows)) is not None:
            require("quality_flag not 1", flag == 1)
        if (flag := read("degrade_flag", rows)) is not None:
            require("degrade_flag not 0", flag == 0)
        if (found := read("sensitivity", rows)) is not None:
            enough = found.astype(np.float32) >= np.float32(self.sensitivity)
            require(f"sensitivity not {self.sensitivity:g} to 1", enough & (found <= 1))
        if not keep.any():
            return
        if self.region is None:
            compact_region(lon[keep], lat[keep])  # before the heights, which are slow to read
        height = np.asarray(read("height", rows), np.float32)
        self._too_tall += int((keep & (height > _TALLEST)).sum())
        require(f"height not {_LOWEST} to {_TALLEST} m", (height >= _LOWEST) & (height <= _TALLEST))
        self._kept.append(Footprints(lon[keep], lat[keep], height[keep].clip(0)))

    def footprints(self, name: str) -> Footprints:
        """Each once, in an order that does not depend on the files'."""
        if not any(len(batch.lon) for batch in self._kept):
            raise self._nothing_left(name)
        lon, lat, height = map(np.concatenate, zip(*self._kept, strict=True))
        if self._too_tall > len(height):
            raise UnitsError(
                f"Most heights of {name} are over {_TALLEST} m. Give them in metres, or end the "
                "column's name in (cm) or (ft)."
            )
        row, column = (np.rint(at / _SAME_PLACE).astype(np.int64) for at in (lat, lon % 360))
        _, first = np.unique((row << 32) + column, return_index=True)
        self.dropped["repeated"] = len(lon) - len(first)
        return Footprints(lon[first], lat[first], height[first])

    def _in_period(self, name: str, seconds: np.ndarray | None) -> np.ndarray:
        if seconds is None:
            raise InputError(
                f"{name} gives no dates for time (--time) to choose among. Use granules, or a "
                "table with delta_time, or leave time out."
            )
        dated = (seconds > 0) & (seconds < 2**32)
        times = EPOCH + (seconds[dated] * 1e9).astype("m8[ns]")
        self._times += [times.min(), times.max()] if len(times) else []
        try:
            dated[dated] = in_period(times, self.period)
        except RecordError:  # other batches may reach the period
            dated[:] = False
        return dated

    def _note_miss(self, name: str, lon: np.ndarray, lat: np.ndarray) -> None:
        self._nearby_if_swapped += int((self.region or _ORBIT).holds(lat, lon).sum())
        if self._example is None and (known := np.isfinite(lon + lat) & (lat != -9999)).any():
            lon, lat = lon[known], lat[known]
            self._example = f"{name} covers {Region(lon.min(), lat.min(), lon.max(), lat.max())}"

    def _nothing_left(self, name: str) -> InputError:
        counts = "; ".join(f"{reason}: {n:,}" for reason, n in (+self.dropped).items())
        problem = f"No GEDI shot of {name} is left ({counts or 'it holds none'})."
        if self._nearby:
            when = (
                f" Those nearby date from {span_of(np.array(self._times))}." if self._times else ""
            )
            return InputError(
                f"{problem}{when} Add more orbits, or widen aoi (--aoi), time (--time) or "
                "sensitivity (--sensitivity). Heights must be in metres."
            )
        if self._example is None:
            return InputError(f"{problem} Download or export shots that cross your area.")
        wanted = (
            f"GEDI reaches only latitude ±{_ORBIT.north:g}"
            if self.region is None
            else f"the area with its {MARGIN / 1000:g} km margin is {self.region}"
        )
        cure = (
            "Latitude and longitude look swapped: check the columns, and that an aoi is "
            "west,south,east,north."
            if self._nearby_if_swapped
            else "Use shots that cross the area, and give crs (--crs) if they are not in degrees."
        )
        return GridError(f"{problem} {self._example}, and {wanted}. {cure}")
