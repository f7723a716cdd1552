name: copernicus-browser
description: 16-bit bands from the Copernicus Browser, whose scale the files do not state
sensor: sentinel-2
file: 'Sentinel-2_L(2A|1C)_B\d[\dA]_\(Raw\)'
stored_as: integer
scale: [0.0001, 1.5259021896696422e-05]  # the second is 1 / 65535
