"""Inference of a file's units, date order and ID format from its values.

Each task counts evidence in its split. Counts are additive, so `infer_encoding` gives the whole file's encoding from
their sum, and from the merged samples of `motion.py`.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from aisnav_spark.config import Input
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.ingest.inference import message_types, units
from aisnav_spark.ingest.inference.cells import is_digits, matches_pattern
from aisnav_spark.ingest.inference.evidence import count_true_values, exceeds_share
from aisnav_spark.ingest.inference.layout import Layout
from aisnav_spark.ingest.inference.motion import EMPTY_SAMPLE, TENTHS, count_motion_evidence
from aisnav_spark.ingest.inference.serial_times import find_serial_ambiguity
from aisnav_spark.ingest.inference.times import UNCLEAR_TIME
from aisnav_spark.ingest.inference.vessel_ids import VesselIds

# Raw AIS fields (ITU-R M.1371).
AIS_UNITS_PER_DEGREE = 600_000  # coordinates are in 1/10,000 minute
LONG_RANGE_UNITS_PER_DEGREE = 600  # 1/10 minute, in message type 27
LON_NOT_AVAILABLE_DEG = 181
LAT_NOT_AVAILABLE_DEG = 91

# Thresholds on one value.
_MIN_SCALED_COORDINATE_SUM = 1000  # in degrees, |lon| + |lat| is at most 272, "not available" included

# Thresholds on counts.
_MAX_OUTLIER_LON_COUNT = 2  # in a small file, so few longitudes above 180 are bad rows, whatever their share
_MIN_EVIDENCE_ROWS = 5  # in fewer rows, IDs can be unique and dates can repeat by chance
_MAX_REPEATS_PER_VESSEL_DAY = 2  # with more, a file of midnights is not one of daily positions

_DAY_BITS = 20  # holds any plausible day number, in a key that combines vessel and day

_DATE_ORDER_ERROR = (
    "its dates could have the day or the month first. "
    "Specify the order with --set input.time_format=day_first (or month_first)"
)
_COORDINATE_SCALE_ERROR = (
    "its coordinates are not degrees. If they are scaled, give the factor with "
    "--set input.units_per_degree=600000 (or 1000000, ...); if they are projected, convert them to WGS84"
)
_ROW_INDEX_ERROR = "its ID column only numbers the rows. Specify the vessel ID column with --set columns.vessel_id=..."
_DATE_ONLY_ERROR = "its times are dates alone. Specify the column with the time of day with --set columns.time=..."


@dataclass(frozen=True)
class ValueEncoding:
    """How a file encodes its values. None means undetermined."""

    day_first: bool | None = None
    is_mmsi: bool | None = None
    units_per_degree: float | None = None
    units_per_knot: float | None = None
    units_per_course_degree: float | None = None
    units_per_draught_metre: float | None = None
    is_lon_0_to_360: bool | None = None
    has_message_types: bool | None = None  # a column such as `message_id` may be a row index instead
    generic_type_field: message_types.TypeField | None = None  # what a column named `type` holds, if either
    ambiguity_error: str | None = field(default=None, compare=False)  # set if the evidence is inconclusive


def get_declared_encoding(layout: Layout, input_options: Input) -> ValueEncoding:
    """Return the encoding that the header and the settings declare.

    A unit in the header overrides the settings, which the lake may have stored for another source.
    """
    date_orders = {"day_first": True, "month_first": False}
    return ValueEncoding(
        day_first=date_orders.get(input_options.time_format or "", layout.is_day_first),
        is_mmsi=None if layout.has_mmsi_column else False,
        units_per_degree=layout.unit_factors.get("lon") or input_options.units_per_degree,
        units_per_knot=layout.unit_factors.get("sog_kn") or input_options.units_per_knot,
        units_per_course_degree=layout.unit_factors.get("cog_deg") or input_options.units_per_course_degree,
        units_per_draught_metre=layout.unit_factors.get("draught_m"),
    )


def mark_scaled_positions(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Mark the integer coordinates that are too large for degrees."""
    return (np.floor(lon) == lon) & (np.floor(lat) == lat) & (np.abs(lon) + np.abs(lat) > _MIN_SCALED_COORDINATE_SUM)


def count_coordinate_evidence(lon: np.ndarray, lat: np.ndarray) -> Counter[str]:
    """Count the coordinates that indicate each unit and range. The arguments are in the file's units."""
    abs_lon, abs_lat = np.abs(lon), np.abs(lat)
    is_integer_position = (np.floor(lon) == lon) & (np.floor(lat) == lat)
    exceeds_ais_lon = abs_lon > LON_NOT_AVAILABLE_DEG * AIS_UNITS_PER_DEGREE
    exceeds_ais_lat = abs_lat > LAT_NOT_AVAILABLE_DEG * AIS_UNITS_PER_DEGREE
    return count_true_values(
        position_in_degrees=(abs_lon <= 180) & (abs_lat <= 90) & (lon != 0),
        position_scaled=mark_scaled_positions(lon, lat),
        position_beyond_ais_range=is_integer_position & (exceeds_ais_lon | exceeds_ais_lat),
        lon_negative=lon < 0,
        lon_positive=(lon > 0) & (lon <= 360),
        lon_above_180=(lon > 180) & (lon <= 360) & (lon != LON_NOT_AVAILABLE_DEG),
    )


def mark_raw_long_range_rows(message_type: np.ndarray, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """In a file of raw AIS integers, mark the rows of type 27 that keep its own units, as gpsd's do.

    Their coordinates are in `LONG_RANGE_UNITS_PER_DEGREE`, and their speed and course in whole knots and degrees.
    """
    is_lon_in_range = np.abs(lon) <= LON_NOT_AVAILABLE_DEG * LONG_RANGE_UNITS_PER_DEGREE
    is_lat_in_range = np.abs(lat) <= LAT_NOT_AVAILABLE_DEG * LONG_RANGE_UNITS_PER_DEGREE
    return (message_type == message_types.LONG_RANGE_TYPE) & is_lon_in_range & is_lat_in_range


def count_id_evidence(vessel_ids: VesselIds) -> Counter[str]:
    """Count the rows whose ID is all digits, and those whose ID has a character that no number has."""
    row_counts = np.bincount(vessel_ids.indices, minlength=len(vessel_ids.dictionary))
    is_numeric = is_digits(vessel_ids.dictionary)
    evidence = Counter(id_numeric=int(row_counts[is_numeric].sum()))
    if not is_numeric.all():
        is_text = matches_pattern(vessel_ids.dictionary, r"^.*[^\d.,eE+-].*$")
        evidence["id_text"] = int(row_counts[is_text].sum())
    return evidence


def count_key_evidence(id_indices: np.ndarray, time_us: np.ndarray, has_generic_id_column: bool) -> Counter[str]:
    """Count the evidence that the ID column is a row index, or that the time column holds only dates.

    Args:
        id_indices: Each row's index among the distinct vessel IDs.
        time_us: Each row's time, `NO_TIME` or `UNCLEAR_TIME`.
        has_generic_id_column: Whether the name of the ID column allows it to be a row index.
    """
    evidence = Counter[str]()
    if has_generic_id_column:
        evidence["id_distinct"] = len(np.unique(id_indices))
        evidence["id_repeated"] = len(id_indices) - evidence["id_distinct"]
    has_time = time_us > UNCLEAR_TIME
    evidence["time_not_midnight"] = int(np.count_nonzero(time_us[has_time] % DAY_US))
    if not evidence["time_not_midnight"]:
        vessel_days = (id_indices[has_time].astype(np.int64) << _DAY_BITS) | (time_us[has_time] // DAY_US)
        evidence["vessel_day_distinct"] = len(np.unique(vessel_days))
        evidence["vessel_day_repeated"] = len(vessel_days) - evidence["vessel_day_distinct"]
    return evidence


def infer_encoding(
    declared: ValueEncoding, evidence: Counter[str], motion_sample: np.ndarray = EMPTY_SAMPLE
) -> ValueEncoding:
    """Determine every field of an encoding.

    Args:
        declared: The result of `get_declared_encoding`. Conclusive evidence overrides it, because the settings may
            have been stored for another source.
        evidence: The sum of the `count_*_evidence` results and of `ParsedTimes.count_evidence`.
        motion_sample: The fixes with which the reported speeds and courses are compared.

    Returns:
        The most likely encoding, with `ambiguity_error` set if the evidence is inconclusive.
    """
    is_scaled = _has_scaled_positions(evidence)
    units_per_degree = (declared.units_per_degree or AIS_UNITS_PER_DEGREE) if is_scaled else 1
    if len(motion_sample):
        evidence = evidence + count_motion_evidence(motion_sample, units_per_degree)
    units_per_knot = units.infer_units_per_knot(declared.units_per_knot, evidence)
    is_speed_raw = units_per_knot == TENTHS
    units_per_course_degree = units.infer_units_per_course_degree(
        declared.units_per_course_degree, evidence, is_speed_raw
    )
    units_per_draught_metre = units.infer_units_per_draught_metre(evidence, is_speed_raw)
    has_mostly_numeric_ids = evidence["id_numeric"] >= evidence["id_text"]  # some sources hash the MMSI
    return ValueEncoding(
        day_first=_infer_day_first(declared.day_first, evidence),
        is_mmsi=declared.is_mmsi is None and has_mostly_numeric_ids,
        units_per_degree=units_per_degree,
        units_per_knot=units_per_knot,
        units_per_course_degree=units_per_course_degree,
        units_per_draught_metre=declared.units_per_draught_metre or units_per_draught_metre,
        is_lon_0_to_360=_is_lon_0_to_360(evidence),
        has_message_types=message_types.has_message_types(evidence),
        generic_type_field=message_types.infer_generic_type_field(evidence),
        ambiguity_error=_find_ambiguity(declared, evidence, units_per_knot, units_per_course_degree),
    )


def _find_ambiguity(
    declared: ValueEncoding, evidence: Counter[str], units_per_knot: float | None, units_per_course_degree: float
) -> str | None:
    """Return the error message for the first property that neither `declared` nor `evidence` determines."""
    # A course in tenths of a degree indicates raw AIS fields. Without one, integers could have any scale.
    has_raw_ais_fields = units_per_course_degree == TENTHS

    exceeds_ais_range = exceeds_share(evidence["position_beyond_ais_range"], evidence["position_scaled"])
    is_scale_known = declared.units_per_degree or (has_raw_ais_fields and not exceeds_ais_range)
    if _has_scaled_positions(evidence) and not is_scale_known:
        return _COORDINATE_SCALE_ERROR

    is_date_order_known = declared.day_first is not None or _is_date_order_conclusive(evidence)
    has_order_dependent_dates = evidence["date_ambiguous"] + evidence["date_day_first"] > 0
    if has_order_dependent_dates and not is_date_order_known:
        return _DATE_ORDER_ERROR

    if units_per_knot is None:
        return units.SPEED_UNIT_ERROR

    if serial_error := find_serial_ambiguity(evidence):
        return serial_error

    is_id_row_index = evidence["id_distinct"] >= _MIN_EVIDENCE_ROWS and not evidence["id_repeated"]
    if is_id_row_index:
        return _ROW_INDEX_ERROR

    max_repeat_count = max(_MAX_REPEATS_PER_VESSEL_DAY * evidence["vessel_day_distinct"], _MIN_EVIDENCE_ROWS)
    has_repeated_dates = evidence["vessel_day_repeated"] > max_repeat_count
    if has_repeated_dates and not evidence["time_not_midnight"]:
        return _DATE_ONLY_ERROR
    return None


def _infer_day_first(declared_day_first: bool | None, evidence: Counter[str]) -> bool:
    if declared_day_first is not None and not _is_date_order_conclusive(evidence):
        return declared_day_first
    return evidence["date_day_first"] >= evidence["date_month_first"]


def _is_date_order_conclusive(evidence: Counter[str]) -> bool:
    """Whether exactly one order has more dates that require it than outliers would explain."""
    has_day_first_dates = exceeds_share(evidence["date_day_first"], evidence["date_month_first"])
    has_month_first_dates = exceeds_share(evidence["date_month_first"], evidence["date_day_first"])
    return has_day_first_dates != has_month_first_dates


def _has_scaled_positions(evidence: Counter[str]) -> bool:
    return evidence["position_scaled"] > evidence["position_in_degrees"]


def _is_lon_0_to_360(evidence: Counter[str]) -> bool:
    above_180_count = evidence["lon_above_180"]
    exceeds_outlier_count = above_180_count > _MAX_OUTLIER_LON_COUNT
    exceeds_outlier_share = exceeds_share(above_180_count, evidence["lon_positive"])
    is_unsigned_degrees = not evidence["lon_negative"] and not _has_scaled_positions(evidence)
    return exceeds_outlier_count and exceeds_outlier_share and is_unsigned_degrees
