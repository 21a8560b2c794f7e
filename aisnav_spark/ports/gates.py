"""The rule for gates: areas where tracks leave the data, at a sharp edge or where reception fades."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from aisnav_spark.core import timestamps
from aisnav_spark.geo import sphere
from aisnav_spark.geo.clusters import (
    bin_points,
    cluster_by_linkage,
    count_points_within,
    find_central_point,
    find_first_entries,
    find_peaks,
    group_indexes,
)
from aisnav_spark.ports.candidates import MIN_EVENT_COUNT, MIN_VESSEL_COUNT, count_vessels
from aisnav_spark.ports.events import APPEAR, FIX, HALT, VANISH
from aisnav_spark.ports.outlines import build_outline
from aisnav_spark.ports.port import MAX_MANOEUVRING_SPEED_KN, NO_PORT, Port, PortIndex, stack_sites

_REGION_GAP_M = 50_000  # waters this far apart may have other receivers, report intervals and dates
_TIME_MARGIN_INTERVALS = 3  # a track end this many reporting intervals from the data's start or end is due to that

# Traffic is counted in two circles, whose radius is the distance between two reports or the scale's own.
_MAX_RADIUS_M = 20_000
_OUTER_OFFSET_RADII = 2.2  # outward from the track end, so that the circle is clear of the edge
_INNER_OFFSET_RADII = -0.5  # inward, so that the circle covers the track
_APPROACH_OFFSET_RADII = 1.25  # a vessel that vanishes with a berth in this circle is on its way there

_COUNTING_LEAF_SIZE = 256  # a circle on a busy lane holds thousands of fixes, which larger leaves count faster

_LINK_RADII = 2  # track ends whose circles touch belong to one gate
_MIN_LINKING_END_COUNT = 3  # within one link, so that isolated track ends do not chain gates together
_SEPARATION_LINKS = 4  # between the busiest points of two gates on one edge
_CELLS_PER_LINK = 4
_MAX_HALT_RATIO = 20  # halts for each track end; with more, this is the edge of a fishing ground


class _Scale(NamedTuple):
    min_radius_m: float
    max_outer_share: float  # of the inner circle's traffic
    min_ending_share: float  # of the vessels that pass; with fewer, this is the side of a busy lane


_SHARP_EDGE = _Scale(min_radius_m=1500, max_outer_share=0.05, min_ending_share=0.05)
_FADING_RECEPTION = _Scale(min_radius_m=10_000, max_outer_share=0.8, min_ending_share=0.3)


def find_gates(events: np.ndarray, ports: Sequence[Port]) -> list[Port]:
    """Cluster the positions where vessels under way appear or vanish, and traffic ends or thins out beyond.

    Args:
        events: `EVENT` records of all kinds.
        ports: The berths and anchorages.
    """
    cells = bin_points(events["xyz"], _REGION_GAP_M / _CELLS_PER_LINK)
    labels = cluster_by_linkage(cells.xyz, _REGION_GAP_M, is_linkable=np.ones(len(cells.xyz), bool))
    regions = (events[indexes] for indexes in group_indexes(labels[cells.cell_of_point]))
    return [gate for region_events in regions for gate in _find_region_gates(region_events, ports)]


def _find_region_gates(events: np.ndarray, ports: Sequence[Port]) -> list[Port]:
    track_ends = _select_track_ends(events)
    if not len(track_ends):
        return []
    halts = events[events["kind"] == HALT]
    traffic = _Traffic(
        fixes=events[events["kind"] == FIX],
        open_water_halts=halts[PortIndex(ports).locate_events(halts) == NO_PORT],
        berths=[port for port in ports if port.kind == "berth"],
    )
    edge_gates = list(traffic.iter_gates(track_ends, _SHARP_EDGE))
    # Traffic also thins out towards a berth or a sharp edge.
    nearby_sites = np.vstack([traffic.berth_sites, *(gate.sites for gate in edge_gates)])
    is_offshore = (
        KDTree(nearby_sites).query(track_ends["xyz"])[0] > _OUTER_OFFSET_RADII * _FADING_RECEPTION.min_radius_m
    )
    return [*edge_gates, *traffic.iter_gates(track_ends[is_offshore], _FADING_RECEPTION)]


def _select_track_ends(events: np.ndarray) -> np.ndarray:
    """Return the confirmed absences under way, except at the start or end of the data."""
    is_absence = np.isin(events["kind"], (APPEAR, VANISH)) & events["is_confirmed"]
    track_ends = events[is_absence & (events["speed_kn"] >= MAX_MANOEUVRING_SPEED_KN)]
    if not len(track_ends):
        return track_ends
    speed_m_s = track_ends["speed_kn"] * sphere.KNOT_M_S
    margin_us = _TIME_MARGIN_INTERVALS * track_ends["step_m"] / speed_m_s * timestamps.SECOND_US
    is_after_data_start = track_ends["time_us"] - margin_us > events["time_us"].min()
    is_before_data_end = track_ends["time_us"] + margin_us < events["time_us"].max()
    return track_ends[is_after_data_start & is_before_data_end]


class _Traffic:
    """What surrounds the track ends."""

    def __init__(self, *, fixes: np.ndarray, open_water_halts: np.ndarray, berths: Sequence[Port]) -> None:
        self._fixes = fixes
        self._fix_tree = KDTree(fixes["xyz"])
        self._halt_tree = KDTree(open_water_halts["xyz"])
        self.berth_sites = stack_sites(berths)

    def iter_gates(self, track_ends: np.ndarray, scale: _Scale) -> Iterator[Port]:
        if not len(track_ends):
            return
        radii_m = np.clip(track_ends["step_m"], scale.min_radius_m, _MAX_RADIUS_M)
        is_on_edge = self._mask_edges(track_ends, radii_m, scale)
        if not is_on_edge.any():
            return
        link_m = round(_LINK_RADII * float(np.median(radii_m[is_on_edge])))
        for cluster in _cluster_track_ends(track_ends[is_on_edge], link_m):
            if len(cluster) < MIN_EVENT_COUNT or count_vessels(cluster) < MIN_VESSEL_COUNT:
                continue
            sites = sphere.project_to_surface(bin_points(cluster["xyz"], link_m / _LINK_RADII).xyz)
            halt_count = self._halt_tree.query_ball_point(sites, link_m, return_length=True).max()
            is_fishing_ground = halt_count > _MAX_HALT_RATIO * len(cluster)
            passing_fixes = self._fix_tree.query_ball_point(sites, _SHARP_EDGE.min_radius_m)
            passing_count = count_vessels(self._fixes[np.concatenate(passing_fixes).astype(int)])
            if not is_fishing_ground and count_vessels(cluster) >= scale.min_ending_share * passing_count:
                yield Port(
                    kind="gate",
                    centre=find_central_point(cluster["xyz"]),
                    sites=sites,
                    site_radius_m=link_m / _LINK_RADII,
                    outline=build_outline(cluster["xyz"], link_m / _CELLS_PER_LINK, link_m),
                )

    def _mask_edges(self, track_ends: np.ndarray, radii_m: np.ndarray, scale: _Scale) -> np.ndarray:
        """Return whether the traffic falls off beyond each track end, with no berth there that explains it."""
        outward_course_deg = track_ends["course_deg"] + 180 * (track_ends["kind"] == APPEAR)
        outward_m = sphere.to_direction(track_ends["xyz"], np.nan_to_num(outward_course_deg)) * radii_m[:, None]

        fix_xyz = self._fixes["xyz"]
        first_entries = find_first_entries(fix_xyz, self._fixes["vessel_hash"], scale.min_radius_m)
        fix_tree = KDTree(fix_xyz[first_entries], leafsize=_COUNTING_LEAF_SIZE)

        def count_fixes(indexes: np.ndarray, offset_radii: float) -> np.ndarray:
            centres = track_ends["xyz"][indexes] + offset_radii * outward_m[indexes]
            return fix_tree.query_ball_point(centres, radii_m[indexes], return_length=True)

        approach_centres = track_ends["xyz"] + _APPROACH_OFFSET_RADII * outward_m
        is_on_edge = KDTree(self.berth_sites).query(approach_centres)[0] >= radii_m
        indexes = np.flatnonzero(is_on_edge)
        max_outer_counts = scale.max_outer_share * count_fixes(indexes, _INNER_OFFSET_RADII)
        is_on_edge[indexes] = count_fixes(indexes, _OUTER_OFFSET_RADII) < max_outer_counts
        return is_on_edge


def _cluster_track_ends(track_ends: np.ndarray, link_m: float) -> Iterator[np.ndarray]:
    """Cluster by single linkage, and divide a long edge among its busiest points, so that each lane has one gate."""
    cells = bin_points(track_ends["xyz"], link_m / _CELLS_PER_LINK)
    density = count_points_within(cells, cells.xyz, link_m)
    edge_labels = cluster_by_linkage(cells.xyz, link_m, is_linkable=density >= _MIN_LINKING_END_COUNT)
    peak_of_cell = np.zeros(len(cells.xyz), np.int64)
    for indexes in group_indexes(edge_labels):
        peaks = indexes[find_peaks(cells.xyz[indexes], density[indexes], _SEPARATION_LINKS * link_m)]
        peak_of_cell[indexes] = peaks[KDTree(cells.xyz[peaks]).query(cells.xyz[indexes])[1]]
    return (track_ends[indexes] for indexes in group_indexes(peak_of_cell[cells.cell_of_point]) if len(indexes))
