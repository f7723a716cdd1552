"""The main job on a simulated catchment, scored against its known moisture."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geosm.core.grid import grid_of, placement, refined
from geosm.io.folder import OutputFolder, Run
from geosm.mapping.retrieval import Retrieval, retrieve
from geosm.simulate.scenes import RESIDUAL, SATURATED, SimulatedCatchment, catchment


@dataclass(frozen=True)
class Score:
    """Of every valid cell and date, in saturation points."""

    rmse: float
    bias: float
    correlation: float
    baseline_rmse: float  # of knowing each cell's true mean, and nothing else


@dataclass(frozen=True)
class Demo:
    command: str
    retrieval: Retrieval
    score: Score

    def __str__(self) -> str:
        score = self.score
        return (
            "This catchment is simulated, so its true moisture is known. The run is the same as:\n"
            f"  {self.command}\n\n{self.retrieval}\n\n"
            f"Error against the simulated truth: RMSE {score.rmse:.1f} saturation points "
            f"({score.rmse * (SATURATED - RESIDUAL) / 100:.3f} m3/m3), bias {score.bias:+.1f}, "
            f"r = {score.correlation:.2f}.\n"
            f"Each cell's true mean, held constant, would give {score.baseline_rmse:.1f}. "
            "Expect larger errors on real ground."
        )


def run_demo(folder: str | Path, seed: int = 0, **execution: Any) -> Demo:
    """Write the catchment under `folder/inputs`, and its maps under `folder/maps`."""
    simulated, inputs, maps = catchment(seed=seed), Path(folder, "inputs"), Path(folder, "maps")
    with OutputFolder(inputs).locked() as output:
        files = simulated.write(output.new)
        output.publish(Run("simulation", [f.relative_to(output.new).as_posix() for f in files]))
    options: dict[str, Any] = {
        "aoi": inputs / "outline.geojson",
        "zones": inputs / "zones.geojson",
        "weather": inputs / "weather.csv",
        "dem": inputs / "dem.tif",
        "land_cover": inputs / "land_cover.tif",
    }
    retrieval = retrieve(inputs / "s1", maps, **options, **execution)
    words = [
        word for name, path in options.items() for word in (f"--{name.replace('_', '-')}", path)
    ]
    command = shlex.join(map(str, ["geosm", "retrieve", inputs / "s1", "-o", maps, *words]))
    return Demo(command, retrieval, score_against(simulated, retrieval))


def score_against(simulated: SimulatedCatchment, retrieval: Retrieval) -> Score:
    found = retrieval.maps["saturation"]
    factor = round(retrieval.cell_metres / simulated.grid.affine.a)
    rows, columns = placement(refined(grid_of(found), factor), simulated.grid) or (None, None)
    pixels = simulated.truth["saturation"].isel(y=rows, x=columns)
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
