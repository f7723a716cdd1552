"""Downloads from the International Soil Moisture Network, through the `ismn` package.

Its interface class writes a cache into the download, prints and starts processes, so its file
handlers are used directly.
"""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geosm.core.errors import InputError, unreadable
from geosm.core.extras import import_extra
from geosm.io.stations.depths import NEAR, choose
from geosm.io.stations.names import station_key
from geosm.io.stations.parts import FLAGGED, Log, Options, Part
from geosm.io.stations.values import flagged

_FILE = re.compile(r"[^._][^_]*_[^_]+_[^_]+_(sm|ts)_.*\.stm")
_FACTS = {
    "sand_fraction": "sand",
    "silt_fraction": "silt",
    "clay_fraction": "clay",
    "organic_carbon": "organic_carbon",
    "saturation": "porosity",
    "lc_2010": "land_cover",
    "climate_KG": "climate",
}


def is_ismn(path: Path) -> bool:
    return path.suffix.lower() in (".stm", ".zip")


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
        raise unreadable(name, str(error).strip().splitlines()[-1][:200]) from error


def from_ismn(paths: list[Path], source: str, options: Options, log: Log) -> Part:
    base = import_extra("ismn.base", "field", "Reading an ISMN download")
    handlers = import_extra("ismn.filehandlers", "field", "Reading an ISMN download")
    with ExitStack() as stack:
        folders: dict[tuple[Any, Path], list[str]] = defaultdict(list)
        for path in paths:
            if path.suffix.lower() == ".stm":
                folders[None, path.parent].append(path.name)
                continue
            with _reading(path):
                zipfile.ZipFile(path).close()  # the package takes a damaged zip for a folder
                root = stack.enter_context(base.IsmnRoot(path))
            for member in map(Path, root.zip.namelist()):
                folders[root, member.parent].append(member.name)
        rows = []
        for (root, folder), names in folders.items():
            if root is None:
                names += [file.name for file in folder.glob("*.csv")]
                root, folder = base.IsmnRoot(folder), Path()
            rows += _sensors_in(handlers, root, folder, names)
        files = pd.DataFrame(rows, columns=None if rows else ["variable"])
        if not (files["variable"] == "sm").any():
            raise InputError(
                f"{source} holds no ISMN files of soil moisture (*_sm_*.stm). Download them as "
                "variables in separate files. Unpack a zip of other tables first."
            )
        shared = (
            files.groupby(files["station"].map(station_key))["network"].transform("nunique") > 1
        )
        files.loc[shared, "station"] = files["network"] + "/" + files["station"]
        return _part(files, source, options, log)


def _sensors_in(handlers: Any, root: Any, folder: Path, names: list[str]) -> list[dict[str, Any]]:
    facts = {}
    for name in [name for name in names if name.endswith("static_variables.csv")][:1]:
        # The package gives up on a file that lacks land cover; the readings do without it.
        with suppress(LookupError, ValueError, OSError):
            static = handlers.StaticMetaFile(root, folder / name).metadata
            for fact in sorted(static, key=lambda f: -abs(f.depth.start) if f.depth else 0):
                if fact.name in _FACTS and fact.val != "unknown":
                    facts[_FACTS[fact.name]] = fact.val  # the shallowest comes last
    rows = []
    for match in filter(None, map(_FILE.fullmatch, sorted(names))):
        with _reading(root.path / folder / match[0]):
            file = handlers.DataFile(root, folder / match[0])
        meta, depth = file.metadata, file.metadata["instrument"].depth
        top, bottom = sorted((abs(depth.start), abs(depth.end)))
        rows.append(
            {"station": meta["station"].val, "top": top, "bottom": bottom, "unnamed": False}
            | {"lon": meta["longitude"].val, "lat": meta["latitude"].val}
            | {"network": match[0].split("_")[1], "elevation": meta["elevation"].val}
            | {"file": file, "variable": match[1], **facts}
        )
    return rows


def _read(file: Any) -> tuple[pd.Series, pd.Series]:
    with _reading(file.root.path / file.file_path):
        data = file.read_data()
        return data.iloc[:, 0].astype(float), data.iloc[:, 1]


def _part(files: pd.DataFrame, source: str, options: Options, log: Log) -> Part:
    files["elevation"] = files["elevation"].where(files["elevation"] != -99.9)
    wet, warm = (files[files["variable"] == variable] for variable in ("sm", "ts"))
    sensors = wet[choose(wet, options.depth, source)].reset_index(drop=True)
    if left := set(wet["station"]) - set(sensors["station"]):
        log.left_out("have no sensor at that depth", sorted(left))
    readings = []
    for n, sensor in enumerate(sensors.itertuples()):
        moisture, flags = _read(sensor.file)
        problem = flagged(flags, options.flags) * FLAGGED
        one = {"sensor": n, "time": moisture.index.as_unit("ns"), "problem": problem}
        one["moisture"] = moisture.to_numpy()
        beside = warm[warm["station"] == sensor.station]
        away = (beside["top"] + beside["bottom"] - sensor.top - sensor.bottom).abs() / 2
        if away.min() <= NEAR:
            read = map(_read, beside["file"][np.isclose(away, away.min())])
            celsius = pd.concat([values[~flagged(flags, ["D", "U"])] for values, flags in read])
            one["temperature"] = celsius.groupby(level=0).mean().reindex(moisture.index).to_numpy()
        readings.append(pd.DataFrame(one))
    kept = ", ".join(dict.fromkeys(["G", *(options.flags or ())]))
    log.note(f"ISMN readings are in m3/m3 and UTC; the flags kept are {kept}.")
    sensors = sensors.drop(columns=["file", "variable"]).assign(moisture=None, temperature=None)
    return Part(sensors, pd.concat(readings, ignore_index=True))
