"""GEDI footprints, read and gridded."""
