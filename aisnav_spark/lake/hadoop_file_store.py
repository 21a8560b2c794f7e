"""A lake's files through Hadoop, for URLs that Arrow cannot open."""

from collections.abc import Collection

from aisnav_spark.core.file_entry import FileEntry
from aisnav_spark.lake.file_store import get_temporary_path
from aisnav_spark.lake.table_log import LOG_DIRECTORY
from aisnav_spark.spark.hadoop import HadoopFileSystem


class HadoopFileStore:
    def __init__(self, hadoop: HadoopFileSystem, lake_url: str) -> None:
        self._hadoop = hadoop
        self._lake_url = lake_url

    def list_files(self, directory: str) -> dict[str, FileEntry]:
        return {entry.name: entry for entry in self._hadoop.list_files_recursively(f"{self._lake_url}/{directory}")}

    def read_file(self, path: str) -> bytes:
        with self._hadoop.open_file(f"{self._lake_url}/{path}") as file:
            return file.read()

    def write_file(self, path: str, content: bytes = b"") -> None:
        url = f"{self._lake_url}/{path}"
        written_url = get_temporary_path(url) if content else url
        self._hadoop.write_file(written_url, content)
        if content:
            self._hadoop.remove_path(url)
            self._hadoop.rename_file(written_url, url)

    def remove_files(self, paths: Collection[str]) -> None:
        for path in paths:
            self._hadoop.remove_path(f"{self._lake_url}/{path}")
        if any(f"/{LOG_DIRECTORY}/" in path for path in paths):
            self._hadoop.clear_delta_cache()

    def remove_empty_directories(self, directory: str) -> None:
        names = self.list_files(directory)
        if not names:
            self._hadoop.remove_path(f"{self._lake_url}/{directory}")
            return
        used_names = {name.partition("/")[0] for name in names}
        for entry in self._hadoop.list_directory(f"{self._lake_url}/{directory}"):
            if entry.name not in used_names:
                self._hadoop.remove_path(f"{self._lake_url}/{directory}/{entry.name}")
