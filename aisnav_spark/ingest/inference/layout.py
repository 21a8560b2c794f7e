"""Inference, from a table's header, of the column that holds each field."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from aisnav_spark.config import Columns
from aisnav_spark.ingest.inference.column_names import (
    INDEX_NAMES,
    MMSI_NAMES,
    SOURCE_PROFILES,
    ColumnMatch,
    identify_column,
    normalise_name,
)
from aisnav_spark.ingest.limits import MAX_COLUMNS, InvalidFileError

KEY_FIELDS = ("vessel_id", "time")
ALTERNATIVE_TIME_FIELDS = ("second_time", "third_time")  # used for the rows in which `time` holds no complete time
_REQUIRED_FIELDS = (*KEY_FIELDS, "lon", "lat")
_MOTION_FIELDS = {"lon", "lat", "geometry", "sog_kn", "cog_deg", "heading_deg"}
_STATIC_REPORT_FIELDS = {"name", "call_sign", "imo", "destination"}
_PROFILE_UNIT_FACTORS = {"sog_kn": 1.0, "cog_deg": 1.0}  # every source in SOURCE_PROFILES uses knots and degrees
_ANTENNA_OFFSET_LETTERS = {"to_bow": "a", "to_stern": "b", "to_port": "c", "to_starboard": "d"}
_HEMISPHERE_NAME_PATTERN = re.compile(r"(hemisphere|hemi?|dir|direction)\d?")  # the coordinate precedes such a column
_DEGREES_NAME_PATTERN = re.compile(r".*(deg|degrees?)")
# In German and Dutch, the words for length and width also mean longitude and latitude.
_DIMENSIONS_BY_AXIS = {"lon": "length_m", "lat": "width_m"}
_COORDINATE_HOMONYMS = {"lange", "laenge", "breite", "lengte", "breedte"}

# An error message quotes only the start of a header, which may be any line of a file that is not a table.
_MAX_QUOTED_COLUMNS = 20
_MAX_QUOTED_NAME_CHARS = 30


@dataclass(frozen=True)
class Layout:
    """What a header declares about its table."""

    columns: dict[str, int] = field(default_factory=dict)  # the 0-based column index of each field
    unit_factors: dict[str, float] = field(default_factory=dict)  # the file's units in one of each field's
    has_mmsi_column: bool = False  # the `vessel_id` column has one of MMSI_NAMES
    has_generic_id_column: bool = False  # it has one of INDEX_NAMES, so it may be a row index
    is_day_first: bool | None = None
    has_signed_course: bool = False
    is_mapped: bool = False  # the `columns.*` settings match this table
    header: tuple[str, ...] = ()

    @property
    def is_details_only(self) -> bool:
        """Whether this is a table of static reports without positions, such as Brest's."""
        has_static_fields = not _STATIC_REPORT_FIELDS.isdisjoint(self.columns)
        return has_static_fields and _MOTION_FIELDS.isdisjoint(self.columns)

    @property
    def unused_columns(self) -> list[str]:
        """The names in `header` that are not blank, mapped or recognised."""
        used_indexes = set(self.columns.values())
        names = (name.strip() for index, name in enumerate(self.header) if index not in used_indexes)
        return [name for name in names if name and not identify_column(name)]

    @property
    def missing_fields(self) -> list[str]:
        """The required fields that have no column."""
        needs_coordinates = not self.is_details_only and "geometry" not in self.columns
        required_fields = _REQUIRED_FIELDS if needs_coordinates else KEY_FIELDS
        return [name for name in required_fields if name not in self.columns]


def infer_layout(header: Sequence[str], column_mapping: Columns) -> Layout:
    """Assign columns to fields by `column_mapping`, then by name. The caller must check `Layout.missing_fields`.

    Raises:
        InvalidFileError: `header` has more than `MAX_COLUMNS` names.
    """
    if len(header) > MAX_COLUMNS:
        raise InvalidFileError(f"it has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer")
    mapped_columns = _resolve_column_mapping(header, column_mapping)
    matches_by_index = {index: match for index, name in enumerate(header) if (match := identify_column(name))}
    columns = _assign_columns(matches_by_index, mapped_columns)
    if not columns:  # as for each line of NMEA that is tried as a header
        return Layout()
    columns = _resolve_coordinate_columns(columns, header)
    matches_by_field = {name: matches_by_index[index] for name, index in columns.items() if index in matches_by_index}

    normalised_names = set(map(normalise_name, header))
    profiles = [profile for profile in SOURCE_PROFILES if normalised_names.issuperset(profile.signature)]
    profile_factors = _PROFILE_UNIT_FACTORS if profiles else {}
    suffix_factors = {name: match.unit_factor for name, match in matches_by_field.items() if match.unit_factor}
    id_name = matches_by_field["vessel_id"].base_name if "vessel_id" in matches_by_field else None
    return Layout(
        columns=columns,
        unit_factors=profile_factors | suffix_factors,
        has_mmsi_column=id_name in MMSI_NAMES,
        has_generic_id_column=id_name in INDEX_NAMES and "vessel_id" not in mapped_columns,
        is_day_first=next((profile.is_day_first for profile in profiles if profile.is_day_first is not None), None),
        has_signed_course=any(profile.has_signed_course for profile in profiles),
        is_mapped=bool(mapped_columns),
        header=tuple(header),
    )


def make_missing_columns_error(layout: Layout, header: Sequence[str]) -> InvalidFileError:
    quoted_header = ", ".join(repr(name[:_MAX_QUOTED_NAME_CHARS]) for name in header[:_MAX_QUOTED_COLUMNS])
    remedy = " ".join(f"--set columns.{name}=..." for name in layout.missing_fields)
    return InvalidFileError(
        f"it has no column for {', '.join(layout.missing_fields)} among {quoted_header}. "
        f"Give each one's name or 1-based number with {remedy}"
    )


def _assign_columns(matches_by_index: dict[int, ColumnMatch], mapped_columns: dict[str, int]) -> dict[str, int]:
    """Give each field its mapped column, or else the leftmost unmapped column of the lowest rank."""
    # In ascending priority, so that a better match overwrites a worse one.
    indices = sorted(matches_by_index, key=lambda index: (matches_by_index[index].rank, index), reverse=True)
    columns = {matches_by_index[index].field: index for index in indices if index not in mapped_columns.values()}
    columns |= mapped_columns
    if "time" not in columns and "date" in columns:
        columns["time"] = columns.pop("date")
    if "time" not in mapped_columns:
        unused_indices = [index for index in reversed(indices) if index not in columns.values()]
        time_indices = [index for index in unused_indices if matches_by_index[index].field == "time"]
        columns |= dict(zip(ALTERNATIVE_TIME_FIELDS, time_indices, strict=False))
    return _drop_single_letter_offsets(columns, matches_by_index)


def _drop_single_letter_offsets(columns: dict[str, int], matches_by_index: dict[int, ColumnMatch]) -> dict[str, int]:
    """Columns named A, B, C and D are antenna offsets only if the table has all four."""
    letter_fields = {
        name
        for name, letter in _ANTENNA_OFFSET_LETTERS.items()
        if name in columns and matches_by_index[columns[name]].base_name == letter
    }
    if len(letter_fields) == len(_ANTENNA_OFFSET_LETTERS):
        return columns
    return {name: index for name, index in columns.items() if name not in letter_fields}


def _resolve_coordinate_columns(columns: dict[str, int], header: Sequence[str]) -> dict[str, int]:
    """Return `columns`, with those corrected whose meaning depends on the table's other coordinate columns."""
    columns = dict(columns)
    if {"lon", "lat", "geometry"}.isdisjoint(columns):
        for axis, dimension in _DIMENSIONS_BY_AXIS.items():
            if dimension in columns and normalise_name(header[columns[dimension]]) in _COORDINATE_HOMONYMS:
                columns[axis] = columns.pop(dimension)
    for axis in sorted(columns.keys() & {"lon", "lat"}):
        index = columns[axis]
        has_whole_degrees = _DEGREES_NAME_PATTERN.fullmatch(normalise_name(header[index]))
        if not has_whole_degrees:  # beside "lat", "lat_min" is a minimum
            columns.pop(f"{axis}_minutes", None)
            columns.pop(f"{axis}_seconds", None)
        next_name = normalise_name(header[index + 1]) if index + 1 < len(header) else ""
        if _HEMISPHERE_NAME_PATTERN.fullmatch(next_name):
            columns.setdefault(f"{axis}_hemisphere", index + 1)
    if "lon" in columns and "lat" in columns:
        columns.pop("geometry", None)
    return columns


def _resolve_column_mapping(header: Sequence[str], column_mapping: Columns) -> dict[str, int]:
    """Return the column index of each field in `column_mapping`, or {} unless all of them match `header`.

    A mismatch is not an error, because a lake stores the mapping and may later load files of other sources.
    """
    columns = {}
    for field_name, column in column_mapping.model_dump(exclude_none=True).items():
        if isinstance(column, int):
            index = _find_column_by_number(header, column, field_name)
        else:
            index = _find_column_by_name(header, column)
        if index is None:
            return {}
        columns[field_name] = index
    return columns


def _find_column_by_number(header: Sequence[str], column_number: int, field_name: str) -> int | None:
    """Return the index of 1-based `column_number`, unless it is out of range or names another required field."""
    if column_number > len(header):
        return None
    index = column_number - 1
    match = identify_column(header[index])
    if match is None:
        return index
    is_other_required_field = match.field != field_name and match.field in _REQUIRED_FIELDS
    is_specific_name = len(match.base_name) > 1  # "x", "y" and "t" do not override the mapping
    return None if is_other_required_field and is_specific_name else index


def _find_column_by_name(header: Sequence[str], column_name: str) -> int | None:
    """Find the first exact match, or else the first whose normalised name or last path component matches."""
    for index, name in enumerate(header):
        if name.strip() == column_name:
            return index
    if normalised_name := normalise_name(column_name):
        for index, name in enumerate(header):
            if normalised_name in (normalise_name(name), normalise_name(name.split(".")[-1])):
                return index
    return None
