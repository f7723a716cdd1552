name: tuwien-sig0
description: TU Wien backscatter and angle tiles on the Equi7 grid, as integers
sensor: sentinel-1
file: '^(SIG0|GMR|PLIA)[^_]*_\d{8}T\d{6}_[^_]*_[^_]*_[AD](?P<track>\d{3})_E\d{3}N\d{3}T\d'
stored_as: integer
units: dB
# Releases differ, and only one of the two gives values that backscatter can have.
scale: [0.1, 0.01]
nodata: -9999
