"""A stand-in for Earth Engine, behind the real client library, with simulated datasets."""
