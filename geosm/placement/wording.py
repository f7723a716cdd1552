"""A design in plain words, which says when its gain is within noise."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from geosm.placement.design import Design

_SIGNIFICANT = 0.05


def design_summary(design: Design) -> str:
    lines = [f"{_network(design)} for {design.cells:,} cells."]
    if (found := design.comparison) is None:
        return f"{lines[0]} They go by the landscape alone, so nothing shows how well they do."
    counts = design.scores.index
    if len(counts) > 1:
        rule = (
            "the best"
            if design.method == "published"
            else "the fewest that do about as well as the best"
        )
        lines.append(f"Of {counts[0]} to {counts[-1]}, that is {rule}.")
    when = (
        f"{design.scored_on}, which the design never saw"
        if design.scored_on
        else "the same dates, as too few are given to hold any out"
    )
    if design.method == "published" and design.scored_on:
        when = f"{design.scored_on}, which chose no site but did help to choose the count"
    rows = {
        "This network": found["rmse"],
        "The plain mean of its sensors": found["sensor_mean_rmse"],
        f"The median of {len(design.random)} random networks": found["random_rmse"],  # type: ignore[arg-type]
        "The published method": found.get("published_rmse"),
        "The catchment's true mean": found["areal_mean_rmse"],
    }
    lines += ["", f"RMSE{f' ({design.units})' * bool(design.units)} at other cells, on {when}:"]
    lines += [f"  {name:<38}{value:.4g}" for name, value in rows.items() if value is not None]
    coverage = design.scores.loc[design.count, "coverage"]
    lines += [
        "",
        *_verdicts(found),
        f"Its 90 % intervals hold {100 * coverage:.0f} % of the values.",
    ]
    for name, season in design.seasons.items():
        own = season.scores.loc[season.count]
        lines.append(
            f"{name}: {_network(season)}; RMSE {own['rmse']:.4g}, variance {own['variance']:.4g}."
        )
    return "\n".join(lines)


def _network(design: Design) -> str:
    old = int(design.sites["existing"].sum())
    return f"{design.count} sensors{f' ({old} existing)' * bool(old)}"


def _verdicts(found: pd.Series) -> list[str]:
    if pd.isna(found["rmse"]):
        return ["No other cell is left to score."]
    gain = 100 * (1 - found["rmse"] / (found["sensor_mean_rmse"] or 1))
    noise = "" if found["sensor_mean_p"] < _SIGNIFICANT else ", which is within noise"
    way = "better" if gain >= 0 else "worse"
    mean = f"It is {abs(gain):.1f} % {way} than its sensors' mean{noise}."
    if pd.isna(beaten := found["random_beaten"]):
        return [mean, "The constraints leave no room for random networks to compare with."]
    noise = "" if beaten >= 1 - _SIGNIFICANT else ": any gain from these sites is within noise"
    return [mean, f"It beats {100 * beaten:.0f} % of the random networks{noise}."]
