"""What a catalog entry says of an Earth Engine dataset."""

from pydantic import BaseModel, ConfigDict


class EarthEngineEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    pixel: float
