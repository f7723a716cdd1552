"""Which columns or variables hold temperature and rain, judged by their names."""

import re

import numpy as np

from geosm.core.errors import InputError
from geosm.io.tables.names import key, split_unit, words
from geosm.io.weather.source import Source, listed, option_for

_SHALLOW_CM = 15

# A name is understood only if all its words are, which keeps out dew points, anomalies and flags.
_VOCABULARY = {
    "temperature": "temperature temperatures temperatur temperatura temperatuur temp airt t ta tt "
    "tas tair tg tm tmk tavg tave tmean tmed tmoy tmp tu",
    "temperature min": "tmin tn tnk tasmin tmmn mint",
    "temperature max": "tmax tx txk tasmax tmmx maxt",
    "temperature soil": "tsoil stl tsl soilt",
    "rain": "rain rainfall precipitation precipitations precip prec prcp ppt pr p tp rr rsk "
    "prectot prectotcorr niederschlag niederschlagshohe regen pluie precipitacion lluvia neerslag",
    "min": "minimum minimale minima min mn low tiefst",
    "max": "maximum maximale maxima max mx high hochst",
    "soil": "soil ground boden erdboden bodem sol suelo",
    "": "mean average avg ave mittel mittlere moyenne moy media gemiddelde air luft lucht aire "
    "daily hourly day hr tages etmaal diaria journaliere total tot sum summe som cumul amount "
    "flux rate calc corrected depth level layer outdoor outside ambient at to of de du del la l "
    "h m cm mm in inch inches c f k deg degrees celsius fahrenheit kelvin degc degf",
}
_TAGS = {word: set(tags.split()) for tags, known in _VOCABULARY.items() for word in known.split()}
_LONG_WORD = "|".join(sorted((word for word in _TAGS if len(word) > 2), key=len, reverse=True))
_COMPOUND_PART = re.compile(f"(?:{_LONG_WORD})(?=(?:{_LONG_WORD})*$)")


def chosen(source: Source, option: str, quantity: str) -> str:
    """The name that an option means. A unit in the option overrides the file's."""
    base, unit = split_unit(option)
    for name in sorted(source.units, key=lambda name: name != option):
        if key(name) == key(option):
            return name
    found = [name for name in source.units if key(base) in (key(name), key(split_unit(name)[0]))]
    if len(found) != 1:
        raise InputError(
            f"{source.label} has {'several' if found else 'nothing'} named {option!r}; it has "
            f"{listed(source)}. Give one of these to {option_for(quantity)}."
        )
    source.units[found[0]] = unit or source.units[found[0]]
    return found[0]


def tags_of(name: str) -> set[str]:
    base, bracket = split_unit(name)
    # Brackets usually hold a unit, but may tell what is measured: 'Temperature (min)'.
    telling = re.findall(r"\b(?:min|max|soil|dew)", (bracket or "").casefold())
    tags: set[str] = set()
    for word in words(base) + telling:
        parts = [word] if word in _TAGS else _COMPOUND_PART.findall(word)
        if "".join(parts) != word and not word.isdecimal():
            return set()
        tags.update(*(_TAGS[part] for part in parts))
    return tags


def _soil_depth(name: str) -> float:
    """Centimetres to the bottom of the layer; 0 if the name does not say."""
    text = name.casefold()
    if level := re.search(r"(?:stl|level|layer)[ _]?(\d)", text):
        return 7 if level[1] == "1" else np.inf
    depths = re.findall(r"(\d+(?:[.,]\d+)?)[ _]?(mm|cm|in|m\b)?", text)
    scale = {"mm": 0.1, "in": 2.54, "m": 100}
    return max((float(n.replace(",", ".")) * scale.get(unit, 1) for n, unit in depths), default=0)


def named(source: Source, *tags: str) -> list[str]:
    return sorted((name for name in source.units if tags_of(name) == set(tags)), key=key)


def ranked(source: Source) -> list[list[str]]:
    """The best names for temperature first. A pair is to be averaged."""
    soil = sorted(named(source, "temperature", "soil"), key=_soil_depth)
    shallow = [name for name in soil if _soil_depth(name) <= _SHALLOW_CM]
    lows, highs = (named(source, "temperature", end) for end in ("min", "max"))
    # A bare T is as often a time as a temperature.
    air = sorted(named(source, "temperature"), key=lambda name: key(name) == "t")
    pair = [[lows[0], highs[0]]] if lows and highs else []
    return [[name] for name in shallow + air] + pair + [[name] for name in lows]
