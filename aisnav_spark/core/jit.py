"""Numba's options for the innermost loops, and the state of its cache."""

import sys
from pathlib import Path

import numba
from numba import njit

from aisnav_spark.core.ids import hash_content

PACKAGE_DIRECTORY = Path(__file__).parents[1]

# These flags allow SIMD and change no rounding. With full `fastmath`, the last digits of a result
# depend on the processor, and on whether the code was just compiled or came from the cache.
njit_vectorised = njit(cache=True, nogil=True, error_model="numpy", fastmath={"nnan", "nsz"})


def get_cache_directory() -> Path:
    """Return numba's cache for this package, which is beside the sources if they are writable."""
    return Path(njit(cache=True)(get_cache_directory).stats.cache_path)  # compiles nothing


def get_compilation_marker_path() -> Path:
    """Return the file that marks the present kernels as compiled."""
    sources = sorted(PACKAGE_DIRECTORY.rglob("*.py"))
    modification_times = [source.stat().st_mtime_ns for source in sources if b"njit" in source.read_bytes()]
    key = hash_content(sys.version, numba.__version__, *modification_times)
    return get_cache_directory() / f"{key}.compiled"
