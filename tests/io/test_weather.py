import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from odc.geo.geobox import GeoBox

from geosm.core.errors import GridError, InputError, RecordError, UnitsError
from geosm.io.weather import daily_rain, read_weather, temperature_at

NAN = np.nan
LONDON = GeoBox.from_bbox((-0.1, 51.4, 0.1, 51.6), "EPSG:4326", resolution=0.05).to_crs(32630)
KNMI = """# BRON: KONINKLIJK NEDERLANDS METEOROLOGISCH INSTITUUT (KNMI)
# STN         LON(east)   LAT(north)  ALT(m)      NAME
# 260         5.180       52.100      1.90        De Bilt
# TG        : Etmaalgemiddelde temperatuur (in 0.1 graden Celsius)
# RH        : Etmaalsom van de neerslag (in 0.1 mm) (-1 voor <0.05 mm)
# STN,YYYYMMDD,   TG,   RH
  260,20240101,   74,  125
  260,20240102,  -15,   -1
"""
POWER = """-BEGIN HEADER-
Dates (month/day/year): 01/01/2024 through 01/02/2024 in LST
Location: Latitude  39.1   Longitude -96.6
T2MDEW          MERRA-2 Dew/Frost Point at 2 Meters (C)
T2M             MERRA-2 Temperature at 2 Meters (C)
PRECTOTCORR     MERRA-2 Precipitation Corrected (mm/day)
-END HEADER-
YEAR,DOY,T2MDEW,T2M,PRECTOTCORR
2024,1,-3,7.4,12.5
2024,2,-999,-1.5,0
"""
OPEN_METEO = """latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation
52.52,13.41,38.0,3600,Europe/Berlin,GMT+1

time,temperature_2m (°C),precipitation (mm)
2024-01-01T01:00,7.4,12.5
2024-01-02T01:00,-1.5,0
"""
NOAA = "DATE,PRCP (in),TMAX (F),TMIN (F)\n2024-01-01,0.4921,50.32,40.32\n2024-01-02,T,34.3,24.3\n"
GERMAN = "Datum;Lufttemperatur °C;Niederschlag\n01.01.2024;7,4;12,5\n02.01.2024;-1,5;0\n"


@pytest.fixture
def weather_of(tmp_path):
    def read(text, **options):
        (tmp_path / "weather.csv").write_text(text, "utf-8")
        return read_weather(tmp_path / "weather.csv", **options)

    return read


def series(values, start="2024-01-01", freq="D", name="temperature", **attrs):
    times = pd.date_range(start, periods=len(values), freq=freq)
    return xr.Dataset({name: ("time", np.array(values, float), attrs)}, {"time": times})


def world():
    lon, lat = np.arange(0.0, 360), np.arange(60.0, 39, -1)
    kelvin = np.broadcast_to(273.15 + lat[:, None] - 50, (2, len(lat), len(lon))).copy()
    kelvin[:, lat == 52, 1] = NAN
    return xr.Dataset(
        {"t2m": (("valid_time", "latitude", "longitude"), kelvin, {"units": "K"})},
        {"valid_time": pd.date_range("2024-01-01", periods=2), "latitude": lat, "longitude": lon},
    )


@pytest.mark.parametrize("text", [KNMI, POWER, OPEN_METEO, NOAA, GERMAN], ids=lambda text: text[:9])
def test_providers_agree(weather_of, text):
    weather = weather_of(text)
    assert_array_equal(weather.time, pd.date_range("2024-01-01", periods=2))
    assert_allclose(weather.temperature, [[7.4], [-1.5]], atol=1e-4)
    assert_allclose(weather.rain, [[12.5], [0]], atol=1e-3)
    assert weather.temperature.dtype == np.float32 and np.isnan(weather.lon).all()
    assert read_weather(weather, near=LONDON) is weather


@pytest.mark.parametrize(
    ("header", "source"),
    [
        ("t2m,soil_temperature_7_to_28cm,soil_temperature_0_to_7cm", "soil_temperature_0_to_7cm"),
        ("Soil temp (10 cm),Soil temp (5 cm),Air temp", "Soil temp (5 cm)"),
        ("stl2,d2m,t2m", "t2m"),
        ("tmin,tavg,tmax", "tavg"),
        ("Dew point temperature,MaxTemp,MinTemp", "mean of MinTemp and MaxTemp"),
        ("Temperature (dew point),apparent_temperature,Température min", "Température min"),
    ],
)
def test_choice_of_temperature(weather_of, header, source):
    assert weather_of(f"date,{header}\n2024-01-01,1,2,3").temperature.attrs["source"] == source


def test_air_fills_gaps_in_the_soil(weather_of):
    weather = weather_of("date,soil temp,temp\n2024-01-01,,1\n2024-01-02,5,2")
    assert weather.temperature.values.ravel().tolist() == [1, 5]
    assert weather.temperature.attrs["source"] == "soil temp, gaps from temp"


def test_options_name_columns_and_units(weather_of):
    text = "date,probe,gauge,dewpoint\n2024-01-01,41,1,0"
    with pytest.raises(InputError, match=r"'probe', 'gauge'.*--temperature-column.*--rain-column"):
        weather_of(text)
    with pytest.raises(UnitsError, match="no unit"):
        weather_of(text, temperature="probe")
    with pytest.raises(UnitsError, match="may not be in mm"):
        weather_of(text, temperature="probe (F)", rain="gauge")
    with pytest.raises(InputError, match="nothing named 'other'"):
        weather_of(text, rain="other")
    weather = weather_of(text, temperature="Probe (F)", rain="gauge (in)")
    assert (weather.temperature.item(), weather.rain.item()) == pytest.approx((5, 25.4))


def test_impossible_values_are_located(weather_of):
    with pytest.raises(UnitsError, match=r"line 3.*280 is not possible in °C"):
        weather_of("date,temp (C)\n2024-01-01,1\n2024-01-02,280")
    with pytest.raises(UnitsError, match="fits several"):
        weather_of("date,TAVG\n2024-01-01,271\n2024-01-02,280")


@given(mean=st.floats(5, 27), swing=st.floats(13, 18), unit=st.sampled_from("CFK"))
def test_a_year_shows_its_unit_or_is_refused(mean, swing, unit):
    celsius = mean + swing * np.sin(np.arange(365) / 58)
    stored = {"C": celsius, "F": celsius * 1.8 + 32, "K": celsius + 273.15}[unit]
    assert_allclose(read_weather(series(stored)).temperature[:, 0], celsius, atol=1e-4)


def test_stations_are_averaged_but_clashes_refused(weather_of):
    rows = "2024-01-02,A,2\n2024-01-01,A,1\n2024-01-01,A,1\n2024-01-02,B,4"
    assert weather_of(f"date,station,rain\n{rows}").rain.values.ravel().tolist() == [1, 3]
    with pytest.raises(InputError, match=r"line 5.*earlier row"):
        weather_of(f"date,remark,rain\n{rows}")
    with pytest.raises(InputError, match=r"line 3.*has no date"):
        weather_of("date,rain\n2024-01-01,1\n,2\n2024-01-03,1")


def test_daily_values_keep_their_date_in_any_zone(weather_of):
    assert weather_of("date,rain\n2024-01-02T00:00+01:00,1").time[0] == np.datetime64("2024-01-02")


def test_grid_is_cut_across_the_prime_meridian(tmp_path):
    world().to_netcdf(tmp_path / "era5.nc")
    weather = read_weather(tmp_path / "era5.nc", near=LONDON)
    sites = set(zip(weather.lon.values, weather.lat.values, strict=True))
    assert sites == {(-1, 51), (0, 51), (1, 51), (-1, 52), (0, 52)}
    assert_allclose(weather.temperature[0], weather.lat - 50, atol=1e-5)
    weather.to_netcdf(tmp_path / "again.nc")
    xr.testing.assert_identical(read_weather(tmp_path / "again.nc"), weather)


@pytest.mark.parametrize("cells", [{"longitude": slice(10, 20)}, {"longitude": 9, "latitude": 9}])
def test_weather_of_another_place(cells):
    with pytest.raises(GridError, match="Give weather for this area"):
        read_weather(world().isel(cells), near=LONDON)


def test_stations_in_a_dataset():
    stations = xr.Dataset(
        {"rr": (("id", "time"), [[1.0], [2.0]])},
        {"time": [pd.Timestamp("2024")], "lon": ("id", [0.2, 5]), "lat": ("id", [51.5, 51.5])},
    )
    assert read_weather(stations, near=LONDON).rain.values.tolist() == [[1]]


@pytest.mark.parametrize("accumulated", [False, True])
def test_era5_and_era5_land_rain(accumulated):
    hourly = np.zeros((2, 24))
    hourly[0, [3, 23]], hourly[1, 5] = (1, 2), 4
    metres = (hourly.cumsum(axis=1) if accumulated else hourly).ravel() / 1000
    weather = read_weather(series(metres, "2024-01-01 01:00", "h", "tp", units="m"))
    assert_allclose(weather.rain[:, 0], hourly.ravel(), atol=1e-6)
    assert daily_rain(weather).to_dict() == {
        pd.Timestamp(2024, 1, 1): 3,
        pd.Timestamp(2024, 1, 2): 4,
    }


def test_era5_rain_without_a_unit_is_in_metres(weather_of):
    assert weather_of("valid_time,tp\n2024-01-01,0.0005").rain.item() == 0.5


def test_rain_rates():
    weather = read_weather(series([1e-4] * 8, freq="3h", name="pr", units="kg m-2 s-1"))
    assert_allclose(daily_rain(weather), [8.64], rtol=1e-6)


def test_temperature_at_overpasses():
    passes = pd.to_datetime(["2023-12-31 23:00", "2024-01-01 17:40", "2024-01-02 05:50"])
    daily = read_weather(series([1, NAN, 3], "2024-01-01 12:00", units="degC"))
    assert_array_equal(temperature_at(daily, passes), [[NAN], [1], [NAN]])
    hourly = read_weather(series([*range(18), NAN, 19], freq="h", units="degC"))
    assert_array_equal(temperature_at(hourly, passes), [[0], [17], [NAN]])
    with pytest.raises(RecordError, match="daily or hourly"):
        temperature_at(read_weather(series([1, 2, 3], freq="MS")), passes)
    with pytest.raises(InputError, match="--rain-column"):
        daily_rain(daily)


def test_real_agera5(real_data):
    path = next(real_data.glob("raster/worldcereal-s1-s2-dem/00002806639B424A/AgERA5*.nc"))
    patch = GeoBox.from_bbox((501360, 5629040, 502000, 5629680), 32631, resolution=20)
    weather = read_weather(path, near=patch)
    assert weather.temperature.attrs["source"] == "temperature_mean"
    assert_allclose([weather.temperature[0, 0], weather.rain[1, 0]], [17.88, 7.78], atol=1e-3)
    assert_allclose([weather.lon[0], weather.lat[0]], [3.03, 50.81], atol=0.01)
    with pytest.raises(GridError):
        read_weather(path, near=LONDON)


def test_real_uscrn(real_data):
    weather = read_weather(real_data / "tables/logger-files/KS_Manhattan_6_SSW.csv")
    assert weather.temperature.attrs["source"] == "SOIL_TEMP_5_DAILY, gaps from T_DAILY_AVG"
    assert weather.rain.attrs["source"] == "P_DAILY_CALC"
    assert_allclose(weather.temperature[:3, 0], [NAN, 11.7, 14.8])
