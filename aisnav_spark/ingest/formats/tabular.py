"""Decoding of a table's columns (CSV, JSON Lines, Parquet or Delta) to `Reports`."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aisnav_spark.config import Input
from aisnav_spark.ingest.inference import message_types, motion, units
from aisnav_spark.ingest.inference.cells import encode_dictionary, map_distinct_values, parse_numbers
from aisnav_spark.ingest.inference.column_names import normalise_name
from aisnav_spark.ingest.inference.coordinates import parse_coordinates, wrap_longitudes
from aisnav_spark.ingest.inference.encoding import (
    AIS_UNITS_PER_DEGREE,
    LONG_RANGE_UNITS_PER_DEGREE,
    ValueEncoding,
    count_coordinate_evidence,
    count_id_evidence,
    count_key_evidence,
    get_declared_encoding,
    infer_encoding,
    mark_raw_long_range_rows,
)
from aisnav_spark.ingest.inference.layout import Layout
from aisnav_spark.ingest.inference.signature import LayoutSignature
from aisnav_spark.ingest.inference.statuses import parse_navigational_statuses
from aisnav_spark.ingest.inference.time_columns import parse_time_columns
from aisnav_spark.ingest.inference.times import ParsedTimes
from aisnav_spark.ingest.inference.vessel_ids import VesselIds, normalise_vessel_ids
from aisnav_spark.ingest.reports import Reports, assign_status
from aisnav_spark.ingest.vessel_details import DETAIL_FIELDS

# Prefixes of the normalised values of the `station` field.
_VESSEL_STATIONS = ("classa", "classb")
_NON_VESSEL_STATIONS = ("base", "aton", "aid", "sar", "search", "emergency", "manoverboard")

_UTC_NAME = re.compile(r"(utc|gmt|zulu)(?!\W?[+-]\d)", re.IGNORECASE)  # in a time column's name; outweighs the setting
_SIGNED_COURSE_PERIOD_DEG = 409.6  # 2**12 tenths of a degree


@dataclass(frozen=True, kw_only=True)
class _Numbers:
    """A batch's numeric fields, in the file's units. A missing number is NaN."""

    lon: np.ndarray
    lat: np.ndarray
    speed: np.ndarray
    course: np.ndarray
    heading: np.ndarray
    draught: np.ndarray
    status: np.ndarray
    message_type: np.ndarray
    generic_type: np.ndarray


class ColumnDecoder:
    """Decodes the batches of one split.

    Attributes:
        layout: The table's layout.
        declared_encoding: The encoding that the header and the settings declare.
        encoding: The encoding of every batch: `forced_encoding` if given, or else inferred from the first batch.
        evidence: The counts for all batches so far, with which `encoding` is validated against the whole file.
        motion_sample: The sampled fixes of all batches so far, for the same purpose.
        decoded_fields: The fields that any batch so far had a column for.
        signature: Identifies the layout, from the first batch on.
    """

    def __init__(self, layout: Layout, input_options: Input, forced_encoding: ValueEncoding | None) -> None:
        self.layout = layout
        self.declared_encoding = get_declared_encoding(layout, input_options)
        self.encoding = forced_encoding
        self.evidence: Counter[str] = units.count_header_evidence(layout.header)
        self.motion_sample = motion.EMPTY_SAMPLE
        self.decoded_fields: set[str] = set()
        self.signature: LayoutSignature | None = None
        self._input_options = get_time_options(layout, input_options)

    def decode_batch(self, columns: Mapping[str, pa.Array], row_status: np.ndarray) -> Reports:
        """Decode one batch, whose `columns` are keyed by field. Updates `row_status` in place."""
        row_count = len(row_status)
        vessel_ids = normalise_vessel_ids(columns["vessel_id"])
        numbers = _parse_numbers(columns, row_count)
        times = parse_time_columns(columns, self._input_options)
        self.signature = self.signature or LayoutSignature.from_table(self.layout, columns["time"])

        self._add_evidence(columns, numbers, vessel_ids, times)
        if self.encoding is None:
            self.encoding = infer_encoding(self.declared_encoding, self.evidence, self.motion_sample)
        encoding = self.encoding

        message_type = self._select_message_types(numbers, encoding)
        units_per_degree: np.ndarray | float = encoding.units_per_degree or 1
        units_per_knot: np.ndarray | float = encoding.units_per_knot or 1
        units_per_course_degree: np.ndarray | float = encoding.units_per_course_degree or 1
        if encoding.units_per_degree == AIS_UNITS_PER_DEGREE:
            is_long_range = mark_raw_long_range_rows(message_type, numbers.lon, numbers.lat)
            units_per_degree = np.where(is_long_range, LONG_RANGE_UNITS_PER_DEGREE, units_per_degree)
            units_per_knot = np.where(is_long_range, 1, units_per_knot)
            units_per_course_degree = np.where(is_long_range, 1, units_per_course_degree)
        lon = wrap_longitudes(numbers.lon) if encoding.is_lon_0_to_360 else numbers.lon
        course = numbers.course
        if self.layout.has_signed_course:
            course = np.where(course < 0, np.round(course + _SIGNED_COURSE_PERIOD_DEG, 1), course)
        details = self._extract_details(columns, numbers, encoding)
        self.decoded_fields.update(columns, details)
        assign_status(row_status, "other", _match_stations(columns, _NON_VESSEL_STATIONS, row_count))
        return Reports(
            row_status=row_status,
            vessel_ids=vessel_ids,
            is_mmsi=bool(encoding.is_mmsi),
            time_us=times.get_time_us(bool(encoding.day_first)),
            lon=lon / units_per_degree,
            lat=numbers.lat / units_per_degree,
            sog_kn=units.to_speed_kn(numbers.speed, units_per_knot),
            cog_deg=course / units_per_course_degree,
            heading_deg=numbers.heading,
            status=numbers.status,
            message_type=message_type,
            details=details,
            is_class_a_or_b=_match_stations(columns, _VESSEL_STATIONS, row_count),
        )

    def _add_evidence(
        self, columns: Mapping[str, pa.Array], numbers: _Numbers, vessel_ids: VesselIds, times: ParsedTimes
    ) -> None:
        """Count the evidence in one batch. A unit that the header declares needs none."""
        time_us = np.maximum(times.day_first_us, times.month_first_us)  # valid if either order is
        self.evidence += times.count_evidence()
        self.evidence += count_id_evidence(vessel_ids)
        self.evidence += count_key_evidence(vessel_ids.indices, time_us, self.layout.has_generic_id_column)
        self.evidence += count_coordinate_evidence(numbers.lon, numbers.lat)
        if "is_scaled" in columns:
            self.evidence += units.count_scaled_flags(columns["is_scaled"])
        if "message_type" in columns:
            self.evidence += message_types.count_type_evidence(numbers.message_type)
        if "generic_type" in columns:
            self.evidence += message_types.count_generic_type_evidence(
                columns["generic_type"], numbers.generic_type, numbers.speed
            )
        undeclared_fields = columns.keys() - self.layout.unit_factors.keys()
        if "draught_m" in undeclared_fields:
            self.evidence += units.count_draught_evidence(numbers.draught, columns.get("length_m"))

        # Aircraft and long-range reports have whole knots in any file, and the latter have coarse positions.
        speed = numbers.speed
        is_comparable = np.ones(len(speed), bool)
        if not columns.keys().isdisjoint(("message_type", "generic_type")):
            is_comparable = ~message_types.mark_whole_knot_rows(numbers.message_type, numbers.generic_type)
            speed = np.where(is_comparable, speed, np.nan)
        speed = units.mask_speed_sentinels(speed)
        self.evidence += units.count_speed_evidence(speed, numbers.status)
        course = units.mask_course_sentinels(numbers.course)
        self.evidence += units.count_course_evidence(numbers.course, course)
        if not undeclared_fields.isdisjoint(("sog_kn", "cog_deg")):
            has_motion = (speed > 0) if "sog_kn" in columns else (course > 0)
            self.motion_sample = motion.add_to_sample(
                self.motion_sample,
                vessel_ids,
                time_us,
                is_usable=is_comparable & has_motion,
                lon=numbers.lon,
                lat=numbers.lat,
                speed=speed,
                course=course,
                heading=numbers.heading,
            )

    def _select_message_types(self, numbers: _Numbers, encoding: ValueEncoding) -> np.ndarray:
        if encoding.generic_type_field == "message_type":
            return numbers.generic_type
        if self.layout.is_details_only:
            return np.full_like(numbers.message_type, message_types.STATIC_TYPES[0])
        return numbers.message_type if encoding.has_message_types else np.full_like(numbers.message_type, np.nan)

    def _extract_details(
        self, columns: Mapping[str, pa.Array], numbers: _Numbers, encoding: ValueEncoding
    ) -> dict[str, pa.Array]:
        """Select the columns of `DETAIL_FIELDS`, and convert to metres the draught and those with a declared unit."""
        details = {name: columns[name] for name in DETAIL_FIELDS if name in columns}
        if "generic_type" in columns and encoding.generic_type_field == "type":
            details.setdefault("type", columns["generic_type"])
        for name in details.keys() & self.layout.unit_factors.keys() - {"draught_m"}:
            details[name] = pa.array(parse_numbers(details[name]) / self.layout.unit_factors[name])
        if "draught_m" in details:
            draught_m = units.to_draught_m(numbers.draught, encoding.units_per_draught_metre or 1)
            details["draught_m"] = pa.array(draught_m, from_pandas=True)  # NaN becomes null
        return details


def get_time_options(layout: Layout, input_options: Input) -> Input:
    """Return `input_options`, with the time zone UTC if the time column's name says so."""
    time_index = layout.columns.get("time", len(layout.header))
    is_utc = _UTC_NAME.search("".join(layout.header[time_index : time_index + 1]))
    return input_options.model_copy(update={"timezone": "UTC"}) if is_utc else input_options


def _parse_numbers(columns: Mapping[str, pa.Array], row_count: int) -> _Numbers:
    missing_values = np.full(row_count, np.nan)

    def parse_field(field_name: str) -> np.ndarray:
        return parse_numbers(columns[field_name]) if field_name in columns else missing_values

    lon, lat = parse_coordinates(columns, row_count)
    return _Numbers(
        lon=lon,
        lat=lat,
        speed=parse_field("sog_kn"),
        course=parse_field("cog_deg"),
        heading=parse_field("heading_deg"),
        draught=parse_field("draught_m"),
        status=parse_navigational_statuses(columns, row_count),
        message_type=parse_field("message_type"),
        generic_type=_parse_codes(columns["generic_type"]) if "generic_type" in columns else missing_values,
    )


def _parse_codes(column: pa.Array) -> np.ndarray:
    """Parse each distinct value once, since the column may hold text, which is slow to reject."""
    distinct_values, value_indices = encode_dictionary(column)
    return parse_numbers(distinct_values).take(value_indices)


def _match_stations(columns: Mapping[str, pa.Array], prefixes: tuple[str, ...], row_count: int) -> np.ndarray:
    """Return a mask of the rows whose normalised `station` starts with one of `prefixes`."""
    if "station" not in columns:
        return np.zeros(row_count, bool)
    mask = map_distinct_values(columns["station"], lambda text: normalise_name(text).startswith(prefixes), pa.bool_())
    return mask.to_numpy(zero_copy_only=False)
