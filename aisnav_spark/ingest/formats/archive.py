"""Reading one task's share of a file: text, or a compression, archive, workbook or GeoPackage, nested in any order.

Spark's own zip reader is not used, because it concatenates the members and checks no CRC.
"""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_buffers
from aisnav_spark.ingest.formats import streams
from aisnav_spark.ingest.formats.json_documents import convert_to_lines, is_json_document
from aisnav_spark.ingest.formats.lines import BLOCK_BYTES, find_line_start, iter_line_batches, iter_line_blocks
from aisnav_spark.ingest.formats.signatures import SIGNATURE_BYTES, Container, identify_container
from aisnav_spark.ingest.formats.text import HEAD_BYTES, extract_head, read_text
from aisnav_spark.ingest.formats.workbook import iter_sheets
from aisnav_spark.ingest.limits import MAX_CONTAINER_DEPTH, InvalidFileError, check_decompressed_size
from aisnav_spark.ingest.sources.source import WHOLE_FILE, FileShare, Source, is_data_file
from aisnav_spark.ingest.task_output import TaskOutput
from aisnav_spark.ingest.tasks import read_typed_batches

_CODECS_BY_SUFFIX = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
_UNSPLIT_MEMBER_INDEX = -1  # of a sheet or a layer, which the other shares do not count

# Returns the task output of a sheet or a layer. Raises `InvalidFileError` at once if its header is not AIS.
type _TableOpener = Callable[[TaskOutput], Iterator[pa.Table]]


def get_codec(path: str) -> str | None:
    """Return Arrow's name for the compression that the suffix of `path` indicates, if Spark decompresses it too."""
    return _CODECS_BY_SUFFIX.get(PurePosixPath(path).suffix.lower())


def is_plain_text(source: Source) -> bool:
    return source.source_type == "text" and get_codec(source.file) is None


def is_splittable_text(first_bytes: bytes, source: Source) -> bool:
    """Whether a file that starts with these HEAD_BYTES is UTF-8 with one row a line, and so can be cut at any line."""
    options = source.read_options
    return (
        identify_container(first_bytes, source.file) is None
        and streams.is_utf8(first_bytes, options.input.encoding)
        and not is_json_document(first_bytes.removeprefix(BOM_UTF8), options.columns)
    )


def read_file(
    file: pa.NativeFile, source: Source, bucket_count: int, share: FileShare = WHOLE_FILE
) -> Iterator[pa.Table]:
    """Yield the task output for `share` of a file in any format but Parquet."""
    if is_plain_text(source) and share.count > 1:
        first_bytes = file.read(HEAD_BYTES)
        if is_splittable_text(first_bytes, source):
            head = extract_head(first_bytes, source.read_options.columns)
            return _read_byte_range(file, replace(source, head=head), bucket_count, share)
        file.seek(0)
    if share.index >= share.stream_count:
        return iter(())
    return _StreamReader(source, bucket_count, share).read_content(streams.read_chunks(file))


def read_container_split(
    batches: Iterator[pa.Table], source: Source, start_byte: int, bucket_count: int
) -> Iterator[pa.Table]:
    """The `SplitReader` for a whole file. Its column `line` holds the bytes between newline bytes."""
    chunks = _join_line_chunks((batch["line"] for batch in batches), source.size_bytes)
    return _StreamReader(source, bucket_count, WHOLE_FILE).read_content(chunks)


def _join_line_chunks(line_batches: Iterable[pa.Array], size_bytes: int) -> Iterator[bytes]:
    """Reassemble a file that Spark's text reader has split at newline bytes, its only way to stream any file.

    Only `size_bytes` shows whether the file ended in a newline. If Spark has decompressed the file, that is unknown,
    and matters only to UTF-16, whose length is even.
    """
    joined_bytes = 0
    separator = b""
    for lines in line_batches:
        data, _ = get_buffers(pc.binary_join_element_wise(lines, b"", b"\n"))
        chunk = separator + data[:-1].tobytes()
        separator = b"\n"
        joined_bytes += len(chunk)
        check_decompressed_size(joined_bytes, size_bytes)
        yield chunk
    if joined_bytes != size_bytes and (joined_bytes + 1 == size_bytes or joined_bytes % 2):
        yield separator


class _StreamReader:
    """Reads a file that cannot be entered in the middle. Each member has its own layout and statistics.

    The task of every share decompresses the whole file and cuts it into the same splits. A split belongs to the share
    that has the fewest bytes so far, and the other tasks discard it. Workbooks and GeoPackages belong to share 0.
    """

    def __init__(self, source: Source, bucket_count: int, share: FileShare) -> None:
        self._source = source
        self._bucket_count = bucket_count
        self._share = share
        self._decompressed_bytes = 0  # of all members so far
        self._bytes_by_share = [0] * share.stream_count
        self._member_indexes = count()

    def read_content(self, chunks: Iterable[bytes], member: str = "", depth: int = 0) -> Iterator[pa.Table]:
        """Yield the task output of the file, or of a `member` that is inside `depth` containers."""
        first_bytes, chunks = streams.read_first_bytes(chunks, SIGNATURE_BYTES)
        container = identify_container(first_bytes, member or self._source.file)
        if container and depth == MAX_CONTAINER_DEPTH:
            raise InvalidFileError(f"it nests more than the limit of {MAX_CONTAINER_DEPTH} containers. Unpack it first")
        match container:
            case None:
                yield from self._read_text(chunks, member)
            case Container.ZIP:
                yield from self._read_members(streams.iter_zip_members(chunks), member, depth + 1)
            case Container.TAR:
                yield from self._read_members(streams.iter_tar_members(chunks), member, depth + 1)
            case Container.WORKBOOK | Container.GEOPACKAGE if self._share.index:
                streams.discard_items(chunks)
            case Container.WORKBOOK:
                yield from self._read_workbook(chunks, member)
            case Container.GEOPACKAGE:
                yield from self._read_geopackage(chunks, member)
            case _:
                decompressed_chunks = self._limit_size(streams.decompress_chunks(chunks, container))
                yield from self.read_content(decompressed_chunks, member, depth + 1)

    def _read_members(self, members: Iterable[streams.Member], parent: str, depth: int) -> Iterator[pa.Table]:
        for member in members:
            name = _join_member_names(parent, member.name)
            chunks = self._limit_size(member.chunks) if member.is_expanded else member.chunks
            with _add_error_context(f"member {member.name}"):
                if is_data_file(member.name):
                    yield from self.read_content(chunks, name, depth)
                else:
                    yield from self._skip_member(name)
                streams.discard_items(chunks)  # a zip member's CRC is checked at its end

    def _skip_member(self, member: str) -> Iterator[pa.Table]:
        if self._share.index == 0:
            output = TaskOutput(self._source, self._bucket_count, member=member)
            output.statistics.is_data = False
            yield from output.close()

    def _read_text(self, chunks: Iterable[bytes], member: str) -> Iterator[pa.Table]:
        source = self._source
        column_mapping = source.read_options.columns
        chunks = streams.convert_to_utf8(chunks, source.read_options.input.encoding)
        first_bytes, chunks = streams.read_first_bytes(chunks, HEAD_BYTES)
        if is_json_document(first_bytes, column_mapping):
            first_bytes, chunks = streams.read_first_bytes(convert_to_lines(chunks, column_mapping), HEAD_BYTES)
        is_whole_file = self._share.stream_count == 1
        if not is_whole_file:
            source = replace(source, head=extract_head(first_bytes, column_mapping))
        member_index = next(self._member_indexes)
        split_bytes = WHOLE_FILE.split_bytes if is_whole_file else self._share.split_bytes
        blocks = iter_line_blocks(chunks, min(split_bytes, BLOCK_BYTES))
        for split_index, first_block in enumerate(blocks):
            start_byte = sum(self._bytes_by_share) if split_index else 0
            share_index = self._bytes_by_share.index(min(self._bytes_by_share))
            split_blocks = self._take_split(chain([first_block], blocks), share_index, split_bytes)
            if share_index == self._share.index:
                output = TaskOutput(source, self._bucket_count, member=member, start_byte=start_byte)
                output.statistics.member_index = member_index
                # Whether a split is the last is unknown until it is read, and it is safe to assume that it is not.
                yield from _read_split(split_blocks, output, is_last_split=is_whole_file)
            streams.discard_items(split_blocks)

    def _read_workbook(self, chunks: Iterable[bytes], member: str) -> Iterator[pa.Table]:
        def open_sheet(text_chunks: Iterable[bytes], output: TaskOutput) -> Iterator[pa.Table]:
            first_bytes, text_chunks = streams.read_first_bytes(text_chunks, HEAD_BYTES)
            extract_head(first_bytes, self._source.read_options.columns)
            return _read_split(iter_line_blocks(text_chunks), output, is_last_split=True)

        sheets = iter_sheets(chunks, self._source.size_bytes)
        yield from self._read_tables(((name, partial(open_sheet, text)) for name, text in sheets), member, "sheet")

    def _read_geopackage(self, chunks: Iterable[bytes], member: str) -> Iterator[pa.Table]:
        from aisnav_spark.ingest.formats import geopackage  # GDAL takes too long to import for other formats

        def open_layer(layer: str, output: TaskOutput) -> Iterator[pa.Table]:
            layout = geopackage.infer_layer_layout(path, layer, self._source)
            return read_typed_batches(
                geopackage.read_layer(path, layer, layout, self._source.size_bytes), layout, output
            )

        with streams.write_temporary_file(chunks, "input.gpkg") as path:
            layers = [(name, partial(open_layer, name)) for name in geopackage.list_layers(path)]
            yield from self._read_tables(layers, member, "layer")

    def _read_tables(self, tables: Iterable[tuple[str, _TableOpener]], parent: str, kind: str) -> Iterator[pa.Table]:
        """Read the sheets or layers that have AIS columns, and skip the others. If none has, report the first."""
        errors = []
        has_ais_table = False
        for name, open_table in tables:
            output = TaskOutput(self._source, self._bucket_count, member=_join_member_names(parent, name))
            output.statistics.member_index = _UNSPLIT_MEMBER_INDEX
            try:
                table_output = open_table(output)
            except InvalidFileError as error:
                errors.append(f"in its {kind} {name}, {error}")
                yield from self._skip_member(output.statistics.member)
                continue
            has_ais_table = True
            with _add_error_context(f"{kind} {name}"):
                yield from table_output
        if errors and not has_ais_table:
            raise InvalidFileError(errors[0])

    def _limit_size(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._decompressed_bytes += len(chunk)
            check_decompressed_size(self._decompressed_bytes, self._source.size_bytes)
            yield chunk

    def _take_split(self, blocks: Iterator[bytearray], share_index: int, split_bytes: int) -> Iterator[bytearray]:
        """Yield the number of `blocks` that is nearest to `split_bytes`, and count them for `share_index`."""
        end_bytes = self._bytes_by_share[share_index] + split_bytes
        for block in blocks:
            self._bytes_by_share[share_index] += len(block)
            yield block
            if self._bytes_by_share[share_index] + len(block) / 2 >= end_bytes:
                return


def _read_byte_range(file: pa.NativeFile, source: Source, bucket_count: int, share: FileShare) -> Iterator[pa.Table]:
    """Read one of `share.count` equal byte ranges, with each boundary moved to after the next line break."""
    start_byte = source.size_bytes * share.index // share.count
    end_byte = source.size_bytes * (share.index + 1) // share.count
    first_line_start = find_line_start(file, start_byte, end_byte) if share.index else 0
    if first_line_start is None:  # the range is inside a line of an earlier split
        return
    next_line_start = find_line_start(file, end_byte, source.size_bytes) or source.size_bytes
    file.seek(first_line_start)
    offsets = range(first_line_start, next_line_start, BLOCK_BYTES)
    chunks = (file.read(min(BLOCK_BYTES, next_line_start - offset)) for offset in offsets)
    output = TaskOutput(source, bucket_count, start_byte=start_byte)
    yield from _read_split(iter_line_blocks(chunks), output, is_last_split=share.index == share.count - 1)


def _read_split(blocks: Iterator[bytearray], output: TaskOutput, is_last_split: bool) -> Iterator[pa.Table]:
    if output.statistics.start_byte == 0:
        blocks = chain([next(blocks, bytearray()).removeprefix(BOM_UTF8)], blocks)
    yield from read_text(iter_line_batches(blocks), output, is_last_split)
    yield from output.close()


def _join_member_names(parent: str, name: str) -> str:
    return f"{parent}/{name}" if parent else name


@contextmanager
def _add_error_context(location: str) -> Iterator[None]:
    try:
        yield
    except InvalidFileError as error:
        raise InvalidFileError(f"in its {location}, {error}") from error
