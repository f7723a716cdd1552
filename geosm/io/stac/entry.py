"""What a catalog entry says of a STAC collection."""

from pydantic import BaseModel, ConfigDict


class StacEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str
    sign: bool = False  # with the Planetary Computer's tokens
    rewrite: dict[str, str] = {}  # beginnings of asset links, and what to put in their place
