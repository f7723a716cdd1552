"""Dates, tracks and pass directions in file names, band names and tags."""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache

import pandas as pd

_YEAR = r"(?P<year>(?:19[89]|20\d)\d)"
# Without its T, a time must not look like a second date, a tile number or a size such as 1000m.
_NO_TIME = r"20\d\d[-_.]\d\d|(?:\d\d_\d\d|0[01]\d\d)(?![-_.]?\d)|\d{4}k?m"
_CLOCK = (
    rf"(?:(?:T|[_ -]?(?!{_NO_TIME}))"
    r"(?P<hour>\d\d)[-:_.h]?(?P<minute>\d\d)(?:[-:_.m]?(?P<second>\d\d))?)?"
)
_MONTH_NAMES = [name.lower() for name in calendar.month_abbr]
_MONTH = rf"(?P<month>{'|'.join(_MONTH_NAMES[1:])})[a-z]*"
_SPELLINGS = [
    re.compile(rf"(?<!\d){pattern}(?!\d)", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d){_CLOCK}",
        rf"{_YEAR}(?P<mark>[-_./ ])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){_CLOCK}",
        rf"(?P<day>\d\d?)[-_ ]?{_MONTH}[-_ ]?{_YEAR}{_CLOCK}",
        rf"{_YEAR}[-_ ]?{_MONTH}[-_ ]?(?P<day>\d\d?)",
        rf"{_MONTH}[-_ ]?(?P<day>\d\d?)[-_, ]+{_YEAR}",
        rf"(?P<first>\d\d?)(?P<mark>[-_./ ])(?P<other>\d\d?)(?P=mark){_YEAR}",
        rf"(?P<first>\d\d)(?P<other>\d\d){_YEAR}",
        rf"{_YEAR}[-_]?(?:doy[-_]?)?(?P<day_of_year>\d{{3}})(?!k?m)",
        rf"{_YEAR}[-_.]?(?P<month>\d\d)",
        rf"{_MONTH}[-_ ]?{_YEAR}",
    )
]
_PRODUCT_ID = re.compile(r"(S1[A-Z])_\w\w_\w{4}_\w{4}_\d{8}T\d{6}_\d{8}T\d{6}_(\d{6})_", re.I)
_TRACK = re.compile(
    r"(?<![a-z])(?:track|(?:rel(?:ative)?)?[-_]?orbit|ron)[-_=]?(\d{1,3})(?!\d)", re.I
)
_DIRECTION = re.compile(
    r"(?i:(?<![a-z])(?:(asc(?:ending)?)|de?sc(?:ending)?|des)(?![a-z]))|_(?:(A)|D)(?:_|$)"
)
_TIME_TAGS = (
    "zerodopplerstarttime",
    "productscenerasterstarttime",
    "productstarttime",
    "systemtimestart",
    "acquisitiondatetime",
    "acquisitionstarttime",
    "acquisitiontime",
    "sensingtime",
    "startdatetime",
    "starttime",
    "timecoveragestart",
    "datetime",
    "timestamp",
    "acquisitiondate",
    "sensingdate",
    "time",
    "date",
)
_TRACK_TAGS = (
    "relativeorbitnumberstart",
    "satrelativeorbit",
    "relativeorbitnumber",
    "relativeorbit",
    "relorbitnumber",
    "relorbit",
    "tracknumber",
    "track",
)
BASELINE_TAGS = ("processingbaseline", "s2processingbaseline")
CLOUD_TAGS = ("cloudcover", "eocloudcover", "cloudypixelpercentage", "cloudcoverageassessment")
_ORBITS_PER_CYCLE = 175


def squeezed(name: object) -> str:
    """A tag's name without case or punctuation."""
    return re.sub(r"[^a-z0-9]", "", str(name).lower())


@lru_cache(maxsize=4096)  # every band asks about its file and folders
def time_in_name(text: str, day_first: bool | None) -> datetime | None:
    """The first date in a name. 01-02-2020 is read only when `day_first` settles it."""
    for spelling in _SPELLINGS:
        for match in spelling.finditer(text):
            fields = match.groupdict()
            if "first" in fields:
                if day_first is None:
                    return None
                order = ("day", "month") if day_first else ("month", "day")
                fields |= dict(zip(order, (fields["first"], fields["other"]), strict=True))
            if moment := _moment(fields):
                return moment
    return None


def has_date(text: str) -> bool:
    return any(time_in_name(text, day_first) for day_first in (True, False))


def plain_words(text: str) -> frozenset[str]:
    """The words of a name that say what it holds: no dates, numbers, ids or satellite names."""
    words = re.findall(r"(?<![a-z\d])([a-z]+)[01]?(?![a-z\d])", text.lower())
    return frozenset(word for word in words if not re.fullmatch(r"[a-f]{4}|.", word))


def listed_words(words: str | Iterable[str]) -> list[str]:
    """From a list, or from 'VV, VH'."""
    return re.findall(r"\w+", (words if isinstance(words, str) else " ".join(words)).lower())


def _moment(fields: Mapping[str, str]) -> datetime | None:
    month = fields.get("month", "1").lower()
    try:
        if "day_of_year" in fields:
            return datetime.strptime(fields["year"] + fields["day_of_year"], "%Y%j")
        number = _MONTH_NAMES.index(month) if month.isalpha() else int(month)
        day = datetime(int(fields["year"]), number, int(fields.get("day", 1)))
    except ValueError:
        return None
    hour, minute, second = (int(fields.get(part) or 0) for part in ("hour", "minute", "second"))
    is_clock = hour < 24 and minute < 60 and second < 60
    return day.replace(hour=hour, minute=minute, second=second) if is_clock else day


def day_comes_first(names: Iterable[str]) -> bool | None:
    """Whether these names put the day before the month, where one of them proves it."""
    unsettled = [name for name in set(names) if time_in_name(name, None) is None]
    readable = [
        sum(time_in_name(name, order) is not None for name in unsettled) for order in (True, False)
    ]
    return None if readable[0] == readable[1] else readable[0] > readable[1]


def time_in_tags(tags: Mapping[str, str]) -> datetime | None:
    for text in (tags[name].strip() for name in _TIME_TAGS if name in tags):
        if re.fullmatch(r"\d{13}(\.0*)?", text):  # Earth Engine counts milliseconds
            return datetime.fromtimestamp(float(text) // 1000, UTC).replace(tzinfo=None)
        if re.fullmatch(r"\d{4}-\d\d-\d\d[T ][\d:.]+[+-]\d\d:?\d\d", text):
            return pd.Timestamp(text).tz_convert(None).floor("s").to_pydatetime()
        if moment := time_in_name(re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text), None):
            return moment
    return None


def track_in_tags(tags: Mapping[str, str]) -> int:
    numbers = (re.fullmatch(r"(\d{1,5})(\.0)?", tags.get(name, "").strip()) for name in _TRACK_TAGS)
    return next((int(number[1]) for number in numbers if number), 0)


def is_scene_fact(name: object) -> bool:
    return squeezed(name) in (*_TRACK_TAGS, *BASELINE_TAGS, *CLOUD_TAGS)


def track_in_name(text: str, orbit_offsets: Mapping[str, Mapping[int, int]]) -> int:
    """The relative orbit from an ESA product id or a word such as 'track37'; 0 if unknown."""
    if (product := _PRODUCT_ID.search(text)) and product[1].upper() in orbit_offsets:
        absolute, offsets = int(product[2]), orbit_offsets[product[1].upper()]
        offset = offsets[max(first for first in offsets if first <= absolute)]
        return (absolute - offset) % _ORBITS_PER_CYCLE + 1
    word = _TRACK.search(text)
    return int(word[1]) if word and int(word[1]) <= _ORBITS_PER_CYCLE else 0


def direction_in(text: str) -> int:
    """1 for ascending, 2 for descending, 0 if the text does not say."""
    word = _DIRECTION.search(text)
    return 0 if word is None else 1 if word[1] or word[2] else 2
