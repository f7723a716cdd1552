"""Maps beside probe readings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import dates
from matplotlib.figure import Figure

from geosm.core.drawing import ACCENT, MAIN, draw_agreement, literal, panels

if TYPE_CHECKING:
    from geosm.mapping.validation import Validation

_MOST_STATIONS = 12


def _mapped(found: Validation) -> str:
    return literal(found.variable) + ", rescaled" * bool(found.rescaling)


def series(found: Validation) -> Figure:
    """Of many stations, some from the best to the worst."""
    ranked = found.scores.sort_values("r", ascending=False)
    shown = ranked.iloc[np.unique(np.linspace(0, len(ranked) - 1, _MOST_STATIONS).astype(int))]
    figure, axes = panels(len(shown), (5.2, 1.7), columns=2)
    for panel, (station, scores) in zip(axes, shown.iterrows(), strict=True):
        pairs = found.pairs[found.pairs["station"] == station]
        for column, colour, label in (
            ("observed", ACCENT, "probe"),
            ("mapped", MAIN, _mapped(found)),
        ):
            panel.plot(pairs["time"], pairs[column], ".-", color=colour, lw=0.7, ms=3, label=label)
        title = f"{literal(station)}: r {scores['r']:.2f}, ubRMSE {scores['ubrmse']:.3f}"
        panel.set_title(title, size=9)
        panel.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=8))
        panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        panel.tick_params(labelsize=8)
    figure.supylabel("m³/m³", size=10)
    title = f"{len(shown)} of {len(ranked)} stations, from the best r to the worst"
    figure.legend(
        *panel.get_legend_handles_labels(), loc="outside upper center", ncols=2, title=title
    )
    return figure


def scatter(found: Validation) -> Figure:
    figure, (panel,) = panels(1, (4, 4))
    draw_agreement(panel, found.pairs["observed"].to_numpy(), found.pairs["mapped"].to_numpy())
    panel.set(xlabel="Probe (m³/m³)", ylabel=f"{_mapped(found)} (m³/m³)")
    panel.set_title(f"{len(found.pairs):,} pairs at {len(found.scores):,} stations", size=10)
    return figure
