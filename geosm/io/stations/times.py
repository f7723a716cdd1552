"""Times as a station's clock wrote them, in UTC."""

import datetime as dt
import re
import zoneinfo
from contextlib import suppress

import numpy as np
import pandas as pd

from geosm.core.errors import InputError, OptionError
from geosm.io.stations.names import spaced
from geosm.io.stations.parts import CLOCK_CHANGE, NO_TIME, Log, Options, option, some
from geosm.io.tables import Table, table_from_frame
from geosm.io.tables.dates import is_date, read_zone, to_times
from geosm.io.tables.table import LocalTimes

_DAY = 86_400
_NO_CLOCK = re.compile(r"(?!\d{10})[^:]{7,}|\D*")  # a date alone, or an empty cell for the clock
_LOCAL = re.compile(r"\b(local|lokal|locale|ortszeit|lt|[abceijlmp][sd]t|a[ecw][sd]t|nz[sd]t)\b")


def wanted_zone(timezone: str | dt.tzinfo | None) -> dt.tzinfo | None:
    if timezone is None or isinstance(timezone, dt.tzinfo):
        return timezone
    text = str(timezone).replace("−", "-").strip().casefold()
    lead = read_zone(text.replace(" ", "")) if text else None
    if lead is not None and abs(lead) <= 14 * 3600:
        return dt.timezone(dt.timedelta(seconds=lead))
    for name in zoneinfo.available_timezones():
        if name.casefold() == text.replace(" ", "_"):
            return zoneinfo.ZoneInfo(name)
    raise OptionError(
        f"timezone {timezone!r} is not known. Write it as 'Europe/Berlin' for a clock that follows "
        "daylight saving, or as 'UTC+1' or 'UTC+05:30' for one that does not."
    )


def local_times(table: Table, options: Options) -> LocalTimes:
    time = options.time
    if time and not table.find(time) and is_date(time):
        given = table_from_frame(pd.DataFrame({"time": [time]}), "The option")
        seconds, lead, _ = given.local_times(day_first=options.day_first)
        return LocalTimes(seconds.repeat(len(table)), lead.repeat(len(table)), [])
    column = table.require(time, option=option("time")) if time else None
    try:
        return table.local_times(column, day_first=options.day_first)
    except InputError as error:
        cause, _, _ = str(error).partition(" Rename the right one.")
        if cause == str(error) and "is not a date." not in cause:
            raise
        raise InputError(
            f"{cause} {option('time')} names the column of dates, or gives one date to all rows, "
            "as time='2024-01-31'."
        ) from None


def to_utc(
    table: Table, local: LocalTimes, series: np.ndarray, options: Options, log: Log
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's time, and any problem with it. `series` numbers the rows of each sensor."""
    seconds = local.seconds
    problem = (np.isnan(seconds) * NO_TIME).astype(np.int8)
    dated = _only_dated(table, local, series)
    lead = np.where(dated | np.isnan(seconds), 0, local.lead)
    unzoned = np.isnan(lead)
    if dated.any():
        log.note("Dates without a time of day are kept as written, at 00:00.")
    if (~unzoned & ~dated & (problem == 0)).any():
        log.note("Times follow the zone that is stated with them.")
    zone = (options.zone or _zone_in_column(table)) if unzoned.any() else None
    if unzoned.any() and zone is None:
        for column in local.columns:
            if _LOCAL.search(spaced(f"{column} {table.units.get(column, '')}")):
                raise InputError(
                    f"{table.path}: {column!r} is in local time, by its name. Give the zone with "
                    f"{option('timezone')}, as 'America/Chicago' or 'UTC-6'."
                )
        log.note("Times state no zone and are taken as UTC; pass timezone if they are local.")
        lead[unzoned] = 0
    elif unzoned.any():
        log.note(f"Times are converted to UTC from {zone}.")
        lead[unzoned] = _leads(seconds[unzoned], series[unzoned], zone, log)
        problem[np.isnan(lead)] = CLOCK_CHANGE
    return to_times(seconds - lead), problem


def _zone_in_column(table: Table) -> dt.tzinfo | None:
    column = table.find("timezone", "tz", "utc offset")
    zones = sorted(filter(None, table.labels(column)[1])) if column else []
    with suppress(OptionError):
        if len(zones) < 2:
            return wanted_zone(zones[0] if zones else None)
    raise InputError(
        f"{table.path}: {column!r} holds {some(zones)}, and one known zone was expected. Pass it "
        f"as {option('timezone')}, or write each time with its offset, as 17:30+01:00."
    )


def _only_dated(table: Table, local: LocalTimes, series: np.ndarray) -> np.ndarray:
    """Spreadsheets write a date as its midnight, and some programs a midnight as its date."""
    days = local.seconds / _DAY
    midnight, timed = days == np.floor(days), days > np.floor(days)
    has_clock = np.bincount(series, timed)[series] > 0
    dated = midnight & ~has_clock
    if len(rows := np.flatnonzero(midnight & has_clock)) and local.columns:
        codes, cells = table.take(rows).labels(local.columns[-1])
        rows = rows[np.array([bool(_NO_CLOCK.fullmatch(cell)) for cell in cells])[codes]]
        if len(rows):  # a bare date is a midnight if the clock was read within half a day of it
            nearest = series * 1e6 + np.round(days)
            dated[rows] = ~np.isin(nearest[rows], nearest[timed])
    return dated


def _leads(seconds: np.ndarray, series: np.ndarray, zone: dt.tzinfo | None, log: Log) -> np.ndarray:
    """Seconds ahead of UTC; NaN for a time that the zone skips, or repeats beyond telling."""
    codes, distinct = pd.factorize(seconds)
    stamps = pd.DatetimeIndex(to_times(distinct))
    leads = [
        (stamps - stamps.tz_localize(zone, [dst] * len(stamps), "NaT").tz_convert(None))
        .total_seconds()
        .to_numpy()
        for dst in (True, False)
    ]
    before, after = np.maximum(*leads)[codes], np.minimum(*leads)[codes]
    if np.isnan(before).any():
        log.note(
            f"Some times do not exist in {zone}. If the clock keeps standard time all year, pass "
            "its offset as timezone, such as 'UTC+1'."
        )
    if len(rows := np.flatnonzero(before > after)):
        ends = pd.Series(seconds).groupby(series).agg(["first", "last"])
        backwards = (ends["first"] > ends["last"]).loc[series[rows]].to_numpy()
        repeats = pd.Series(rows).groupby([series[rows], seconds[rows]])
        later = (repeats.cumcount() == 1) != backwards
        lead = np.where(later, after[rows], before[rows])
        before[rows] = np.where(repeats.transform("size") == 2, lead, np.nan)
    return before
