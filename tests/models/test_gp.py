import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from geosm.models.gp import GaussianProcess, Kernel, likeliest_length


@given(seed=st.integers(0, 999), noise=st.sampled_from([1e-8, 0.01, 1]), length=st.floats(0.3, 2))
def test_it_matches_scikit_learn_with_missing_readings(seed, noise, length):
    rng = np.random.default_rng(seed)
    points, values = rng.normal(size=(12, 4)), rng.normal(size=(3, 12))
    values[1, :4], wanted = np.nan, np.vstack([points, rng.normal(size=(6000, 4))])
    process = GaussianProcess(
        Kernel(np.array([2.0]), np.full((1, 4), length)), points, 2 * noise, values
    )
    mean, variance = process.predict(wanted)
    for date, readings in enumerate(values):
        known = ~np.isnan(readings)
        peer = GaussianProcessRegressor(2 * RBF(length), alpha=2 * noise, optimizer=None)
        expected, deviation = peer.fit(points[known], readings[known]).predict(
            wanted, return_std=True
        )
        np.testing.assert_allclose(mean[date], expected, atol=1e-4 * np.ptp(expected))
        np.testing.assert_allclose(np.sqrt(variance[date]), deviation, atol=1e-4 * np.ptp(expected))


def test_left_out_errors_are_those_of_refitting():
    rng = np.random.default_rng(0)
    points, values = rng.normal(size=(8, 3)), rng.normal(size=(1, 8))
    kernel = Kernel(np.array([1, 0.5]), np.array([[1, np.inf, np.inf], [np.inf, 2, np.inf]]), 3)
    errors, variances = GaussianProcess(kernel, points, 0.2, values).left_out()
    mean, variance = GaussianProcess(kernel, points[1:], 0.2, values[:, 1:]).predict(points[:1])
    assert errors[0, 0] == pytest.approx(mean.item() - values[0, 0], abs=1e-5)
    assert variances[0, 0] == pytest.approx(variance.item() + 0.2, abs=1e-5)


def test_the_length_is_the_likeliest():
    points = np.random.default_rng(0).normal(size=(20, 2))
    values = np.sin(2 * points).sum(axis=1)
    peer = GaussianProcessRegressor(RBF(0.5), normalize_y=True).fit(points, values)
    assert likeliest_length(points, values) == pytest.approx(peer.kernel_.length_scale, rel=0.04)
