"""The main jobs on a simulated catchment, scored against its known moisture."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from geosm.core.grid import grid_of, pixel_side, placement, refined
from geosm.features.opening import Inputs
from geosm.io.folder import OutputFolder, Run
from geosm.io.map_reading import open_maps
from geosm.mapping.learning import sample_to_file, train_to_folder
from geosm.mapping.model_maps import map_model
from geosm.mapping.retrieval import retrieve
from geosm.placement.jobs import opened_layers, place_to_folder
from geosm.simulate.scenes import SimulatedCatchment, catchment

_MAPPED = "2022"


@dataclass(frozen=True)
class Score:
    """Of every valid cell and date."""

    rmse: float
    bias: float
    correlation: float
    baseline_rmse: float  # of knowing each cell's true mean, and nothing else

    def text(self, units: str, digits: int) -> str:
        return (
            f"Error against the simulated truth: RMSE {self.rmse:.{digits}f} {units}, bias "
            f"{self.bias:+.{digits}f}, r = {self.correlation:.2f}.\n"
            f"Each cell's true mean, held constant, would give {self.baseline_rmse:.{digits}f}."
        )


def run_demo(folder: str | Path, seed: int = 0, **execution: Any) -> Iterator[str]:
    """Write the catchment under `folder/inputs` and map it, yielding each step's report."""
    simulated, inputs = catchment(seed=seed), Path(folder, "inputs")
    with OutputFolder(inputs).locked() as output:
        files = simulated.write(output.new)
        output.publish(Run("simulation", [f.relative_to(output.new).as_posix() for f in files]))
    yield "This catchment is simulated, so its true moisture is known."
    yield from _change_detection(simulated, inputs, Path(folder, "maps"), execution)
    yield from _model(simulated, inputs, Path(folder), execution)
    yield from _placement(inputs, Path(folder), execution)
    yield "\nExpect larger errors on real ground."


def _change_detection(
    simulated: SimulatedCatchment, inputs: Path, maps: Path, execution: dict
) -> Iterator[str]:
    options: dict[str, Any] = _areas(inputs) | {
        "weather": inputs / "weather.csv",
        "dem": inputs / "dem.tif",
        "land_cover": inputs / "land_cover.tif",
    }
    yield _command("retrieve", inputs / "s1", "-o", maps, **options)
    retrieval = retrieve(inputs / "s1", maps, **options, **execution)
    yield str(retrieval)
    yield score_against(simulated, retrieval.maps["saturation"]).text("saturation points", 1)


def _model(
    simulated: SimulatedCatchment, inputs: Path, folder: Path, execution: dict
) -> Iterator[str]:
    sources, probes = (inputs / "s1", inputs / "dem.tif"), inputs / "stations.csv"
    layers = Inputs(list(map(str, sources)))
    table, model, maps = folder / "table.csv", folder / "model", folder / "model-maps"
    yield _command("sample", *sources, "--saturation", "-o", table, stations=probes, resolution=90)
    yield sample_to_file(layers, probes, table, {}, 90, saturation=True, **execution)
    yield _command("train", table, "-o", model)
    yield train_to_folder(table, model, **execution)
    options: dict[str, Any] = _areas(inputs) | {"weather": inputs / "weather.csv", "resolution": 90}
    yield _command("predict", model, *sources, "-o", maps, time=_MAPPED, **options)
    yield map_model(model, layers, maps, time=[_MAPPED], **options, **execution)
    yield score_against(simulated, open_maps(maps)["moisture"]).text("m3/m3", 3)


def _placement(inputs: Path, folder: Path, execution: dict) -> Iterator[str]:
    sources, plan = (folder / "maps", inputs / "dem.tif"), folder / "plan"
    yield _command("place", *sources, "-o", plan, min_spacing=500)
    layers = opened_layers(list(map(str, sources)), (), (), {})
    yield place_to_folder(*layers, plan, min_spacing=500, **execution)


def _areas(inputs: Path) -> dict[str, Any]:
    return {"aoi": inputs / "outline.geojson", "zones": inputs / "zones.geojson"}


def _command(*words: object, **options: object) -> str:
    named = [
        word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)
    ]
    return f"\n$ {shlex.join(map(str, ['geosm', *words, *named]))}"


def score_against(simulated: SimulatedCatchment, found: xr.DataArray) -> Score:
    factor = round(pixel_side(grid_of(found)) / simulated.grid.affine.a)
    rows, columns = placement(refined(grid_of(found), factor), simulated.grid) or (None, None)
    pixels = simulated.truth[found.name].sel(time=found["time"]).isel(y=rows, x=columns)
    truth = pixels.coarsen(y=factor, x=factor, boundary="pad").reduce(np.mean).to_numpy()
    values = found.to_numpy()
    valid = ~np.isnan(values + truth)
    errors, anomalies = (values - truth)[valid], (truth - truth.mean(axis=0))[valid]
    return Score(
        rmse=float(np.sqrt(np.mean(errors**2))),
        bias=float(errors.mean()),
        correlation=float(np.corrcoef(values[valid], truth[valid])[0, 1]),
        baseline_rmse=float(np.sqrt(np.mean(anomalies**2))),
    )
