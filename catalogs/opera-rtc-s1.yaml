name: opera-rtc-s1
description: OPERA RTC-S1 bursts in gamma0 power, with angles from RTC-S1-STATIC
sensor: sentinel-1
# The first time is the acquisition; the second is when the file was made.
file: 'OPERA_L2_RTC-S1_T(?P<track>\d{3})-\d+-IW\d_(?P<time>\d{8}T\d{6})'
units: power
calibration: gamma0
