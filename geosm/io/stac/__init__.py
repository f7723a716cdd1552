"""STAC APIs and static catalogs as sources."""
