# The first entry for a sensor is its default. Earth Search has no geocoded Sentinel-1.
- name: earth-search-sentinel-2-c1-l2a
  description: Sentinel-2 Collection 1 surface reflectance, whose archive has gaps
  sensor: sentinel-2
  provider: earth-search
  collection: sentinel-2-c1-l2a
  assets: &bands {blue: blue, green: green, red: red, nir: nir, swir1: swir16, swir2: swir22, scl: scl}
  scale: 0.0001
  nodata: 0
  stac: &api
    url: https://earth-search.aws.element84.com/v1
    # The bucket is public, and this way needs no AWS account.
    rewrite: {'s3://copernicus-dem-30m/': 'https://copernicus-dem-30m.s3.amazonaws.com/'}

# Some items declare an offset that their pixels no longer have.
- name: earth-search-sentinel-2-l2a
  description: Sentinel-2 surface reflectance
  sensor: sentinel-2
  provider: earth-search
  collection: sentinel-2-l2a
  assets: *bands
  scale: 0.0001
  nodata: 0
  unreliable_offset: true
  stac: *api

- name: earth-search-cop-dem-glo-30
  description: Copernicus DEM at 30 m
  sensor: dem
  provider: earth-search
  collection: cop-dem-glo-30
  assets: {elevation: data}
  stac: *api
