"""Sites for a GIS, a spreadsheet and a handheld GPS."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import shapely

from geosm.io.tables import write_table

if TYPE_CHECKING:
    import geopandas


def write_sites(
    sites: geopandas.GeoDataFrame, alternates: geopandas.GeoDataFrame, stem: Path
) -> None:
    for layer, points in (("sites", sites), ("alternates", alternates)):
        points.to_file(stem.with_suffix(".gpkg"), layer=layer)
    both = pd.concat([sites, alternates.assign(existing=False)], ignore_index=True)
    table = pd.DataFrame(both.drop(columns="geometry"))
    digits = dict.fromkeys(table.select_dtypes(float), 3) | {"latitude": 7, "longitude": 7}
    write_table(table.round(digits), stem.with_suffix(".csv"))
    roles = ("instead of " + both["instead_of"].astype("string")).fillna("new site")
    roles = roles.where(~both["existing"], "existing sensor")
    described = (
        roles + ("; " + both["name"]).where(both["name"] != "", "") if "name" in both else roles
    )
    places = shapely.points(table["longitude"], table["latitude"])
    waypoints = both[["geometry"]].assign(name=both["site"], desc=described)
    waypoints = waypoints.set_geometry(places).set_crs(4326, allow_override=True)
    waypoints.to_file(stem.with_suffix(".gpx"), driver="GPX", layer="waypoints")
