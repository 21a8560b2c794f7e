"""An input to load, and the options that it is read with."""

import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

import pyarrow as pa

from aisnav_spark.config import Columns, Input, Region, Section, Settings
from aisnav_spark.core.ids import hash_content
from aisnav_spark.ingest.inference.encoding import ValueEncoding
from aisnav_spark.ingest.limits import InvalidFileError

# A "container" is read whole, and its content shows its format. A "frame" is the caller's DataFrame.
type SourceType = Literal["text", "container", "parquet", "delta", "frame"]

_CONTAINER_SUFFIXES = (
    ".zip",
    ".xz",
    ".lzma",
    ".tar",
    ".tgz",
    ".tbz2",
    ".txz",
    ".xlsx",
    ".xlsm",
    ".xls",
    ".ods",
    ".gpkg",
)
# A file with any other suffix is text, until its content shows otherwise.
_SOURCE_TYPES_BY_SUFFIX: dict[str, SourceType] = {
    **dict.fromkeys(_CONTAINER_SUFFIXES, "container"),
    ".parquet": "parquet",
    ".geoparquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
}
_NON_DATA_NAME = re.compile(
    r"^([._~].*|(read_?me|licen[cs]e|copying|notice|changelog|manifest|checksums?|(md5|sha\d*)sums?|thumbs)(\W.*|_.*)?"
    r"|.*\.(md|rst|pdf|docx?|html?|xml|png|jpe?g|md5|sha\d*|sha\d*sum|crc|asc|sig|toml|ini|ya?ml|py|sh))$",
    re.IGNORECASE,
)


def is_data_file(path: str) -> bool:
    """False for the files that accompany a download: documentation, checksums and hidden files."""
    return not _NON_DATA_NAME.match(path.rsplit("/", 1)[-1]) and "__MACOSX/" not in path


def describe_damage(cause: str) -> str:
    return f"it is damaged, truncated or unreadable ({cause.rstrip('.')}). Fetch it again, or check your access"


@contextmanager
def report_damage(*error_types: type[Exception]) -> Iterator[None]:
    """Convert `error_types`, and the errors of Arrow's decompressors and Parquet reader, to `InvalidFileError`."""
    try:
        yield
    except MemoryError:  # Arrow's is an `ArrowException` too, but says nothing about the file
        raise
    except (OSError, pa.ArrowException, *error_types) as error:
        raise InvalidFileError(describe_damage(" ".join(str(error).split()))) from error


@dataclass(frozen=True, kw_only=True)
class FileShare:
    """The part of a file that one of `count` tasks reads: a byte range, some row groups, or some splits of a stream."""

    index: int
    count: int
    stream_count: int  # the first so many tasks share the file if it is a stream, and the others have nothing to read
    split_bytes: int  # of decompressed text in each split of a stream


WHOLE_FILE = FileShare(index=0, count=1, stream_count=1, split_bytes=sys.maxsize)


class ReadOptions(Section):
    """The settings that a file's rows depend on. `files.read_with` stores them as JSON."""

    columns: Columns
    input: Input
    region: Region

    @classmethod
    def from_settings(cls, settings: Settings) -> ReadOptions:
        return cls(columns=settings.columns, input=settings.input, region=settings.region)

    def apply_overrides(self, requested: ReadOptions, keys: Collection[str] = ()) -> ReadOptions:
        """Return a copy with the region of `requested`, and its values for `keys` such as `input.timezone`."""

        def update_section(name: str) -> Section:
            overrides = {key: value for key, value in getattr(requested, name) if f"{name}.{key}" in keys}
            return getattr(self, name).model_copy(update=overrides)

        return requested.model_copy(update={name: update_section(name) for name in ("columns", "input")})


def make_file_id(name: str) -> int:
    return int.from_bytes(bytes.fromhex(hash_content(name)), signed=True)


def get_source_type(path: str) -> SourceType:
    return _SOURCE_TYPES_BY_SUFFIX.get(PurePosixPath(path).suffix.lower(), "text")


@dataclass(frozen=True, kw_only=True)
class Source:
    """A file, a Delta table or a DataFrame."""

    file: str  # the path, URL or name that `files.file` and messages show
    source_type: SourceType
    size_bytes: int
    read_options: ReadOptions
    uri: str = ""  # as in Spark's `_metadata.file_path`
    fingerprint: str = ""  # changes with the content: a modification time, or a Delta table's `<id>@<version>`
    content_hash: str | None = None  # identifies the content under any name; see `inspection.hash_content_prefix`
    file_id: int = 0  # the `file_id` of its stored rows
    new_files: tuple[str, ...] | None = None  # the data files to read of a Delta table; None for all
    is_splittable: bool = True  # False on a retry of a file in which a row spans two splits
    head: bytes = b""  # the first lines of a text file, from which later splits detect the format
    # Set for a retry, in place of inference. The key is the member's name, or "" for any other source.
    member_encodings: dict[str, ValueEncoding] = field(default_factory=dict)
    stray_days: frozenset[int] = frozenset()  # set for a retry: the day numbers whose rows are rejected
    last_plausible_day: int | None = None  # set for a live feed, whose rows of later days are rejected

    @property
    def url(self) -> str:
        return f"file:{self.file}" if self.file.startswith("/") else self.file

    @property
    def delta_version(self) -> int:
        return int(self.fingerprint.rpartition("@")[2])

    @property
    def is_incremental(self) -> bool:
        """Whether only the rows added since the last load are read."""
        return self.new_files is not None
