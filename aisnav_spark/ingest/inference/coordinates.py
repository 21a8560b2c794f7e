"""Parsing of the columns that hold a position: numbers, degrees and minutes, hemisphere letters, or one geometry."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.ingest.inference.cells import (
    extract_groups,
    map_distinct_values,
    matches_pattern,
    parse_numbers,
    to_strings,
)
from aisnav_spark.ingest.inference.column_names import normalise_name
from aisnav_spark.ingest.inference.points import parse_points

_WRAPPED_LON_DECIMALS = 9  # removes the rounding error of subtracting 360
_DEGREE_DECIMALS = 9  # removes the rounding error of adding minutes and seconds; under a millimetre
_PACKED_DEGREE_FACTOR = 100  # NMEA writes 56°30.5' as 5630.5

_UNIT_MARK = r"(?:deg|[\s\x{a0}:*°º˚'′’´`\"″”度分秒도분초\x{fffd}])"  # noqa: RUF001
_DECIMALS = r"(?:[.,]\d*)?"
_ANGLE_PATTERN = (
    rf"^[\s'\"]*(?P<prefix>\pL*)\s*(?P<sign>[-+\x{{2212}}]?)(?P<degrees>\d+{_DECIMALS})"
    rf"(?:(?:{_UNIT_MARK}|[-d])+(?P<minutes>\d\d?{_DECIMALS})"
    rf"(?:(?:{_UNIT_MARK}|-)+(?P<seconds>\d\d?{_DECIMALS}))?)?"
    rf"{_UNIT_MARK}*(?P<suffix>\pL*)[\s'\"]*$"
)
_MARK_BEFORE_DECIMALS_PATTERN = r"['′’]([.,]\d)"  # noqa: RUF001 - navigators write 30.5' as 30'.5
_POSITION_PATTERNS = (  # latitude and longitude in one cell, which only their hemispheres tell apart
    r"^(?P<lat>[^NSEW]+[NS])[\s,;/]*(?P<lon>[^NSEW]+[EW])\s*$",
    r"^\s*(?P<lat>[NS][^NSEW]+?)[\s,;/]*(?P<lon>[EW][^NSEW]+)$",
)


@dataclass(frozen=True, kw_only=True)
class _Axis:
    field: str
    signs_by_hemisphere: dict[str, float]  # keyed by normalised name
    min_packed_value: float  # a lower value could be in degrees
    zero_padded_pattern: str  # NMEA's fixed width, which has more digits than degrees need


_LON_AXIS = _Axis(
    field="lon",
    signs_by_hemisphere=dict.fromkeys(["e", "east", "ost", "est", "este", "东经", "東経", "동경"], 1.0)
    | dict.fromkeys(["w", "west", "ouest", "oeste", "西经", "西経", "서경"], -1.0)
    | {"o": np.nan},  # east in German and Dutch, but west in French and Spanish
    min_packed_value=400,
    zero_padded_pattern=r"^\D*0\d{4}[.,]",
)
_LAT_AXIS = _Axis(
    field="lat",
    signs_by_hemisphere=dict.fromkeys(["n", "north", "nord", "norte", "北纬", "北緯", "북위"], 1.0)
    | dict.fromkeys(["s", "south", "sud", "sur", "南纬", "南緯", "남위"], -1.0),
    min_packed_value=100,
    zero_padded_pattern=r"^\D*0\d{3}[.,]",
)


class _Angles(NamedTuple):
    values: np.ndarray  # negative only if the cell has a minus sign
    hemisphere_signs: np.ndarray  # 1 for north or east, -1 for south or west, 0 if not given, NaN if invalid


def parse_coordinates(columns: Mapping[str, pa.Array], row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return longitude and latitude in the file's units, or NaN. `columns` are keyed by field."""
    if "lon" in columns and "lat" in columns:
        lon, lat = _parse_axes(columns)
    else:
        lon, lat = np.full(row_count, np.nan), np.full(row_count, np.nan)
    if "geometry" in columns:
        point_lon, point_lat = _parse_geometry(columns["geometry"])
        is_missing = np.isnan(lon) | np.isnan(lat)
        return np.where(is_missing, point_lon, lon), np.where(is_missing, point_lat, lat)
    return lon, lat


def wrap_longitudes(lon_deg: np.ndarray) -> np.ndarray:
    """Convert longitudes from the range 0 to 360 to the range -180 to 180."""
    is_western = (lon_deg > 180) & (lon_deg <= 360)
    return np.where(is_western, (lon_deg - 360).round(_WRAPPED_LON_DECIMALS), lon_deg)


def _parse_geometry(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Parse WKT or WKB points, or text such as "56°30'N 11°15'E"."""
    lon, lat = parse_points(column)
    for pattern in _POSITION_PATTERNS if pa.types.is_string(column.type) else ():
        if len(rows := np.flatnonzero(np.isnan(lon))):
            lon[rows], lat[rows] = _parse_axes(extract_groups(column.take(rows), pattern))
    return lon, lat


def _parse_axes(columns: Mapping[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    lon = _parse_axis(columns, _LON_AXIS)
    lat = _parse_axis(columns, _LAT_AXIS)
    if not (lon.hemisphere_signs.any() or lat.hemisphere_signs.any()):
        return lon.values, lat.values
    # NMEA always gives both hemispheres. Without them, a large value may be scaled or projected instead.
    has_hemispheres = (lon.hemisphere_signs != 0) & (lat.hemisphere_signs != 0)
    has_packed_value = _is_packed(lon, columns["lon"], _LON_AXIS) | _is_packed(lat, columns["lat"], _LAT_AXIS)
    is_packed = has_hemispheres & has_packed_value
    return _apply_hemispheres(lon, is_packed), _apply_hemispheres(lat, is_packed)


def _parse_axis(columns: Mapping[str, pa.Array], axis: _Axis) -> _Angles:
    """Parse the column of `axis`, with its columns of minutes, seconds and hemisphere if the table has them."""
    values, hemisphere_signs = _parse_angles(columns[axis.field], axis)
    if (minutes := columns.get(f"{axis.field}_minutes")) is not None:
        seconds = columns.get(f"{axis.field}_seconds")
        magnitudes = _add_minutes(abs(values), parse_numbers(minutes), 0 if seconds is None else parse_numbers(seconds))
        values = np.copysign(magnitudes, values)
    if (hemispheres := columns.get(f"{axis.field}_hemisphere")) is not None:
        column_signs = _parse_hemispheres(hemispheres, axis, unknown_sign=0)  # the column may hold something else
        hemisphere_signs = np.where(hemisphere_signs == 0, column_signs, hemisphere_signs)
    return _Angles(values=values, hemisphere_signs=hemisphere_signs)


def _parse_angles(column: pa.Array, axis: _Axis) -> _Angles:
    """Parse numbers, and text such as "56.5 N", "N56 30.0" or "56°30'15"N"."""
    values = parse_numbers(column)
    hemisphere_signs = np.zeros(len(column))
    is_unparsed = np.isnan(values)
    if np.count_nonzero(is_unparsed) == column.null_count:
        return _Angles(values=values, hemisphere_signs=hemisphere_signs)

    text = to_strings(column.filter(is_unparsed))
    groups = extract_groups(pc.replace_substring_regex(text, _MARK_BEFORE_DECIMALS_PATTERN, r"\1"), _ANGLE_PATTERN)
    minutes, seconds = (np.nan_to_num(parse_numbers(groups[name])) for name in ("minutes", "seconds"))
    magnitudes = _add_minutes(parse_numbers(groups["degrees"]), minutes, seconds)
    hemispheres = pc.binary_join_element_wise(groups["prefix"].fill_null(""), groups["suffix"].fill_null(""), "")
    values = values.copy()
    values[is_unparsed] = np.where(matches_pattern(groups["sign"], "[^+]"), -magnitudes, magnitudes)
    hemisphere_signs[is_unparsed] = _parse_hemispheres(hemispheres, axis, unknown_sign=np.nan)
    return _Angles(values=values, hemisphere_signs=hemisphere_signs)


def _parse_hemispheres(column: pa.Array, axis: _Axis, unknown_sign: float) -> np.ndarray:
    def get_sign(text: str) -> float:
        return axis.signs_by_hemisphere.get(normalise_name(text), unknown_sign) if text else 0

    return map_distinct_values(column, get_sign, pa.float64()).to_numpy()


def _add_minutes(degrees: np.ndarray, minutes: np.ndarray, seconds: np.ndarray | float) -> np.ndarray:
    """Return decimal degrees, or NaN where `minutes` or `seconds` is out of range. Rounding can give exactly 60."""
    is_valid = (minutes >= 0) & (minutes <= 60) & (seconds >= 0) & (seconds <= 60)
    fraction = np.where(is_valid, minutes / 60 + seconds / 3600, np.nan)
    return degrees + fraction.round(_DEGREE_DECIMALS)


def _is_packed(angles: _Angles, column: pa.Array, axis: _Axis) -> np.ndarray:
    """Whether each value can only be NMEA's `dddmm.mmmm`."""
    is_in_packed_range = (angles.values >= axis.min_packed_value) & (angles.values <= 180 * _PACKED_DEGREE_FACTOR)
    return is_in_packed_range | matches_pattern(to_strings(column), axis.zero_padded_pattern)


def _apply_hemispheres(angles: _Angles, is_packed: np.ndarray) -> np.ndarray:
    """Return signed values. A minus sign is kept in any hemisphere, since some exports label signed values N and E."""
    degrees, minutes = np.divmod(abs(angles.values), _PACKED_DEGREE_FACTOR)
    magnitudes = np.where(is_packed, _add_minutes(degrees, minutes, seconds=0), abs(angles.values))
    signs = np.where(angles.values < 0, -1, np.where(angles.hemisphere_signs == 0, 1, angles.hemisphere_signs))
    return signs * magnitudes
