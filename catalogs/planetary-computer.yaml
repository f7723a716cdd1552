# The first entry for a sensor is its default.
- name: planetary-computer-sentinel-1-rtc
  description: Sentinel-1 in terrain-corrected gamma0 power at 10 m, without angles
  sensor: sentinel-1
  provider: planetary-computer
  collection: sentinel-1-rtc
  assets: {vv: vv, vh: vh}
  units: power
  calibration: gamma0
  nodata: -32768
  stac: &api
    url: https://planetarycomputer.microsoft.com/api/stac/v1
    sign: true

# Its items declare no offset, so that follows from each one's processing baseline.
- name: planetary-computer-sentinel-2-l2a
  description: Sentinel-2 surface reflectance
  sensor: sentinel-2
  provider: planetary-computer
  collection: sentinel-2-l2a
  assets: {blue: B02, green: B03, red: B04, nir: B08, swir1: B11, swir2: B12, scl: SCL}
  scale: 0.0001
  nodata: 0
  stac: *api

- name: planetary-computer-cop-dem-glo-30
  description: Copernicus DEM at 30 m
  sensor: dem
  provider: planetary-computer
  collection: cop-dem-glo-30
  assets: {elevation: data}
  stac: *api

- name: planetary-computer-nasadem
  description: NASADEM at 30 m, from 56°S to 60°N
  sensor: dem
  provider: planetary-computer
  collection: nasadem
  assets: {elevation: elevation}
  stac: *api

- name: planetary-computer-cop-dem-glo-90
  description: Copernicus DEM at 90 m
  sensor: dem
  provider: planetary-computer
  collection: cop-dem-glo-90
  assets: {elevation: data}
  stac: *api
