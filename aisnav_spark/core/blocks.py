"""Rows packed as one serialised Arrow block for each UTC day and bucket of vessels.

Spark's cost is per row, so a shuffle of blocks is several times cheaper than a shuffle of positions.
"""

import math
import zlib
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import (
    build_table,
    find_group_bounds,
    get_array,
    iter_whole_groups,
    rank_values,
    split_groups,
)
from aisnav_spark.core.timestamps import DAY_US

BLOCK_SCHEMA = pa.schema({"day": pa.int32(), "bucket": pa.int32(), "payload": pa.binary()})
GROUP_ROWS = 1_000_000  # rows that a kernel sorts at once: about 300 MB of working memory
PACK_ROWS = 250_000  # rows to accumulate before packing, so that blocks are not tiny
TILE_RECORDS_SCHEMA = pa.schema({"tile": pa.int32(), "records": pa.binary()})  # concatenated NumPy records
_TILE_PAYLOAD_BYTES = 2**19  # the JVM copies large values slowly
MAX_BUCKETS = 256  # more would leave under 1,000 rows in each block
# The JVM copies a block about ten times, which costs more than compressing it.
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_MAX_COMBINED_BYTES = 2**24  # bounds the memory of wide rows


class Bucket(NamedTuple):
    """The vessels whose hash modulo `total` is `number`. Totals are powers of two, so buckets nest."""

    number: int
    total: int


def round_up_to_power_of_two(value: float) -> int:
    return 1 << (max(math.ceil(value), 1) - 1).bit_length()


def choose_bucket_count(rows_per_day: float) -> int:
    return min(round_up_to_power_of_two(rows_per_day / GROUP_ROWS), MAX_BUCKETS)


def serialise_table(table: pa.Table, options: pa.ipc.IpcWriteOptions | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def deserialise_tables(payloads: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Concatenate the tables in `payloads`, of which there must be at least one."""
    return pa.concat_tables(pa.ipc.open_stream(payload.as_buffer()).read_all() for payload in payloads)


def pack_tile_records(tile_key: int, records: np.ndarray) -> pa.Table:
    """Return rows of `TILE_RECORDS_SCHEMA` that hold `records` in order."""
    step = _TILE_PAYLOAD_BYTES // records.itemsize
    payloads = [records[start : start + step].tobytes() for start in range(0, len(records), step)]
    return pa.table([[tile_key] * len(payloads), payloads], schema=TILE_RECORDS_SCHEMA)


def hash_vessel_ids(rows: pa.Table) -> np.ndarray:
    vessel_indexes, vessel_ids = rank_values(rows["vessel_id"])
    return _hash_strings(vessel_ids)[vessel_indexes]


def _hash_strings(strings: pa.Array) -> np.ndarray:
    return np.array([zlib.crc32(string.encode()) for string in strings.to_pylist()], np.int64)


def find_common_bucket(rows: pa.Table) -> Bucket:
    """Return the smallest bucket that holds all the vessels in `rows`."""
    hashes = _hash_strings(rows["vessel_id"].unique())
    differing_bits = int(np.bitwise_or.reduce(hashes ^ hashes[0])) | MAX_BUCKETS
    total = differing_bits & -differing_bits  # the lowest set bit
    return Bucket(int(hashes[0]) % total, total)


def select_bucket(rows: pa.Table, bucket: Bucket) -> pa.Table:
    """A stored file is sorted by vessel, so each run of one ID is hashed once."""
    bounds = find_group_bounds(rows, ["vessel_id"])
    run_hashes = hash_vessel_ids(rows.select(["vessel_id"]).take(bounds[:-1]))
    return rows.filter(np.repeat(run_hashes % bucket.total == bucket.number, np.diff(bounds)))


def pack_blocks(rows: pa.Table, day_numbers: np.ndarray, bucket_count: int) -> pa.Table:
    """Pack `rows` by day and by the hash of their `vessel_id`. `day_numbers` count from 1970."""
    if not len(rows):
        return BLOCK_SCHEMA.empty_table()
    keys = day_numbers.astype(np.int64) * bucket_count
    if bucket_count > 1:
        keys += hash_vessel_ids(rows) % bucket_count
    relative_keys = keys - keys.min()  # NumPy sorts integers of up to 16 bits by radix
    order = np.argsort(relative_keys.astype(np.min_scalar_type(relative_keys.max())), kind="stable")
    rows = rows.take(order)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=keys[0] - 1))
    payloads = [
        serialise_table(rows.slice(start, end - start), _COMPRESSED) for start, end in pairwise([*starts, len(keys)])
    ]
    block_days, block_buckets = np.divmod(keys[starts], bucket_count)
    return build_table(BLOCK_SCHEMA, {"day": block_days, "bucket": block_buckets, "payload": payloads})


def pack_with_margins(rows: pa.Table, day_numbers: Collection[int], bucket_count: int, margin_us: int) -> pa.Table:
    """Pack the blocks of `day_numbers`, each with the rows whose `time` is within `margin_us` of its day."""
    days, time_of_day_us = np.divmod(get_array(rows, "time"), DAY_US)
    is_near_start = time_of_day_us < margin_us
    margin_indexes = np.flatnonzero(is_near_start | (time_of_day_us >= DAY_US - margin_us))
    indexes = np.concatenate([np.arange(len(days)), margin_indexes])
    block_days = np.concatenate([days, days[margin_indexes] + np.where(is_near_start[margin_indexes], -1, 1)])
    is_requested = np.isin(block_days, list(day_numbers))
    return pack_blocks(rows.take(indexes[is_requested]), block_days[is_requested], bucket_count)


def combine_batches(batches: Iterable[pa.RecordBatch], min_rows: int = PACK_ROWS) -> Iterator[pa.Table]:
    """Combine `batches` into tables of `min_rows` rows or 16 MB, which amortises the cost of a kernel's call."""
    pending: list[pa.RecordBatch] = []
    pending_bytes = 0
    for batch in batches:
        pending.append(batch)
        pending_bytes += batch.nbytes
        if sum(map(len, pending)) >= min_rows or pending_bytes >= _MAX_COMBINED_BYTES:
            yield pa.Table.from_batches(pending)
            pending = []
            pending_bytes = 0
    if pending:
        yield pa.Table.from_batches(pending)


def unpack_blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.Table]]:
    """Yield the day number and the rows of each group, from blocks sorted by day and bucket."""
    for table in iter_whole_groups(batches, ["day", "bucket"]):
        for group in split_groups(table, ["day", "bucket"]):
            yield group["day"][0].as_py(), deserialise_tables(group["payload"])
