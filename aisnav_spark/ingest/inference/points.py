"""Parsing of point geometries: WKT and WKB, with PostGIS's SRID extensions, and WKB in hexadecimal."""

import numpy as np
import pyarrow as pa
import shapely

from aisnav_spark.ingest.inference.cells import extract_groups, matches_pattern, parse_numbers, to_strings

# EPSG codes of WGS84, and of the geographic systems within 2 m of it: NAD83, ETRS89, GDA, CGCS2000, JGD and KGD2002.
WGS84_SRIDS = (4326, 4979, 4269, 4258, 4283, 7844, 4490, 4612, 6668, 4737)
_UNDECLARED_SRID = 0

_WKT_PATTERN = (
    r"(?i)^\s*(?:SRID=(?P<srid>\d+);\s*)?POINT\s*Z?M?\s*"
    r"\(\s*(?P<x>[-+.\de]+)\s+(?P<y>[-+.\de]+)(?:\s+[^\s()]+){0,2}\s*\)\s*$"
)
_HEX_PATTERN = r"(?i)^\s*(?:\\x|0x)?(?P<digits>(?:[0-9a-f]{2})+)\s*$"
# The byte order and the type of a point: 1, or ISO's 1001, 2001 and 3001, with any of PostGIS's flags. Shapely raises
# on curved types, and recurses without a limit into collections.
_WKB_POINT_PATTERN = (
    r"(?s)^(?:\x01(?:\x01\x00|\xe9\x03|\xd1\x07|\xb9\x0b)\x00.|\x00.\x00(?:\x00\x01|\x03\xe9|\x07\xd1|\x0b\xb9))"
)


def parse_points(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y, or NaN for a cell that is not a point.

    Both are infinite if the cell declares an SRID outside `WGS84_SRIDS`, so that they cannot pass for degrees.
    """
    if pa.types.is_binary(column.type):
        return _parse_wkb(column)
    text = to_strings(column)
    x, y = _parse_wkt(text)
    if len(rows := np.flatnonzero(np.isnan(x))):
        hex_values = extract_groups(text.take(rows), _HEX_PATTERN)["digits"].to_pylist()
        x[rows], y[rows] = _parse_wkb(pa.array([bytes.fromhex(digits or "") for digits in hex_values], pa.binary()))
    return x, y


def _parse_wkt(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    groups = extract_groups(text, _WKT_PATTERN)
    srids = np.nan_to_num(parse_numbers(groups["srid"]), nan=_UNDECLARED_SRID)
    return _mask_other_systems(parse_numbers(groups["x"]), parse_numbers(groups["y"]), srids)


def _parse_wkb(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    wkb_values = np.where(matches_pattern(column, _WKB_POINT_PATTERN), column.to_numpy(zero_copy_only=False), None)
    with np.errstate(invalid="ignore"):  # a coordinate may be NaN
        points = shapely.from_wkb(wkb_values, on_invalid="ignore")
    points[shapely.is_empty(points)] = None
    srids = np.maximum(shapely.get_srid(points), _UNDECLARED_SRID)
    return _mask_other_systems(shapely.get_x(points), shapely.get_y(points), srids)


def _mask_other_systems(x: np.ndarray, y: np.ndarray, srids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_point = np.isfinite(x) & np.isfinite(y)
    is_wgs84 = np.isin(srids, (_UNDECLARED_SRID, *WGS84_SRIDS))
    fill_values = np.where(is_point, np.inf, np.nan)
    return np.where(is_point & is_wgs84, x, fill_values), np.where(is_point & is_wgs84, y, fill_values)
