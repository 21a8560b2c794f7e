"""Limits on the size and shape of an input file. Each is far above any real AIS export."""

MAX_LINE_BYTES = 65_536  # a satellite provider's row of 150 quoted columns is under 2 kB
MAX_COLUMNS = 2_000  # such a row has 150
MAX_TITLE_LINES = 100  # non-blank lines above the header
MAX_BLANK_LINES = 5_000_000  # consecutive; a full Excel sheet has 1,048,576 rows
MAX_FILE_BYTES = 2**40  # decompressed; Denmark's monthly archives hold about 60 GB
MAX_COMPRESSION_RATIO = 200  # AIS compresses 4 to 30 times
MAX_BYTES_AT_ANY_RATIO = 2**28  # decompressed; a file up to this size is exempt from MAX_COMPRESSION_RATIO
MAX_CONTAINER_DEPTH = 4  # such as a workbook in a zip file in a compressed tar file
MAX_WORKBOOK_BYTES = 2**31  # of XML; a full sheet of 17 columns has about 700 MB
MAX_SHEET_CELLS = 2**25  # a full sheet of 32 columns; a cell takes 32 bytes of memory, even an empty one
MAX_JSON_DEPTH = 64  # of arrays and objects in a document; GeoJSON has 5
MAX_JSON_PENDING_BYTES = 2**23  # of a document between two records, which are held in memory as objects


class InvalidFileError(Exception):
    """A file from which no row is loaded. The message gives the cause and the remedy; the caller adds the file name."""


def check_decompressed_size(decompressed_bytes: int, stored_bytes: int) -> None:
    """Raise `InvalidFileError` if a file exceeds `MAX_FILE_BYTES` or `MAX_COMPRESSION_RATIO`."""
    if decompressed_bytes > MAX_FILE_BYTES:
        raise InvalidFileError("it holds more than the limit of 1 TiB. Split it")
    if decompressed_bytes > max(MAX_BYTES_AT_ANY_RATIO, MAX_COMPRESSION_RATIO * stored_bytes):
        raise InvalidFileError(
            f"it expands more than the limit of {MAX_COMPRESSION_RATIO} times. If it really is AIS, unpack it first"
        )
