"""The reasons to distrust a cell, as bits."""

from enum import IntFlag


class Flag(IntFlag):
    """Bits of `flags`. The first three make a cell's saturation NaN."""

    WATER = 1
    LOW_SENSITIVITY = 2
    FEW_DATES = 4
    FROZEN = 8
    OUT_OF_RANGE = 16
    STEEP = 32
    FOREST_OR_BUILT = 64


MASKING = Flag.WATER | Flag.LOW_SENSITIVITY | Flag.FEW_DATES

MEANINGS = {
    Flag.WATER: "water or very dark ground (masked)",
    Flag.LOW_SENSITIVITY: "varies no more than speckle (masked)",
    Flag.FEW_DATES: "too few dates (masked)",
    Flag.FROZEN: "frozen on some dates (those dates masked)",
    Flag.OUT_OF_RANGE: "often far outside its references",
    Flag.STEEP: "steep ground",
    Flag.FOREST_OR_BUILT: "forest or built-up",
}


def flag_attributes() -> dict[str, object]:
    """The CF description of the bits; no combination of them is 255."""
    return {
        "flag_masks": [int(flag) for flag in Flag],
        "flag_meanings": " ".join(str(flag.name).lower() for flag in Flag),
        "nodata": 255,
    }
