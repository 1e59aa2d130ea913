"""The compiled loops of the scan: score maps of one image at a time, and what is picked from them.

`geometry` is a template's (rows, columns, overhang down, overhang across). A level's map has a score for
each window, in rows that are padded to whole blocks; an image's maps lie end to end in one buffer.
"""

import numpy as np

from veduta.kernels.jit import kernel
from veduta.kernels.scan.dot_products import BLOCK, add_block, copy_bytes

OVERLAP = 0.3
"""A window that overlaps a better one by more than this intersection over union is suppressed."""

NOTHING = np.iinfo(np.int32).min
"""The score of a place that no window fills."""


@kernel
def whole_blocks(windows: int) -> int:
    return (windows + BLOCK - 1) // BLOCK * BLOCK


@kernel
def lay_out(levels: np.ndarray, spans: np.ndarray, geometry: tuple) -> tuple[np.ndarray, int, int, int]:
    """Return, for each level, where its map begins and its windows down and across.

    Then come the most scores in an image, and the most cells and columns in a padded level.
    """
    height, width, over_y, over_x = geometry
    maps = np.zeros((len(levels), 3), np.int64)
    most_scores = most_cells = widest = 0
    for image in range(len(spans)):
        used = 0
        for n in range(spans[image, 0], spans[image, 1]):
            down, across = levels[n, 1] + 2 * over_y - height + 1, levels[n, 2] + 2 * over_x - width + 1
            if down > 0 and across > 0:
                maps[n, 0], maps[n, 1], maps[n, 2] = used, down, across
                used += whole_blocks(down) * whole_blocks(across)
                columns = whole_blocks(across) + width
                most_cells = max(most_cells, (down + height + 2 * BLOCK) * columns)
                widest = max(widest, columns)
        most_scores = max(most_scores, used)
    return maps, most_scores, most_cells, widest


@kernel
def _pad(
    cells: np.ndarray, level: np.ndarray, channels: int, edge: np.ndarray, part: tuple, out: np.ndarray
) -> None:
    """Copy a level's `part` (top, left, rows, columns), with cells from `edge` where it is outside."""
    top, left, rows, columns = part
    before, inner = max(-left, 0), max(min(left + columns, level[2]) - max(left, 0), 0)
    filled = 0
    for y in range(max(-top, 0), min(rows, level[1] - top)):
        at = (y * columns + before) * channels
        while filled < at:
            copy_bytes(out, filled, edge, 0, min(at - filled, columns * channels))
            filled = min(at, filled + columns * channels)
        first = level[0] + (top + y) * level[2] + max(left, 0)
        copy_bytes(out, at, cells, first * channels, inner * channels)
        filled = at + inner * channels
    while filled < rows * columns * channels:
        copy_bytes(out, filled, edge, 0, columns * channels)
        filled += columns * channels


@kernel
def _score_part(
    data: tuple, level: np.ndarray, geometry: tuple, part: tuple, out: np.ndarray, stride: int
) -> None:
    """Fill a map's `part` (top, left, down, across), which begins at a block and has only real windows."""
    cells, weights, channels, edges, padded = data
    height, width, over_y, over_x = geometry
    top, left, down, across = part
    for y in range(top, top + whole_blocks(down)):
        for x in range(left, left + whole_blocks(across)):
            out[np.uint64(y * stride + x)] = 0
    columns = across + width - 1
    for k in range(len(cells)):
        _pad(
            cells[k],
            level,
            channels[k],
            edges[k],
            (top - over_y, left - over_x, down + height - 1, columns),
            padded,
        )
        template, depth = weights[k], channels[k]
        for y in range(0, down, BLOCK):
            for x in range(0, across, BLOCK):
                at = (top + y) * stride + left + x
                add_block(
                    padded, (y * columns + x) * depth, columns * depth, depth, template, out, at, stride
                )
    for y in range(top, top + down):
        for x in range(left + across, left + whole_blocks(across)):
            out[np.uint64(y * stride + x)] = NOTHING


@kernel
def _score_image(
    data: tuple, levels: np.ndarray, maps: np.ndarray, geometry: tuple, chosen: np.ndarray, scores: np.ndarray
) -> None:
    """Fill an image's maps: whole if `chosen` is empty, and otherwise in the blocks that it marks."""
    for n in range(len(levels)):
        down, across, stride = maps[n, 1], maps[n, 2], whole_blocks(maps[n, 2])
        out, block = scores[maps[n, 0] :], maps[n, 0] // BLOCK**2
        if down and not len(chosen):
            _score_part(data, levels[n], geometry, (0, 0, down, across), out, stride)
            continue
        for i in range(down * stride):
            out[i] = NOTHING
        for y in range(0, down, BLOCK):
            for x in range(0, across, BLOCK):
                if chosen[block]:
                    part = y, x, min(down - y, BLOCK), min(across - x, BLOCK)
                    _score_part(data, levels[n], geometry, part, out, stride)
                block += 1


@kernel
def find_windows(
    data: tuple,
    levels: np.ndarray,
    spans: np.ndarray,
    maps: np.ndarray,
    geometry: tuple,
    chosen: np.ndarray,
    scores: np.ndarray,
    found: np.ndarray,
) -> None:
    for image in range(len(spans)):
        first, end = spans[image, 0], spans[image, 1]
        _score_image(data, levels[first:end], maps[first:end], geometry, chosen[image], scores)
        _pick(scores, maps[first:end], levels[first:end], geometry, found[image])


@kernel
def find_blocks(
    data: tuple,
    levels: np.ndarray,
    spans: np.ndarray,
    maps: np.ndarray,
    geometry: tuple,
    scores: np.ndarray,
    peaks: np.ndarray,
) -> None:
    """Write the best score in each block of each image."""
    everything, best = np.zeros(0, np.bool_), np.empty(len(scores) // BLOCK, np.int32)
    for image in range(len(spans)):
        first, end = spans[image, 0], spans[image, 1]
        _score_image(data, levels[first:end], maps[first:end], geometry, everything, scores)
        block = 0
        for n in range(first, end):
            down, stride = maps[n, 1], whole_blocks(maps[n, 2])
            for top in range(0, down, BLOCK):
                for y in range(top, min(top + BLOCK, down)):
                    line = scores[maps[n, 0] + y * stride :]
                    for x in range(stride):
                        best[x] = line[x] if y == top else max(best[x], line[x])
                for x in range(0, stride, BLOCK):
                    peaks[image, block] = max(best[x], best[x + 1], best[x + 2], best[x + 3])
                    block += 1


@kernel
def mark_best(peaks: np.ndarray, ordered: np.ndarray, least: int, share: float) -> np.ndarray:
    """Mark each image's `least` best blocks and a `share` of its others. `ordered` is `peaks`, sorted."""
    marks = np.zeros(peaks.shape, np.bool_)
    for image in range(len(peaks)):
        blocks = 0
        for peak in peaks[image]:
            blocks += peak != NOTHING
        wanted = min(least + int(share * max(blocks - least, 0)), blocks)
        for n in range(blocks):
            marks[image, n] = peaks[image, n] >= ordered[image, -wanted]
    return marks


@kernel
def _pick(
    scores: np.ndarray, maps: np.ndarray, levels: np.ndarray, geometry: tuple, found: np.ndarray
) -> None:
    """Greedy non-maximum suppression over the score maps of one image."""
    height, width, over_y, over_x = geometry
    for rank in range(len(found)):
        best, level = np.int32(NOTHING), -1
        for n in range(len(maps)):
            values, top = scores[maps[n, 0] :], np.int32(NOTHING)
            for i in range(maps[n, 1] * whole_blocks(maps[n, 2])):
                top = max(top, values[i])
            if top > best:
                best, level = top, n
        if level < 0:
            return
        values, i = scores[maps[level, 0] :], 0
        while values[i] != best:
            i += 1
        y, x = i // whole_blocks(maps[level, 2]) - over_y, i % whole_blocks(maps[level, 2]) - over_x
        found[rank, 0], found[rank, 1], found[rank, 2], found[rank, 3] = best, level, y, x
        if rank + 1 == len(found):
            return
        for n in range(len(maps)):  # the chosen window, in the cells of each level
            sy, sx = levels[n, 1] / levels[level, 1], levels[n, 2] / levels[level, 2]
            least = OVERLAP / (1 + OVERLAP) * height * width * (1 + sy * sx) + 1e-9
            for row in range(maps[n, 1]):
                tall = min(row - over_y + height, (y + height) * sy) - max(row - over_y, y * sy)
                if tall * width > least:
                    line = scores[maps[n, 0] + row * whole_blocks(maps[n, 2]) :]
                    for column in range(maps[n, 2]):
                        wide = min(column - over_x + width, (x + width) * sx) - max(column - over_x, x * sx)
                        if tall * wide > least:
                            line[column] = NOTHING
