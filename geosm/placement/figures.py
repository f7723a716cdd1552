"""Figures of a design."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from geosm.core.drawing import ACCENT, MAIN, PALE, literal, panels
from geosm.core.grid import grid_of, pixel_metres

if TYPE_CHECKING:
    from geosm.placement.design import Design

_THUMBNAIL_CELLS, _DENSITY_CELLS, _MOST_LAYERS = 400, 120, 12


def stride_for(maps: xr.Dataset) -> int:
    return -(-max(maps.sizes.values()) // _THUMBNAIL_CELLS)


def _rmse(design: Design) -> str:
    return literal(f"RMSE ({design.units})" if design.units else "RMSE")


def _map(axes: Axes, design: Design, values: np.ndarray, **style: Any) -> Any:
    grid = grid_of(design.maps)
    (west, south, east, north), (height, width) = grid.boundingbox, pixel_metres(grid)
    aspect = abs(height / grid.affine.e / (width / grid.affine.a))
    image = axes.imshow(values, extent=(west, east, south, north), aspect=aspect, **style)
    axes.plot(design.sites.geometry.x, design.sites.geometry.y, "o", color="k", mec="w", ms=6)
    axes.set(xticks=[], yticks=[], xlabel=f"{grid.width * width / 1000:.3g} km")
    return image


def sites(design: Design, maps: dict[str, np.ndarray]) -> Figure:
    figure, axes = panels(len(maps), (4.2, 3.9))
    clusters = np.ma.masked_equal(maps["cluster"], 0) % 20
    _map(
        axes[0], design, clusters, cmap=colormaps["tab20"], vmin=0, vmax=19, interpolation="nearest"
    )
    for label, point in zip(design.sites["site"], design.sites.geometry, strict=True):
        outline = [withStroke(linewidth=2, foreground="w")]
        axes[0].annotate(
            label,
            (point.x, point.y),
            (4, 4),
            textcoords="offset points",
            size=7,
            path_effects=outline,
        )
    axes[0].set_title(f"{design.count} sites, on landscape clusters", size=10)
    for panel, name in zip(axes[1:], list(maps)[1:], strict=True):
        low, high = np.nanpercentile(maps[name], [1, 99])
        image = _map(
            panel,
            design,
            maps[name],
            cmap="YlGnBu" if name == "prediction" else "Oranges",
            vmin=low,
            vmax=high,
        )
        figure.colorbar(image, ax=panel, shrink=0.7, label=literal(design.maps[name].units))
        panel.set_title(design.maps[name].long_name.replace(", ", ",\n"), size=10)
    return figure


def counts(design: Design) -> Figure:
    figure, axes = panels(4, (3.8, 2.5), columns=2)
    scores = design.scores
    axes[0].plot(scores["rmse"], "o-", color=MAIN, ms=3, label="each date")
    axes[0].plot(scores["sensor_mean_rmse"], "--", color=PALE, label="the sensors' plain mean")
    axes[0].set_ylabel(_rmse(design))
    for column, colour, label in (("period_rmse", MAIN, "RMSE"), ("period_mae", PALE, "MAE")):
        axes[1].plot(scores[column], "o-", color=colour, ms=3, label=label)
    axes[1].set_ylabel("Of the period's mean map")
    for panel, column, label in ((axes[2], "bias", "Bias"), (axes[3], "bic", "BIC of the mixture")):
        panel.plot(scores[column], "o-", color=MAIN, ms=3)
        panel.set(ylabel=label, xlabel="Sensors")
    for panel in axes:
        panel.axvline(design.count, color=ACCENT, linewidth=1)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    for panel in axes[:2]:
        panel.legend(fontsize=8, frameon=False)
    return figure


def comparison(design: Design) -> Figure:
    figure, (panel,) = panels(1, (6, 3))
    found, random = design.comparison, design.random
    assert found is not None and random is not None
    panel.hist(random["rmse"], 30, color=PALE, label="random networks, same predictor")
    for name, label, style in (
        ("rmse", "this network", {"color": ACCENT, "linewidth": 2}),
        ("sensor_mean_rmse", "the plain mean of its sensors", {"color": MAIN, "linestyle": "--"}),
        ("published_rmse", "the published method", {"color": "grey", "linestyle": ":"}),
    ):
        if name in found:
            panel.axvline(found[name], label=label, **style)
    panel.set(xlabel=_rmse(design), ylabel="Networks")
    figure.legend(loc="outside upper center", ncols=2, fontsize=8, frameon=False)
    return figure


def significance(design: Design) -> Figure:
    figure, axes = panels(2, (3.9, 3.6))
    assert design.significance is not None
    titles = {
        "p_cells": "Residuals of cells, as published",
        "p_blocks": "Squared errors of spatial blocks",
    }
    for panel, (column, title) in zip(axes, titles.items(), strict=True):
        table = design.significance.pivot(index="other", columns="count", values=column)
        image = panel.imshow(table.clip(1e-4), norm=LogNorm(0.0025, 1), cmap="RdBu")
        panel.set_xticks(range(table.shape[1]), table.columns, size=7)
        panel.set_yticks(range(table.shape[0]), table.index, size=7)
        share = 100 * (design.significance[column] < 0.05).mean()
        panel.set_title(f"{title}\n{share:.0f} % of pairs differ", size=10)
    figure.colorbar(image, ax=axes, shrink=0.7, label="p of a paired t-test; red is under 0.05")
    figure.supxlabel("Sensors", size=10)
    return figure


def variance(design: Design) -> Figure:
    figure, (series, boxes) = panels(2, (4.2, 3))
    found = {
        name: one.variance.dropna()
        for name, one in ({"all dates": design} | design.seasons).items()
        if one.variance is not None
    }
    for name, values in found.items():
        series.plot(values, ".", ms=4, label=literal(name))
    series.set_ylabel("Mean variance of prediction")
    series.xaxis.set_major_formatter(dates.ConciseDateFormatter(series.xaxis.get_major_locator()))
    series.legend(fontsize=8, frameon=False)
    boxes.boxplot(list(found.values()), tick_labels=list(map(literal, found)))
    return figure


def density(design: Design) -> Figure:
    figure, (panel,) = panels(1, (4.6, 4))
    west, south, east, north = grid_of(design.maps).boundingbox
    points = design.networks.geometry
    found = np.histogram2d(points.y, points.x, _DENSITY_CELLS, [(south, north), (west, east)])[0]
    smooth = gaussian_filter(found[::-1], _DENSITY_CELLS / 20, mode="constant")
    figure.colorbar(_map(panel, design, smooth / smooth.max(), cmap="Blues"), ax=panel, shrink=0.7)
    panel.set_title("Density of the sites of all counts, and the chosen ones", size=10)
    return figure


def physiography(design: Design) -> Figure:
    names = list(design.landscape)[:_MOST_LAYERS]
    figure, axes = panels(len(names), (2.8, 2.2))
    for panel, name in zip(axes, names, strict=True):
        both = design.landscape[name], design.networks[name].dropna()
        edges = np.histogram_bin_edges(np.concatenate(both), 16).tolist()
        panel.hist(both[0], edges, density=True, color=PALE, label="the catchment")
        panel.hist(
            both[1], edges, density=True, histtype="step", color=MAIN, label="sites of all counts"
        )
        panel.plot(
            design.sites[name],
            0 * design.sites[name],
            "^",
            color=ACCENT,
            clip_on=False,
            label="chosen",
        )
        panel.set(xlabel=literal(name), yticks=[])
    figure.legend(
        *panel.get_legend_handles_labels(),
        loc="outside upper center",
        ncols=3,
        fontsize=8,
        frameon=False,
    )
    return figure
