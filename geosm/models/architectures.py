"""The networks' arithmetic in PyTorch: one forward pass, for training and prediction.

The layers are functions of named tensors. `torch.nn` modules draw from the global random state,
and their convolutions and GRUs go through cuDNN, whose TF32 and determinism are global flags too.
"""

from __future__ import annotations

import ctypes
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.nn.functional import linear, mse_loss, pad, silu
from torch.optim.adam import adam

from geosm.core.errors import OptionError

Weights = dict[str, Tensor]

_BATCH_VALUES = {"cpu": 1 << 18, "cuda": 1 << 23}  # of one layer's output
_ROW_MULTIPLE = 64  # leftover rows take other kernels, which round differently
_WARM_UP = 0.1
_PLACED: WeakKeyDictionary[Any, dict[torch.device, Weights]] = WeakKeyDictionary()


def forward(kind: str, weights: Weights, x: Tensor, drop: Callable = lambda x: x) -> Tensor:
    """The standardised prediction for standardised rows."""

    def pair(name: str) -> tuple[Tensor, Tensor]:
        return weights[f"{name}_weight"], weights[f"{name}_bias"]

    if kind != "dnn":
        x = x[:, :, None]  # rows × features × channels
    layer = 0
    while f"layer{layer}_weight" in weights:
        if kind == "gru":
            x = _recur(x, *pair(f"layer{layer}"), *pair(f"layer{layer}_state"))
        else:
            x = silu(linear(_neighbours(x) if kind == "cnn" else x, *pair(f"layer{layer}")))
        x, layer = drop(x), layer + 1
    if kind != "dnn":
        x = silu(linear(x.flatten(1), *pair("dense")))
    return linear(x, *pair("output"))[:, 0]


def _neighbours(x: Tensor) -> Tensor:
    """Each feature's channels between its neighbours', so a product is a convolution of width 3."""
    padded = pad(x, (0, 0, 1, 1))
    return torch.cat([padded[:, :-2], x, padded[:, 2:]], 2)


def _recur(x: Tensor, weight: Tensor, bias: Tensor, recurrent: Tensor, offset: Tensor) -> Tensor:
    states = [x.new_zeros(len(x), recurrent.shape[1])]
    for step in x.unbind(1):
        states.append(torch.gru_cell(step, states[-1], weight, recurrent, bias, offset))
    return torch.stack(states[1:], 1)


def predict(network: Any, x: np.ndarray, device: str | None) -> np.ndarray:
    """A `Network`'s prediction. One that trained on a GPU still predicts where there is none."""
    place = _device(device if torch.cuda.is_available() else None)
    # Products in float64 never use TF32, whatever the process's flags say.
    dtype = torch.float32 if place.type == "cpu" else torch.float64
    result = np.empty(len(x))
    with _isolated(place), torch.no_grad():
        placed = _PLACED.setdefault(network, {})
        if place not in placed:
            placed[place] = {
                name: torch.from_numpy(array.copy()).to(place, dtype)
                for name, array in network.weights.items()
            }
        size = _batch_rows(placed[place], place)
        for start in range(0, len(x), size):
            part = x[start : start + size].clip(network.x_low, network.x_high)
            rows = torch.from_numpy(np.ascontiguousarray((part - network.x_mean) / network.x_scale))
            rows = pad(rows.to(place, dtype), (0, 0, 0, -len(part) % _ROW_MULTIPLE))
            values = forward(network.kind, placed[place], rows)
            result[start : start + size] = values[: len(part)].cpu().numpy()
    result *= network.y_scale
    result += network.y_mean
    return result


def train(
    settings: Any, shapes: dict, x: np.ndarray, y: np.ndarray, held_out: np.ndarray, seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The weights of the best epoch, and each epoch's loss on the rows held out (or on all)."""
    place = _device(settings.device)
    with _isolated(place), torch.inference_mode(False), torch.enable_grad():
        random = torch.Generator(place).manual_seed(seed)
        scored = held_out if held_out.any() else ~held_out
        x_fit, y_fit, x_held, y_held = (
            torch.tensor(part, dtype=torch.float32, device=place)
            for part in (x[~held_out], y[~held_out], x[scored], y[scored])
        )
        weights = {name: _initial(name, shape, x_fit, random) for name, shape in shapes.items()}
        step = _optimiser(list(weights.values()), settings.regularization)
        batches = math.ceil(len(x_fit) / settings.batch_size)
        held_batches = x_held.split(_batch_rows(weights, place))

        def drop(values: Tensor) -> Tensor:
            if not settings.dropout:
                return values
            # A channel is dropped along the whole row, as its neighbouring values are alike.
            mask = values.new_empty(len(values), *[1] * (values.ndim - 2), values.shape[-1])
            mask.uniform_(generator=random).ge_(settings.dropout).div_(1 - settings.dropout)
            return values * mask

        losses, least, best, best_epoch = [], math.inf, {}, 0
        for epoch in range(settings.max_epochs):
            order = torch.randperm(len(x_fit), generator=random, device=place)
            for batch, rows in enumerate(order.tensor_split(batches)):
                loss = mse_loss(forward(settings.kind, weights, x_fit[rows], drop), y_fit[rows])
                progress = (epoch + (batch + 0.5) / batches) / settings.max_epochs
                step(loss, settings.learning_rate * _schedule(progress))
            with torch.no_grad():
                fitted = torch.cat([forward(settings.kind, weights, x) for x in held_batches])
                losses.append(mse_loss(fitted, y_held).item())
                if losses[-1] < least:
                    least, best_epoch = losses[-1], epoch
                    best = {name: weight.clone() for name, weight in weights.items()}
            if epoch - best_epoch >= settings.patience or not math.isfinite(losses[-1]):
                break
    if not best:
        raise OptionError(f"Training diverged at learning_rate {settings.learning_rate}. Lower it.")
    return {name: weight.cpu().numpy().copy() for name, weight in best.items()}, np.array(losses)


def _initial(name: str, shape: tuple[int, ...], like: Tensor, random: torch.Generator) -> Tensor:
    bound = shape[-1] ** -0.5
    return like.new_empty(shape).uniform_(-bound, bound, generator=random).requires_grad_()


def _schedule(progress: float) -> float:
    """The share of the learning rate: a linear rise, then half a cosine down to zero."""
    return min(progress / _WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2


def _optimiser(weights: list[Tensor], penalty: float) -> Callable[[Tensor, float], None]:
    """Fused Adam as a function; the class would import PyTorch's compiler, which takes seconds."""
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    counts = [weight.new_zeros(()) for weight in weights]

    def step(loss: Tensor, rate: float) -> None:
        # The fused kernel pairs values by their place in memory.
        slopes = [slope.contiguous() for slope in torch.autograd.grad(loss, weights)]
        with torch.no_grad():
            adam(
                weights, slopes, means, squares, [], counts, fused=True, lr=rate, beta1=0.9,
                beta2=0.99, eps=1e-8, weight_decay=2 * penalty, amsgrad=False, maximize=False,
            )  # fmt: skip

    return step


def _batch_rows(weights: Weights, place: torch.device) -> int:
    widest = max(max(weight.shape) for weight in weights.values())
    return max(1, _BATCH_VALUES[place.type] // widest // _ROW_MULTIPLE) * _ROW_MULTIPLE


def _device(name: str | None) -> torch.device:
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    known = ["cpu", *["cuda"][:gpus], *(f"cuda:{number}" for number in range(gpus))]
    if name is not None and str(name) not in known:
        raise OptionError(f"device must be None or one of {known} here, and was {name!r}.")
    return torch.device(name or ("cuda" if gpus else "cpu"))


@contextmanager
def _isolated(place: torch.device) -> Iterator[None]:
    """One CPU thread and plain float32, by settings that touch the calling thread alone.

    `torch.set_num_threads` will not do, as every thread that starts later inherits it.
    """
    torch.get_num_threads()  # a thread's first call resets its limits, so it must come first
    openmp, set_mkl_threads = _thread_controls()
    with ExitStack() as stack:
        stack.enter_context(openmp.limit(limits=1))
        stack.callback(set_mkl_threads, set_mkl_threads(1))
        stack.enter_context(torch.autocast(place.type, enabled=False))
        # Unused weights decay to denormal numbers, which many processors handle slowly.
        stack.callback(torch.set_flush_denormal, sys.float_info.min / 2 == 0)
        torch.set_flush_denormal(True)
        yield


@cache
def _thread_controls() -> tuple[ThreadpoolController, Callable[[int], int]]:
    """MKL is linked into PyTorch, where threadpoolctl does not see it; some builds have none."""
    library = ctypes.CDLL(torch._C.__file__)
    set_mkl_threads = getattr(library, "MKL_Set_Num_Threads_Local", lambda threads: 0)
    return ThreadpoolController().select(user_api="openmp"), set_mkl_threads
