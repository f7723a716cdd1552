"""Trees on bits: one 512-bit operation applies a split to 512 rows.

Number a tree's leaves from the left, and let G[k] be the rows whose leaf is at least k. A split
over the leaves lo to hi, whose right side starts at k, gives G[k] = G[hi] | (G[lo] & goes_right).
Bit b of the leaf's Gray code is then the XOR of those G[k] whose k ends in b zeros. A binary search
among a feature's thresholds is such a tree too, and its G are the `goes_right` of all its splits.
"""

from typing import Any

import numpy as np

from geosm.core.compiling import inlined, kernel
from geosm.models.trees.vectors import (
    PERMUTES,
    above,
    as_floats,
    doubled,
    gather,
    load,
    permute,
    splat,
    store,
    where,
)

ROWS, WORDS = 512, 8
PIECE = 255  # the boundaries between leaves that one byte can count
_BATCH = 16  # pieces that are summed in float32, and whose tables stay in cache
_PLANES = 8 * WORDS


@kernel
def run(
    x: np.ndarray,
    rows: int,
    searches: np.ndarray,
    heaps: np.ndarray,
    splits: np.ndarray,
    pieces: np.ndarray,
    tables: np.ndarray,
    bits: int,
    sizes: tuple[int, int],
    total: np.ndarray,
) -> None:
    """Add the trees' sum for the first `rows` of (features, rows) `x` to `total`."""
    conditions, ranks = _aligned(sizes[0]), _aligned(sizes[1])
    planes, codes = _aligned(_BATCH * _PLANES), np.empty(_BATCH * 64, np.uint8)
    values, nodes = _aligned(ROWS).view(x.dtype), _aligned(ROWS // 2).view(np.int32)
    sums, halves = _aligned(ROWS).view(np.float64), planes.view(np.uint16)
    ranks[:WORDS] = ~np.uint64(0)
    for top in range(0, rows, ROWS):
        count = min(ROWS, rows - top)
        for feature, missing_left, levels, heap, slot in searches:
            column = x[feature, top : top + count]
            for row in range(count):
                value = column[row]
                values[row] = -np.inf if missing_left and value != value else value
            _search(values, heaps, heap, levels, nodes, halves)
            _spread(planes, levels, conditions, slot)
        sums[:] = 0
        for first in range(0, len(pieces), _BATCH):
            batch = min(_BATCH, len(pieces) - first)
            for piece in range(batch):
                _find_leaves(conditions, splits, pieces, first + piece, ranks, planes, piece)
            if PERMUTES:
                _add_by_bytes(planes, batch, bits, tables, first, sums)
            else:
                _add_by_rows(planes, batch, bits, tables.view(np.float32), first, codes, sums)
        for row in range(count):
            # `as_floats` swaps two pairs of bits in a row's number.
            at = (row & ~60) | (row >> 2 & 12) | (row << 2 & 48) if PERMUTES else row
            total[top + row] += sums[at]


@inlined
def _aligned(words: int) -> np.ndarray:
    memory = np.zeros(words + WORDS, np.uint64)
    start = (64 - memory.ctypes.data % 64) // 8 % WORDS
    return memory[start : start + words]


@inlined
def _search(
    values: np.ndarray,
    heaps: np.ndarray,
    heap: int,
    levels: int,
    nodes: np.ndarray,
    out: np.ndarray,
) -> None:
    """The turn that each row takes at each level, among thresholds in the order of a heap."""
    one = splat(np.int32(1))
    nodes[:] = 1
    for level in range(levels):
        width = 1 << level
        start = width // 32 * 32
        for part in range(ROWS // 16):
            node = load(nodes, 16 * part)
            if PERMUTES and heaps.itemsize == 4 and level < 9:
                threshold = permute(heaps, heap + start, node)
                for at in range(start + 32, start + width, 32):
                    later = above(node, splat(np.int32(at - 1)))
                    threshold = where(later, permute(heaps, heap + at, node), threshold)
            else:
                threshold = gather(heaps, heap, node)
            out[level * (ROWS // 16) + part] = right = above(load(values, 16 * part), threshold)
            store(nodes, 16 * part, where(right, node + node + one, node + node))


@inlined
def _spread(turns: np.ndarray, levels: int, conditions: np.ndarray, slot: int) -> None:
    """Slot k after `slot` gets the rows that lie above k thresholds. The last slot stays 0."""
    store(conditions, slot, splat(~np.uint64(0)))
    for level in range(levels):
        right, step = load(turns, level * WORDS), WORDS << (levels - 1 - level)
        low = load(conditions, slot)
        for number in range(1 << level):
            at = slot + (2 * number + 1) * step
            high = load(conditions, at + step)
            store(conditions, at, high | (low & right))
            low = high


@inlined
def _find_leaves(
    conditions: np.ndarray,
    splits: np.ndarray,
    pieces: np.ndarray,
    piece: int,
    ranks: np.ndarray,
    planes: np.ndarray,
    place: int,
) -> None:
    """The eight bits of each row's code in one piece."""
    start, stop, first, count = (
        pieces[piece, 0],
        pieces[piece, 1],
        pieces[piece, 2],
        pieces[piece, 3],
    )
    none, out = splat(np.uint64(0)), place * _PLANES
    if count == 0:  # symmetric: each level has one condition, which is the bit itself
        for bit in range(8):
            plane = load(conditions, splits[start + bit, 3]) if start + bit < stop else none
            store(planes, out + bit * WORDS, plane)
        return
    if stop > start:
        for spare in range(8):
            store(ranks, splits[start, 2] + spare * WORDS, none)
    for split in range(np.uint64(start), np.uint64(stop)):
        low, high = load(ranks, splits[split, 1]), load(ranks, splits[split, 2])
        store(ranks, splits[split, 0], high | (low & load(conditions, splits[split, 3])))
    b0 = b1 = b2 = b3 = b4 = b5 = b6 = b7 = none
    for eighth in range(1, count // 8 + 2):
        at = first + (eighth - 1) * 8 * WORDS
        odd = load(ranks, at + WORDS) ^ load(ranks, at + 3 * WORDS) ^ load(ranks, at + 5 * WORDS)
        b0 = b0 ^ odd ^ load(ranks, at + 7 * WORDS)
        b1 = b1 ^ load(ranks, at + 2 * WORDS) ^ load(ranks, at + 6 * WORDS)
        b2 = b2 ^ load(ranks, at + 4 * WORDS)
        last = load(ranks, at + 8 * WORDS)
        if eighth & 1:
            b3 = b3 ^ last
        elif eighth & 2:
            b4 = b4 ^ last
        elif eighth & 4:
            b5 = b5 ^ last
        elif eighth & 8:
            b6 = b6 ^ last
        elif eighth & 16:
            b7 = b7 ^ last
    for bit, plane in enumerate((b0, b1, b2, b3, b4, b5, b6, b7)):
        store(planes, out + bit * WORDS, plane)


@inlined
def _codes(planes: np.ndarray, at: int, bits: int) -> Any:
    """A byte for each of 64 rows."""
    codes = splat(np.uint8(0))
    for bit in range(8):
        if bit < 5 or bit < bits:
            codes = where(
                planes[np.uint64(at + bit * WORDS)], codes | splat(np.uint8(1 << bit)), codes
            )
    return codes


@inlined
def _add_by_bytes(
    planes: np.ndarray, batch: int, bits: int, tables: np.ndarray, first: int, sums: np.ndarray
) -> None:
    """Each table holds its floats' first bytes, then their second bytes, and so on."""
    size = 1 << bits
    for word in range(WORDS):
        s0 = s1 = s2 = s3 = splat(np.float32(0))
        for piece in range(batch):
            at, table = piece * _PLANES + word, (first + piece) * 4 * size
            codes = _codes(planes, at, min(bits, 7))
            b0, b1 = permute(tables, table, codes), permute(tables, table + size, codes)
            b2, b3 = (
                permute(tables, table + 2 * size, codes),
                permute(tables, table + 3 * size, codes),
            )
            if bits == 8:
                upper = planes[np.uint64(at + 7 * WORDS)]
                b0 = where(upper, permute(tables, table + 128, codes), b0)
                b1 = where(upper, permute(tables, table + 384, codes), b1)
                b2 = where(upper, permute(tables, table + 640, codes), b2)
                b3 = where(upper, permute(tables, table + 896, codes), b3)
            f0, f1, f2, f3 = as_floats(b0, b1, b2, b3)
            s0, s1, s2, s3 = s0 + f0, s1 + f1, s2 + f2, s3 + f3
        for quarter, found in enumerate((s0, s1, s2, s3)):
            at = 64 * word + 16 * quarter
            store(sums, at, load(sums, at) + doubled(found))


@inlined
def _add_by_rows(
    planes: np.ndarray,
    batch: int,
    bits: int,
    tables: np.ndarray,
    first: int,
    codes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """In the same order as by bytes, so that every processor gives the same numbers."""
    for word in range(WORDS):
        for piece in range(batch):
            store(codes, 64 * piece, _codes(planes, piece * _PLANES + word, bits))
        for row in range(0, 64, 4):
            s0 = s1 = s2 = s3 = np.float32(0)
            for piece in range(batch):
                table, at = np.uint64((first + piece) << bits), np.uint64(64 * piece + row)
                s0 += tables[table + codes[at]]
                s1 += tables[table + codes[at + np.uint64(1)]]
                s2 += tables[table + codes[at + np.uint64(2)]]
                s3 += tables[table + codes[at + np.uint64(3)]]
            for lane, found in enumerate((s0, s1, s2, s3)):
                sums[64 * word + row + lane] += found
