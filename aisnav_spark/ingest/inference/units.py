"""Inference of the units of speed, course and draught from the positions, the source's conventions and AIS's ranges."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from aisnav_spark.ingest.inference.cells import map_distinct_values, parse_numbers
from aisnav_spark.ingest.inference.evidence import count_true_values, exceeds_share
from aisnav_spark.ingest.inference.motion import MIN_UNDER_WAY_SPEED, TENTHS, UNITS_PER_KNOT

SPEED_UNIT_ERROR = (
    "its speeds are whole numbers that are implausible in knots, and its positions do not show their unit. "
    "Give it with --set input.units_per_knot=10 (tenths of a knot), 1.852 (km/h) or 1"
)

# AIS's "not available" and maximum values (ITU-R M.1371), raw, scaled or truncated, and exporters' placeholders.
_SPEED_SENTINELS = (102, 102.2, 102.3, 511, 999, 1022, 1023)
_COURSE_SENTINELS = (360, 361, 511, 999, 1023, 3600)
_DRAUGHT_SENTINELS = (99, 255)
_SPEED_NOT_AVAILABLE_WHOLE_KN = 102
_SPEED_PLACEHOLDER = 999
_MAX_RAW_SPEED = 1023
_MAX_RAW_COURSE = 3600
_MAX_RAW_DRAUGHT = 255
_MAX_SPEED_KN = 102.2
_MAX_DRAUGHT_M = 25.5
_STATIONARY_STATUSES = (1, 5)  # at anchor, moored

# Thresholds on one value.
_MAX_USUAL_SPEED_KN = 40  # only the fastest ferries and small craft exceed it
_MAX_PLAUSIBLE_SPEED_KN = 70  # faster than ships travel
# Hulls are 5 to 100 times as long as their draught, so 0.5 to 10 times as long as its number of tenths.
_MAX_TENTHS_LENGTH_RATIO = 3
_MIN_METRES_LENGTH_RATIO = 12

# Thresholds on counts.
_MIN_HIGH_VALUE_SHARE = 0.1  # in tenths, every course above 36° and every draught above 2.55 m is out of range
_MIN_HIGH_SPEED_SHARE = 0.05  # of the speeds under way; in tenths, every speed above 4 kn is unusual in knots
_MIN_AGREEING_SHARE = 0.6  # of the pairs of fixes, for a unit that they support
_MAX_CONTRARY_SHARE = 0.25
_MIN_SHORT_PAIR_COUNT = 2  # a factor of ten over minutes is not chance
_MIN_AGREEING_COUNT = 5  # for weaker evidence, which a few rows can give by chance
_MIN_STATIONARY_ROWS = 3

# Headers of the sources that document speed or draught in tenths. Case matters, as the names are common ones.
_MARINETRAFFIC_SIGNATURES = (
    {"LAT", "LON", "SPEED", "COURSE", "SHIP_ID"},
    {"SPEED", "DSRC"},
    {"SPEED", "UTC_SECONDS"},
    {"SPEED", "ELAPSED"},
)
_OLD_MARINETRAFFIC_SIGNATURE = {"MMSI", "LAT", "LON", "SPEED", "COURSE", "STATUS", "TIMESTAMP"}  # others use it too
_DRAUGHT_IN_TENTHS_SIGNATURES = (
    {"msgtime", "draught"},  # BarentsWatch
    {"posType", "draught"},  # Digitraffic
)


def count_header_evidence(header: Sequence[str]) -> Counter[str]:
    """Count 1 for each convention of a source that `header` identifies."""
    names = {name.strip().rpartition(".")[2] for name in header}
    return Counter(
        source_speed_in_tenths=int(any(map(names.issuperset, _MARINETRAFFIC_SIGNATURES))),
        source_speed_maybe_in_tenths=int(names >= _OLD_MARINETRAFFIC_SIGNATURE),
        source_draught_in_tenths=int(any(map(names.issuperset, _DRAUGHT_IN_TENTHS_SIGNATURES))),
    )


def count_scaled_flags(is_scaled: pa.Array) -> Counter[str]:
    """Count the values of gpsd's `scaled`, which is false in a row of raw AIS integers."""
    flags = parse_numbers(
        map_distinct_values(is_scaled, lambda text: {"true": 1, "false": 0}.get(text.lower()), pa.int8())
    )
    return count_true_values(flag_scaled=flags == 1, flag_unscaled=flags == 0)


def mask_speed_sentinels(speed: np.ndarray) -> np.ndarray:
    """Replace with NaN the speeds that are a sentinel in some unit, or out of range in all."""
    return _mask_sentinels(speed, _SPEED_SENTINELS, _MAX_RAW_SPEED)


def mask_course_sentinels(course: np.ndarray) -> np.ndarray:
    """Replace with NaN the courses that are a sentinel in some unit, or out of range in all."""
    return _mask_sentinels(course, _COURSE_SENTINELS, _MAX_RAW_COURSE)


def _mask_sentinels(values: np.ndarray, sentinels: Sequence[float], max_value: float) -> np.ndarray:
    high_rows = np.flatnonzero(values >= min(sentinels))
    high_values = values[high_rows]
    masked_rows = high_rows[np.isin(high_values, sentinels) | (high_values > max_value)]
    if not len(masked_rows):
        return values
    masked_values = values.copy()
    masked_values[masked_rows] = np.nan
    return masked_values


def count_speed_evidence(known_speed: np.ndarray, navigational_status: np.ndarray) -> Counter[str]:
    """Count the speeds that indicate each unit. `known_speed` is the result of `mask_speed_sentinels`."""
    is_positive = known_speed > 0
    is_under_way = known_speed >= MIN_UNDER_WAY_SPEED
    return count_true_values(
        speed_positive=is_positive,
        speed_fractional=np.floor(known_speed) < known_speed,
        speed_under_way=is_under_way,
        speed_unusual=known_speed > _MAX_USUAL_SPEED_KN,
        speed_above_knots=known_speed > _MAX_SPEED_KN,
        speed_implausible_in_tenths=known_speed > _MAX_PLAUSIBLE_SPEED_KN * TENTHS,
        speed_while_stationary=is_positive & ~is_under_way & np.isin(navigational_status, _STATIONARY_STATUSES),
    )


def count_course_evidence(course: np.ndarray, known_course: np.ndarray) -> Counter[str]:
    """Count the courses that indicate each unit. `known_course` is `mask_course_sentinels(course)`."""
    return count_true_values(
        course_positive=known_course > 0,
        course_fractional=np.floor(known_course) < known_course,
        course_high=known_course > 360,
        course_raw_not_available=course == _MAX_RAW_COURSE,
    )


def count_draught_evidence(draught: np.ndarray, length_m: pa.Array | None) -> Counter[str]:
    """Count the draughts, in the file's units, that indicate each unit. `length_m` is unparsed."""
    known_draught = _mask_sentinels(draught, _DRAUGHT_SENTINELS, _MAX_RAW_DRAUGHT)
    is_positive = known_draught > 0
    is_fractional = np.floor(known_draught) < known_draught
    evidence = count_true_values(
        draught_positive=is_positive,
        draught_fractional=is_fractional,
        draught_high=known_draught > _MAX_DRAUGHT_M,
        draught_raw_maximum=draught == _MAX_RAW_DRAUGHT,
    )
    if length_m is None:
        return evidence
    is_whole = is_positive & ~is_fractional
    length_ratio = parse_numbers(length_m.filter(is_whole)) / known_draught[is_whole]
    return evidence + count_true_values(
        draught_too_deep=(length_ratio > 0) & (length_ratio < _MAX_TENTHS_LENGTH_RATIO),
        draught_fits_metres=length_ratio > _MIN_METRES_LENGTH_RATIO,
    )


def _has_raw_ais_fields(evidence: Counter[str]) -> bool:
    """Whether the file's flags or the range of its courses show that it holds undecoded AIS integers."""
    if evidence["flag_scaled"] or evidence["flag_unscaled"]:
        return evidence["flag_unscaled"] > evidence["flag_scaled"]
    if _has_fractions(evidence, "course"):
        return False
    has_high_courses = exceeds_share(evidence["course_high"], evidence["course_positive"], _MIN_HIGH_VALUE_SHARE)
    has_too_few_courses = evidence["course_positive"] < _MIN_AGREEING_COUNT and not evidence["direction_match_degrees"]
    if evidence["course_raw_not_available"] and has_too_few_courses:
        return True
    return has_high_courses and not _is_majority(evidence, "direction_near_degrees", "direction_known")


def infer_units_per_knot(declared_factor: float | None, evidence: Counter[str]) -> float | None:
    """Return the file's units of speed in one knot, or None if they may not be knots and the file cannot tell.

    The order of precedence is `declared_factor`, gpsd's flag, the positions, the source's convention, and the range.
    """
    has_fractions = _has_fractions(evidence, "speed")
    if _is_applicable(declared_factor, has_fractions):
        return declared_factor
    if evidence["flag_scaled"] or evidence["flag_unscaled"]:
        return TENTHS if _has_raw_ais_fields(evidence) else 1
    for unit, factor in UNITS_PER_KNOT.items():
        if _is_majority(evidence, f"pair_match_{unit}", "pair_moving"):
            return factor
    if has_fractions:
        return 1
    return _infer_whole_speed_factor_from_motion(evidence) or _infer_whole_speed_factor_from_range(evidence)


def _infer_whole_speed_factor_from_motion(evidence: Counter[str]) -> float | None:
    """Choose between knots and tenths, which differ enough for a few pairs of fixes to decide."""
    pair_count = evidence["pair_moving"]
    has_enough_pairs = (
        evidence["pair_short_near_tenths"] >= _MIN_SHORT_PAIR_COUNT
        or evidence["pair_near_tenths"] >= _MIN_AGREEING_COUNT
    )
    is_near_tenths = has_enough_pairs and exceeds_share(evidence["pair_near_tenths"], pair_count, _MIN_AGREEING_SHARE)
    is_moored_with_speed = evidence["pair_stationary"] >= max(_MIN_AGREEING_COUNT, pair_count)
    contradicts_tenths = exceeds_share(evidence["pair_unscaled"], pair_count, _MAX_CONTRARY_SHARE)
    if (is_near_tenths or is_moored_with_speed) and not contradicts_tenths:
        return TENTHS
    is_near_knots = exceeds_share(evidence["pair_near_knots"], pair_count, _MIN_AGREEING_SHARE)
    return 1 if is_near_knots and pair_count >= _MIN_SHORT_PAIR_COUNT else None


def _infer_whole_speed_factor_from_range(evidence: Counter[str]) -> float | None:
    def is_frequent(count_name: str) -> bool:
        return exceeds_share(evidence[count_name], evidence["speed_under_way"], _MIN_HIGH_SPEED_SHARE)

    if evidence["source_speed_in_tenths"] or _has_raw_ais_fields(evidence):
        return TENTHS
    if is_frequent("speed_above_knots") and not is_frequent("speed_implausible_in_tenths"):
        return TENTHS
    if evidence["source_speed_maybe_in_tenths"] and evidence["speed_positive"]:
        return TENTHS if is_frequent("speed_unusual") else None
    # In whole knots, a moored vessel reports 0.
    stationary_count = evidence["speed_while_stationary"]
    is_mostly_stationary = exceeds_share(stationary_count, evidence["speed_positive"], _MIN_AGREEING_SHARE)
    has_moored_speeds = stationary_count >= _MIN_STATIONARY_ROWS and is_mostly_stationary
    return None if is_frequent("speed_unusual") or has_moored_speeds else 1


def infer_units_per_course_degree(declared_factor: float | None, evidence: Counter[str], is_speed_raw: bool) -> float:
    """Return the file's units of course in one degree. Up to 36°, only the vessels' direction shows tenths.

    Args:
        declared_factor: From the header or the settings.
        evidence: As for `infer_encoding`.
        is_speed_raw: Whether the speed is in tenths, which makes a course in tenths likely enough for weaker evidence.
    """
    has_fractions = _has_fractions(evidence, "course")
    if declared_factor and _is_applicable(declared_factor, has_fractions):
        return declared_factor
    if has_fractions:
        return 1
    matches_tenths = _is_majority(evidence, "direction_match_tenths", "direction_known")
    near_count = evidence["direction_near_tenths"]
    contrary_count = evidence["direction_near_degrees"] + evidence["direction_match_degrees"]
    is_near_tenths = (
        near_count >= _MIN_SHORT_PAIR_COUNT
        and exceeds_share(near_count, evidence["direction_known"], _MAX_CONTRARY_SHARE)
        and not exceeds_share(contrary_count, near_count, _MAX_CONTRARY_SHARE)
    )
    return TENTHS if _has_raw_ais_fields(evidence) or matches_tenths or (is_speed_raw and is_near_tenths) else 1


def infer_units_per_draught_metre(evidence: Counter[str], is_speed_raw: bool) -> float:
    """Return the file's units of draught in one metre: by its range, the vessels' length, or else the source."""
    if evidence["flag_scaled"] > evidence["flag_unscaled"] or _has_fractions(evidence, "draught"):
        return 1
    if exceeds_share(evidence["draught_high"], evidence["draught_positive"], _MIN_HIGH_VALUE_SHARE):
        return TENTHS
    if evidence["source_draught_in_tenths"] or evidence["flag_unscaled"]:
        return TENTHS
    if evidence["draught_too_deep"] != evidence["draught_fits_metres"]:
        return TENTHS if evidence["draught_too_deep"] > evidence["draught_fits_metres"] else 1
    has_only_raw_maximum = evidence["draught_raw_maximum"] and not evidence["draught_positive"]
    return TENTHS if is_speed_raw or has_only_raw_maximum else 1


def to_speed_kn(speed: np.ndarray, units_per_knot: np.ndarray | float) -> np.ndarray:
    """Convert to knots, with NaN for each sentinel that would otherwise be within AIS's range."""
    if np.all(units_per_knot == 1):
        return np.where(speed == _SPEED_NOT_AVAILABLE_WHOLE_KN, np.nan, speed)
    if np.all(units_per_knot < TENTHS):
        speed = mask_speed_sentinels(speed)
    return np.where(speed == _SPEED_PLACEHOLDER, np.nan, speed / units_per_knot)


def to_draught_m(draught: np.ndarray, units_per_metre: float) -> np.ndarray:
    """Convert to metres, with NaN above AIS's range."""
    draught_m = draught / units_per_metre
    return np.where(draught_m <= _MAX_DRAUGHT_M, draught_m, np.nan)


def _is_applicable(declared_factor: float | None, has_fractions: bool) -> bool:
    """Tenths and finer units are stored as integers, so such a factor was not meant for a file with fractions."""
    return declared_factor is not None and not (declared_factor >= TENTHS and has_fractions)


def _has_fractions(evidence: Counter[str], quantity: str) -> bool:
    return exceeds_share(evidence[f"{quantity}_fractional"], evidence[f"{quantity}_positive"])


def _is_majority(evidence: Counter[str], count_name: str, total_name: str) -> bool:
    count = evidence[count_name]
    return count >= _MIN_AGREEING_COUNT and exceeds_share(count, evidence[total_name], _MIN_AGREEING_SHARE)
