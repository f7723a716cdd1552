"""Google Earth Engine as a source."""
