name: openeo-gfmap
description: openEO GFMap and WorldCereal cubes, where dB = 20 log10(DN) - 83
sensor: sentinel-1
band: '^S1-SIGMA0-V[VH]'
stored_as: integer
units: amplitude
scale: 7.079457843841379e-05  # 10 ** (-83 / 20)
nodata: 65535
