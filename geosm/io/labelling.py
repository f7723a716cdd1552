"""The attributes that every loader gives its cube."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from geosm.core.variables import describe
from geosm.io.decoding import Layer
from geosm.io.scenes import Scene


def labels(layers: Iterable[Layer], variable: str) -> dict[str, Any]:
    encodings = {layer.encoding for layer in layers if layer.variable == variable}
    return describe(variable) | {"stored_as": "; ".join(sorted(set(map(str, encodings))))}


def origin(
    name: str, scenes: Sequence[Scene], found: Iterable[Path], understood: Collection[Path]
) -> dict[str, Any]:
    """`scenes` are read; files that were `found` and not `understood` are listed as skipped."""
    return {
        "source": name,
        "products": ", ".join(products_of(scenes)),
        "files": len({scene.path for scene in scenes}),
        "skipped": "\n".join(path.name for path in found if path not in understood),
    }


def products_of(scenes: Sequence[Scene]) -> list[str]:
    return sorted({s.product.name for s in scenes if s.variable not in ("vh", "angle", "scl")})
