"""Vessels' visits to ports.

A passage is a stretch of track in which the vessel cannot have made an unobserved visit. Legs join only the visits
of one passage.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numba import njit

from aisnav_spark.core.arrow import build_table
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import VISITS
from aisnav_spark.ports.events import HALT, VANISH, mask_ranges
from aisnav_spark.ports.port import NO_PORT, PortIndex
from aisnav_spark.sails.track import TrackBatch

_MAX_UNEXPLAINED_GAP_S = 6 * 3600  # beyond the sailing time across a gap; more is enough for an unobserved visit
_MAX_ANCHORED_GAP_S = 24 * 3600  # the same next to an anchorage, where a wait explains the gap
_MAX_OPEN_WATER_HALT_S = 12 * 3600  # a longer halt ends a passage even where there is no port
_MIN_CRUISE_SPEED_M_S = 1.0  # keeps the sailing time finite on a day with no speed under way
_MIN_EXCURSION_M = 1000  # a vessel that stays within this distance of a port's edge has not left it
_COURSE_BASELINE_M = 1000  # takes a ship out of a lock and its approach
_MAX_COURSE_BASELINE_US = 3 * 3600 * SECOND_US  # allows for a queue, and is within the margin that a repair reads


@dataclass(frozen=True, kw_only=True)
class Visits:
    """Each array has one entry for each visit, in order of track and time."""

    port_indexes: np.ndarray
    arrival_indexes: np.ndarray  # into the points of the `TrackBatch`
    departure_indexes: np.ndarray
    passage_numbers: np.ndarray  # no two tracks share one

    def to_table(self, tracks: TrackBatch, port_index: PortIndex) -> pa.Table:
        columns = {
            "vessel_id": tracks.find_vessel_ids(self.arrival_indexes),
            "port_id": port_index.port_ids.take(self.port_indexes),
            "arrival_time": tracks.points["time_us"][self.arrival_indexes],
            "departure_time": tracks.points["time_us"][self.departure_indexes],
            "course_in_deg": _measure_courses_deg(tracks, self.arrival_indexes, index_step=-1),
            "course_out_deg": _measure_courses_deg(tracks, self.departure_indexes, index_step=1),
        }
        return build_table(VISITS, columns)


def _measure_courses_deg(tracks: TrackBatch, point_indexes: np.ndarray, index_step: int) -> np.ndarray:
    """Return the course made good over `_COURSE_BASELINE_M`, before each point (`index_step` -1) or after it (1).

    It is NaN if the track jumps or ends first, or takes longer than `_MAX_COURSE_BASELINE_US`.
    """
    time_us = tracks.points["time_us"]
    is_last_point = np.append(tracks.is_jump, True) if index_step > 0 else np.append(True, tracks.is_jump)
    directions = np.full((len(point_indexes), 3), np.nan)
    pending = np.arange(len(point_indexes))
    step_count = 0
    while len(pending := pending[~is_last_point[point_indexes[pending] + index_step * step_count]]):
        step_count += 1
        origins = point_indexes[pending]
        others = origins + index_step * step_count
        offsets = tracks.xyz[others] - tracks.xyz[origins]
        is_in_time = np.abs(time_us[others] - time_us[origins]) <= _MAX_COURSE_BASELINE_US
        is_found = is_in_time & (sphere.compute_norm(offsets) >= _COURSE_BASELINE_M)
        directions[pending[is_found]] = index_step * offsets[is_found]
        pending = pending[is_in_time & ~is_found]
    return sphere.to_course_deg(tracks.xyz[point_indexes], directions).round() % 360


def find_visits(tracks: TrackBatch, events: np.ndarray, port_index: PortIndex) -> Visits:
    """Return the visits of `tracks`, from their `events` as `find_events` returns them.

    Consecutive events at one port are one visit, unless the vessel left the port or a passage ended between them.
    """
    event_ports = port_index.locate_events(events)
    passage_numbers = _assign_passage_numbers(tracks, events, port_index.kinds[event_ports])
    is_at_port = event_ports != NO_PORT
    port_indexes = event_ports[is_at_port]
    first_indexes = events["first_index"][is_at_port]
    last_indexes = events["last_index"][is_at_port]

    is_arrival = _mask_arrivals(
        port_indexes=port_indexes,
        first_indexes=first_indexes,
        last_indexes=last_indexes,
        passage_numbers=passage_numbers,
        xyz=tracks.xyz,
        port_centres=port_index.centres,
        exit_radii_m=port_index.radii_m + _MIN_EXCURSION_M,
    )
    is_departure = np.roll(is_arrival, -1)
    return Visits(
        port_indexes=port_indexes[is_arrival],
        arrival_indexes=first_indexes[is_arrival],
        departure_indexes=last_indexes[is_departure],
        passage_numbers=passage_numbers[last_indexes[is_arrival]],
    )


@njit(cache=True)
def _mask_arrivals(
    port_indexes: np.ndarray,
    first_indexes: np.ndarray,
    last_indexes: np.ndarray,
    passage_numbers: np.ndarray,
    xyz: np.ndarray,
    port_centres: np.ndarray,
    exit_radii_m: np.ndarray,
) -> np.ndarray:
    """Return whether each event starts a visit.

    Args:
        port_indexes: By event, its port.
        first_indexes: By event, its first point.
        last_indexes: By event, its last point.
        passage_numbers: By point.
        xyz: By point.
        port_centres: By port.
        exit_radii_m: By port, the distance from its centre at which a vessel has left it.
    """
    is_arrival = np.empty(len(port_indexes), np.bool_)
    visit_port = NO_PORT
    visit_passage = 0
    for event in range(len(port_indexes)):
        port = port_indexes[event]
        is_same_visit = port == visit_port and passage_numbers[first_indexes[event]] == visit_passage
        point = last_indexes[event - 1]
        while is_same_visit and point <= first_indexes[event]:
            square_distance_m2 = 0.0
            for axis in range(3):
                square_distance_m2 += (xyz[point, axis] - port_centres[port, axis]) ** 2
            is_same_visit = np.sqrt(square_distance_m2) < exit_radii_m[port]
            point += 1
        is_arrival[event] = not is_same_visit
        if not is_same_visit:
            visit_port = port
            visit_passage = passage_numbers[last_indexes[event]]
    return is_arrival


def _assign_passage_numbers(tracks: TrackBatch, events: np.ndarray, port_kinds: np.ndarray) -> np.ndarray:
    """Return each point's passage number. `port_kinds` has the kind of each event's port, or "" for none.

    A passage ends at a jump, at a gap that sailing does not explain, at an exit through a gate, and at a long halt
    outside any port.
    """
    is_halt = events["kind"] == HALT
    is_halt_step = mask_ranges(events["first_index"][is_halt], events["last_index"][is_halt], len(tracks.step_s))
    anchorage_events = events[port_kinds == "anchorage"]
    is_anchored = mask_ranges(anchorage_events["first_index"], anchorage_events["last_index"] + 1, len(tracks.points))

    point_cruise_kn = tracks.compute_cruise_kn()
    cruise_kn = np.maximum(point_cruise_kn[1:], point_cruise_kn[:-1])
    sailing_time_s = tracks.step_m / np.maximum(cruise_kn * sphere.KNOT_M_S, _MIN_CRUISE_SPEED_M_S)
    max_gap_s = np.where(is_anchored[1:] | is_anchored[:-1], _MAX_ANCHORED_GAP_S, _MAX_UNEXPLAINED_GAP_S)
    is_unexplained_gap = (tracks.step_s - sailing_time_s > max_gap_s) & ~is_halt_step

    is_gate_exit = (events["kind"] == VANISH) & (port_kinds == "gate")
    is_long_open_water_halt = is_halt & (port_kinds == "") & (events["duration_s"] > _MAX_OPEN_WATER_HALT_S)

    is_passage_end = np.append(tracks.is_jump | is_unexplained_gap, False)
    is_passage_end[events["first_index"][is_gate_exit | is_long_open_water_halt]] = True
    return np.append(0, np.cumsum(is_passage_end[:-1]))
