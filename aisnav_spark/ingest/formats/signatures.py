"""Identifying a file's format by its first bytes, since names are unreliable and an archive's member may have any."""

import re
from enum import Enum, auto
from pathlib import PurePosixPath

from aisnav_spark.ingest.limits import InvalidFileError

SIGNATURE_BYTES = 512  # a tar header
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".ods")


class Container(Enum):
    GZIP = auto()
    BZ2 = auto()
    ZSTD = auto()
    LZ4 = auto()
    XZ = auto()
    ZIP = auto()
    TAR = auto()
    WORKBOOK = auto()
    GEOPACKAGE = auto()


# The first pattern that matches applies.
_CONTAINERS_BY_PATTERN = {
    rb"\x1f\x8b": Container.GZIP,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": Container.BZ2,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": Container.ZSTD,  # pzstd starts with a skippable frame
    rb"\x04\x22\x4d\x18": Container.LZ4,
    rb"\xfd7zXZ\x00|\x5d\x00\x00": Container.XZ,  # or its predecessor, LZMA
    rb"PK\x03\x04.{26}(\[Content_Types\]\.xml|_rels/|docProps/|xl/|mimetype)": Container.WORKBOOK,
    rb"\xd0\xcf\x11\xe0": Container.WORKBOOK,  # .xls, or an encrypted .xlsx
    rb"PK(\x03\x04|\x05\x06)": Container.ZIP,
    rb".{257}ustar[\x00 ]": Container.TAR,
    rb"SQLite format 3\x00.{52}GP": Container.GEOPACKAGE,
}
_UNPACK_REMEDY = "Unpack it first"
_EXPORT_REMEDY = "Export its rows as CSV"
_UNSUPPORTED_FORMATS_BY_PATTERN = {
    rb"7z\xbc\xaf\x27\x1c": ("a 7-Zip archive", _UNPACK_REMEDY),
    rb"Rar!\x1a\x07": ("a RAR archive", _UNPACK_REMEDY),
    rb"MSCF\x00": ("a Cabinet archive", _UNPACK_REMEDY),
    rb"PK\x07\x08": ("a part of a split zip archive", _UNPACK_REMEDY),
    rb"\x1f\x9d": ("compressed with Unix compress (.Z)", _UNPACK_REMEDY),
    rb"LZIP\x01": ("compressed with lzip", _UNPACK_REMEDY),
    rb"\x89LZO": ("compressed with lzop", _UNPACK_REMEDY),
    rb"\xff\x06\x00\x00sNaPpY": ("compressed with Snappy", _UNPACK_REMEDY),
    rb"SQLite format 3\x00": ("an SQLite database", _EXPORT_REMEDY),
    rb".{8}DUCK.\x00": ("a DuckDB database", _EXPORT_REMEDY),
    rb"\x00\x01\x00\x00Standard (Jet|ACE)": ("an Access database", _EXPORT_REMEDY),
    rb"\x00\x00\x27\x0a": ("a part of a shapefile", "Convert it to a GeoPackage"),
    rb"fgb\x03": ("a FlatGeobuf file", "Convert it to a GeoPackage"),
    rb"ARROW1\x00|FEA1": ("an Arrow (Feather) file", _EXPORT_REMEDY),
    rb"Obj\x01": ("an Avro file", _EXPORT_REMEDY),
    rb"\x89HDF|CDF[\x01\x02\x05]": ("an HDF5 or NetCDF file", _EXPORT_REMEDY),
    rb"%PDF-": ("a PDF document", _EXPORT_REMEDY),
    rb"PAR1": ("Parquet", "Load it with `ingest`, as a file of its own whose name ends in .parquet"),
}


def identify_container(first_bytes: bytes, name: str) -> Container | None:
    """Return None for what may be text. Raise `InvalidFileError` for a known format that is not supported."""
    for pattern, container in _CONTAINERS_BY_PATTERN.items():
        if re.match(pattern, first_bytes, re.DOTALL):
            has_workbook_suffix = PurePosixPath(name).suffix.lower() in _WORKBOOK_SUFFIXES
            return Container.WORKBOOK if container is Container.ZIP and has_workbook_suffix else container
    for pattern, (description, remedy) in _UNSUPPORTED_FORMATS_BY_PATTERN.items():
        if re.match(pattern, first_bytes, re.DOTALL):
            raise InvalidFileError(f"it is {description}, which is not supported here. {remedy}")
    return None
