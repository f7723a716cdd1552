"""What a .SAFE folder says of its bands in its own metadata file."""

from __future__ import annotations

import zipfile
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from geosm.core.errors import unreadable
from geosm.io.paths import archive_of
from geosm.io.scenes import Scene

_METADATA = ("MTD_MSIL2A.xml", "MTD_MSIL1C.xml")
_FACTS = {
    "processingbaseline": "PROCESSING_BASELINE",
    "cloudcover": "Cloud_Coverage_Assessment",
    "producttype": "PRODUCT_TYPE",
}


def with_safe_metadata(scenes: list[Scene]) -> list[Scene]:
    roots = [_root_of(scene.path) for scene in scenes]
    tags = {root: _tags_in(root) if root else {} for root in set(roots)}
    return [
        replace(scene, band=replace(scene.band, tags={**scene.band.tags, **tags[root]}))
        for scene, root in zip(scenes, roots, strict=True)
    ]


def _root_of(path: Path) -> Path | None:
    return next((folder.parent for folder in path.parents if folder.name == "GRANULE"), None)


def _tags_in(root: Path) -> dict[str, str]:
    archive = archive_of(root / "GRANULE")
    folder = zipfile.Path(archive).joinpath(*root.relative_to(archive).parts) if archive else root
    for file in (folder / name for name in _METADATA):
        if file.exists():
            try:
                document = ElementTree.fromstring(file.read_bytes())
            except (ElementTree.ParseError, OSError, zipfile.BadZipFile) as error:
                raise unreadable(file, error) from error
            found = {tag: document.findtext(f".//{{*}}{name}") for tag, name in _FACTS.items()}
            return {tag: text for tag, text in found.items() if text}
    return {}
