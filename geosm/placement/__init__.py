"""Where to put probes in a catchment, how many, and how much that helps."""
