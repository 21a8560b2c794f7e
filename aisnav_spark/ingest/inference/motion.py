"""Comparison of the reported speed and course with those that the positions imply, on a bounded sample of fixes.

A fix is sampled by its values alone, so merging the samples of a file's splits gives the sample of the whole file,
whatever the order of its rows and wherever it was split.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import get_buffers
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.ingest.inference.evidence import count_true_values
from aisnav_spark.ingest.inference.vessel_ids import VesselIds

TENTHS = 10  # the unit factor of AIS's raw speed, course and draught
UNITS_PER_KNOT = {"knots": 1.0, "tenths": float(TENTHS), "km_h": 1.852, "m_s": sphere.KNOT_M_S}
MIN_UNDER_WAY_SPEED = 5  # in the file's units: in tenths of a knot, a moored vessel's noise is mostly below it

# A track is one vessel's fixes that are under way, or its others. `key` holds the track above the minute since 1970.
_FIX_DTYPE = np.dtype(
    [("key", "<i8"), *((name, "<f8") for name in ("time_s", "lon", "lat", "speed", "course", "heading"))]
)
EMPTY_SAMPLE = np.empty(0, _FIX_DTYPE)
_MINUTE_BITS = 28  # until the year 2480
_VESSEL_HASH_BITS = 34  # with the minute and the bit for slow tracks, fills a positive int64
_MINUTE_US = 60 * SECOND_US
_MAX_SAMPLE_TRACKS = 32
_MAX_TRACK_FIXES = 16  # a split's sample is at most 29 kB, and the driver holds all of them
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15  # 2**64 divided by the golden ratio
_BYTE_WEIGHTS = np.cumprod(np.full(256, _HASH_MULTIPLIER, np.uint64))

_PAIR_SPAN_S = 300  # long enough to absorb times that are rounded to the minute, and short enough to be straight
_MAX_SHORT_GAP_S = 1800  # over a longer gap, a vessel may have sailed much further than the straight line
_MAX_GAP_S = 2 * 86_400  # admits daily positions
_MIN_DISTANCE_M = 50  # above the noise of a fix
_MAX_MATCH_ERROR = 0.1  # relative, of a speed that matches a unit
_MAX_LONG_GAP_MATCH_ERROR = 0.04  # lower, since a winding route inflates the ratio as km/h does
# Ranges of the reported speed over the implied one, which allow for turns and acceleration.
_TENTHS_RATIO_RANGE = (7, 15)
_KNOTS_RATIO_RANGE = (0.7, 1.4)
_MAX_UNSCALED_RATIO = 3  # below it, a speed in tenths could not have covered the distance
_MIN_STATIONARY_RATIO = 5  # a vessel that covers a fifth of its reported distance is not moving at that speed
_MAX_COURSE_ERROR_DEG = 45
_MAX_COURSE_MATCH_ERROR_DEG = 4
_MAX_HEADING_DEG = 359


def add_to_sample(
    sample: np.ndarray, vessel_ids: VesselIds, time_us: np.ndarray, is_usable: np.ndarray, **values: np.ndarray
) -> np.ndarray:
    """Return the sample of the fixes of `sample` and of one batch.

    Args:
        sample: The sample of the preceding batches.
        vessel_ids: Each row's vessel.
        time_us: Each row's time.
        is_usable: A mask of the rows that may be sampled.
        values: `lon`, `lat`, `speed`, `course` and `heading`, in the file's units.
    """
    vessel_hashes = _hash_strings(vessel_ids.dictionary)
    sampled_tracks = np.unique(sample["key"] >> _MINUTE_BITS)
    is_candidate_vessel = vessel_ids.dictionary.is_valid().to_numpy(zero_copy_only=False)
    if len(sampled_tracks) == _MAX_SAMPLE_TRACKS:
        is_candidate_vessel &= vessel_hashes <= sampled_tracks[-1]
    rows = np.flatnonzero(is_usable & is_candidate_vessel.take(vessel_ids.indices))
    minutes = time_us[rows] // _MINUTE_US
    has_time = (minutes >= 0) & (minutes < 1 << _MINUTE_BITS)
    rows, minutes = rows[has_time], minutes[has_time]
    if not len(rows):
        return sample

    # Slow tracks sort last, so that a moored fleet cannot fill the sample.
    is_slow = values["speed"][rows] < MIN_UNDER_WAY_SPEED
    tracks = vessel_hashes.take(vessel_ids.indices[rows]) | (is_slow.astype(np.int64) << _VESSEL_HASH_BITS)
    keys = (tracks << _MINUTE_BITS) | minutes
    is_selected = _mark_sampled_keys(keys)
    rows = rows[is_selected]
    fixes = np.empty(len(rows), _FIX_DTYPE)
    fixes["key"] = keys[is_selected]
    fixes["time_s"] = time_us[rows] / SECOND_US
    for name, column in values.items():
        fixes[name] = column[rows]
    return merge_samples([sample, fixes])


def merge_samples(samples: Iterable[np.ndarray]) -> np.ndarray:
    """Keep the first fix of each of the first `_MAX_TRACK_FIXES` minutes of the lowest `_MAX_SAMPLE_TRACKS` tracks."""
    fixes = np.concatenate([EMPTY_SAMPLE, *samples])
    fixes = fixes[_mark_sampled_keys(fixes["key"])]
    fixes = fixes[np.lexsort([fixes[name] for name in reversed(_FIX_DTYPE.names or ())])]
    return fixes[_mark_run_starts(fixes["key"])]


def deserialise_sample(sample_bytes: bytes) -> np.ndarray:
    """Invert `sample.tobytes()`."""
    return np.frombuffer(sample_bytes, _FIX_DTYPE)


def _mark_sampled_keys(keys: np.ndarray) -> np.ndarray:
    sorted_keys = np.sort(keys)
    distinct_keys = sorted_keys[_mark_run_starts(sorted_keys)]
    track_starts = np.flatnonzero(_mark_run_starts(distinct_keys >> _MINUTE_BITS))
    track_ends = np.append(track_starts[1:], len(distinct_keys))
    is_sampled = np.zeros(len(keys), bool)
    for start, end in zip(track_starts[:_MAX_SAMPLE_TRACKS], track_ends, strict=False):
        last_key = distinct_keys[min(start + _MAX_TRACK_FIXES, end) - 1]
        is_sampled |= (keys >= distinct_keys[start]) & (keys <= last_key)
    return is_sampled


def _mark_run_starts(sorted_keys: np.ndarray) -> np.ndarray:
    return np.diff(sorted_keys, prepend=-1) != 0


def _hash_strings(strings: pa.Array) -> np.ndarray:
    """Return a polynomial hash of `_VESSEL_HASH_BITS` bits. It is vectorised, as a snapshot has an ID in each row."""
    string_bytes, offsets = get_buffers(strings.fill_null(""))
    byte_indexes = np.arange(len(string_bytes)) - np.repeat(offsets[:-1], np.diff(offsets))
    running_sums = np.cumulative_sum(string_bytes * _BYTE_WEIGHTS.take(byte_indexes, mode="wrap"), include_initial=True)
    return (np.diff(running_sums[offsets]) >> (64 - _VESSEL_HASH_BITS)).astype(np.int64)


def count_motion_evidence(sample: np.ndarray, units_per_degree: float) -> Counter[str]:
    """Count the pairs of fixes whose displacement supports each unit of speed and of course."""
    lon, lat = sample["lon"] / units_per_degree, sample["lat"] / units_per_degree
    is_valid = (np.abs(lon) <= 360) & (np.abs(lat) <= 90)
    fixes = sample[is_valid]
    xyz = sphere.to_xyz(lon[is_valid], lat[is_valid])
    starts, ends = _find_fix_pairs(fixes)
    duration_s = fixes["time_s"][ends] - fixes["time_s"][starts]
    distance_m = sphere.compute_distance_m(xyz[starts], xyz[ends])
    speed = fixes["speed"][starts] / 2 + fixes["speed"][ends] / 2
    evidence = _count_speed_evidence(speed, distance_m, duration_s)

    is_straight = (distance_m >= _MIN_DISTANCE_M) & (duration_s <= _MAX_SHORT_GAP_S)
    starts, ends = starts[is_straight], ends[is_straight]
    evidence += _count_course_evidence(fixes["course"][ends], sphere.to_course_deg(xyz[ends], xyz[ends] - xyz[starts]))

    # Under way, the heading is near the course, which also holds in a snapshot. Some sources write 0 for no heading.
    has_heading = (fixes["heading"] > 0) & (fixes["heading"] <= _MAX_HEADING_DEG)
    heading_fixes = fixes[has_heading & (fixes["speed"] >= MIN_UNDER_WAY_SPEED)]
    return evidence + _count_course_evidence(heading_fixes["course"], heading_fixes["heading"])


def _find_fix_pairs(fixes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair each fix with its track's last fix within `_PAIR_SPAN_S`, or else with its next. Return their indexes."""
    keys = fixes["key"]
    starts = np.arange(len(fixes))[:-1]
    last_in_span = np.searchsorted(keys, keys[starts] + _PAIR_SPAN_S // 60, side="right") - 1
    ends = np.maximum(last_in_span, starts + 1)
    is_same_track = keys[starts] >> _MINUTE_BITS == keys[ends] >> _MINUTE_BITS
    duration_s = fixes["time_s"][ends] - fixes["time_s"][starts]
    is_pair = is_same_track & (duration_s >= 1) & (duration_s <= _MAX_GAP_S)
    return starts[is_pair], ends[is_pair]


def _count_speed_evidence(speed: np.ndarray, distance_m: np.ndarray, duration_s: np.ndarray) -> Counter[str]:
    implied_speed_kn = distance_m / duration_s / sphere.KNOT_M_S
    is_short = duration_s <= _MAX_SHORT_GAP_S
    is_moving = (distance_m >= _MIN_DISTANCE_M) & (speed > 0)
    ratio = speed / np.where(is_moving, implied_speed_kn, np.nan)
    is_near_tenths = (ratio >= _TENTHS_RATIO_RANGE[0]) & (ratio <= _TENTHS_RATIO_RANGE[1])
    max_match_error = np.where(is_short, _MAX_MATCH_ERROR, _MAX_LONG_GAP_MATCH_ERROR)
    is_slow = (speed > 0) & (speed < MIN_UNDER_WAY_SPEED) & is_short
    would_move_in_knots = speed * sphere.KNOT_M_S * duration_s >= _MIN_DISTANCE_M
    return count_true_values(
        pair_moving=is_moving,
        pair_near_tenths=is_near_tenths,
        pair_short_near_tenths=is_near_tenths & is_short,
        pair_near_knots=(ratio >= _KNOTS_RATIO_RANGE[0]) & (ratio <= _KNOTS_RATIO_RANGE[1]),
        pair_unscaled=ratio < _MAX_UNSCALED_RATIO,
        pair_stationary=is_slow & would_move_in_knots & (speed > _MIN_STATIONARY_RATIO * implied_speed_kn),
        **{
            f"pair_match_{unit}": np.abs(ratio / factor - 1) <= max_match_error
            for unit, factor in UNITS_PER_KNOT.items()
        },
    )


def _count_course_evidence(course: np.ndarray, direction_deg: np.ndarray) -> Counter[str]:
    """Count the courses that agree with `direction_deg` in one unit alone. Zero agrees in both, or in neither."""
    is_present = course > 0
    degrees_error_deg = np.where(course < 360, _compute_angle_deg(course, direction_deg), 180)[is_present]
    tenths_error_deg = _compute_angle_deg(course / TENTHS, direction_deg)[is_present]
    is_near_degrees = degrees_error_deg <= _MAX_COURSE_ERROR_DEG
    is_near_tenths = tenths_error_deg <= _MAX_COURSE_ERROR_DEG
    is_degrees_match = degrees_error_deg <= _MAX_COURSE_MATCH_ERROR_DEG
    is_tenths_match = tenths_error_deg <= _MAX_COURSE_MATCH_ERROR_DEG
    return count_true_values(
        direction_known=is_present,
        direction_near_degrees=is_near_degrees & ~is_near_tenths,
        direction_near_tenths=is_near_tenths & ~is_near_degrees,
        direction_match_degrees=is_degrees_match & ~is_tenths_match,
        direction_match_tenths=is_tenths_match & ~is_degrees_match,
    )


def _compute_angle_deg(first_deg: np.ndarray, second_deg: np.ndarray) -> np.ndarray:
    return np.abs((first_deg - second_deg + 180) % 360 - 180)
