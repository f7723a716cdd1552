"""What a catalog entry says of a STAC collection."""

from pydantic import BaseModel, ConfigDict


class StacEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str
