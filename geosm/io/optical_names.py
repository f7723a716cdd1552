"""Which Sentinel-2 band each layer of a set of files holds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from geosm.core.errors import OptionError
from geosm.io.catalog import Catalog
from geosm.io.naming import listed_words
from geosm.io.safe import with_safe_metadata
from geosm.io.scenes import Files, Scene, named_bands, none_known, refuse_lost_names


def name_optical(files: Files, catalog: Catalog, bands: str | Sequence[str] | None) -> list[Scene]:
    order = listed_words(bands or ())
    stems = _band_stems(files, catalog)
    named = {
        path: named_bands(scenes, catalog, order, stems[path])
        for path, scenes in files.items()
        if scenes
        and (order or not catalog.ignores(stems[path], scenes[0].product))
        and not _is_picture_of_classes(scenes, catalog)
    }
    scenes = [scene for found in named.values() for scene in found]
    if all(scene.variable == "scl" for scene in scenes):
        path = max(files, key=lambda path: len(files[path]))
        if order and len(files[path]) % len(order):
            raise OptionError(
                f"bands (--bands) names {len(order)}, and {path} has {len(files[path])} bands. "
                "Name them all; skip leaves one out."
            )
        raise none_known(files, catalog)
    if not order:
        refuse_lost_names({path: files[path] for path in named}, named, catalog)
    return with_safe_metadata(scenes)


def _band_stems(files: Files, catalog: Catalog) -> dict[Path, str]:
    """The files' names, without the words that only seem to say what they hold."""
    stems = {  # a stack with 'mask' in its name was masked
        path: re.sub("(?i)mask", "", path.stem) if len(scenes) > 2 else path.stem
        for path, scenes in files.items()
    }
    singles = [path for path, scenes in files.items() if len(scenes) == 1]
    said = [set(catalog.variables_in(stems[path], catalog.fallback)) for path in singles]
    said = list(filter(None, said))
    numbered = any(re.search(r"(?i)(?<![a-z\d])b\d", stems[path]) for path in singles)
    # A colour that every band's name has is a place's, as in Red River.
    if len(set().union(*said)) > (1 if numbered else 2):
        for colour in set.intersection(*said) & {"blue", "green", "red"}:
            word = re.compile(rf"(?i)(?<![a-z]){colour}(?![a-z])")
            stems |= {path: word.sub("", stems[path], count=1) for path in singles}
    return stems


def _is_picture_of_classes(scenes: list[Scene], catalog: Catalog) -> bool:
    """The Copernicus Browser's scene classification map is in colours."""
    unnamed = len(scenes) in (3, 4) and not any(scene.band.name for scene in scenes)
    return unnamed and list(catalog.variables_in(scenes[0].path.stem, catalog.fallback)) == ["scl"]
