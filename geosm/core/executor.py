"""The one executor: runs a graph on threads or a cluster, with few results in flight.

Results are handed over on the machine that asked, so workers need not share its disk.
"""

from __future__ import annotations

import sys
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import dask.config
import dask.threaded
import psutil
from dask.core import get_dependencies
from dask.system import CPU_COUNT
from dask.task_spec import Task
from threadpoolctl import threadpool_limits

from geosm.core.background import stop_on
from geosm.core.errors import ClusterError, OptionError, warn

Receiver = Callable[[Any, Any], None]

_BYTES_PER_THREAD = 600 << 20  # a window of the largest size, with room to work on it
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Executor:
    """`scheduler` is an address, cluster or Client. Without one: the active Client, or threads."""

    workers: int | None = None
    scheduler: Any = None

    def __post_init__(self) -> None:
        if self.workers is not None and not 1 <= self.workers <= 1024:
            raise OptionError(f"workers must be 1 to 1,024, and was {self.workers}.")

    @property
    def threads(self) -> int:
        if dask.config.get("scheduler", None) in ("sync", "synchronous", "single-threaded"):
            return self.workers or 1
        affordable = max(1, psutil.virtual_memory().available // _BYTES_PER_THREAD)
        return self.workers or dask.config.get("num_workers", None) or min(CPU_COUNT, affordable)

    def run(self, graph: Mapping[Any, Any], tasks: Sequence[Task], receive: Receiver) -> None:
        """Compute `tasks`, which refer to `graph`, and call `receive(key, result)` for each."""
        if not tasks:
            return
        graph = {**graph, **{task.key: task for task in tasks}}
        # Data that lie on a cluster can only be computed there.
        with self._client(any(hasattr(node, "client") for node in graph.values())) as client:
            if client is not None:
                with _cluster_failures():
                    _run_on_cluster(client, graph, [task.key for task in tasks], receive)
                return
        # Dask starts with the greatest key, and the tasks should start in their own order.
        sinks = [
            Task(f"receive-{len(tasks) - number:09d}", partial(receive, task.key), task.ref())
            for number, task in enumerate(tasks)
        ]
        with self._pool() as pool, threadpool_limits(1):
            graph |= {sink.key: sink for sink in sinks}
            dask.threaded.get(graph, [sink.key for sink in sinks], pool=pool)

    def run_here(self, jobs: Iterable[Callable[[], object]]) -> None:
        """Run jobs that need this machine's disk."""
        with self._pool() as pool:
            for future in [pool.submit(job) for job in jobs]:
                future.result()

    @contextmanager
    def _pool(self) -> Iterator[ThreadPoolExecutor]:
        stop = threading.Event()
        pool = ThreadPoolExecutor(self.threads, initializer=stop_on, initargs=(stop,))
        try:
            yield pool
        finally:  # no thread may still be writing when the caller cleans up
            stop.set()
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def _client(self, persisted: bool) -> Iterator[Any]:
        if self.scheduler is None or hasattr(self.scheduler, "nthreads"):
            yield self.scheduler or (None if self.workers and not persisted else _active_client())
            return
        from distributed import Client

        try:
            client = Client(self.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"No Dask scheduler answers at {self.scheduler} ({error}). "
                "Start one with 'dask scheduler', or leave the address out to use threads."
            ) from error
        with client:
            if not client.nthreads():
                warn(f"The scheduler at {self.scheduler} has no workers yet; waiting for one.")
            yield client


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


@contextmanager
def _cluster_failures() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise ClusterError(
            f"Workers died again and again on one window ({error}). Give each thread 1 GB."
        ) from error
    except (CancelledError, ClosedClientError, CommClosedError) as error:
        raise ClusterError(
            "The Dask scheduler was lost or cancelled the work. Run again to take it up."
        ) from error


def _run_on_cluster(client: Any, graph: dict, keys: list[Hashable], receive: Receiver) -> None:
    """Submit each result's own part of the graph; what several need is sent and computed once."""
    from distributed import as_completed

    needs = cache(partial(get_dependencies, graph))

    def walk(key: Hashable, stop: Mapping) -> set:
        found, unvisited = {key}, [key]
        while unvisited:
            node = unvisited.pop()
            if node not in stop:
                unvisited += needs(node) - found
                found |= needs(node)
        return found

    shared = _shared_nodes(keys, needs)
    borders = {key: [node for node in walk(key, shared) if node in shared] for key in keys}
    users = Counter(node for border in borders.values() for node in border)
    held: dict[Hashable, Any] = {}
    running, waiting = as_completed(loop=client.loop), list(reversed(keys))
    while waiting or not running.is_empty():
        room = 2 + sum(client.nthreads().values()) * 3 // 2
        while waiting and running.count() < room:
            key = waiting.pop()
            part = {node: held.get(node, graph[node]) for node in walk(key, held)}
            new = [node for node in borders[key] if node not in held]
            future, *kept = client.get(part, [key, *new], sync=False)
            held |= dict(zip(new, kept, strict=True))
            running.add(future)
        future = next(running)
        receive(future.key, future.result())
        future.release()
        for node in borders[future.key]:
            users[node] -= 1
            if not users[node]:
                held.pop(node).release()


def _shared_nodes(keys: list[Hashable], needs: Callable[[Hashable], set]) -> dict[Hashable, None]:
    """The first nodes, going upstream, at which the paths of two results meet."""
    owners: dict[Hashable, Hashable] = {}
    shared: dict[Hashable, None] = {}
    for key in keys:
        unvisited = [key]
        while unvisited:
            node = unvisited.pop()
            if node not in owners:
                owners[node] = key
                unvisited += needs(node)
            elif owners[node] != key:
                shared[node] = None
    return shared
