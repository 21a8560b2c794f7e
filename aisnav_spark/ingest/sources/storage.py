"""Listing the inputs: files, Delta tables by path or catalog name, and the caller's DataFrames."""

import os
import re
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from uuid import uuid4

from pyspark.sql import DataFrame, SparkSession

from aisnav_spark.core.errors import UserError
from aisnav_spark.core.locations import to_hadoop_url, to_local_path
from aisnav_spark.ingest.formats.archive import get_codec
from aisnav_spark.ingest.sources.source import ReadOptions, Source, get_source_type, is_data_file, make_file_id
from aisnav_spark.spark.arrow_storage import ArrowStorage
from aisnav_spark.spark.hadoop import JAVA_ERRORS, HadoopFileSystem, extract_java_cause
from aisnav_spark.spark.session import is_session_provided, move_to_session

_TABLE_NAME = re.compile(r"\w+(\.\w+){0,2}")  # [[catalog.]database.]table
_GLOB_CHARACTER = re.compile(r"[*?\[{]")
_UNESCAPED_URL = re.compile(r"(file:|s3a:/)/[\w./=+,-]*", re.ASCII)  # Hadoop's URI for it is the same text


@dataclass
class Listing:
    sources: list[Source] = field(default_factory=list)
    ignored_files: list[str] = field(default_factory=list)  # in a directory or glob, and not data
    errors_by_file: dict[str, str] = field(default_factory=dict)


class _PathStatus(NamedTuple):
    url: str
    is_directory: bool
    size_bytes: int
    modified_ms: int


class _PathMatch(NamedTuple):
    status: _PathStatus
    is_explicit: bool  # named by the user, and so loaded even if `is_data_file` is False


def check_inputs(inputs: Sequence[str]) -> None:
    """Raise `UserError` for a local path that does not exist, before Spark starts."""
    has_catalog = is_session_provided() or "SPARK_CONF_DIR" in os.environ
    for name in inputs:
        path = to_local_path(name)
        if not path or path.exists():
            continue
        is_glob = _GLOB_CHARACTER.search(name)
        may_be_table = has_catalog and _TABLE_NAME.fullmatch(name)
        if not is_glob and not may_be_table:
            raise UserError(f"There is no file or directory {name}. Check the path.")


class InputStorage(HadoopFileSystem):
    """The file systems that hold the inputs, and the caller's DataFrames by name."""

    def __init__(
        self, spark: SparkSession, frames: Mapping[str, DataFrame], excluded_directories: Collection[str] = ()
    ) -> None:
        """What lies in `excluded_directories` is listed only if an input names it."""
        super().__init__(spark)
        self._excluded_prefixes = tuple(f"{directory}/" for directory in excluded_directories)
        self.frames = {name: move_to_session(frame, spark) for name, frame in frames.items()}
        self._has_hadoop_codec_by_suffix: dict[str, bool] = {}

    def find_input_storage(self, source: Source) -> ArrowStorage | None:
        """Return the storage through which a worker opens `source`, or None if Spark's readers must read it."""
        if source.source_type in ("delta", "frame"):
            return None
        # Hadoop can split bz2, and has codecs that Arrow lacks.
        is_arrow_codec = get_codec(source.file) in ("gzip", "zstd")
        if source.source_type == "text" and not is_arrow_codec and self._has_hadoop_codec(source.file):
            return None
        return self.find_arrow_storage(source.url)

    def list_sources(self, inputs: Sequence[str], read_options: ReadOptions) -> Listing:
        """Expand paths, globs, table names and DataFrame names to distinct sources, sorted by `file`."""
        listing = Listing()
        for name in inputs:
            if name in self.frames:
                listing.sources.append(_make_frame_source(name, read_options))
                continue
            try:
                for match in self._match_paths(name):
                    self._add_to_listing(match, read_options, listing)
            except (OSError, *JAVA_ERRORS) as error:
                cause = extract_java_cause(error)
                raise UserError(f"Cannot list {name}: {cause}. Check the path and your access.") from error
        sources_by_file = {source.file: source for source in listing.sources}
        sources = [replace(sources_by_file[file], file_id=make_file_id(file)) for file in sorted(sources_by_file)]
        return replace(listing, sources=sources)

    def has_file(self, file: str) -> bool:
        """Whether a name from `files.file` exists. One on a file system that cannot be opened is taken to."""
        try:
            return self._find_status(to_hadoop_url(file)) is not None
        except (OSError, *JAVA_ERRORS):
            return True

    @cached_property
    def _codec_factory(self) -> Any:
        return self._jvm.org.apache.hadoop.io.compress.CompressionCodecFactory(self._conf)

    def _has_hadoop_codec(self, file: str) -> bool:
        suffix = PurePosixPath(file).suffix.lower()
        if suffix not in self._has_hadoop_codec_by_suffix:
            codec = self._codec_factory.getCodec(self.path(f"/name{suffix}"))
            self._has_hadoop_codec_by_suffix[suffix] = codec is not None
        return self._has_hadoop_codec_by_suffix[suffix]

    def _match_paths(self, name: str) -> Iterator[_PathMatch]:
        """Resolve `name` as an existing path, else as a catalog's table, else as a glob."""
        url = to_hadoop_url(name)
        status = self._find_status(url)
        if not status and _TABLE_NAME.fullmatch(name) and self.spark.catalog.tableExists(name):
            from delta import DeltaTable

            url = DeltaTable.forName(self.spark, name).detail().collect()[0]["location"]
            status = self._find_hadoop_status(url)
        if status:
            yield _PathMatch(status, is_explicit=True)
            return
        statuses = list(self.get_file_system(url).globStatus(self.path(url)) or ())
        if not statuses:
            raise UserError(f"Nothing matches {name}. Check the path.")
        for hadoop_status in statuses:
            yield _PathMatch(_convert_hadoop_status(hadoop_status), is_explicit=False)

    def _find_status(self, url: str) -> _PathStatus | None:
        """Local paths bypass Hadoop, since each property of a status would take a call to the JVM."""
        if url.startswith("file:"):
            return _find_local_status(Path(url.removeprefix("file:")))
        return self._find_hadoop_status(url)

    def _find_hadoop_status(self, url: str) -> _PathStatus | None:
        if not self.has_path(url):
            return None
        return _convert_hadoop_status(self.get_file_system(url).getFileStatus(self.path(url)))

    def _list_children(self, url: str) -> list[_PathStatus]:
        if not url.startswith("file:"):
            return list(map(_convert_hadoop_status, self.get_file_system(url).listStatus(self.path(url))))
        paths = sorted(Path(url.removeprefix("file:")).iterdir())
        return [status for path in paths if (status := _find_local_status(path))]

    def _add_to_listing(self, match: _PathMatch, read_options: ReadOptions, listing: Listing) -> None:
        """Add a file or a Delta table, or recurse into a directory."""
        status = match.status
        url = status.url
        file = url.removeprefix("file:")
        if (printable_file := file.encode(errors="backslashreplace").decode()) != file:
            listing.errors_by_file[printable_file] = "its name is not UTF-8. Rename it"
            return
        if not match.is_explicit and f"{file}/".startswith(self._excluded_prefixes):
            return
        if not match.is_explicit and not is_data_file(file):
            listing.ignored_files.append(file)
            return
        if not status.is_directory:
            source_type = get_source_type(file)
            size_bytes = status.size_bytes
            fingerprint = str(status.modified_ms)
        elif (version := self.get_delta_version(url)) is not None:
            from delta import DeltaTable

            detail = DeltaTable.forPath(self.spark, url).detail().collect()[0]
            source_type = "delta"
            size_bytes = detail["sizeInBytes"]
            fingerprint = f"{detail['id']}@{version}"
        else:
            for child_status in self._list_children(url):
                self._add_to_listing(_PathMatch(child_status, is_explicit=False), read_options, listing)
            return
        source = Source(
            file=file,
            uri=url if _UNESCAPED_URL.fullmatch(url) else self.path(url).toUri().toString(),
            source_type=source_type,
            size_bytes=size_bytes,
            fingerprint=fingerprint,
            read_options=read_options,
        )
        listing.sources.append(source)


def _find_local_status(path: Path) -> _PathStatus | None:
    """Return None if the path does not exist, or is a broken link."""
    try:
        status = path.stat()
    except FileNotFoundError, NotADirectoryError:
        return None
    return _PathStatus(
        url=f"file:{path}",
        is_directory=stat.S_ISDIR(status.st_mode),
        size_bytes=status.st_size,
        modified_ms=status.st_mtime_ns // 1_000_000,
    )


def _convert_hadoop_status(status: Any) -> _PathStatus:
    return _PathStatus(
        url=status.getPath().toString(),
        is_directory=status.isDirectory(),
        size_bytes=status.getLen(),
        modified_ms=status.getModificationTime(),
    )


def _make_frame_source(name: str, read_options: ReadOptions) -> Source:
    """A change in a DataFrame cannot be detected, so a random fingerprint has it read every time."""
    return Source(
        file=name, uri=name, source_type="frame", size_bytes=0, fingerprint=uuid4().hex, read_options=read_options
    )
