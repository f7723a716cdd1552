# What holds for Sentinel-1 files from anywhere. Other entries state only what differs.
name: sentinel-1
description: Geocoded Sentinel-1 backscatter, such as Earth Engine and openEO exports
sensor: sentinel-1
fallback: true
bands:
  # Where a scene offers several layers for one variable, the earliest pattern wins.
  vv: '(?<![a-z])vv(?![a-z])'
  vh: '(?<![a-z])vh(?![a-z])'
  angle:
    - '(?<![a-z])local.?incidence'
    - '(?<![a-z])(p?lia|inc_map|inc_geo)(?![a-z])'
    - 'incidence'
    - '(?<![a-z])(angle|inc|theta)(?![a-z])'
ignore: '(?<![a-z])(coh|coherence|ratio|rvi|mask|std|stddev|count|nesz|noise|np|scatteringarea|azimuth|zenith)(?![a-z])'
# Track = (absolute orbit - offset) mod 175 + 1, by satellite and first absolute orbit.
# Sentinel-1C changed its place in June 2026.
orbit_offsets:
  S1A: {0: 73}
  S1B: {0: 27}
  S1C: {0: 172, 8019: 99}
  S1D: {0: 42}
