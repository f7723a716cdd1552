"""What a catalog entry says of an Earth Engine dataset."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat


class EarthEngineEntry(BaseModel):
    """`docs/earthengine.md` explains each key."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    pixel: PositiveFloat
    image: bool = False
    dtype: Literal["float32", "uint16"] = "float32"
    where: dict[str, str | float] = {}
    keep_above: dict[str, float] = {}
    keep_equal: dict[str, float] = {}
    # The names of image properties.
    track: str | None = None
    direction: str | None = None
    cloud: str | None = None
    baseline: str | None = None
    produced: str | None = None
