name: dem
description: Elevation rasters and tiles
sensor: dem
fallback: true
bands:
  # Bare ground comes before the top of trees and roofs.
  elevation:
    - '(?<![a-z])(dtm|dgm|mnt|dmr)(?![a-z])'
    - '(?<![a-z])([a-z]*dem|elev(ation)?|altitude|srtm[a-z]*|hgt|alti3d)(?![a-z])|^[ns]\d\d[ew]\d{3}$'
    - '(?<![a-z])(dsm|dom|mns)(?![a-z])'
ignore: '(?<![a-z])(num|swb|wbm|edm|flm|hem|msk|stk|mask|err|slope|aspect|hillshade|shade|twi|chm|ndsm|canopy|v[vh])(?![a-z])'
