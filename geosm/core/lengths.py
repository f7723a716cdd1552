"""Units of height, as files and users spell them."""

from __future__ import annotations

import re

from odc.geo import CRS

_METRES = {
    r"m|met(re|er)s?": 1.0,
    r"(us|survey|ussurvey)(ft|f[eo]{2}t)|(ft|f[eo]{2}t)us|sft": 1200 / 3937,
    r"(international|intl?)?(ft|f[eo]{2}t)": 0.3048,
    r"dm|decimet(re|er)s?": 0.1,
    r"cm|centimet(re|er)s?": 0.01,
    r"mm|millimet(re|er)s?": 0.001,
    r"km|kilomet(re|er)s?": 1000.0,
}


def metres_per(units: str) -> float | None:
    """None for what is no length; "m above sea level" is one."""
    word = re.sub(r"[^a-z]", "", units.lower())
    word = re.sub(r"(?<=.)(above.*|asl|amsl|msl)$", "", word)
    return next(
        (metres for spelling, metres in _METRES.items() if re.fullmatch(spelling, word)), None
    )


def implied_metres(crs: CRS) -> float | None:
    """The unit of heights that state none. On a grid in feet, they may be feet or metres."""
    across, *_, last = crs.proj.axis_info
    if last.direction == "up":
        return float(last.unit_conversion_factor)
    return None if crs.projected and across.unit_conversion_factor != 1 else 1.0
