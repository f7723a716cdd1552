"""What all benchmarks share: equal threads, fair turns, and Markdown tables."""

import argparse
import math
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

THREADS = 2
os.environ["NUMBA_NUM_THREADS"] = os.environ["DASK_NUM_WORKERS"] = str(THREADS)
ENVIRONMENT = dict(os.environ)  # before a cluster adds its allocator settings
# A child's peak memory starts from its parent's, so a small process stands in between.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def race(*contenders, repeats=3):
    """The best time of each, taking turns so that all meet the same machine."""
    best = [math.inf] * len(contenders)
    for _ in range(repeats):
        for index, contender in enumerate(contenders):
            os.sync()
            start = time.perf_counter()
            contender()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def row(*cells):
    print("|", " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells), "|")


def header(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def fresh(scratch):
    """A folder of its own for each run, so that none is timed deleting the last one's."""
    (scratch / "out").mkdir(exist_ok=True)
    return scratch / "out" / str(time.time_ns())


def measured(*arguments):
    """Seconds and peak GB of one Python process, with at most 1,024 open files."""
    start = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *arguments],
        stdout=subprocess.PIPE,
        check=True,
        env=ENVIRONMENT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
    )
    return time.perf_counter() - start, int(process.stdout) * 1024 / 1e9


def main(description, *tables):
    by_name = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("scratch", type=Path, help="a folder for the simulated inputs")
    parser.add_argument("tables", nargs="*")
    arguments = parser.parse_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    for name in arguments.tables or by_name:
        by_name[name](arguments.scratch)
