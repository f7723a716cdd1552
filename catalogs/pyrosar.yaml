name: pyrosar
description: Scenes geocoded by pyroSAR; power unless the name ends in _db
sensor: sentinel-1
file: 'S1[A-D]__[A-Z\d]{2}___[AD]_(?P<time>\d{8}T\d{6})'
units: power
