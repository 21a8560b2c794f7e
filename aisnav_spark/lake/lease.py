"""A lock on object storage: a numbered file that one job creates exclusively, and rewrites as a heartbeat.

A lease that has not been rewritten for its term, by the store's own clock, may be superseded by the next number.
"""

import re
import threading
import time
from contextlib import suppress

from aisnav_spark.core.errors import UserError, format_error_chain
from aisnav_spark.core.file_entry import FileEntry
from aisnav_spark.lake.backend import METADATA_DIRECTORY
from aisnav_spark.spark.hadoop import JAVA_ERRORS, HadoopFileSystem, extract_java_cause

LEASE_DURATION_S = 60
_RENEWALS_PER_TERM = 6
_RETRY_INTERVAL_S = 1
_CLOCK_FILE = "clock"  # its modification time gives the store's present time
# A listing tells these apart by size.
_HELD_CONTENT = b"taken"
_RELEASED_CONTENT = b"free"
_EXISTING_FILE_ERROR = re.compile("AlreadyExists|AlreadyBeingCreated|RemoteFileChanged|Precondition|Conflict")


class Lease:
    def __init__(
        self, hadoop: HadoopFileSystem, lake_url: str, name: str, duration_s: float = LEASE_DURATION_S
    ) -> None:
        self.is_held = False
        self._hadoop = hadoop
        self._lake_url = lake_url
        self._directory = f"{lake_url}/{METADATA_DIRECTORY}/{name}"
        self._duration_s = duration_s
        self._number = 0
        self._stop_renewal = threading.Event()
        self._file_mutex = threading.Lock()  # HDFS, ABFS and GCS fail one of two concurrent writes to a file

    def acquire(self, timeout_s: float = 0) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not self._try_acquire():
            if time.monotonic() >= deadline_s:
                raise UserError(
                    f"Another aisnav job is writing to {self._lake_url}. Run this one when it ends, "
                    f"or {self._duration_s:g} s after it was killed."
                )
            time.sleep(_RETRY_INTERVAL_S)
        self.is_held = True
        self._stop_renewal = threading.Event()
        self._renewal_thread = threading.Thread(target=self._renew_periodically, daemon=True)
        self._renewal_thread.start()

    def check_held(self) -> None:
        self._write_lease_file(_HELD_CONTENT)
        with self._file_mutex:  # a listing can miss a file that is being replaced
            latest_number = self._find_latest_number()
        if latest_number != self._number:
            self.release()
            raise RuntimeError(f"This job's lease expired, and another job has taken over {self._lake_url}")

    def release(self) -> None:
        if self.is_held:
            self.is_held = False
            self._stop_renewal.set()
            self._renewal_thread.join()
            self._write_lease_file(_RELEASED_CONTENT)

    def _try_acquire(self) -> bool:
        try:
            self._hadoop.write_file(f"{self._directory}/{_CLOCK_FILE}", b"")
        except JAVA_ERRORS as error:
            raise self._explain_write_error(error) from error
        latest_number = self._find_latest_number()
        files = self._list_files()
        if latest := files.get(str(latest_number)):
            is_released = latest.size_bytes == len(_RELEASED_CONTENT)
            has_expired = files[_CLOCK_FILE].modified_s - latest.modified_s >= self._duration_s
            if not is_released and not has_expired:
                return False
        self._number = latest_number + 1
        try:
            self._write_lease_file(_HELD_CONTENT, overwrite=False)
        except JAVA_ERRORS as error:
            # Each store reports a lost race in its own way. HDFS can also create a file and then refuse its content.
            rival = self._list_files().get(str(self._number))
            has_lost_race = self._find_latest_number() > self._number or (rival and rival.size_bytes > 0)
            if has_lost_race or _EXISTING_FILE_ERROR.search(format_error_chain(error)):
                return False
            raise self._explain_write_error(error) from error
        if self._find_latest_number() != self._number:  # other jobs used and deleted this number since the listing
            return False
        for name in files.keys() - {_CLOCK_FILE, str(self._number)}:
            self._hadoop.remove_path(f"{self._directory}/{name}")
        return True

    def _explain_write_error(self, error: Exception) -> UserError:
        return UserError(f"Cannot write to {self._lake_url}: {extract_java_cause(error)}. Check your access.")

    def _renew_periodically(self) -> None:
        while not self._stop_renewal.wait(self._duration_s / _RENEWALS_PER_TERM):
            with suppress(*JAVA_ERRORS):  # if failures persist, `check_held` detects the loss
                self._write_lease_file(_HELD_CONTENT)

    def _write_lease_file(self, content: bytes, overwrite: bool = True) -> None:
        with self._file_mutex:
            self._hadoop.write_file(f"{self._directory}/{self._number}", content, overwrite)

    def _list_files(self) -> dict[str, FileEntry]:
        return {entry.name: entry for entry in self._hadoop.list_directory(self._directory)}

    def _find_latest_number(self) -> int:
        return max((int(name) for name in self._list_files() if name.isdigit()), default=0)
