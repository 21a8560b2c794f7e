"""Threads for the kernels that run both on the driver and in Spark's workers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa


def map_row_ranges[Result](function: Callable[[int, int], Result], row_count: int, min_rows: int) -> list[Result]:
    """Call `function`, which must release the GIL, with the start and end of each of some consecutive ranges of rows.

    There is a thread for each core that Arrow may use. In a worker, Spark limits those to the task's own.
    """
    thread_count = min(pa.cpu_count(), row_count // min_rows)
    if thread_count < 2:
        return [function(0, row_count)]
    bounds = np.linspace(0, row_count, thread_count + 1).astype(int).tolist()
    with ThreadPoolExecutor(thread_count) as executor:
        return list(executor.map(lambda row_range: function(*row_range), pairwise(bounds)))
