name: gedi-raster
description: GEDI footprints as single pixels, as Earth Engine exports them
sensor: canopy
band: '^rh_?(100|[5-9]\d)$'
sparse: true
