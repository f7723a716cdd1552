"""Which of the offered features a name means."""

from __future__ import annotations

import re
from collections.abc import Mapping

from geosm.core.errors import InputError
from geosm.core.variables import OPTICAL_BANDS, same_units
from geosm.io.recipes import Ingredient
from geosm.io.tables.names import is_unit, key, split_unit

COMPUTED = ("index", "position", "calendar")
_OPERATORS = str.maketrans({"/": "over", "*": "times", "+": "plus"})
_BANDS = {
    key(f"b{zero}{code[1:]}"): band for band, code in OPTICAL_BANDS.items() for zero in ("", "0")
}


def plain(name: str) -> str:
    """Without case and punctuation, but VV/VH is not VV-VH, nor 0.5 the same as 05."""
    return key(re.sub(r"(?<=\d)[\W_]+(?=\d)", "to", name.translate(_OPERATORS)))


def unit_in(name: str) -> str | None:
    """Other brackets, as in 'sand (5 cm)', are part of the name."""
    unit = split_unit(name)[1]
    known = unit and (is_unit(unit) or any(same_units(unit, one) for one in ("1", "%", "m")))
    return unit if known else None


def stem(name: str) -> str:
    return plain(split_unit(name)[0] if unit_in(name) else name)


def spelt_as(offers: Mapping[str, Ingredient], asked: list[str], cure: str) -> list[str]:
    """The offers that these names mean, whatever their case, spacing or unit; B4 is red."""
    spellings = {name: _spellings(name) for name in offers}
    names = [_closest(name, offers, spellings) for name in asked]
    if missing := [name for name, own in zip(asked, names, strict=True) if own is None]:
        raise InputError(
            f"The inputs lack {', '.join(missing)}. They give {', '.join(offers)}. {cure}"
        )
    return list(filter(None, names))


def _spellings(name: str) -> tuple[str, ...]:
    """From strict to loose. LightGBM turns spaces into underscores."""
    bare = stem(name)
    return name, name.casefold().replace(" ", "_"), plain(name), bare, _BANDS.get(bare, bare)


def _closest(
    name: str, offers: Mapping[str, Ingredient], spellings: Mapping[str, tuple[str, ...]]
) -> str | None:
    """Of equally close ones: a constant, then a cube's variable, then what can be computed."""
    ranks, wanted = {}, _spellings(name)
    for own, offer in offers.items():
        same = [a == b != "" for a, b in zip(wanted, spellings[own], strict=True)]
        if any(same):
            ranks[own] = same.index(True), offer.origin in COMPUTED, offer.origin != "station"
    best = [own for own, rank in ranks.items() if rank == min(ranks.values())]
    if len(best) > 1:
        raise InputError(f"{name} could be {' or '.join(best)}. Rename the right one to {name!r}.")
    return best[0] if best else None
