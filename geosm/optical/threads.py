"""Running the parts of an array in memory."""

from collections.abc import Callable, Sequence

from geosm.core.executor import Executor


def run_jobs(jobs: Sequence[Callable[[], None]], workers: int | None) -> None:
    """On `workers` threads, or all for None. Inside a Dask task, one means the task's own."""
    executor = Executor(workers)
    if len(jobs) > 1 and executor.threads > 1:
        executor.run_here(jobs)
    else:
        for job in jobs:
            job()
