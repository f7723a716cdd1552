"""geosm beside its peers, with equal threads. Prints the tables of docs/performance.md.

python benchmarks/change_detection.py SCRATCH [memory] [files] [layouts] [scale] [interfaces]
"""

import shutil

from timing import THREADS, fresh, header, main, measured, race, row  # sets the threads, so first

# isort: split
import inputs
import numpy as np
import peers

import geosm

DATES, SIZE = 178, 1024
RUNS = [(grid, composite) for composite in ("monthly", None) for grid in (90, "native")]


def label(grid, composite):
    return f"{'90 m' if grid == 90 else grid}, {composite or 'every pass'}"


def retriever(source, scratch, grid, composite, **options):
    def run():
        return geosm.retrieve(
            source, fresh(scratch), resolution=grid, composite=composite, **options
        )

    return run


def memory(scratch):
    header("In memory, native grid", "geosm (s)", "xarray (s)", "Times faster")
    full = geosm.simulate.catchment(SIZE, DATES, seed=1).s1
    bare = full[["vv"]].assign_coords(track=("time", np.ones(DATES, int)))
    for name, s1 in (("VV, one track", bare), ("VV, VH, angle, two tracks", full)):
        for composite in ("monthly", None):
            ours, theirs = race(
                lambda s1=s1, c=composite: geosm.change_detection(s1, c, "native"),
                lambda s1=s1, c=composite: peers.xarray_change_detection(s1, bool(c)),
            )
            row(f"{name}; {composite or 'every pass'}", ours, theirs, f"{theirs / ours:.1f}")


def files(scratch):
    header("Files to COGs", "geosm (s)", "GDAL alone (s)", "Ratio", "rioxarray (s)", "Times faster")
    for bands in (("vv", "vh", "angle"), ("vv",)):
        source = inputs.scenes(scratch, SIZE, DATES, bands=bands)
        for grid, composite in RUNS:
            run = retriever(source, scratch, grid, composite)
            outputs = peers.load_outputs(run().folder)
            factor = 3 if grid == 90 else 1
            ours, bare, *script = race(
                run,
                lambda s=source, o=outputs: peers.gdal_alone(s, o, fresh(scratch), THREADS),
                *[lambda s=source, f=factor: peers.rioxarray_script(s, fresh(scratch), f, THREADS)]
                * bool(composite),
            )
            versus = (script[0], f"{script[0] / ours:.1f}") if script else ("", "")
            row(f"{len(bands)} band(s); {label(grid, composite)}", ours, bare, ours / bare, *versus)
            shutil.rmtree(scratch / "out")


def layouts(scratch):
    header("Layout", "Tiled (s)", "Striped (s)", "Ratio", "Many-band (s)", "Ratio")
    for bands in (("vv", "vh", "angle"), ("vv",)):
        sources = [inputs.scenes(scratch, SIZE, DATES, kind, bands) for kind in inputs.LAYOUTS]
        for grid, composite in RUNS[:2]:
            tiled, striped, stack = race(*(retriever(s, scratch, grid, composite) for s in sources))
            name = f"{len(bands)} band(s); {label(grid, composite)}"
            row(name, tiled, striped, striped / tiled, stack, stack / tiled)
            shutil.rmtree(scratch / "out")


def command(source, scratch, *options):
    return measured("-m", "geosm", "retrieve", source, "-o", fresh(scratch), *options)


def scale(scratch):
    header("Command line, every pass", "Seconds", "Nanoseconds per pixel and date", "Peak GB")
    for dates, size in ((DATES, SIZE), (DATES, 3200), (1100, SIZE)):
        source = inputs.scenes(scratch, size, dates)
        for grid in ("90", "native"):
            seconds, peak = command(source, scratch, "--resolution", grid)
            name = f"{dates:,} × {size} × {size}, {'90 m' if grid == '90' else grid}"
            row(name, seconds, f"{seconds / dates / size**2 * 1e9:.0f}", peak)
            shutil.rmtree(scratch / "out")


def interfaces(scratch):
    from distributed import Client

    header("90 m, every pass", "Python (s)", "Command line (s)", "Two worker processes (s)")
    with Client(
        n_workers=THREADS, threads_per_worker=1, set_as_default=False, dashboard_address=None
    ) as client:
        for dates, size in ((40, 150), (DATES, SIZE), (61, 2300)):
            source = inputs.scenes(scratch, size, dates)
            times = race(
                retriever(source, scratch, 90, None),
                lambda source=source: command(source, scratch),
                retriever(source, scratch, 90, None, scheduler=client),
            )
            row(f"{dates} × {size} × {size}", *times)
            shutil.rmtree(scratch / "out")


if __name__ == "__main__":
    # A child's peak memory starts from its parent's, so that table comes while this one is small.
    main(__doc__, scale, memory, files, layouts, interfaces)
