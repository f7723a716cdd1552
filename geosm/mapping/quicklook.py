"""One picture of a retrieval: its driest and wettest maps, its flags, and the series."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from odc.geo.geobox import GeoBox

from geosm.core.grid import pixel_metres
from geosm.io.staging import Stage
from geosm.sar.flags import Flag

_THUMBNAIL_CELLS = 340
_MARGIN = np.timedelta64(7, "D")
_LINE, _RAIN, _NO_VALUE = "#0b4f8a", "#9db8cc", "#d0d0d0"
_FLAG_COLOURS = {
    Flag.WATER: ("water", "#2166ac"),
    Flag.FEW_DATES: ("few dates", "#555555"),
    Flag.LOW_SENSITIVITY: ("only speckle", "#b35806"),
    Flag.STEEP: ("steep", "#c2a5cf"),
    Flag.FOREST_OR_BUILT: ("forest, built", "#5aae61"),
    Flag.OUT_OF_RANGE: ("out of range", "#fdd9a0"),
}


def draw_quicklook(
    path: Path,
    stage: Stage,
    grid: GeoBox,
    times: np.ndarray,
    catchment: pd.DataFrame,
    rain: pd.Series | None,
) -> None:
    figure = Figure(figsize=(11, 7), dpi=100)
    figure.text(
        0.5, 0.965, "Surface saturation, relative to each cell's own history", ha="center", size=13
    )
    stride = math.ceil(max(grid.shape) / _THUMBNAIL_CELLS)
    covered = stage.thumbnail("observations", 0, stride) > 0
    panels = [figure.add_axes((left, 0.45, 0.26, 0.43)) for left in (0.03, 0.3, 0.64)]
    height, width = pixel_metres(grid)
    means, valid = catchment["mean_saturation"], catchment["valid_fraction"]
    # A pass that clips one corner should not stand for the catchment.
    telling = means.where(valid >= valid.max() / 2).fillna(means.median()).fillna(0)
    colours = colormaps["YlGnBu"].with_extremes(bad=_NO_VALUE)
    for axes, step, word in (
        (panels[0], telling.argmin(), "Driest"),
        (panels[1], telling.argmax(), "Wettest"),
    ):
        picture = colours(stage.thumbnail("saturation", int(step), stride) / 100, bytes=True)
        _show(axes, picture, covered, height / width, f"{word}: {catchment['date'].iloc[step]}")
    scale = figure.add_axes((0.57, 0.5, 0.012, 0.33), xticks=[], yticks=[0, 50, 100], title="%")
    scale.imshow(colours(np.linspace(1, 0, 64))[:, None], extent=(0, 1, 0, 100), aspect="auto")
    scale.yaxis.tick_right()
    _draw_flags(panels[2], stage.thumbnail("flags", 0, stride), covered, height / width)
    panels[2].set_title(f"Flags ({grid.width * width / 1000:.3g} km across)", size=11, y=1)
    _draw_series(figure.add_axes((0.07, 0.07, 0.86, 0.31)), times, means, rain)
    figure.savefig(path, pil_kwargs={"compress_level": 1})


def _show(axes: Axes, picture: np.ndarray, covered: np.ndarray, aspect: float, title: str) -> None:
    picture[~covered] = 255
    axes.imshow(picture, aspect=aspect, interpolation="nearest")
    axes.set_title(title, size=11, y=1)
    axes.set_axis_off()


def _draw_flags(axes: Axes, flags: np.ndarray, covered: np.ndarray, aspect: float) -> None:
    kinds = [("none", "#f1efe8"), *_FLAG_COLOURS.values()]
    shown = np.select([flags & int(flag) > 0 for flag in _FLAG_COLOURS], range(1, len(kinds)))
    palette = (to_rgba_array([colour for _, colour in kinds]) * 255).astype(np.uint8)
    _show(axes, palette[shown], covered, aspect, "")
    keys = [Patch(color=kinds[kind][1], label=kinds[kind][0]) for kind in np.unique(shown[covered])]
    axes.legend(
        handles=keys,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=8,
        handlelength=1,
    )


def _draw_series(axes: Axes, times: np.ndarray, means: pd.Series, rain: pd.Series | None) -> None:
    if rain is not None:
        rain = rain[
            (rain.index >= times[0] - _MARGIN) & (rain.index <= times[-1] + _MARGIN)
        ].dropna()
    if rain is not None and len(rain):
        behind = axes.twinx()
        behind.vlines(rain.index, 0, rain.to_numpy(), color=_RAIN, linewidth=1)
        behind.set(ylabel="Rain (mm per day)", ylim=(0, max(1.0, 1.5 * rain.max())))
        axes.set_zorder(behind.get_zorder() + 1)
        axes.patch.set_visible(False)
    # The line breaks where the record does.
    gaps = np.flatnonzero(np.diff(times) > np.timedelta64(65, "D")) + 1
    points = np.insert(times, gaps, times[gaps]), np.insert(means.to_numpy(), gaps, np.nan)
    axes.plot(*points, color=_LINE, marker="o", markersize=2.5, linewidth=1)
    axes.set(ylim=(0, 100), yticks=[0, 50, 100], ylabel="Catchment mean (%)")
    if len(times) == 1:
        axes.set_xlim(times[0] - _MARGIN, times[0] + _MARGIN)
    axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=9))
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
