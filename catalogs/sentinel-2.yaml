# What holds for Sentinel-2 files from anywhere. Other entries state only what differs.
name: sentinel-2
description: Sentinel-2 reflectance, such as .SAFE folders and Earth Engine and openEO exports
sensor: sentinel-2
fallback: true
bands:
  blue: '(?<![a-z\d])(b0?2|band.?0?2|blue)(?![a-z\d])'
  green: '(?<![a-z\d])(b0?3|band.?0?3|green)(?![a-z\d])'
  red: '(?<![a-z\d])(b0?4|band.?0?4|(?<!infra.)red(?!.?edge))(?![a-z\d])'
  nir:
    - '(?<![a-z\d])(b0?8|band.?0?8|(?<!narrow.)(nir|near.?infra.?red)(?!.?(narrow|2\b))|nir1)(?![a-z\d])'
    - '(?<![a-z\d])(b0?8a|band.?8a|nir08|nir.?narrow|narrow.nir|nir2)(?![a-z\d])'
  swir1: '(?<![a-z\d])(b11|band.?11|(swir|short.?wave.?infra.?red).?(1|16))(?![a-z\d])'
  swir2: '(?<![a-z\d])(b12|band.?12|(swir|short.?wave.?infra.?red).?(2|22))(?![a-z\d])'
  scl: '(?<![a-z\d])(scl|scene.?classification(.?(map|layer))?)(?![a-z\d])'
# Masks and previews in a .SAFE folder, and Landsat, whose bands have other numbers.
ignore: '(?<![a-z])(msk|tci|pvi|mask|std|stddev|count|zenith|azimuth|landsat|l30|l[cet]0\d|sr_b\d)(?![a-z])'
