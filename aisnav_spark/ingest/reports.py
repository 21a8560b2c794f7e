"""The common form of all formats' rows, and the rules that classify each as a position, a reject or neither."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.geo.sphere import is_in_box
from aisnav_spark.ingest.inference.cells import is_digits, matches_pattern
from aisnav_spark.ingest.inference.encoding import LAT_NOT_AVAILABLE_DEG, LON_NOT_AVAILABLE_DEG
from aisnav_spark.ingest.inference.message_types import (
    LONG_RANGE_SPEED_NOT_AVAILABLE_KN,
    LONG_RANGE_TYPE,
    POSITION_TYPES,
    STATIC_TYPES,
)
from aisnav_spark.ingest.inference.times import NO_TIME, UNCLEAR_TIME
from aisnav_spark.ingest.inference.vessel_ids import VesselIds

# A status's index is its code. From FIRST_REJECT_CODE on, its name is the `reason` in the `rejects` table.
ROW_STATUSES = (
    "position",
    "outside",  # of `region.bbox`
    "other",  # valid, but not a vessel's position
    "details",  # counted as "other", and read for the vessel's details
    "blank",  # not counted as a row
    "line_too_long",
    "wrong_field_count",
    "bad_json",
    "bad_sentence",
    "bad_checksum",
    "bad_payload",
    "orphan_part",
    "no_vessel_id",
    "bad_mmsi",
    "no_time",
    "unclear_local_time",
    "no_position",
    "position_out_of_range",
    "stray_date",
)
ROW_STATUS_CODES = {name: code for code, name in enumerate(ROW_STATUSES)}
UNCLASSIFIED = ROW_STATUS_CODES["position"]  # the initial code, 0: a row that no rule matches is a position
FIRST_REJECT_CODE = ROW_STATUS_CODES["line_too_long"]

# "Not available" values (ITU-R M.1371).
_SPEED_LIMIT_KN = 102.25  # between the highest speed, 102.2, and "not available", 102.3
_ANGLE_LIMIT_DEG = 360  # "not available" is 360 for course and 511 for heading
_NAVIGATIONAL_STATUS_UNDEFINED = 15

_MMSI_DIGITS = 9
# Coast stations, aids to navigation, rescue aircraft and distress beacons (ITU-R M.585).
_NON_VESSEL_MMSI_PATTERN = r"^(00[2-7]|99[2-7]|111[2-7]|97[024])"


@dataclass(kw_only=True)
class Reports:
    """A batch of rows, as one array for each field. A missing number is NaN."""

    row_status: np.ndarray  # UNCLASSIFIED, unless the parser has already assigned a code
    vessel_ids: VesselIds
    is_mmsi: bool
    time_us: np.ndarray
    lon: np.ndarray
    lat: np.ndarray
    sog_kn: np.ndarray
    cog_deg: np.ndarray
    heading_deg: np.ndarray
    status: np.ndarray  # the navigational status
    message_type: np.ndarray
    details: dict[str, pa.Array] = field(default_factory=dict)  # keyed by DETAIL_FIELDS
    is_class_a_or_b: np.ndarray | bool = False  # as the source declares it; overrides a non-vessel MMSI


@dataclass(frozen=True)
class RowOrigin:
    """The location of a batch's rows in their file."""

    line: np.ndarray  # each row's line number
    text: Callable[[np.ndarray], pa.Array]  # returns the text of the rows at the given indices


def assign_status(row_status: np.ndarray, status_name: str, mask: np.ndarray) -> None:
    """Set the status of the rows in `mask` that are still unclassified."""
    row_status[mask & (row_status == UNCLASSIFIED)] = ROW_STATUS_CODES[status_name]


def classify_rows(reports: Reports, bbox: tuple[float, float, float, float] | None) -> None:
    """Complete `reports.row_status` in place, pad MMSIs with zeros, and replace "not available" values with NaN.

    The first rule that matches a row sets its status. The order is message type, vessel ID, time, position, `bbox`.
    """
    row_status = reports.row_status
    is_static = np.isin(reports.message_type, STATIC_TYPES)
    is_other_type = ~(np.isnan(reports.message_type) | is_static | np.isin(reports.message_type, POSITION_TYPES))
    assign_status(row_status, "other", is_other_type)

    _classify_vessel_ids(reports)

    assign_status(row_status, "other", is_static & (reports.time_us <= UNCLEAR_TIME))
    assign_status(row_status, "details", is_static)
    assign_status(row_status, "no_time", reports.time_us == NO_TIME)
    assign_status(row_status, "unclear_local_time", reports.time_us == UNCLEAR_TIME)

    lon, lat = reports.lon, reports.lat
    is_not_available = (lat == LAT_NOT_AVAILABLE_DEG) | (lon == LON_NOT_AVAILABLE_DEG)
    is_zero = (lon == 0) & (lat == 0)
    assign_status(row_status, "no_position", np.isnan(lon + lat) | is_not_available | is_zero)
    assign_status(row_status, "position_out_of_range", (np.abs(lon) > 180) | (np.abs(lat) > 90))
    if bbox:
        assign_status(row_status, "outside", ~is_in_box(lon, lat, bbox))

    _mask_unavailable_values(reports)


def _classify_vessel_ids(reports: Reports) -> None:
    """Classify the rows whose ID is missing, invalid or not a vessel's, and pad MMSIs with zeros."""
    ids = reports.vessel_ids.dictionary
    indices = reports.vessel_ids.indices
    assign_status(reports.row_status, "no_vessel_id", ids.is_null().to_numpy(zero_copy_only=False).take(indices))
    if not reports.is_mmsi:
        return
    mmsis = pc.utf8_lpad(ids, _MMSI_DIGITS, "0")
    is_valid_mmsi = _is_valid_mmsi(mmsis)
    assign_status(reports.row_status, "bad_mmsi", ~is_valid_mmsi.take(indices))
    has_non_vessel_mmsi = matches_pattern(mmsis, _NON_VESSEL_MMSI_PATTERN).take(indices)
    assign_status(reports.row_status, "other", has_non_vessel_mmsi & np.logical_not(reports.is_class_a_or_b))
    reports.vessel_ids = VesselIds(dictionary=mmsis, indices=indices)


def _is_valid_mmsi(padded_ids: pa.Array) -> np.ndarray:
    """Whether each ID has exactly `_MMSI_DIGITS` digits, not all zero."""
    has_mmsi_length = pc.binary_length(padded_ids).to_numpy(zero_copy_only=False) == _MMSI_DIGITS
    return has_mmsi_length & is_digits(pc.ascii_ltrim(padded_ids, "0"))


def _mask_unavailable_values(reports: Reports) -> None:
    is_long_range = reports.message_type == LONG_RANGE_TYPE
    speed_limit_kn = np.where(is_long_range, LONG_RANGE_SPEED_NOT_AVAILABLE_KN, _SPEED_LIMIT_KN)
    reports.sog_kn = _mask_out_of_range(reports.sog_kn, speed_limit_kn)
    reports.cog_deg = _mask_out_of_range(reports.cog_deg, _ANGLE_LIMIT_DEG)
    reports.heading_deg = _mask_out_of_range(reports.heading_deg, _ANGLE_LIMIT_DEG)
    reports.status = _mask_out_of_range(np.floor(reports.status), _NAVIGATIONAL_STATUS_UNDEFINED)


def _mask_out_of_range(values: np.ndarray, limit: np.ndarray | float) -> np.ndarray:
    """Replace the values outside [0, `limit`) with NaN."""
    return np.where((values >= 0) & (values < limit), values, np.nan)
