"""What the kernels are measured against, and how they are timed."""

import os
import platform
import time
from collections.abc import Callable, Sequence
from pathlib import Path

# These pin OpenBLAS to a slower kernel than the processor's best, which would flatter every ratio.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)

import numpy as np  # noqa: E402
from threadpoolctl import threadpool_info  # noqa: E402

from veduta.kernels.scan.dot_products import instruction_set  # noqa: E402


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.split(":")[1].strip() for line in lines if "model name" in line), platform.machine())
    blas = {str(pool.get("architecture")) for pool in threadpool_info() if pool["user_api"] == "blas"}
    return f"{name}, {os.cpu_count()} cores; scan path {instruction_set()}; BLAS kernel {min(blas)}"


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def side_by_side(*works: Callable[[], object], repeats: int = 5) -> list[float]:
    """Return each one's best time. They take turns, so that a busy moment hits all alike."""
    return np.min([[seconds(work) for work in works] for _ in range(repeats + 1)], 0).tolist()


def numpy_scan(levels: Sequence[np.ndarray], template: np.ndarray) -> float:
    """Return the best score in float32 levels (rows, columns, channels): a matrix product and shifted sums.

    The product gives one map for each cell of the template. A strided view lines the maps up, so that
    one NumPy call sums them.
    """
    height, width, channels = template.shape
    weights, best = template.reshape(-1, channels), -np.inf
    for level in levels:
        rows, columns = level.shape[:2]
        if rows >= height and columns >= width:
            maps = weights @ level.reshape(-1, channels).T
            one, plane, down, across = maps.itemsize, maps.strides[0], rows - height + 1, columns - width + 1
            shifted = np.lib.stride_tricks.as_strided(
                maps,
                (height, width, (down - 1) * columns + across),
                (width * plane + columns * one, plane + one, one),
            )
            scores = np.lib.stride_tricks.as_strided(
                shifted.sum((0, 1)), (down, across), (columns * one, one)
            )
            best = max(best, float(scores.max()))
    return best
