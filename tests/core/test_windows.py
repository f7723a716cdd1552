import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from geosm.core.windows import MOST_BYTES, Tiling, plan_windows

sides, tiles = st.integers(1, 6000), st.sampled_from([1, 16, 256, 512, 6000])


@given(sides, sides, tiles, tiles, st.integers(-600, 600), st.integers(1, 9), st.integers(1, 1100))
def test_windows_cover_the_grid_within_the_memory_limit(
    height, width, tall, wide, start, factor, dates
):
    windows = plan_windows((height, width), Tiling(tall, wide, start, start), 6 * dates, factor)
    rows, columns = windows.chunks
    assert (sum(rows), sum(columns)) == (height, width)
    assert min(*rows, *columns) > 0
    assert max(rows) * max(columns) * 6 * dates <= MOST_BYTES * 1.1


@given(st.integers(-600, 0), st.sampled_from([1, 3, 9]))
def test_windows_end_where_tiles_do(start, factor):
    windows = plan_windows((3000, 3000), Tiling(256, 256, start, start), 4 * 178, factor)
    inner = np.array([*windows.row_edges[1:-1], *windows.column_edges[1:-1]])
    assert inner.size
    assert not ((inner * factor - start) % 256).any()


def test_striped_files_are_read_at_full_width():
    assert plan_windows((3200, 3200), Tiling(1, 3200), 6 * 178).column_edges == (0, 3200)
