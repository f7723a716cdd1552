"""Product knowledge as YAML, shipped as `geosm.catalogs`."""
