import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from geosm.models.mixture import MixtureFitter


def blobs(rows, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    centres, shapes = 2 * np.eye(3) - 0.6, 0.2 * rng.normal(size=(3, 3, 3))
    return centres[labels] + np.einsum(
        "nij,nj->ni", shapes[labels], rng.normal(size=(rows, 3))
    ), labels


def test_it_recovers_a_known_mixture_and_scores_it_as_scipy_does():
    x, labels = blobs(20_000)
    found = MixtureFitter(x, 0).fit(3)
    np.testing.assert_allclose(np.sort(found.weights), [0.2, 0.3, 0.5], atol=0.01)
    assert adjusted_rand_score(labels, found.labels(x)) > 0.99
    parts = [
        multivariate_normal(*pair).logpdf(x)
        for pair in zip(found.means, found.covariances, strict=True)
    ]
    assert found.log_likelihood == pytest.approx(
        logsumexp(np.add(np.transpose(parts), np.log(found.weights)), 1).mean(), abs=1e-3
    )
    assert found.bic(len(x)) == pytest.approx(
        GaussianMixture(3, random_state=0).fit(x).bic(x), rel=1e-3
    )


def test_cells_of_one_value_are_a_component_as_in_scikit_learn():
    x, _ = blobs(3000)
    x[:1000] = -1.5, 1.5, 1.5
    found = MixtureFitter(x, 0).fit(4)
    assert found.log_likelihood == pytest.approx(
        GaussianMixture(4, random_state=0).fit(x).score(x), abs=0.02
    )


def test_more_components_than_distinct_rows():
    found = MixtureFitter(np.eye(2).repeat(5, axis=0), 0).fit(6)
    assert np.isfinite(found.log_likelihood)
    assert len(set(found.labels(np.eye(2)))) == 2
