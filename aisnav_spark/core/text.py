"""The length limit of a vessel's text details: its name, call sign, type and destination."""

import pyarrow as pa
import pyarrow.compute as pc

MAX_DETAIL_CHARS = 128  # AIS carries 20, or 34 in the name of an aid to navigation


def truncate_details[Column: (pa.Array, pa.ChunkedArray)](column: Column) -> Column:
    """Keep the first `MAX_DETAIL_CHARS` code points of each string."""
    return pc.utf8_slice_codeunits(column, 0, MAX_DETAIL_CHARS)
