"""A lake's files, for the work that Delta's libraries cannot do: checking, repairing and selective deletion."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Protocol
from uuid import uuid4

import pyarrow.fs

from aisnav_spark.core.file_entry import FileEntry


class FileStore(Protocol):
    """Paths are relative to the lake."""

    def list_files(self, directory: str) -> dict[str, FileEntry]:
        """List the files at any depth, by their paths relative to `directory`. A missing directory has none."""

    def read_file(self, path: str) -> bytes: ...

    def write_file(self, path: str, content: bytes = b"") -> None:
        """Create or replace a file, and its directories. No reader sees a part of `content`."""

    def remove_files(self, paths: Collection[str]) -> None:
        """Delete files in the given order."""

    def remove_empty_directories(self, directory: str) -> None:
        """Delete each directory that holds no file at any depth, from `directory` down."""


def get_temporary_path(path: str) -> str:
    """Return a new hidden path beside `path`, which Delta's readers ignore."""
    directory, _, name = path.rpartition("/")
    return f"{directory}/.{name}.{uuid4()}.tmp"


class ArrowFileStore:
    def __init__(self, file_system: pyarrow.fs.FileSystem, lake_path: str) -> None:
        self._file_system = file_system
        self._lake_path = lake_path
        self._has_directories = file_system.type_name == "local"

    def list_files(self, directory: str) -> dict[str, FileEntry]:
        root = f"{self._lake_path}/{directory}"
        try:
            infos = self._file_system.get_file_info(pyarrow.fs.FileSelector(root, allow_not_found=True, recursive=True))
        except NotADirectoryError:
            return {}
        entries = (
            FileEntry(name=info.path.removeprefix(f"{root}/"), size_bytes=info.size, modified_s=info.mtime_ns / 1e9)
            for info in infos
            if info.is_file
        )
        return {entry.name: entry for entry in entries}

    def read_file(self, path: str) -> bytes:
        with self._file_system.open_input_stream(f"{self._lake_path}/{path}", compression=None) as stream:
            return stream.read()

    def write_file(self, path: str, content: bytes = b"") -> None:
        target = f"{self._lake_path}/{path}"
        if self._has_directories:
            self._file_system.create_dir(target.rpartition("/")[0])
        needs_rename = self._has_directories and bool(content)  # an upload is atomic by itself
        written_path = get_temporary_path(target) if needs_rename else target
        with self._file_system.open_output_stream(written_path, compression=None) as stream:
            stream.write(content)
        if needs_rename:
            self._file_system.move(written_path, target)

    def remove_files(self, paths: Collection[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                self._file_system.delete_file(f"{self._lake_path}/{path}")

    def remove_empty_directories(self, directory: str) -> None:
        root = f"{self._lake_path}/{directory}"
        if self._has_directories:
            for path, _, _ in Path(root).walk(top_down=False):
                with suppress(OSError):  # it is not empty
                    path.rmdir()
        elif not self.list_files(directory):  # Arrow leaves a marker object for the directory of a deleted file
            with suppress(FileNotFoundError):
                self._file_system.delete_dir(root)
