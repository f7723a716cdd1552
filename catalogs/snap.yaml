name: snap
description: Calibrated, terrain-corrected bands from ESA SNAP; power unless the band ends in _db
sensor: sentinel-1
band: '(^|_)(Sigma0|Gamma0|Beta0)_(IW\d_)?V[VH](_|$)'
units: power
