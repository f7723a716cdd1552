"""The sweep over counts for one set of dates, and the comparisons of its chosen network."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from geosm.core.executor import Executor
from geosm.models.mixture import Mixture, MixtureFitter
from geosm.placement import scoring
from geosm.placement.cells import Cells, mean_of
from geosm.placement.choosing import LeastVariance, Room
from geosm.placement.fields import LEARNING_CELLS, Field, PublishedField, SharedField
from geosm.placement.scaling import Scaling
from geosm.placement.scoring import Test, rmse

_REHEARSED_DATES = 12  # the fewest of which a third can be set aside
FEWEST_DATES = 8  # to hold any out


@dataclass(frozen=True, eq=False)
class Setting:
    """What all periods share. `landscape` is clustered, and `cells` have the moisture."""

    landscape: Cells
    cells: Cells
    room: Room
    layers: list[str]
    counts: list[int]
    seed: int
    executor: Executor

    @cached_property
    def scalings(self) -> dict[bool, Scaling]:
        """By whether the method is the published one."""
        return {flag: Scaling.of(self.landscape, self.layers, flag) for flag in (False, True)}

    def mixtures(self, published: bool, counts: list[int]) -> dict[int, Mixture]:
        fitter = MixtureFitter(self.scalings[published](self.landscape).features, self.seed)
        return self.for_each(fitter.fit, counts)

    def for_each(self, function: Any, items: Any) -> dict[Any, Any]:
        found: dict[Any, Any] = dict.fromkeys(items)
        self.executor.run_here(
            [
                partial(lambda one: found.update({one: function(one)}), one)
                for one in reversed(found)
            ]
        )
        return found


class Study:
    """The earlier dates choose the sites and their count, and the later ones score them.

    The published method learns from all dates and is judged on their mean, as in the paper.
    """

    def __init__(
        self,
        setting: Setting,
        mixtures: Mapping[int, Mixture],
        published: bool,
        dates: np.ndarray,
        held_out: float,
    ) -> None:
        self.setting, self.mixtures, self.published = setting, mixtures, published
        self.scaling, self.dates = setting.scalings[published], dates
        self.cells, self.candidates = map(self.scaling, (setting.cells, setting.room.candidates))
        self.is_split = len(dates) >= FEWEST_DATES
        later = int(np.clip(round(held_out * len(dates)), 2, len(dates) - 2))
        self.earlier, self.later = (
            (dates[:-later], dates[-later:]) if self.is_split else (dates, dates)
        )
        self.field: Field = PublishedField()
        room = replace(setting.room, candidates=self.candidates.on(self.earlier))
        if published:
            self.networks = setting.for_each(
                lambda count: room.at_centres(self.candidates.features, mixtures[count]), mixtures
            )
            return
        history = self.cells[:LEARNING_CELLS].on(self.earlier)
        # A single map would show the design its own test, so it then goes by the landscape.
        prior = SharedField.of_landscape(history)
        self.field = SharedField.fitted(history, self.is_split) if len(dates) else prior
        if not self.is_split:
            room = replace(room, candidates=room.candidates.on([]))
        chooser = LeastVariance(room, self.field if self.is_split else prior, history)
        self.networks = setting.for_each(
            lambda count: chooser.network(count, None if self.is_split else mixtures[count]),
            mixtures,
        )

    @cached_property
    def _test(self) -> Test:
        return Test.of(self.field, self.earlier, self.cells, len(self.later))

    @cached_property
    def mapped_dates(self) -> np.ndarray:
        return self.dates if self.published else self.later

    @cached_property
    def _period_test(self) -> tuple[Test, np.ndarray]:
        history = self.dates if self.published else self.earlier
        test = Test.of(self.field, history, self.cells, 1 if self.published else len(self.later))
        return test, mean_of(test.cells.series[:, self.mapped_dates], 1)[:, None]

    def sensors(self, count: int) -> Cells:
        return self.candidates[self.networks[count]]

    @cached_property
    def _rehearsal(self) -> tuple[Test, np.ndarray]:
        """A field that lacks the last third of the earlier dates, and those dates."""
        if self.published or len(self.earlier) < _REHEARSED_DATES:
            return self._test, self.earlier
        known, unknown = np.split(self.earlier, [2 * len(self.earlier) // 3])
        field = SharedField.fitted(self.cells[:LEARNING_CELLS].on(known))
        return Test.of(field, known, self.cells, len(self.later)), unknown

    def calibrated(self, count: int) -> Test:
        """Errors on known dates are too small, and the rehearsal's too large, so take both."""
        if not isinstance(field := self.field, SharedField):
            return self._test
        sensors = self.sensors(count)
        scales = [
            field.scaled_to(
                *test.spread(sensors, sensors.series[:, at], test.cells.series[:, at])
            ).scale
            for test, at in ((self._test, self.earlier), self._rehearsal)
        ]
        return replace(self._test, field=replace(field, scale=float(np.sqrt(np.prod(scales)))))

    @cached_property
    def _swept(self) -> dict[int, tuple[dict[str, float], np.ndarray]]:
        self._test, self._period_test, self._rehearsal  # noqa: B018  (made once, before the threads start)
        return self.setting.for_each(self._scored, self.networks) if len(self.dates) else {}

    def _scored(self, count: int) -> tuple[dict[str, float], np.ndarray]:
        test, sensors = self.calibrated(count), self.sensors(count)
        readings, truth = sensors.series[:, self.later], test.cells.series[:, self.later]
        errors, deviations = test.spread(sensors, readings, truth)
        known = test.errors(
            sensors, sensors.series[:, self.earlier], test.cells.series[:, self.earlier]
        )
        period, means = self._period_test
        residuals = period.errors(
            sensors, mean_of(sensors.series[:, self.mapped_dates], 1)[:, None], means
        )
        scores = scoring.error_scores(errors) | {
            "coverage": scoring.coverage(errors, deviations),
            "variance": float(mean_of(deviations**2)),
            "sensor_mean_rmse": float(rmse(test.elsewhere(sensors, mean_of(readings, 0) - truth))),
            "design_rmse": float(rmse(known)),
            "design_se": scoring.standard_error(known),
        }
        return scores | scoring.error_scores(residuals, "period_"), residuals[:, 0]

    @cached_property
    def scores(self) -> pd.DataFrame:
        rows = len(self.setting.landscape)
        found = {
            count: (self._swept[count][0] if self._swept else {}) | {"bic": mixture.bic(rows)}
            for count, mixture in self.mixtures.items()
        }
        return pd.DataFrame.from_dict(found, "index").rename_axis("count")

    @cached_property
    def count(self) -> int:
        """The fewest within a standard error of the best; the paper takes the best."""
        scores = self.scores
        column = "period_rmse" if self.published else "design_rmse"
        if column not in scores or scores[column].isna().all():
            return int(scores["bic"].idxmin())
        best = scores.loc[scores[column].idxmin()]
        reach = best[column] + (0 if self.published else best["design_se"])
        return int(scores.index[scores[column] <= reach][0])

    def significance(self) -> pd.DataFrame:
        residuals = {count: found for count, (_, found) in self._swept.items()}
        return scoring.significance(residuals, self._period_test[0].cells.pixels)

    def left_out(self) -> pd.DataFrame:
        sensors = self.sensors(self.count)
        errors = self._test.left_out(sensors, sensors.series[:, self.later])
        means = mean_of(sensors.series[:, self.mapped_dates], 1)[:, None]
        error = self._period_test[0].left_out(sensors, means)[:, 0]
        columns = {"observed": means[:, 0], "predicted": means[:, 0] + error, "error": error}
        return pd.DataFrame(columns | {"rmse": rmse(errors, 1)})

    def variance_by_date(self) -> np.ndarray:
        test, sensors = self.calibrated(self.count), self.sensors(self.count)
        readings = sensors.series[:, self.dates]
        return mean_of(test.spread(sensors, readings, test.cells.series[:, self.dates])[1] ** 2, 0)

    def compared(self, draws: int) -> tuple[dict[str, float], pd.DataFrame]:
        """The chosen network on the later dates beside its rivals, and each random one's RMSE."""
        setting, count, test = self.setting, self.count, self._test
        truth, paper = test.cells.series[:, self.later], setting.scalings[True]
        paper_test = Test.of(PublishedField(), self.earlier, paper(setting.cells[: len(truth)]), 1)

        def errors(network: list[int], by_paper: bool) -> np.ndarray:
            sensors = (paper if by_paper else self.scaling)(setting.room.candidates[network])
            return (paper_test if by_paper else test).errors(
                sensors, sensors.series[:, self.later], truth
            )

        def drawn(number: int) -> tuple[float, ...]:
            network = setting.room.at_random(count, np.random.default_rng([setting.seed, number]))
            if network is None:
                return np.nan, np.nan
            same = float(rmse(errors(network, self.published)))
            return same, same if self.published else float(rmse(errors(network, True)))

        rivals = pd.DataFrame(
            [drawn(n) for n in range(draws)], columns=["rmse", "published_rmse"]
        ).dropna()
        sensors, own = self.sensors(count), errors(self.networks[count], self.published)
        plain = test.elsewhere(sensors, mean_of(sensors.series[:, self.later], 0) - truth)
        found = {
            "rmse": float(rmse(own)),
            "sensor_mean_rmse": float(rmse(plain)),
            "sensor_mean_p": scoring.paired_p(mean_of(own**2 - plain**2, 0)),
            "random_rmse": rivals["rmse"].median(),
            "random_beaten": (rivals["rmse"] > rmse(own) * (1 + 1e-6)).mean(),
            "random_published_rmse": rivals["published_rmse"].median(),
            "areal_mean_rmse": float(rmse(test.elsewhere(sensors, mean_of(truth, 0) - truth))),
        }
        if not self.published:
            features = paper(setting.room.candidates).features
            network = setting.room.at_centres(features, setting.mixtures(True, [count])[count])
            found["published_rmse"] = float(rmse(errors(network, True)))
        return found, rivals
