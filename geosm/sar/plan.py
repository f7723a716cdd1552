"""All that a block needs to know, settled once for the whole cube."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from geosm.core.blocks import Output
from geosm.sar.schedule import Schedule
from geosm.sar.settings import Thresholds
from geosm.sar.speckle import Neighbours
from geosm.sar.surroundings import Surroundings


@dataclass(frozen=True)
class Plan:
    schedule: Schedule
    limits: Thresholds
    surroundings: Surroundings
    neighbours: Neighbours
    factor: int
    has_angles: bool
    fewest_months: int  # calendar months that a cell must be seen in
    keep_masked: bool
    date_flags: bool
    stored: tuple[str, ...] | None  # the maps of stored references, if nothing is to be fitted

    @property
    def corrections(self) -> list[str]:
        """The names of the maps that bring passes to one geometry."""
        if self.stored is not None:
            return [name for name in self.stored if name.startswith(("angle_", "track_"))]
        numbers = [track.number for track in self.schedule.tracks]
        angles = ["angle_slope", *(f"track_angle_{number}" for number in numbers)]
        offsets = [f"track_offset_{number}" for number in numbers]
        return angles * self.has_angles + offsets * (len(numbers) > 1)

    @property
    def outputs(self) -> dict[str, Output]:
        series = (len(self.schedule.map_times),)
        return {
            "saturation": Output(leading=series),
            **{name: Output() for name in ("noise", "dry", "wet")},
            "flags": Output(np.uint8),
            "observations": Output(np.uint16),
            **({"date_flags": Output(np.uint8, series)} if self.date_flags else {}),
            **{name: Output() for name in self.corrections},
        }
