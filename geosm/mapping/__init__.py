"""Whole jobs that turn input files into a folder of maps."""
