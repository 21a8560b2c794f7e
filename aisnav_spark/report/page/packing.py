"""The page's data as one compressed value, which `assets/scripts/unpacking.js` reads.

The value is a sequence of zlib streams. The first is JSON, in which these objects stand for other values:

- `{"$integers": stream, "width": bytes, "is_delta": bool}`: an array. Its stream holds the lowest byte of each
  zigzag-encoded value, then the second byte of each, and so on, which compresses about twice as well as whole values.
- `{"$lists": items, "lengths": integers}`: `items`, split into consecutive lists.
- `{"$tuples": [column, ...]}`: a list for each row of those columns.
- `{"$rows": {name: column}, "count": rows}`: an object for each row. Times are seconds from 1970.
"""

import base64
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.timestamps import SECOND_US

_JSON_COMPRESSION_LEVEL = 5
_FLOAT_DECIMALS = 3
_MIN_STREAM_VALUE_COUNT = 200  # a shorter column is smaller as JSON


class PackedData(NamedTuple):
    base64_text: str
    stream_sizes: list[int]


def pack_data(data: dict[str, Any]) -> PackedData:
    """Pack JSON values that may include dataclasses, Arrow tables, and NumPy arrays of integers."""
    array_streams: list[bytes] = []

    def pack_integers(values: np.ndarray) -> dict[str, Any]:
        values = values.astype(np.int64, copy=False)
        deltas = np.diff(values, prepend=0)
        is_delta = _estimate_bits(deltas) < _estimate_bits(values)
        values = deltas if is_delta else values
        zigzag = ((values << 1) ^ (values >> 63)).astype("<u8")
        width = max((int(zigzag.max(initial=0)).bit_length() + 7) // 8, 1)
        array_streams.append(zigzag.view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes())
        return {"$integers": len(array_streams), "width": width, "is_delta": is_delta}

    def pack_column(column: pa.Array) -> Any:
        data_type = column.type
        if pa.types.is_fixed_size_list(data_type):
            return {"$tuples": [pack_column(pc.list_element(column, index)) for index in range(data_type.list_size)]}
        if pa.types.is_list(data_type):
            return {
                "$lists": pack_column(column.flatten()),
                "lengths": pack_column(column.value_lengths().fill_null(0)),
            }
        if pa.types.is_timestamp(data_type):
            return pack_column(pc.divide(column.cast(pa.int64()), SECOND_US))
        if pa.types.is_floating(data_type):
            return pc.round(column.cast(pa.float64()), _FLOAT_DECIMALS).to_numpy(zero_copy_only=False)  # NaN is null
        if pa.types.is_integer(data_type) and not column.null_count and len(column) >= _MIN_STREAM_VALUE_COUNT:
            return pack_integers(column.to_numpy())
        return column.to_pylist()

    def pack_value(value: Any) -> Any:
        match value:
            case pa.Table():
                columns = {name: pack_column(value[name].combine_chunks()) for name in value.column_names}
                return {"$rows": columns, "count": len(value)}
            case np.ndarray():
                return pack_integers(value)
            case dict():
                return {key: pack_value(item) for key, item in value.items()}
            case list():
                return [pack_value(item) for item in value]
        return value

    json_stream = orjson.dumps(pack_value(data), option=orjson.OPT_SERIALIZE_NUMPY)
    with ThreadPoolExecutor() as executor:
        compressed_arrays = executor.map(_compress_array, array_streams)
        streams = [zlib.compress(json_stream, _JSON_COMPRESSION_LEVEL), *compressed_arrays]
    return PackedData(base64_text=base64.b64encode(b"".join(streams)).decode(), stream_sizes=list(map(len, streams)))


def _estimate_bits(values: np.ndarray) -> float:
    return float(np.log2(np.abs(values[:: len(values) // 10_000 + 1]) + 1).sum())


def _compress_array(stream: bytes) -> bytes:
    """The bytes of deltas repeat only in runs, so a search for other repeats would take time and find few."""
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return compressor.compress(stream) + compressor.flush()
