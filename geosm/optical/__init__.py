"""Sentinel-2 cubes in, indices and gap-filled series out."""
