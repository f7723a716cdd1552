name: canopy
description: Canopy height rasters and tiles
sensor: canopy
fallback: true
bands:
  canopy_height:
    - '(?<![a-z])(chm|ndsm|vhm|hc|rh(98|95|100))(?![a-z])|canopy(?!.?(cover|fraction|closure))|(tree|forest|veg[a-z]*).?height'
    - 'height'
ignore: '(?<![a-z])(sd|std|stddev|uncertainty|mask|dtm|dem|elevation|slope|v[vh])(?![a-z])'
