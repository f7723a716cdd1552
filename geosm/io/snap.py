"""Band names that ESA SNAP keeps in a private TIFF tag, where GDAL does not look."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree

import tifffile

_DIMAP_TAG = 65000


def snap_band_tags(path: Path) -> dict[int, dict[str, str]]:
    """Name, unit, time and track by band number; empty for a file that SNAP did not write."""
    with tifffile.TiffFile(path) as file:
        text = file.pages.first.tags.valueof(_DIMAP_TAG)
    if not isinstance(text, str) or "<Dimap_Document" not in text:
        return {}
    try:
        document = ElementTree.fromstring(text[text.index("<Dimap_Document") :])
    except ElementTree.ParseError:
        return {}
    scene = {
        "starttime": document.findtext(".//PRODUCT_SCENE_RASTER_START_TIME", ""),
        "track": document.findtext(".//MDATTR[@name='REL_ORBIT']", ""),
    }
    return {
        number: {
            **scene,
            "bandname": band.findtext("BAND_NAME", ""),
            "units": band.findtext("PHYSICAL_UNIT", ""),
        }
        for number, band in enumerate(document.iter("Spectral_Band_Info"), start=1)
    }
