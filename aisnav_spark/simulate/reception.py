"""The reports that receivers record from a voyage, with noise, gaps, spikes and duplicates."""

import numpy as np

from aisnav_spark.geo import sphere
from aisnav_spark.simulate.sea import interpolate_points, project_to_sphere
from aisnav_spark.simulate.voyages import Trip, Voyage

type ReportColumns = dict[str, np.ndarray]

_POSITION_NOISE_M = 3  # a standard deviation
_SPEED_NOISE_KN = 0.1  # a standard deviation
_COORDINATE_DECIMALS = 5
_HEADING_PROBABILITY = 0.5  # that a vessel reports a heading at all
_HEADING_NOT_AVAILABLE = 511.0  # the AIS code
_DUPLICATE_PROBABILITY = 0.02  # for each report

_MOORED_INTERVAL_S = 180  # between the reports of a vessel at rest
_MAX_REST_SPEED_KN = 0.5
_MIN_REST_STEP_S = 20  # between waypoints; a shorter step at a low speed is the start or end of a passage

_GAP_PROBABILITY = 0.15  # for each trip that has no detour and no planted anomaly
_GAP_START_RANGE = (0.15, 0.6)  # as fractions of the trip's time under way
_GAP_LENGTH_RANGE = (0.1, 0.25)  # likewise

_SPIKE_PROBABILITY = 0.001  # for each report
_FIRST_FIX_SPIKE_PROBABILITY = 0.1
_UNREACHABLE_SPEED_M_S = 25  # a spike lies beyond what the vessel could sail between reports
_SPIKE_DISTANCE_DECADES = 1.3  # its distance is log-uniform, over this many powers of 10 above that minimum


def simulate_reports(
    voyage: Voyage, interval_s: int, centre: tuple[float, float], rng: np.random.Generator
) -> ReportColumns:
    """Sample `voyage` every `interval_s`, on the plane that is tangent at `centre`, and add the errors of reception."""
    waypoint_times_s = np.concatenate(voyage.times_s)
    waypoints_m = np.vstack(voyage.points_m)
    first_report_s = np.ceil(waypoint_times_s[0]) + rng.integers(interval_s)
    time_s = np.arange(first_report_s, waypoint_times_s[-1], interval_s)

    following = np.clip(np.searchsorted(waypoint_times_s, time_s), 1, len(waypoint_times_s) - 1)
    step_start_s = waypoint_times_s[following - 1]
    step_s = waypoint_times_s[following] - step_start_s
    velocity_m_s = (waypoints_m[following] - waypoints_m[following - 1]) / step_s[:, None]
    speed_kn = sphere.compute_norm(velocity_m_s) / sphere.KNOT_M_S

    is_at_rest = (speed_kn < _MAX_REST_SPEED_KN) & (time_s > step_start_s) & (step_s > _MIN_REST_STEP_S)
    is_due_at_rest = np.arange(len(time_s)) % max(_MOORED_INTERVAL_S // interval_s, 1) == 0
    is_received = (~is_at_rest | is_due_at_rest) & ~_draw_gap_mask(time_s, voyage.trips, rng)
    time_s = time_s[is_received]

    positions_m = interpolate_points(time_s, waypoint_times_s, waypoints_m)
    positions_m += rng.normal(0, _POSITION_NOISE_M, positions_m.shape)
    _add_spikes(positions_m, interval_s, rng)
    columns = _build_report_columns(time_s, positions_m, velocity_m_s[is_received], centre, rng)

    copy_counts = 1 + (rng.random(len(time_s)) < _DUPLICATE_PROBABILITY)
    return {name: np.repeat(values, copy_counts) for name, values in columns.items()}


def _draw_gap_mask(time_s: np.ndarray, trips: list[Trip], rng: np.random.Generator) -> np.ndarray:
    """Return a mask of the times that fall in a gap of reception."""
    is_in_gap = np.zeros(len(time_s), bool)
    for trip in trips:
        is_ordinary = not trip["detour_m"] and not trip["planted"]
        if rng.random() < _GAP_PROBABILITY and is_ordinary:
            gap_start = rng.uniform(*_GAP_START_RANGE)
            gap_end = gap_start + rng.uniform(*_GAP_LENGTH_RANGE)
            progress = (time_s - trip["start_s"]) / (trip["end_s"] - trip["start_s"] - trip["wait_s"])
            is_in_gap |= (progress >= gap_start) & (progress <= gap_end)
    return is_in_gap


def _add_spikes(positions_m: np.ndarray, interval_s: int, rng: np.random.Generator) -> None:
    """Displace random rows of `positions_m`, in place."""
    is_spike = rng.random(len(positions_m)) < _SPIKE_PROBABILITY
    is_spike[0] |= rng.random() < _FIRST_FIX_SPIKE_PROBABILITY
    angle = rng.uniform(0, 2 * np.pi, is_spike.sum())
    min_distance_m = _UNREACHABLE_SPEED_M_S * max(interval_s, _MOORED_INTERVAL_S)
    distance_m = min_distance_m * 10 ** rng.uniform(0, _SPIKE_DISTANCE_DECADES, len(angle))
    positions_m[is_spike] += (distance_m * np.array([np.cos(angle), np.sin(angle)])).T


def _build_report_columns(
    time_s: np.ndarray,
    positions_m: np.ndarray,
    velocity_m_s: np.ndarray,
    centre: tuple[float, float],
    rng: np.random.Generator,
) -> ReportColumns:
    """Convert positions and velocities on the plane to rounded AIS fields."""
    xyz = project_to_sphere(positions_m, centre)
    lon, lat = sphere.to_lonlat(xyz)
    course_deg = sphere.to_course_deg(xyz, project_to_sphere(positions_m + velocity_m_s, centre) - xyz)
    speed_kn = sphere.compute_norm(velocity_m_s) / sphere.KNOT_M_S + rng.normal(0, _SPEED_NOISE_KN, len(time_s))
    has_heading = rng.random() < _HEADING_PROBABILITY
    return {
        "time_s": time_s.astype(np.int64),
        "lon": lon.round(_COORDINATE_DECIMALS),
        "lat": lat.round(_COORDINATE_DECIMALS),
        "sog_kn": np.abs(speed_kn).round(1),
        "cog_deg": course_deg.round(1) % 360,
        "heading_deg": course_deg.round() % 360 if has_heading else np.full(len(time_s), _HEADING_NOT_AVAILABLE),
    }
