name: tuwien-sgrt
description: TU Wien tiles under their older SGRT names, as hundredths of a dB
sensor: sentinel-1
file: '^[A-Z](?P<time>\d{8}_\d{6})--_(SIG0|GMR|GAM0|P?LIA)-*_S1[A-D]IWGRD[HM]1..[AD]_(?P<track>\d{3})_'
stored_as: integer
bands:
  vv: '(SIG0|GMR|GAM0)-*_S1.IWGRD.1VV'
  vh: '(SIG0|GMR|GAM0)-*_S1.IWGRD.1VH'
units: dB
scale: 0.01
nodata: -9999
