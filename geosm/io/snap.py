"""What ESA SNAP keeps in its own header or a private TIFF tag, where GDAL does not look."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree

import tifffile

_DIMAP_TAG = 65000


def snap_band_tags(path: Path) -> dict[int, dict[str, str]]:
    """Name, unit, time and track by band number; empty for a TIFF that SNAP did not write."""
    with tifffile.TiffFile(path) as file:
        document = _parsed(str(file.pages.first.tags.valueof(_DIMAP_TAG)))
    scene = _scene_tags(document)
    return {
        number: {
            **scene,
            "bandname": band.findtext("BAND_NAME", ""),
            "units": band.findtext("PHYSICAL_UNIT", ""),
        }
        for number, band in enumerate(document.iter("Spectral_Band_Info"), start=1)
    }


def snap_scene_tags(band_file: Path) -> dict[str, str]:
    """Time and track from the .dim header beside a .data folder."""
    header = band_file.parent.with_name(band_file.parent.stem + ".dim")
    return _scene_tags(_parsed(header.read_text("latin-1"))) if header.is_file() else {}


def _parsed(text: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text[text.index("<Dimap_Document") :])
    except (ValueError, ElementTree.ParseError):
        return ElementTree.Element("nothing")


def _scene_tags(document: ElementTree.Element) -> dict[str, str]:
    return {
        "starttime": document.findtext(".//PRODUCT_SCENE_RASTER_START_TIME", ""),
        "track": document.findtext(".//MDATTR[@name='REL_ORBIT']", ""),
    }
