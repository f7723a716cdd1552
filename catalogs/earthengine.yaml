# Google Earth Engine datasets. The first entry of a sensor is its default.
- name: s1-grd
  description: Sentinel-1 sigma0, orthorectified but not terrain-flattened, with the ellipsoid angle
  sensor: sentinel-1
  provider: earthengine
  collection: COPERNICUS/S1_GRD
  assets: {vv: VV, vh: VH, angle: angle}
  units: dB
  calibration: sigma0
  earthengine:
    pixel: 10
    where: {instrumentMode: IW}
    keep_above: {VV: -30}  # darker pixels are the noisy edge of a swath
    track: relativeOrbitNumber_start
    direction: orbitProperties_pass

- name: s2-sr-harmonized
  description: Sentinel-2 surface reflectance, from which Google has removed the offset
  sensor: sentinel-2
  provider: earthengine
  collection: COPERNICUS/S2_SR_HARMONIZED
  assets: {blue: B2, green: B3, red: B4, nir: B8, swir1: B11, swir2: B12, scl: SCL}
  scale: 0.0001
  offset: 0
  earthengine:
    pixel: 10
    dtype: uint16
    keep_above: {SCL: 0}
    cloud: CLOUDY_PIXEL_PERCENTAGE
    baseline: PROCESSING_BASELINE
    produced: GENERATION_TIME

- name: nasadem
  description: NASADEM, 56°S to 60°N
  sensor: dem
  provider: earthengine
  collection: NASA/NASADEM_HGT/001
  assets: {elevation: elevation}
  earthengine: {pixel: 30, image: true}

- name: srtm
  description: SRTM version 3, 56°S to 60°N
  sensor: dem
  provider: earthengine
  collection: USGS/SRTMGL1_003
  assets: {elevation: elevation}
  earthengine: {pixel: 30, image: true}

- name: glo30
  description: Copernicus DEM GLO-30, worldwide
  sensor: dem
  provider: earthengine
  collection: COPERNICUS/DEM/GLO30_2024_1
  assets: {elevation: DEM}
  earthengine: {pixel: 30}

- name: eth-canopy
  description: ETH global canopy height for 2020 (Lang et al. 2023, CC BY 4.0)
  sensor: canopy
  provider: earthengine
  collection: users/nlang/ETH_GlobalCanopyHeight_2020_10m_v1
  assets: {canopy_height: b1}
  earthengine: {pixel: 10, image: true}

- name: gedi
  description: GEDI L2A footprints of good quality, within 51.6° of the equator
  sensor: canopy
  provider: earthengine
  collection: LARSE/GEDI/GEDI02_A_002_MONTHLY
  assets: {canopy_height: rh98}
  sparse: true
  earthengine:
    pixel: 25
    keep_equal: {quality_flag: 1, degrade_flag: 0}
