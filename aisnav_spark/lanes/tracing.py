"""Traces: the streams of traffic, followed forward and back from seeds, the strongest first.

A trace is an array of `STREAM` records, one for each station. It claims the tracks that follow it, and a later trace
ends where it runs into claimed traffic.
"""

import numpy as np
from numba import njit

from aisnav_spark.geo import sphere
from aisnav_spark.lanes.sample import compute_cells, locate_segments
from aisnav_spark.lanes.sections import SLOT_COUNT, Traffic, find_crossings
from aisnav_spark.lanes.streams import MAX_SPREAD_M, MIN_SPREAD_M, STREAM, fit_stream, is_distinct, move_stream

# A crossing of a trace's station by a track that goes its way.
MEMBER = np.dtype([("station", "i8"), ("segment", "i8"), ("fraction", "f8"), ("offset_m", "f8"), ("evidence", "f8")])

# Evidence counts each vessel as the square root of its passages.
_MIN_EVIDENCE = 4.0  # at a seed, and at a trace's median station
_MIN_STATION_EVIDENCE = 2.6
# A few vessels that stay together across an ocean show a lane. Along a coast that happens by chance, so a shorter
# trace needs more evidence at each station, and a least weight over all of them.
_MIN_LONG_LANE_M = 600_000
_SHORT_LANE_FACTOR = 1.6
_MIN_SHORT_LANE_WEIGHT = 280
_PRIOR_EVIDENCE = 25.0  # of the previous station

_STEP_SPREADS = 1.5
_MIN_STEP_M = 40.0
_MAX_STATION_COUNT = 20_000  # in each direction from a seed
_MAX_WEAK_STATION_COUNT = 3  # in a row
_MAX_CLAIMED_STATION_COUNT = 8  # in a row. Traffic that parts again within this distance only crosses.
_MAX_CLAIMED_SHARE = 0.4
_MAX_STRAND_SHARE = 0.5  # of a trace's tracks, that also follow a busier trace
_MIN_LOOP_STATION_COUNT = 7
_MIN_LOOP_COSINE = 0.8

_MIN_STAY_STATION_COUNT = 8  # about four widths. Diffuse traffic leaves a trace sooner.
_MIN_STAY_SHARE = 0.5
# Of a trace's core over its flanks, as a difference of square roots: two standard deviations, and four in a fan.
_MIN_CONTRAST = 1.5
_MIN_FAN_CONTRAST = 2.8
_MIN_FAN_RATIO = 4  # of the spreads at the two ends
CORE_SPREADS = 2.0
_CLAIM_SPREADS = 3.0
_CLAIM_STEPS = 0.7  # before and after each station
_MEMBER_ANGLE_SPREADS = 3
_MIN_MEMBER_ANGLE_RAD = np.radians(20)

_MIN_SEED_CELL_M = 500.0
_SEED_RUN_COUNT = 6
_SEED_SPREAD_RAD = np.radians(10)
_SEED_PRIOR_EVIDENCE = 2.0
_MAX_SEED_FIT_COUNT = 8
_SEED_TOLERANCE_SPREADS = 0.1


@njit(cache=True, nogil=True)
def compute_step_m(spread_m: float) -> float:
    return _MIN_STEP_M + _STEP_SPREADS * spread_m


def _choose_seeds(segments: np.ndarray, traffic: Traffic) -> np.ndarray:
    """Return a `STREAM` for each cell of `_SEED_RUN_COUNT` runs. Cells double in size until they hold that many."""
    midpoints, course_deg = locate_segments(segments)
    remaining = np.arange(len(segments))
    chosen = []
    cell_m = _MIN_SEED_CELL_M
    while cell_m < 2 * CORE_SPREADS * MAX_SPREAD_M:
        keys = compute_cells(midpoints[remaining], course_deg[remaining], cell_m)
        _, first_indexes, cells = np.unique(keys, return_index=True, return_inverse=True)
        cell_runs = np.unique(cells * len(segments) + traffic.run[remaining])
        is_full = np.bincount(cell_runs // len(segments)) >= _SEED_RUN_COUNT
        chosen.append(remaining[first_indexes[is_full]])
        remaining = remaining[~is_full[cells]]
        cell_m *= 2
    indexes = np.concatenate(chosen)
    seeds = np.zeros(len(indexes), STREAM)
    seeds["centre"] = midpoints[indexes]
    seeds["direction"] = sphere.to_direction(midpoints[indexes], course_deg[indexes])
    seeds["spread_m"] = 2 * MIN_SPREAD_M
    seeds["spread_rad"] = _SEED_SPREAD_RAD
    seeds["share"] = 0.5
    seeds["parallel_share"] = 0.25
    return seeds


@njit(cache=True, nogil=True, error_model="numpy")
def _fit_seeds(traffic: Traffic, seeds: np.ndarray) -> np.ndarray:
    """Fit each seed, from the least spread that holds enough vessels. Return whether it found a stream."""
    is_stream = np.zeros(len(seeds), np.bool_)
    for index, seed in enumerate(seeds):
        while seed["spread_m"] <= MAX_SPREAD_M:
            evidence = 0.0
            for crossing in find_crossings(traffic, seed["centre"], seed["direction"], CORE_SPREADS * seed["spread_m"]):
                evidence += crossing["evidence"]
            if evidence >= 1.5 * _MIN_EVIDENCE:
                break
            seed["spread_m"] *= 2
        for _ in range(_MAX_SEED_FIT_COUNT):
            spread_m = seed["spread_m"]
            if spread_m > 2 * MAX_SPREAD_M:
                break
            shift_m = fit_stream(traffic, seed, _SEED_PRIOR_EVIDENCE)
            if max(abs(shift_m), abs(seed["spread_m"] - spread_m)) < _SEED_TOLERANCE_SPREADS * spread_m:
                if seed["share"] >= seed["parallel_share"]:
                    break
                seed["spread_m"] *= 2  # it is a strand of a wider stream
        is_stream[index] = is_distinct(seed, _MIN_EVIDENCE)
    return is_stream


@njit(cache=True, nogil=True)
def _is_loop_closed(stations: np.ndarray, index: int) -> bool:
    station = stations[index]
    for earlier in stations[: max(index - _MIN_LOOP_STATION_COUNT, 0)]:
        square_distance = cosine = 0.0
        for axis in range(3):
            square_distance += (earlier["centre"][axis] - station["centre"][axis]) ** 2
            cosine += earlier["direction"][axis] * station["direction"][axis]
        if cosine > _MIN_LOOP_COSINE and square_distance < compute_step_m(station["spread_m"]) ** 2:
            return True
    return False


@njit(cache=True, nogil=True, error_model="numpy")
def _follow_stream(traffic: Traffic, stations: np.ndarray, first: int, sign: float) -> int:
    """Fill `stations` after `first`, downstream if `sign` is 1 and upstream if -1. Return the last one's index."""
    last = first
    weak_count = claimed_count = 0
    for index in range(first + 1, first + _MAX_STATION_COUNT):
        stations[index] = stations[index - 1]
        station = stations[index]
        move_stream(station, sign * compute_step_m(station["spread_m"]), 0.0, 0.0)
        fit_stream(traffic, station, _PRIOR_EVIDENCE)
        if not is_distinct(station, _MIN_STATION_EVIDENCE):
            weak_count += 1
            station["spread_m"] = stations[last]["spread_m"]
        elif station["claimed_share"] > _MAX_CLAIMED_SHARE:
            claimed_count += 1
        elif _is_loop_closed(stations, index):
            break
        else:
            last = index
            weak_count = claimed_count = 0
        if weak_count > _MAX_WEAK_STATION_COUNT or claimed_count > _MAX_CLAIMED_STATION_COUNT:
            break
    return last


@njit(cache=True, nogil=True)
def _write_members(traffic: Traffic, trace: np.ndarray, spread_count: float, members: np.ndarray) -> int:
    """Return the number of members, of which `members` receives as many as it holds."""
    count = 0
    for index, station in enumerate(trace):
        max_angle_rad = max(_MEMBER_ANGLE_SPREADS * station["spread_rad"], _MIN_MEMBER_ANGLE_RAD)
        for crossing in find_crossings(
            traffic, station["centre"], station["direction"], spread_count * station["spread_m"]
        ):
            if abs(crossing["angle_rad"]) > max_angle_rad:
                continue
            if count < len(members):
                member = members[count]
                member["station"] = index
                member["segment"] = crossing["segment"]
                member["fraction"] = crossing["fraction"]
                member["offset_m"] = crossing["offset_m"]
                member["evidence"] = crossing["evidence"]
            count += 1
    return count


def find_members(traffic: Traffic, trace: np.ndarray, spread_count: float) -> np.ndarray:
    """Return the `MEMBER` records within `spread_count` spreads of the stations of `trace`, in order of station."""
    members = np.empty(len(traffic.run), MEMBER)
    while (count := _write_members(traffic, trace, spread_count, members)) > len(members):
        members = np.empty(count, MEMBER)
    return members[:count].copy()


@njit(cache=True, nogil=True)
def _claim_tracks(traffic: Traffic, trace: np.ndarray, members: np.ndarray) -> None:
    run, along_m, length_m = traffic.run, traffic.along_m, traffic.length_m
    for member in members:
        segment = member["segment"]
        member_run = run[segment]
        reach_m = _CLAIM_STEPS * compute_step_m(trace[member["station"]]["spread_m"])
        start_m = along_m[segment] + member["fraction"] * length_m[segment] - reach_m
        end_m = start_m + 2 * reach_m
        while segment and run[segment - 1] == member_run and along_m[segment] > start_m:
            segment -= 1
        while segment < len(run) and run[segment] == member_run and along_m[segment] < end_m:
            slot_m = length_m[segment] / SLOT_COUNT
            first_slot = max(int((start_m - along_m[segment]) / slot_m), 0)
            for slot in range(first_slot, min(int((end_m - along_m[segment]) / slot_m) + 1, SLOT_COUNT + 1)):
                traffic.is_claimed[segment, slot] = True
            segment += 1


def _find_longest_part(is_strong: np.ndarray) -> slice:
    """Return the longest run of strong stations, with gaps where other lanes cross, or none if that is too short."""
    indexes = np.flatnonzero(is_strong)
    indexes = max(np.split(indexes, np.flatnonzero(np.diff(indexes) > _MAX_CLAIMED_STATION_COUNT + 1) + 1), key=len)
    return slice(indexes[0], indexes[-1] + 1) if len(indexes) >= _MIN_STAY_STATION_COUNT else slice(0)


def _is_fan(trace: np.ndarray) -> bool:
    """Whether the trace widens or narrows steadily. Rays from one point stay together, however they fell by chance."""
    first_spread_m, middle_spread_m, last_spread_m = trace["spread_m"][[0, len(trace) // 2, -1]]
    narrower_m, wider_m = sorted([first_spread_m, last_spread_m])
    return narrower_m < middle_spread_m < wider_m and wider_m >= _MIN_FAN_RATIO * narrower_m


def _trim_trace(traffic: Traffic, trace: np.ndarray) -> np.ndarray:
    """Return the longest part in which the same tracks stay together, or no stations if that part is no lane."""
    members = find_members(traffic, trace, 3 * CORE_SPREADS)
    is_core = np.abs(members["offset_m"]) <= CORE_SPREADS * trace["spread_m"][members["station"]]
    flank_evidence = (
        np.bincount(members["station"], members["evidence"] * ~is_core, len(trace)) / 2
    )  # as wide as the core
    members = members[is_core]
    _, runs, station_counts = np.unique(traffic.run[members["segment"]], return_inverse=True, return_counts=True)
    stays = station_counts[runs] >= _MIN_STAY_STATION_COUNT
    evidence = np.bincount(members["station"], members["evidence"], len(trace))
    stay_evidence = np.bincount(members["station"], members["evidence"] * stays, len(trace))
    stay_weight = np.bincount(
        members["station"], members["evidence"] * stays * traffic.weight[members["segment"]], len(trace)
    )
    is_coherent = stay_evidence >= _MIN_STAY_SHARE * evidence

    part = _find_longest_part(is_coherent & (stay_evidence >= _MIN_STATION_EVIDENCE))
    is_long = compute_step_m(trace["spread_m"][part]).sum() >= _MIN_LONG_LANE_M
    if is_long and np.median(stay_evidence[part]) >= _MIN_EVIDENCE:
        return trace[part]
    part = _find_longest_part(is_coherent & (stay_evidence >= _SHORT_LANE_FACTOR * _MIN_STATION_EVIDENCE))
    contrast = np.sqrt(evidence) - np.sqrt(flank_evidence)  # the square root of a Poisson count has a spread of 1/2
    is_lane = (
        stay_weight[part].sum() >= _MIN_SHORT_LANE_WEIGHT
        and np.median(stay_evidence[part]) >= _SHORT_LANE_FACTOR * _MIN_EVIDENCE
        and np.median(contrast[part]) >= (_MIN_FAN_CONTRAST if _is_fan(trace[part]) else _MIN_CONTRAST)
    )
    return trace[part] if is_lane else trace[:0]


def _drop_strands(traffic: Traffic, traces: list[np.ndarray]) -> list[np.ndarray]:
    """Drop each trace whose tracks mostly belong to a busier one, which was traced over it."""
    traffic.is_claimed[:] = False
    kept_traces = []
    for trace in sorted(traces, key=lambda trace: -np.median(trace["weight"])):
        members = find_members(traffic, trace, _CLAIM_SPREADS)
        is_claimed = traffic.is_claimed[members["segment"], (members["fraction"] * SLOT_COUNT).astype(int)]
        station_sizes = np.bincount(members["station"])
        if np.average(is_claimed, weights=1 / station_sizes[members["station"]]) <= _MAX_STRAND_SHARE:
            _claim_tracks(traffic, trace, members)
            kept_traces.append(trace)
    return kept_traces


def trace_streams(segments: np.ndarray, traffic: Traffic) -> list[np.ndarray]:
    """Return the traces of `traffic`, which indexes `segments`."""
    seeds = _choose_seeds(segments, traffic)
    seeds = seeds[_fit_seeds(traffic, seeds)]
    # The response of a matched filter, by which a lane precedes both its own strands and a blur of several lanes.
    strength = seeds["weight"] / np.sqrt(seeds["spread_m"])
    stations = np.zeros(2 * _MAX_STATION_COUNT, STREAM)
    traces = []
    for seed in seeds[np.argsort(-strength, kind="stable")]:
        stations[0] = seed
        fit_stream(traffic, stations[0], _PRIOR_EVIDENCE)
        if stations[0]["claimed_share"] > _MAX_CLAIMED_SHARE:
            continue
        seed_index = _follow_stream(traffic, stations, 0, -1.0)
        stations[: seed_index + 1] = stations[seed_index::-1].copy()
        station_count = _follow_stream(traffic, stations, seed_index, 1.0) + 1
        if station_count >= _MIN_STAY_STATION_COUNT and len(trace := _trim_trace(traffic, stations[:station_count])):
            _claim_tracks(traffic, trace, find_members(traffic, trace, _CLAIM_SPREADS))
            traces.append(trace.copy())
    return _drop_strands(traffic, traces)
