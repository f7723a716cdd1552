"""The numbers in the method, each of which is a choice."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from geosm.core.errors import OptionError


@dataclass(frozen=True)
class Thresholds:
    """Pass a changed copy to `change_detection`, as in `Thresholds(steep_above=10)`."""

    reference_angle: float = 40.0  # degrees
    least_angle_spread: float = 1.0  # degrees of standard deviation, to fit a slope
    dry_percentile: float = 10.0  # stands for that per cent of saturation
    wet_percentile: float = 90.0
    min_dates: int = 10  # passes, for the record and for each cell
    water_vh: float = -24.0  # dB: the median VH is below this, or
    water_vv: float = -14.0  # the median VV is below this and
    water_vv_lowest: float = -17.0  # a twentieth of VV is below this
    sensitivity_margin: float = 2.0  # standard errors by which the range must exceed speckle's
    frozen_below: float = 0.0  # °C
    out_of_range: float = 20.0  # saturation points beyond 0-100
    out_of_range_share: float = 0.05  # of a cell's dates
    steep_above: float = 17.0  # degrees
    cover_classes: tuple[int, ...] = (10, 50, 95)  # ESA WorldCover: trees, built-up, mangroves

    def __post_init__(self) -> None:
        if not 0 < self.dry_percentile < self.wet_percentile < 100:
            raise OptionError("Percentiles must rise from dry to wet, between 0 and 100.")
        if self.min_dates < 3:
            raise OptionError(f"min_dates must be at least 3, and was {self.min_dates}.")
        if not self.cover_classes:
            raise OptionError("cover_classes must name at least one land-cover class.")

    @classmethod
    def of(cls, changes: Thresholds | Mapping[str, Any] | None) -> Thresholds:
        """From values by name, which may be text."""
        if isinstance(changes, Thresholds):
            return changes
        values = asdict(cls())
        for name, given in (changes or {}).items():
            if (key := name.lower().replace("-", "_")) not in values:
                raise OptionError(f"There is no threshold {name}; there are {', '.join(values)}.")
            kind, parts = type(values[key]), given.split(",") if isinstance(given, str) else given
            try:
                values[key] = tuple(map(int, parts)) if kind is tuple else kind(given)
            except (TypeError, ValueError):
                raise OptionError(f"{name} is like {values[key]}, and was {given}.") from None
        return cls(**values)
