"""Optuna's search for settings: a study without each outer fold, and one for the final model."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from geosm.core.errors import OptionError, OutputError
from geosm.core.extras import import_extra
from geosm.core.progress import progress_bar
from geosm.models.evaluation import Settings
from geosm.models.fitting import Fits, Learner, Split
from geosm.models.ranges import PRESETS, ranges_for
from geosm.models.stacking import Assembly

_MOST_TRIALS = 10_000


@dataclass(frozen=True)
class Budget:
    """`trials` counts for each study, earlier runs' included; `minutes` is for this run in all."""

    trials: int | None
    minutes: float | None
    ranges: str
    journal: str | PathLike[str] | None

    def __post_init__(self) -> None:
        if self.ranges not in PRESETS:
            raise OptionError(f"ranges (--ranges) is {' or '.join(PRESETS)}, not {self.ranges!r}.")
        if not 0 <= (self.trials or 0) <= _MOST_TRIALS or not (self.minutes or 0) >= 0:
            raise OptionError(f"trials must be 0 to {_MOST_TRIALS:,}, and minutes at least 0.")
        if self.ranges != PRESETS[0] and not self:
            raise OptionError("ranges (--ranges) is for tuning: add trials or minutes.")

    def __bool__(self) -> bool:
        return bool(self.trials or self.minutes)


class _Search:
    """The study of one learner, on the rows outside one fold."""

    def __init__(self, default: Assembly, space: dict[str, Any], study: Any, seed: int) -> None:
        self.default, self._space, self._study, self._seed = default, space, study, seed
        self.finished = len(study.trials)

    def ask(self, optuna: Any) -> Assembly:
        """Only finished trials are stored, so a search that was stopped goes on the same way."""
        sampler = optuna.samplers.TPESampler(seed=(self._seed + self.finished) % 2**32)
        draft = optuna.create_study(sampler=sampler)
        draft.add_trials(self._study.trials)
        self._asked = draft.ask(self._space).params
        return self._with(self._asked)

    def tell(self, optuna: Any, error: float) -> None:
        self._study.add_trial(
            optuna.trial.create_trial(params=self._asked, distributions=self._space, value=error)
        )
        self.finished += 1

    def best(self, to_beat: float) -> Learner:
        won = self._study.best_value < to_beat
        return (self._with(self._study.best_params) if won else self.default).learners[0]

    def _with(self, settings: dict[str, Any]) -> Assembly:
        (learner,), default = self.default.learners, self.default
        changed = Learner(learner.name, clone(learner.estimator).set_params(**settings))
        return Assembly([changed], "mean", default.split, default.outer)


def tuned(
    learners: Sequence[Learner], split: Split, fits: Fits, budget: Budget, seed: int
) -> tuple[dict[Learner, Settings], int]:
    """The best settings, and the trials in each study. geosm's own ranges must beat the default."""
    outers = [*split.numbers, None]
    settings = {learner: dict.fromkeys(outers, learner) for learner in learners}
    if not budget:
        return dict(settings), 0
    start, optuna = time.monotonic(), import_extra("optuna", "tuning", "Tuning")
    with _storage(optuna, budget.journal) as storage:
        rows = hashlib.sha256(b"".join(a.tobytes() for a in (split.x, split.y, split.folds)))
        searches = []
        for learner in learners:
            if not (space := ranges_for(optuna, learner.name, budget.ranges, split.x.shape[1])):
                continue
            facts = f"{rows.hexdigest()} {learner.estimator.get_params()} {space} {seed}"
            for outer in outers:
                name = f"{learner.name} {outer} {hashlib.sha256(facts.encode()).hexdigest()[:16]}"
                study = optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
                searches.append(
                    _Search(Assembly([learner], "mean", split, outer), space, study, seed)
                )
        if not searches:
            raise OptionError("Only geosm's named learners have ranges to tune. Name one as model.")
        _search(optuna, searches, fits, budget, start)
        defaults = [search.default for search in searches]
        bars = (
            _errors(defaults, fits) if budget.ranges == PRESETS[0] else [math.inf] * len(defaults)
        )
        for search, bar in zip(searches, bars, strict=True):
            settings[search.default.learners[0]][search.default.outer] = search.best(bar)
    return dict(settings), min(search.finished for search in searches)


def _search(optuna: Any, searches: list[_Search], fits: Fits, budget: Budget, start: float) -> None:
    """Each round runs one trial of every study, with all their folds side by side."""
    trials, end = budget.trials or _MOST_TRIALS, start + 60 * (budget.minutes or math.inf)
    done, usual = min(search.finished for search in searches), 0.0
    with progress_bar("Tuning", budget.trials and trials - done, fits.progress) as advance:
        for number in range(done, trials):
            if number and time.monotonic() + usual > end:
                return
            began, due = time.monotonic(), [one for one in searches if one.finished == number]
            errors = _errors([search.ask(optuna) for search in due], Fits(fits.executor))
            for search, error in zip(due, errors, strict=True):
                search.tell(optuna, error)
            usual += (time.monotonic() - began - usual) / (number - done + 1)
            advance()


def _errors(assemblies: list[Assembly], fits: Fits) -> list[float]:
    fits.run(job for assembly in assemblies for *_, job in assembly.inner_jobs())
    errors = (one.inner_predictions(fits)[:, 0] - one.split.y[one.rows] for one in assemblies)
    return [float(np.fmin(np.sqrt(np.mean(e**2)), math.inf)) for e in errors]  # NaN loses


@contextmanager
def _storage(optuna: Any, journal: str | PathLike[str] | None) -> Iterator[Any]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        if journal is None:
            yield optuna.storages.InMemoryStorage()
            return
        path, backends = Path(journal).expanduser(), optuna.storages.journal
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = backends.JournalFileOpenLock(str(path))  # the default needs symbolic links
            storage = backends.JournalStorage(backends.JournalFileBackend(str(path), lock))
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise OutputError(
                f"{path} cannot serve as the journal of trials ({error}). Choose another file."
            ) from error
        yield storage
    finally:
        optuna.logging.set_verbosity(verbosity)
