"""Grids, variables, block application and errors: what every other layer stands on."""
