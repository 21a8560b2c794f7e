"""The lock of a lake on local disk."""

from pathlib import Path

from filelock import FileLock, Timeout

from aisnav_spark.core.errors import UserError
from aisnav_spark.lake.backend import METADATA_DIRECTORY


class LocalLock:
    """A file lock, which the operating system releases when its process dies."""

    def __init__(self, lake: Path, name: str) -> None:
        self.is_held = False
        self._lake = lake
        self._file_lock = FileLock(lake / METADATA_DIRECTORY / name)

    def acquire(self, timeout_s: float = 0) -> None:
        try:
            (self._lake / METADATA_DIRECTORY).mkdir(parents=True, exist_ok=True)
            self._file_lock.acquire(timeout_s)
        except Timeout as error:
            raise UserError(f"Another aisnav job is writing to {self._lake}. Run this one when it ends.") from error
        except OSError as error:
            raise UserError(
                f"Cannot write to {self._lake}: {error.strerror}. Give --lake another directory."
            ) from error
        self.is_held = True

    def check_held(self) -> None:
        """A file lock cannot be lost."""

    def release(self) -> None:
        self._file_lock.release()
        self.is_held = False
