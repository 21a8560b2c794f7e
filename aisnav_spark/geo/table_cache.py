"""Tables that are derived once from packaged data, and then memory-mapped by every process."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from inspect import getfile
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.jit import get_cache_directory


def load_cached_table(name: str, build_table: Callable[[], pa.Table], source_packages: Sequence[str]) -> pa.Table:
    """Return the result of `build_table`, from an Arrow file beside the compiled kernels.

    The file is built again when the module of `build_table` or the version of one of `source_packages` changes. One
    process builds it while the others wait.
    """
    key = hash_content(Path(getfile(build_table)).read_bytes(), *map(version, source_packages))
    path = get_cache_directory() / f"{name}-{key}.arrow"
    if not path.exists():
        with FileLock(path.with_name(f"{name}.lock")):
            if not path.exists():
                for outdated_path in path.parent.glob(f"{name}-*"):
                    outdated_path.unlink()
                _write_atomically(build_table(), path)
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def _write_atomically(table: pa.Table, path: Path) -> None:
    temporary_path = path.with_suffix(".partial")
    with pa.ipc.new_file(str(temporary_path), table.schema) as writer:
        writer.write_table(table.combine_chunks())
    temporary_path.replace(path)
