name: digital-earth-australia
description: Sentinel-2 from Digital Earth Australia, whose swir_2 is B11 and swir_3 B12
sensor: sentinel-2
band: '^nbart?_(?!band)'
bands:
  swir1: 'swir_2(?!\d)'
  swir2: 'swir_3(?!\d)'
offset: 0
nodata: -999
