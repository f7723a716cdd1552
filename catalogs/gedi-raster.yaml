name: gedi-raster
description: GEDI footprints as single pixels, as Earth Engine exports them
sensor: canopy
band: '^rh_?(98|95|100)$'
sparse: true
