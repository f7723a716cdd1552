"""Simulated Sentinel-2 scenes with known reflectance, in the layouts that users download."""

from dataclasses import dataclass

import numpy as np
from builders import write_tif

SIZE = 48
BANDS = {"blue": "B02", "green": "B03", "red": "B04", "nir": "B08", "swir1": "B11", "swir2": "B12"}
_LEAVES = (0.02, 0.05, 0.03, 0.35, 0.18, 0.08)
_SAND = (0.14, 0.22, 0.32, 0.38, 0.5, 0.45)


def numbers(reflectance, offset=0):
    return np.where(reflectance, np.round(reflectance * 1e4) + offset, 0).astype("u2")


def _doubled(values):
    return values.repeat(2, 0).repeat(2, 1)


@dataclass
class Landscape:
    """All at 10 m; SWIR and SCL are alike within each 20 m pixel."""

    truth: dict
    scl: np.ndarray

    @property
    def masked(self):
        clear = np.isin(self.scl, [2, 4, 5, 6, 7])
        return {band: np.where(clear, values, np.nan) for band, values in self.truth.items()}

    def stack(self, offset=0):
        return np.stack([*(numbers(values, offset) for values in self.truth.values()), self.scl])

    def files(self, offset):
        """Name, stored numbers and pixel size of each band."""
        for name, values in zip([*BANDS.values(), "SCL"], self.stack(offset), strict=True):
            step = 2 if name in ("B11", "B12", "SCL") else 1
            yield name, values[::step, ::step].astype("u1" if name == "SCL" else "u2"), 10 * step


def landscape(seed=0, desert=False):
    rng = np.random.default_rng(seed)
    scl = _doubled(rng.choice([*range(12), *[4] * 24], (SIZE // 2, SIZE // 2))).astype("u2")
    truth = {}
    for band, typical in zip(BANDS, _SAND if desert else _LEAVES, strict=True):
        noise = rng.uniform(0, 0.03, (SIZE, SIZE))
        values = typical + (_doubled(noise[::2, ::2]) if band.startswith("swir") else noise)
        truth[band] = np.where(np.isin(scl, [8, 9, 10, 11]), 0.8, values).round(4)
    return Landscape(truth, scl)


def write_bands(folder, land, stem, offset=0, **profile):
    for name, values, pixel in land.files(offset):
        write_tif(folder / f"{stem}_{name}_{pixel}m.tif", values, pixel=pixel, **profile)
    return folder


def write_safe(folder, land, day, baseline, cloud=12.5):
    """With the coarser copies, previews and masks that a real product has beside its bands."""
    root = folder / f"S2A_MSIL2A_{day}T101559_N{baseline}_R065_T32TNR_{day}T140000.SAFE"
    granule = root / "GRANULE" / f"L2A_T32TNR_A026000_{day}T102140"
    lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}

    def write(name, values, pixel):
        path = granule / "IMG_DATA" / f"R{pixel}m" / f"T32TNR_{day}T101559_{name}_{pixel}m.jp2"
        write_tif(path, values, pixel=pixel, **lossless)

    for name, values, pixel in land.files(1000 * (baseline >= "0400")):
        write(name, values, pixel)
        if name != "B08":
            write(name, np.full((SIZE // 6,) * 2, 5, values.dtype), 60)
    write("B8A", np.full((SIZE // 2,) * 2, 7000, "u2"), 20)
    for name in ("B05", "AOT"):
        write(name, np.full((SIZE // 2,) * 2, 900, "u2"), 20)
    write("TCI", np.full((3, SIZE, SIZE), 200, "u1"), 10)
    write_tif(granule / "QI_DATA" / "MSK_DETFOO_B04.jp2", np.ones((SIZE,) * 2, "u1"), **lossless)
    (root / "MTD_MSIL2A.xml").write_text(
        '<n1:Level-2A_User_Product xmlns:n1="urn:product"><n1:General_Info><Product_Info>'
        f"<PROCESSING_BASELINE>{baseline[:2]}.{baseline[2:]}</PROCESSING_BASELINE>"
        "<PRODUCT_TYPE>S2MSI2A</PRODUCT_TYPE></Product_Info></n1:General_Info>"
        f"<n1:Quality_Indicators_Info><Cloud_Coverage_Assessment>{cloud}"
        "</Cloud_Coverage_Assessment></n1:Quality_Indicators_Info></n1:Level-2A_User_Product>"
    )
    return root
