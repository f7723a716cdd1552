name: hyp3-rtc
description: ASF HyP3 terrain-corrected scenes
sensor: sentinel-1
file: 'S1[A-D]_[A-Z\d]{2}_(?P<time>\d{8}T\d{6})_[DS][VH][PRO]_RTC\d+_[A-Z]_(?P<calibration>[gs])(?P<units>[pda])'
units: {p: power, d: dB, a: amplitude}
nodata: 0
