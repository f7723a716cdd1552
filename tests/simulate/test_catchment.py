import numpy as np
import xarray as xr

import geosm


def test_a_seed_fixes_everything():
    first, again, other = (geosm.simulate.catchment(30, 8, seed=seed).s1 for seed in (1, 1, 2))
    xr.testing.assert_identical(first, again)
    assert not first["vv"].equals(other["vv"])


def test_the_files_hold_the_cube(tmp_path):
    simulated = geosm.simulate.catchment(30, 8)
    simulated.write(tmp_path)
    xr.testing.assert_allclose(geosm.open_sentinel1(tmp_path), simulated.s1)


def test_truth_follows_rain_and_terrain():
    simulated = geosm.simulate.catchment(120, 120)
    truth = simulated.truth["saturation"]
    rain = simulated.weather["rain"].ewm(halflife=4).mean()[simulated.times.floor("D")]
    assert np.corrcoef(truth.mean(["y", "x"]), rain)[0, 1] > 0.6
    land = ~simulated.land.lake
    assert np.corrcoef(truth.mean("time").values[land], simulated.land.elevation[land])[0, 1] < -0.5


def test_change_detection_recovers_the_truth_and_the_lake():
    simulated = geosm.simulate.catchment(150, 120, seed=3)
    result = geosm.change_detection(simulated.s1, weather=simulated.weather)
    truth = simulated.truth["saturation"].coarsen(y=3, x=3).reduce(np.mean)
    assert xr.corr(result["saturation"], truth) > 0.9
    lake = simulated.land.lake.reshape(50, 3, 50, 3).mean(axis=(1, 3))
    water = result["flags"].values & 1 > 0
    assert water[lake == 1].all() and not water[lake == 0].any()
