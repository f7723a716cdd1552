"""Probe readings as users keep them."""

from geosm.io.stations.reading import read_stations

__all__ = ["read_stations"]
