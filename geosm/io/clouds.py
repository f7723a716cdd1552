"""Sentinel-2's scene classification (SCL): what it hides, and which scenes are too cloudy."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import dask.array as da
import numpy as np

from geosm.core.errors import InputError, OptionError, RecordError, warn
from geosm.io.acquisitions import Acquisition, cloud_cover_of
from geosm.io.cubes import arrays_of
from geosm.io.decoding import Layer
from geosm.io.encoding import Encoding
from geosm.io.naming import listed_words
from geosm.io.reader import Reader
from geosm.io.samples import Samples
from geosm.io.scenes import Scene
from geosm.io.sources import OneOpenSource
from geosm.io.target import Target

USUAL_MASK = ("cloud", "shadow", "snow")

_CLASSES = {
    "cloud": (8, 9, 10),
    "shadow": (3,),
    "snow": (11,),
    "water": (6,),
    "dark": (2,),
    "unclassified": (7,),
}
_MEASURED = range(2, 12)  # 0 is no data, and 1 defective
_MOST_BLENDED = 0.1


def mask_names(mask: str | Sequence[str] | bool | None) -> list[str]:
    words = USUAL_MASK if mask is True else listed_words(mask or ())
    names = [word.removesuffix("s") for word in words if word != "none"]
    if unknown := [name for name in names if name not in _CLASSES]:
        raise OptionError(f"mask takes {', '.join(_CLASSES)} or none, and got {unknown[0]!r}.")
    return names


def kept_classes(names: list[str]) -> tuple[int, ...]:
    """The classes that stay; () if nothing is masked, so that SCL is not even read."""
    hidden = {number for name in names for number in _CLASSES[name]}
    return tuple(number for number in _MEASURED if number not in hidden) if names else ()


def class_layer(scl: Scene, step: int, classes: tuple[int, ...]) -> Layer:
    stored = _as_floats(classes) if scl.band.dtype.kind == "f" else classes
    encoding = Encoding(nodata=(0.0, *scl.band.nodata), classes=stored)
    return Layer(scl.band.source, scl.band.key, "scl", step, encoding)


@cache
def _as_floats(classes: Sequence[int]) -> tuple[float, ...]:
    """Scaling a whole stack to reflectance scales its SCL too, with either rounding."""
    whole = np.array(classes, np.float32)
    return tuple(np.unique([whole, whole / 10_000, whole * 1e-4]).tolist())


def warn_if_blended(scl: Scene) -> None:
    """An average of classes is no class, so it hides its pixel."""
    if scl.band.dtype.kind != "f":
        return
    with OneOpenSource() as opened:
        values = Samples([scl], opened).of(scl, scl.band.nodata)
    if np.count_nonzero(~np.isin(values, _as_floats(range(12)))) > _MOST_BLENDED * values.size:
        warn(
            f"The SCL of {scl.path} is not in whole classes, as in a composite or after smooth "
            "resampling, and such pixels are masked. To keep them, give mask=None (--mask none)."
        )


def maskable(found: list[Acquisition], name: str) -> list[Acquisition]:
    """Clouds left in a few scenes of a masked record would pass for ground."""
    masked = [
        Acquisition(one.time, [scene for scene in one.scenes if one.mask_of(scene)])
        for one in found
    ]
    if not any(one.scenes for one in masked):
        warn(
            f"{name} has no SCL band, so clouds are not masked. If they need not be, give "
            "mask=None (--mask none)."
        )
        return found
    pairs = zip(found, masked, strict=True)
    if short := [one for one, kept in pairs if len(kept.scenes) < len(one.scenes)]:
        warn(
            f"Scenes of {len(short)} date(s), from {short[0].time:%Y-%m-%d} on, have no SCL band "
            "and are left out. Add it, or keep all clouds with mask=None (--mask none)."
        )
    return [one for one in masked if one.scenes]


def clear_enough(found: list[Acquisition], limit: float, target: Target) -> list[Acquisition]:
    """By each scene's stated cover, or else by the share of the area that SCL calls cloud."""
    stated = [
        max((c for c in map(cloud_cover_of, one.scenes) if c is not None), default=None)
        for one in found
    ]
    measured = iter(
        _cloud_shares([one for one, c in zip(found, stated, strict=True) if c is None], target)
    )
    kept, least = [], 100.0
    for one, cover in zip(found, stated, strict=True):
        usual = next(measured) if cover is None else cover
        covers = [usual if (own := cloud_cover_of(s)) is None else own for s in one.scenes]
        least = min(least, *covers)
        if scenes := [s for s, own in zip(one.scenes, covers, strict=True) if own <= limit]:
            kept.append(Acquisition(one.time, scenes))
    if not kept:
        raise RecordError(
            f"No scene has {limit:g} % cloud or less; the clearest has {least:.1f} %. "
            "Raise max_cloud (--max-cloud)."
        )
    return kept


def _cloud_shares(found: list[Acquisition], target: Target) -> list[float]:
    layers = []
    for step, one in enumerate(found):
        if not (masks := [scene for scene in one.scenes if scene.variable == "scl"]):
            raise InputError(
                f"{one.scenes[0].path} states no cloud cover and has no SCL band, so max_cloud "
                "(--max-cloud) cannot be applied. Leave it out."
            )
        layers += [class_layer(scene, step, _CLASSES["cloud"]) for scene in masks]
    if not layers:
        return []
    reader = Reader(tuple(layers), len(found), target.pixels, 1, target.area, repeats=True)
    cloudy = arrays_of(reader, by_date=True)["scl"]
    sums, counts = da.compute(da.nansum(cloudy, (1, 2), "f8"), da.isfinite(cloudy).sum((1, 2)))
    return np.where(counts, 100 * sums / np.maximum(counts, 1), 100).tolist()
