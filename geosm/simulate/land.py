"""A valley with a lake, fields and a wood."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_FIELD_PIXELS = 9


@dataclass(frozen=True)
class Land:
    elevation: np.ndarray  # m
    wetness: np.ndarray  # 0 on ridges, which drain quickly, to 1 in hollows
    vegetation: np.ndarray  # 0 for bare soil to 1 for closed forest
    roughness: np.ndarray  # dB
    lake: np.ndarray

    @classmethod
    def of(cls, shape: tuple[int, int], rng: np.random.Generator) -> Land:
        down, across = np.meshgrid(*(np.linspace(0, 1, size) for size in shape), indexing="ij")
        from_river = np.abs(across - 0.5 - 0.08 * np.sin(7 * down))
        hills = _smooth(shape, 30, rng)
        elevation = 240 + 90 * (1 - down) + 320 * from_river + 16 * hills * (0.3 + 2 * from_river)
        lake = np.hypot((across - 0.5 - 0.08 * np.sin(7 * 0.72)) / 0.07, (down - 0.72) / 0.1) < 1
        if lake.any():
            elevation[lake] = elevation[lake].min()
        wood = _smooth(shape, 45, rng) > 1.5
        return cls(
            elevation.astype(np.float32),
            (1 / (1 + np.exp(hills + 8 * from_river - 2))).astype(np.float32),
            np.where(wood, 1, 0.1 + 0.3 * _by_field(shape, rng)).astype(np.float32),
            (3 * _by_field(shape, rng) - 1.5).astype(np.float32),
            lake,
        )


def _smooth(shape: tuple[int, int], pixels: int, rng: np.random.Generator) -> np.ndarray:
    """Noise of about unit spread that changes over `pixels`."""
    coarse = rng.normal(size=[size // pixels + 2 for size in shape])
    return ndimage.zoom(coarse, np.divide(shape, coarse.shape), order=3)


def _by_field(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    rows, columns = (np.arange(size) // (_FIELD_PIXELS + at) for at, size in enumerate(shape))
    return rng.random((rows[-1] + 1, columns[-1] + 1))[np.ix_(rows, columns)]
