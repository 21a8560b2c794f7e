"""A test's lake, on local disk or on S3, with the Spark settings that select its table back end."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow.fs

from aisnav_spark.lake.backend import METADATA_DIRECTORY
from harness.store import BUCKET

# What `commitInfo` names as the writer, by back end.
ENGINES = {"arrow": "delta-rs", "spark": "Apache-Spark"}
# Arrow has no equivalent of a per-bucket value, so any one selects the Spark back end.
_EXTRA_PROPERTIES = {"arrow": {}, "spark": {f"spark.hadoop.fs.s3a.bucket.{BUCKET}.path.style.access": "true"}}


@dataclass(frozen=True, kw_only=True)
class DeployedLake:
    backend: str  # a key of ENGINES
    url: str
    file_system: pyarrow.fs.FileSystem
    path: str  # in `file_system`

    @classmethod
    def from_path(cls, path):
        return cls(backend="arrow", url=str(path), file_system=pyarrow.fs.LocalFileSystem(), path=str(path))

    @property
    def is_on_s3(self):
        return self.url.startswith("s3a://")

    @property
    def extra_properties(self):
        return _EXTRA_PROPERTIES[self.backend]

    def count_files(self, directory, suffix):
        selector = pyarrow.fs.FileSelector(f"{self.path}/{directory}", allow_not_found=True, recursive=True)
        return sum(entry.path.endswith(suffix) for entry in self.file_system.get_file_info(selector))

    def remove_lock(self):
        """Delete the lock's file or, at a URL, its directory of leases."""
        lock = self.file_system.get_file_info(f"{self.path}/{METADATA_DIRECTORY}/lock")
        if lock.is_file:
            self.file_system.delete_file(lock.path)
        elif lock.type == pyarrow.fs.FileType.Directory:
            self.file_system.delete_dir(lock.path)

    def copy_into(self, parent_directory):
        """Return a local copy of the lake as it is now, in a new subdirectory."""
        copy_path = tempfile.mkdtemp(dir=parent_directory)
        pyarrow.fs.copy_files(self.path, copy_path, source_filesystem=self.file_system)
        return Path(copy_path)
