"""Files in and out: scenes, tables, outlines and maps."""
