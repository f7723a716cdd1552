"""Elevation in, slope, aspect and drainage out."""
