"""Atomic output files: an existing file is replaced only by a complete one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aisnav_spark.core.errors import UserError
from aisnav_spark.core.locations import to_local_path


@contextmanager
def open_atomic_output(target: str | Path) -> Iterator[Path]:
    """Yield a temporary local path, and move or upload it to `target`, a path or URL, if the block succeeds."""
    local_path = to_local_path(target)
    # A rename is atomic only within a file system, so a local target's temporary file is beside it.
    parent_directory = local_path.parent if local_path else None
    try:
        if parent_directory:
            parent_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".aisnav-", dir=parent_directory) as temporary_directory:
            temporary_path = Path(temporary_directory, Path(target).name)
            yield temporary_path
            if local_path:
                temporary_path.replace(local_path)
            else:
                _upload_file(temporary_path, str(target))
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror or error}. Give --out another path.") from error


def _upload_file(path: Path, url: str) -> None:
    from aisnav_spark.spark.hadoop import JAVA_ERRORS, HadoopFileSystem, extract_java_cause
    from aisnav_spark.spark.launcher import JobSize
    from aisnav_spark.spark.session import get_session

    try:
        HadoopFileSystem(get_session(JobSize.SMALL, [url])).upload_file(path, url)
    except JAVA_ERRORS as error:
        raise OSError(extract_java_cause(error)) from error
