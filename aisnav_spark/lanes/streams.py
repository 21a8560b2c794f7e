"""The stream of traffic that crosses a section, as a mixture model whose scale adapts to the data.

The tracks within `_WINDOW_SPREADS` of the section's centre come from three components:

- the stream, which is normal in offset, and Student's t in angle, about a mean that is linear in the offset;
- parallel traffic, which has the stream's angles, and is uniform in offset;
- diffuse traffic, which is uniform in both.

The linear term makes a fan of tracks one wide stream, which is then too divergent to be a lane. The window follows
the stream's spread, so the same constants fit a canal and an ocean.
"""

import numpy as np
from numba import njit

from aisnav_spark.geo import sphere
from aisnav_spark.lanes.sections import MAX_ANGLE_RAD, SLOT_COUNT, Traffic, compute_starboard, find_crossings

STREAM = np.dtype(
    [
        ("centre", "f8", 3),
        ("direction", "f8", 3),
        ("spread_m", "f8"),  # the standard deviation of the offsets
        ("spread_rad", "f8"),  # the scale of the angles
        ("fan_rad", "f8"),  # the mean angle at an offset of one spread, which is positive where the tracks diverge
        ("share", "f8"),  # of the window's traffic
        ("parallel_share", "f8"),
        ("evidence", "f8"),  # the sum over the stream's crossings; see `CROSSING`
        ("weight", "f8"),
        ("claimed_share", "f8"),  # of `weight`, by the lanes that are traced already
    ]
)

MIN_SPREAD_M = 25.0  # about a ship's beam
MAX_SPREAD_M = 150_000.0
_WINDOW_SPREADS = 4
_MIN_SPREAD_RAD = np.radians(3)
_MAX_SPREAD_RAD = np.radians(15)  # angles that are uniform within `MAX_ANGLE_RAD` give 23°
# Uniform offsets have this share within half a spread of their mean. Significantly less means two streams.
_UNIFORM_CENTRAL_SHARE = 0.29
_SIGNIFICANCE_SPREADS = 2.5
_SMALL_SAMPLE_COUNT = 1.0  # keeps a fit to few vessels from collapsing on those that chance brought together
_ITERATION_COUNT = 3
_EPSILON = 1e-9


@njit(cache=True, nogil=True, error_model="numpy")
def move_stream(stream: np.void, ahead_m: float, across_m: float, turn_rad: float) -> None:
    """Move the `STREAM` record's section along the surface, and turn it to starboard."""
    centre, direction = stream["centre"], stream["direction"]
    starboard = compute_starboard(centre, direction)
    for axis in range(3):
        centre[axis] += ahead_m * direction[axis] + across_m * starboard[axis]
        direction[axis] = np.cos(turn_rad) * direction[axis] + np.sin(turn_rad) * starboard[axis]
    radius_m = np.sqrt(centre[0] ** 2 + centre[1] ** 2 + centre[2] ** 2)
    upward = (centre[0] * direction[0] + centre[1] * direction[1] + centre[2] * direction[2]) / radius_m
    for axis in range(3):
        direction[axis] -= upward * centre[axis] / radius_m
        centre[axis] *= sphere.EARTH_RADIUS_M / radius_m
    norm = np.sqrt(direction[0] ** 2 + direction[1] ** 2 + direction[2] ** 2)
    for axis in range(3):
        direction[axis] /= norm


@njit(cache=True, nogil=True, error_model="numpy")
def fit_stream(traffic: Traffic, stream: np.void, prior_evidence: float) -> float:
    """Fit the `STREAM` record to its section by expectation maximisation, and return its shift to starboard.

    The record's present spreads count as `prior_evidence` vessels, and its centre and direction as a third of that.
    If the stream is hollow, as after a fork, it moves to its busier side.
    """
    half_length_m = _WINDOW_SPREADS * stream["spread_m"]
    crossings = find_crossings(traffic, stream["centre"], stream["direction"], half_length_m)
    prior_spread_m = stream["spread_m"]
    prior_spread_rad = stream["spread_rad"]
    shift_m = turn_rad = 0.0
    fan_rad_m = stream["fan_rad"] / stream["spread_m"]
    for _ in range(_ITERATION_COUNT):
        total_weight = weight = evidence = _EPSILON
        parallel_weight = claimed_weight = offset_sum = offset_square_sum = turn_sum = turn_square_sum = 0.0
        fan_sum = fan_square_sum = central_weight = starboard_weight = 0.0
        for crossing in crossings:
            # Each density is relative to the uniform one. Student's t has 4 degrees of freedom.
            offset_m = crossing["offset_m"]
            error_rad = crossing["angle_rad"] - turn_rad - fan_rad_m * (offset_m - shift_m)
            kernel = 1 / (1 + (error_rad / stream["spread_rad"]) ** 2 / 4)
            angle_density = 0.75 * kernel**2 * np.sqrt(kernel) * MAX_ANGLE_RAD / stream["spread_rad"]
            bell = np.exp(-0.5 * ((offset_m - shift_m) / stream["spread_m"]) ** 2)
            offset_density = np.sqrt(2 / np.pi) * bell * half_length_m / stream["spread_m"]
            stream_density = stream["share"] * angle_density * offset_density
            parallel_density = stream["parallel_share"] * angle_density
            density = stream_density + parallel_density + (1 - stream["share"] - stream["parallel_share"])

            member_weight = crossing["weight"] * stream_density / density
            total_weight += crossing["weight"]
            weight += member_weight
            evidence += crossing["evidence"] * stream_density / density
            parallel_weight += crossing["weight"] * parallel_density / density
            offset_sum += member_weight * offset_m
            offset_square_sum += member_weight * offset_m**2
            turn_sum += member_weight * (turn_rad + 1.25 * kernel * error_rad)
            turn_square_sum += member_weight * 1.25 * kernel * error_rad**2
            aligned_weight = crossing["weight"] * kernel * (stream_density + parallel_density) / density
            fan_sum += aligned_weight * (offset_m - shift_m) * (crossing["angle_rad"] - turn_rad)
            fan_square_sum += aligned_weight * (offset_m - shift_m) ** 2
            central_weight += member_weight * (abs(offset_m - shift_m) < stream["spread_m"] / 2)
            starboard_weight += member_weight * (offset_m > shift_m)
            claimed_weight += (
                member_weight * traffic.is_claimed[crossing["segment"], int(crossing["fraction"] * SLOT_COUNT)]
            )

        mean_confidence = evidence / (evidence + prior_evidence / 3)
        shift_m = mean_confidence * offset_sum / weight
        turn_rad = mean_confidence * turn_sum / weight
        confidence = evidence / (evidence + prior_evidence)
        variance = (offset_square_sum - 2 * shift_m * offset_sum) / weight + shift_m**2
        variance *= 1 + _SMALL_SAMPLE_COUNT / (evidence + 1)
        variance = confidence * variance + (1 - confidence) * prior_spread_m**2
        angle_variance = confidence * turn_square_sum / weight + (1 - confidence) * prior_spread_rad**2
        stream["spread_m"] = max(np.sqrt(variance), MIN_SPREAD_M)
        stream["spread_rad"] = max(np.sqrt(angle_variance), _MIN_SPREAD_RAD)
        fan_rad_m = confidence * fan_sum / (fan_square_sum + _EPSILON)
        # Two more vessels, shared among the components, keep each one able to grow.
        total_evidence = evidence * total_weight / weight
        stream["share"] = (evidence + 1) / (total_evidence + 2)
        stream["parallel_share"] = (evidence * parallel_weight / weight + 0.5) / (total_evidence + 2)
        stream["evidence"] = evidence
        stream["weight"] = weight
        stream["claimed_share"] = claimed_weight / weight
    standard_error = np.sqrt(_UNIFORM_CENTRAL_SHARE * (1 - _UNIFORM_CENTRAL_SHARE) / evidence)
    is_hollow = central_weight / weight < _UNIFORM_CENTRAL_SHARE - _SIGNIFICANCE_SPREADS * standard_error
    if is_hollow and stream["spread_m"] > 2 * MIN_SPREAD_M:
        side_m = stream["spread_m"] if 2 * starboard_weight > weight else -stream["spread_m"]
        shift_m += side_m
        turn_rad += fan_rad_m * side_m
        stream["spread_m"] /= 2
        fan_rad_m = 0.0
    stream["fan_rad"] = fan_rad_m * stream["spread_m"]
    move_stream(stream, 0.0, shift_m, turn_rad)
    return shift_m


@njit(cache=True, nogil=True)
def is_distinct(stream: np.void, min_evidence: float) -> bool:
    """Whether the `STREAM` record stands out from the traffic around it, both in direction and in position."""
    is_directed = np.hypot(stream["spread_rad"], stream["fan_rad"]) <= _MAX_SPREAD_RAD
    is_concentrated = stream["share"] >= stream["parallel_share"] and stream["spread_m"] <= MAX_SPREAD_M
    return is_directed and is_concentrated and stream["evidence"] >= min_evidence
