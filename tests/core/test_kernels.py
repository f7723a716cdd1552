import warnings

import numpy as np
import reference
from hypothesis import given
from hypothesis import strategies as st

from geosm.core.cells import CellMeans
from geosm.core.sorting import group_medians, percentiles

seeds, gaps = st.integers(0, 2**31), st.sampled_from([0, 0.2, 0.9, 1])


def gappy(shape, seed, gap):
    rng = np.random.default_rng(seed)
    values = rng.normal(-12, 3, shape).round(1).astype("f4")  # rounding makes ties
    values[rng.random(shape) < gap] = np.nan
    return values


@given(st.integers(1, 300), st.integers(1, 300), seeds, gaps, st.floats(0, 100))
def test_percentiles_match_numpy(dates, cells, seed, gap, percentile):
    series = gappy((dates, cells), seed, gap)
    found, counts = percentiles(series, 10, percentile)
    with warnings.catch_warnings(action="ignore"):
        expected = np.nanpercentile(series, [10, percentile], axis=0)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    np.testing.assert_array_equal(counts, np.isfinite(series).sum(axis=0))


@given(st.lists(st.integers(1, 31), min_size=1, max_size=8), st.integers(1, 300), seeds, gaps)
def test_group_medians_match_numpy(sizes, cells, seed, gap):
    edges = np.cumsum([0, *sizes])
    series = gappy((edges[-1], cells), seed, gap)
    with warnings.catch_warnings(action="ignore"):
        expected = [np.nanmedian(group, axis=0) for group in np.split(series, edges[1:-1])]
    np.testing.assert_allclose(group_medians(series, edges), expected, atol=1e-5)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 9), seeds, gaps, st.data())
def test_cell_means_do_not_depend_on_where_pieces_end(height, width, factor, seed, gap, data):
    pixels = gappy((height, width), seed, gap)
    expected = reference.coarsen(pixels[None], factor)[0]
    row, column = data.draw(st.integers(0, height)), data.draw(st.integers(0, width))
    cells = CellMeans(expected.shape, factor)
    for top, bottom in ((0, row), (row, height)):
        for left, right in ((0, column), (column, width)):
            if top < bottom and left < right:
                cells.add(pixels[top:bottom, left:right], top, left)
    np.testing.assert_allclose(cells.finish(), expected, atol=1e-4)
