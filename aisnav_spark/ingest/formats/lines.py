"""Cutting bytes into lines. A line ends at LF, CR or CRLF, as in Hadoop's text reader."""

import math
import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.ingest.limits import MAX_LINE_BYTES

TRUNCATED_LINE_BYTES = MAX_LINE_BYTES + 1  # readers cut a line here, so that it is still recognisably too long
BLOCK_BYTES = 8 * 2**20  # of text that is read, and cut into lines, at once
_MAX_BATCH_LINES = 2**17  # bounds a parser's memory where lines are short
_LINE_BREAK = re.compile(rb"\r\n?|\n")


def find_line_start(file: pa.NativeFile, offset: int, max_offset: int) -> int | None:
    """Return the offset after the first line break in `range(offset, max_offset)`, or None if it has none."""
    for window_start in range(offset, max_offset, MAX_LINE_BYTES):
        window_bytes = min(MAX_LINE_BYTES, max_offset - window_start)
        file.seek(window_start)
        match = _LINE_BREAK.search(file.read(window_bytes + 1))  # one more byte, for the LF of a CRLF
        if match and match.start() < window_bytes:
            return window_start + match.end()
    return None


def iter_line_blocks(chunks: Iterable[bytes], block_bytes: int = BLOCK_BYTES) -> Iterator[bytearray]:
    """Regroup `chunks` into blocks of whole lines, of about `block_bytes`. An overlong line may lose its end."""
    buffer = bytearray()
    for chunk in chunks:
        for offset in range(0, len(chunk), block_bytes):
            buffer += memoryview(chunk)[offset : offset + block_bytes]
            if len(buffer) < block_bytes:
                continue
            # A CR in the last byte may be the first half of a CRLF, so it does not end a line yet.
            end = max(buffer.rfind(b"\n"), buffer.rfind(b"\r", 0, -1)) + 1
            unfinished_line = buffer[end:]
            del unfinished_line[TRUNCATED_LINE_BYTES:-1]  # bounds the memory, and keeps that CR
            if end:
                del buffer[end:]
                yield buffer
            buffer = unfinished_line
    if buffer:
        yield buffer


def iter_line_batches(blocks: Iterable[bytearray]) -> Iterator[pa.Array]:
    """Yield binary arrays of the lines in `blocks`, without line breaks, and cut at TRUNCATED_LINE_BYTES."""
    for block in filter(None, blocks):
        lines = _split_lines(block)
        batch_count = math.ceil(len(lines) / _MAX_BATCH_LINES)
        batch_size = math.ceil(len(lines) / batch_count)
        for offset in range(0, len(lines), batch_size):
            yield lines.slice(offset, batch_size)


def _split_lines(block: bytearray) -> pa.Array:
    data = np.frombuffer(block, np.uint8)
    is_line_end = data == ord("\n")
    if b"\r" in block:
        carriage_returns = np.flatnonzero(data[:-1] == ord("\r"))
        is_line_end[carriage_returns] = ~is_line_end[carriage_returns + 1]
    is_line_end[-1] = True
    offsets = np.concatenate([[0], np.flatnonzero(is_line_end) + 1], dtype=np.int32)
    # Only strings can be trimmed. Neither this constructor nor the ASCII kernel requires valid UTF-8.
    terminated_lines = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(block))
    lines = pc.ascii_rtrim(terminated_lines, "\r\n").view(pa.binary())
    has_overlong_line = np.diff(offsets).max() > TRUNCATED_LINE_BYTES
    return pc.binary_slice(lines, 0, TRUNCATED_LINE_BYTES) if has_overlong_line else lines
