"""Downloads that run ahead of the reading, on one bounded pool for the whole process."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager

DOWNLOADS_AT_ONCE = 16

_POOL = ThreadPoolExecutor(DOWNLOADS_AT_ONCE, "geosm-download")  # threads start on first use
_THREAD = threading.local()


def stop_on(event: threading.Event) -> None:
    """Once `event` is set, this thread waits for no more downloads: a window's can take hours."""
    _THREAD.stop = event


@contextmanager
def in_background(groups: Sequence[Sequence[Callable[[], None]]]) -> Iterator[Iterator[None]]:
    """Starts all jobs, and yields an iterator that waits for each group in turn."""
    futures = [[_POOL.submit(job) for job in group] for group in groups]
    try:
        yield map(_wait_for, futures)
    finally:
        for group in futures:
            for future in group:
                future.cancel()


def _wait_for(futures: list[Future]) -> None:
    for future in futures:
        if hasattr(_THREAD, "stop") and _THREAD.stop.is_set():
            raise CancelledError
        future.result()
