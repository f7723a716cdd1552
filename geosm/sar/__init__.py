"""Change detection on Sentinel-1 backscatter: cubes in, cubes out."""
