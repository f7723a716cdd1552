"""Progress bars, shown only to someone who is watching."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def announce(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress_bar(label: str, total: int | None, shown: bool | None) -> Iterator[Callable[[], None]]:
    """Yields a function that counts one step. With `shown=None` a terminal gets the bar."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), *Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as progress:
        task = progress.add_task(label, total=total)
        yield lambda: progress.advance(task)
