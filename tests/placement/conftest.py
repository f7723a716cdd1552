import numpy as np
import pytest

import geosm


@pytest.fixture(scope="package")
def simulated():
    return geosm.simulate.catchment((48, 54), 60)


@pytest.fixture(scope="package")
def dem(simulated):
    heights = (("y", "x"), simulated.land.elevation, {"units": "m"})
    return simulated.truth.drop_dims("time").assign(elevation=heights)


@pytest.fixture(scope="package")
def moisture(simulated):
    """The simulated truth, with a little noise."""
    truth = simulated.truth["saturation"]
    return truth.copy(data=truth + np.random.default_rng(0).normal(0, 1, truth.shape).astype("f4"))
