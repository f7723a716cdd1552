name: opera-rtc-s1-static
description: Incidence angles that hold for every pass of an OPERA burst
sensor: sentinel-1
file: 'OPERA_L2_RTC-S1-STATIC_T(?P<track>\d{3})-'
static: true
