import dataclasses
import json
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator

from geosm import InputError, MissingExtraError, OptionError
from geosm.models import architectures
from geosm.models.networks import Network, NetworkRegressor

KINDS = ["dnn", "cnn", "gru"]
kinds = pytest.mark.parametrize("kind", KINDS)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")


def simulated(rows, seed=0):
    """A known nonlinear function, in units far from standard."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1.5, 1.5, (rows, 4))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 3] + np.abs(x[:, 2]) + random.normal(0, 0.05, rows)
    return x * [1e3, 1, 1e-3, 5] + [4e4, 0, 1, -15], 0.25 + 0.05 * y


def small(kind="dnn", **options):
    sizes = {"layers": 2, "units": 16, "dense_units": 8, "max_epochs": 5, "device": "cpu"}
    return NetworkRegressor(kind, **sizes | options)


@cache
def fitted(kind):
    return small(kind).fit(*simulated(100))


def same_weights(first, second):
    first, second = first.network_.weights, second.network_.weights
    return all(np.array_equal(first[name], second[name]) for name in first)


@kinds
def test_defaults_learn_a_nonlinear_function_from_200_rows(kind):
    train, test = simulated(200), simulated(1000, seed=1)
    assert Ridge().fit(*train).score(*test) < 0.4
    assert NetworkRegressor(kind).fit(*train).score(*test) > 0.85


@kinds
def test_stored_weights_mean_what_torchs_own_layers_compute(kind):
    network, (x, _) = fitted(kind).network_, simulated(30, seed=1)
    x = x.clip(network.x_low, network.x_high)
    stored = {name: torch.tensor(array).double() for name, array in network.weights.items()}
    values, ops = torch.tensor((x - network.x_mean) / network.x_scale), torch.nn.functional

    def pair(name):
        return stored[f"{name}_weight"], stored[f"{name}_bias"]

    if kind == "gru":
        gru = torch.nn.GRU(1, 16, 2, batch_first=True).double()
        names = ["layer0", "layer0_state", "layer1", "layer1_state"]
        for name, suffix in zip(names, ["ih_l0", "hh_l0", "ih_l1", "hh_l1"], strict=True):
            getattr(gru, f"weight_{suffix}").data, getattr(gru, f"bias_{suffix}").data = pair(name)
        values = gru(values[:, :, None])[0].detach()
    elif kind == "cnn":
        values = values[:, None]
        for weight, bias in map(pair, ["layer0", "layer1"]):
            values = ops.silu(ops.conv1d(values, weight.view(16, 3, -1).mT, bias, padding=1))
        values = values.mT
    for name in ["layer0", "layer1"] if kind == "dnn" else ["dense"]:
        values = ops.silu(ops.linear(values.flatten(1), *pair(name)))
    expected = ops.linear(values, *pair("output"))[:, 0].numpy() * network.y_scale + network.y_mean
    np.testing.assert_allclose(network.predict(x), expected, atol=1e-7)


@kinds
def test_is_a_scikit_learn_estimator(kind):
    check_estimator(
        small(kind, layers=1, max_epochs=20, learning_rate=0.03, batch_size=64), on_skip=None
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_the_seed_alone_decides_the_weights(device):
    def fit(kind, seed=1):
        return small(kind, units=64, device=device, random_state=seed).fit(*simulated(700))

    def disturbed(kind):
        torch.rand(3, device=device)
        with torch.inference_mode(), torch.autocast(device):
            return fit(kind)

    alone = [fit(kind) for kind in KINDS]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(same_weights, alone * 2, pool.map(disturbed, KINDS * 2)))
    assert not same_weights(alone[0], fit("dnn", seed=2))


def test_the_users_state_is_left_alone():
    def state():
        with ThreadPoolExecutor(1) as pool:
            later = pool.submit(torch.get_num_threads).result()
        numpy_state = pickle.dumps(np.random.get_state())  # noqa: NPY002
        threads = later, torch.__config__.parallel_info()
        return threads, torch.get_rng_state().tolist(), numpy_state, sys.float_info.min / 2

    before = state()
    small("gru", random_state=None).fit(*simulated(50)).predict(simulated(5)[0])
    assert state() == before


def test_one_thread_under_the_executor_even_if_the_user_asked_torch_for_more():
    script = """
import torch
from dask.task_spec import Task
from geosm.core.executor import Executor
from geosm.models import architectures, networks
forward = architectures.forward
def watched(*arguments):
    print(torch.__config__.parallel_info())
    return forward(*arguments)
def job():
    networks.NetworkRegressor(max_epochs=1).fit([[0], [1]], [0, 1]).predict([[2]])
architectures.forward = watched
torch.set_num_threads(3)
Executor(workers=2).run({}, [Task("fit", job)], print)
"""
    pytest.importorskip("dask")
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert set(re.findall(r"get_(?:num|max)_threads\(\) : (\d+)", printed)) == {"1"}


@given(st.lists(st.integers(10, 20), min_size=5, max_size=30), st.integers(0, 99))
def test_whole_groups_are_held_out(counts, seed):
    groups = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts)) * 7, counts))
    held = small(max_epochs=1, random_state=seed).fit(*simulated(len(groups)), groups).held_out_
    assert not set(groups[held]) & set(groups[~held])
    assert 0 < held.mean() <= 0.3


@pytest.mark.parametrize("counts", [[100], [25] * 4, [96, 1, 1, 1, 1]])
def test_rows_are_held_out_where_groups_will_not_do(counts):
    groups = np.repeat(np.arange(len(counts)), counts)
    assert small().fit(*simulated(100), groups).held_out_.sum() == 15


def test_held_out_targets_are_not_trained_on():
    x, y = simulated(100)
    first = small(max_epochs=1).fit(x, y)
    y[first.held_out_] = y[first.held_out_][::-1]
    np.testing.assert_allclose(small(max_epochs=1).fit(x, y).predict(x), first.predict(x), 1e-6)


def test_stops_early_and_keeps_the_best_epoch():
    x, y = simulated(100)[0], np.random.default_rng(1).normal(size=100)
    model = small(max_epochs=300, patience=7).fit(x, y)
    assert len(model.losses_) == model.losses_.argmin() + 8 < 300
    error = np.mean((model.predict(x) - y)[model.held_out_] ** 2) / y.var()
    assert error == pytest.approx(model.losses_.min(), rel=1e-5)


def test_regularization_shrinks_the_weights_and_dropout_changes_them():
    free, held = (small(regularization=r, max_epochs=50).fit(*simulated(100)) for r in (1e-5, 0.1))
    sizes = [np.linalg.norm(model.network_.weights["layer1_weight"]) for model in (free, held)]
    assert sizes[1] < 0.75 * sizes[0]
    assert not same_weights(fitted("dnn"), small(dropout=0.6).fit(*simulated(100)))


def test_large_tables_take_fewer_epochs():
    epochs = [NetworkRegressor()._settings(rows).max_epochs for rows in (200, 3000, 200_000)]
    assert epochs[0] >= 200 and epochs[2] <= epochs[1] / 5


@kinds
def test_a_row_is_predicted_alike_in_any_batch_and_thread(kind):
    network, (x, _) = fitted(kind).network_, simulated(20_000, seed=1)
    whole = network.predict(x)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(network.predict, np.split(x, [0, 1, 8, 73, 5000])))
    assert {part.dtype.name for part in parts} == {"float64"}
    np.testing.assert_allclose(np.concatenate(parts), whole, atol=1e-7)
    np.testing.assert_allclose(network.predict(np.asfortranarray(x)[::-1]), whole[::-1], atol=1e-7)


def test_features_beyond_the_training_range_count_as_its_edge():
    model, (x, _) = fitted("dnn"), simulated(100)
    edges = np.stack([x[~model.held_out_].min(0), x[~model.held_out_].max(0)])
    far = np.float32([[-1e30] * 4, [1e30] * 4])
    assert np.array_equal(model.predict(far), model.predict(edges))


@kinds
def test_a_network_is_rebuilt_from_plain_values_without_torch(kind):
    model, (x, _) = fitted(kind), simulated(5)
    expected = model.predict(x)
    fields = {
        name: value if isinstance(value, np.ndarray | dict) else json.loads(json.dumps(value))
        for name, value in dataclasses.asdict(model.network_).items()
    }
    assert np.array_equal(Network(**fields).predict(x), expected)
    assert b"torch" not in pickle.dumps(model)


@pytest.mark.parametrize(
    "damage",
    [
        {"kind": "lstm"},
        {"kind": ["gru"]},
        {"kind": "cnn"},
        {"layers": 1},
        {"layers": 10**12},
        {"layers": 2.0},
        {"units": 2048},
        {"dense_units": None},
        {"x_mean": np.zeros(3), "x_scale": np.ones(3)},
        {"x_mean": np.zeros(0), "x_scale": np.ones(0)},
        {"x_mean": np.zeros((2, 2))},
        {"x_mean": {"a": np.zeros(4)}},
        {"x_mean": np.array(list("abcd"))},
        {"x_scale": np.zeros(4)},
        {"x_scale": np.full(4, np.inf)},
        {"x_low": np.full(4, 1e9)},
        {"x_high": np.ones(5)},
        {"y_mean": float("nan")},
        {"y_mean": "0.2"},
        {"y_scale": -1.0},
        {"weights": {}},
        {"weights": np.zeros(3)},
    ],
)
def test_a_damaged_network_is_refused(damage):
    with pytest.raises(ValueError, match=r"must be|not finite"):
        dataclasses.replace(fitted("gru").network_, **damage)


@kinds
@pytest.mark.parametrize("damage", [lambda a: a * np.nan, np.float64, lambda a: a[1:], list])
def test_each_damaged_weight_is_named(kind, damage):
    network = fitted(kind).network_
    for name, array in network.weights.items():
        with pytest.raises(ValueError, match=name):
            dataclasses.replace(network, weights=network.weights | {name: damage(array)})


@pytest.mark.parametrize(
    "option",
    [
        {"kind": "lstm"},
        {"layers": 0},
        {"units": 10**6},
        {"dropout": 1},
        {"regularization": -1},
        {"learning_rate": float("nan")},
        {"batch_size": 0.5},
        {"patience": None},
        {"device": "cuda:99"},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(OptionError, match=next(iter(option))):
        small(**option).fit(*simulated(20))


def test_mismatched_input_is_refused():
    with pytest.raises(InputError, match="each of 20 rows"):
        small().fit(*simulated(20), groups=[1, 2])
    with pytest.raises(InputError, match="4 features"):
        fitted("dnn").network_.predict(np.zeros((3, 1)))


def test_without_torch_the_extra_is_named(monkeypatch):
    network = fitted("dnn").network_
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, architectures.__name__)
    with pytest.raises(MissingExtraError, match=r"geosm\[neural\]"):
        small().fit(*simulated(20))
    rebuilt = dataclasses.replace(network)
    with pytest.raises(MissingExtraError, match=r"geosm\[neural\]"):
        rebuilt.predict(np.zeros((1, 4)))


def test_importing_does_not_import_torch():
    script = "import sys, geosm.models.networks; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@needs_gpu
@kinds
def test_trains_on_the_gpu_and_predicts_the_same_without_it(kind, monkeypatch):
    allocations = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    model, (x, y) = NetworkRegressor(kind).fit(*simulated(1000)), simulated(5000, seed=1)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > allocations
    assert model.score(x, y) > 0.95
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    on_gpu = model.predict(x)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    moved = pickle.loads(pickle.dumps(model.set_params(device="cuda")))
    np.testing.assert_allclose(moved.predict(x), on_gpu, atol=1e-5 * y.std())
