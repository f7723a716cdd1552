"""Temperature and rain from a table or a gridded file, as series in °C and mm."""

from geosm.io.weather.reading import read_weather
from geosm.io.weather.series import daily_rain, temperature_at

__all__ = ["daily_rain", "read_weather", "temperature_at"]
