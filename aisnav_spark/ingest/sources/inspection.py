"""What the driver reads of a source before the scan: a hash, a Parquet schema, a text's head or a Delta log."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from aisnav_spark.core.ids import hash_content
from aisnav_spark.ingest.formats.archive import get_codec, is_plain_text, is_splittable_text
from aisnav_spark.ingest.formats.parquet import check_coordinate_system
from aisnav_spark.ingest.formats.text import HEAD_BYTES, extract_head
from aisnav_spark.ingest.limits import InvalidFileError, check_decompressed_size
from aisnav_spark.ingest.sources.arrow_readers import estimate_text_bytes
from aisnav_spark.ingest.sources.delta_log import find_new_files
from aisnav_spark.ingest.sources.source import Source
from aisnav_spark.ingest.sources.storage import InputStorage
from aisnav_spark.spark.hadoop import JAVA_ERRORS
from aisnav_spark.spark.session import get_max_unsplit_bytes

_CSV_BYTES_PER_ROW = 80  # only chooses the bucket count, so it need not be accurate
_HASHED_END_BYTES = 2**14  # some hundred rows


class InspectedSource(NamedTuple):
    source: Source
    parquet_schema: pa.Schema | None = None


def estimate_row_count(source: Source) -> float:
    return estimate_text_bytes(source) / _CSV_BYTES_PER_ROW


def check_name_and_size(source: Source) -> None:
    """Raise `InvalidFileError` if the listing alone shows that a file cannot be loaded."""
    if source.source_type in ("delta", "frame"):
        return
    check_decompressed_size(source.size_bytes, source.size_bytes)
    if PurePosixPath(source.file).name.startswith(("_", ".")):
        raise InvalidFileError("Spark ignores names that start with _ or a dot. Rename it")
    if not source.size_bytes and not is_plain_text(source):
        raise InvalidFileError("it is empty, so its download failed. Fetch it again")


def inspect_source(storage: InputStorage, source: Source) -> InspectedSource:
    """Read what Spark's readers need: a Parquet file's schema, or the `head` of a text file that they may split.

    Any other text file becomes a container, which one task reads whole. Raise `InvalidFileError` if the inspection
    shows that the file cannot be loaded.
    """
    if source.source_type == "parquet":
        return InspectedSource(source, _read_parquet_schema(storage, source))
    if source.source_type != "text":
        return InspectedSource(source)
    if source.size_bytes > get_max_unsplit_bytes(storage.spark):
        first_bytes = _read_first_bytes(storage, source)
        if is_splittable_text(first_bytes, source):
            return InspectedSource(replace(source, head=extract_head(first_bytes, source.read_options.columns)))
    return InspectedSource(replace(source, source_type="container"))


def hash_content_prefix(storage: InputStorage, source: Source, size_bytes: int) -> str | None:
    """Hash the length and both ends of a file's first `size_bytes`. A Delta table's hash is its ID, at any size.

    Equal hashes only pair a file with a record: whether it is read again depends on its fingerprint too. Return None
    for a DataFrame, and for a file that cannot be read, which the scan reports.
    """
    if source.source_type == "delta":
        return source.fingerprint.rpartition("@")[0]
    if source.source_type == "frame" or size_bytes > source.size_bytes:
        return None
    arrow_storage = storage.find_arrow_storage(source.url)
    try:
        with (
            arrow_storage.file_system.open_input_file(arrow_storage.to_path(source.url))
            if arrow_storage
            else storage.open_file(source.url)
        ) as file:
            return hash_file_ends(file, size_bytes)
    except (OSError, *JAVA_ERRORS):
        return None


def hash_file_ends(file: pa.NativeFile, size_bytes: int) -> str:
    sample_bytes = min(size_bytes, _HASHED_END_BYTES)
    ends = [file.read_at(sample_bytes, offset) for offset in (0, size_bytes - sample_bytes)]
    return hash_content(size_bytes, *(end.hex() for end in ends))


def restrict_to_new_files(storage: InputStorage, source: Source, loaded_fingerprint: str) -> Source:
    """Set a Delta table's `new_files` to those added since `loaded_fingerprint`.

    Return `source` unchanged, to be read in full, if it is another table now or its log no longer reaches back.
    """
    table_id, _, loaded_version = loaded_fingerprint.rpartition("@")
    is_same_table = source.source_type == "delta" and source.fingerprint.startswith(f"{table_id}@")
    if not is_same_table:
        return source
    new_versions = range(int(loaded_version) + 1, source.delta_version + 1)
    commit_urls = [f"{source.url}/_delta_log/{version:020}.json" for version in new_versions]
    if not commit_urls or not storage.has_path(commit_urls[0]):
        return source
    commits = (_read_bytes(storage, url) for url in commit_urls)
    return replace(source, new_files=tuple(sorted(find_new_files(commits))))


def _read_bytes(storage: InputStorage, url: str) -> bytes:
    with storage.open_file(url) as file:
        return file.read()


def _read_parquet_schema(storage: InputStorage, source: Source) -> pa.Schema:
    """Return the schema without its metadata, after checking GeoParquet's coordinate reference systems."""
    with storage.open_file(source.url) as file:
        schema = pq.read_schema(file)
    check_coordinate_system(schema)
    return schema.remove_metadata()


def _read_first_bytes(storage: InputStorage, source: Source) -> bytes:
    with pa.input_stream(storage.open_file(source.url), get_codec(source.file), HEAD_BYTES) as file:
        return file.read(HEAD_BYTES)
