"""The rule for anchorages: areas where several vessels swing at anchor."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from aisnav_spark.geo import sphere
from aisnav_spark.geo.clusters import bin_points, cluster_within_diameter, find_central_point, group_indexes
from aisnav_spark.ports.candidates import MIN_VESSEL_COUNT, count_vessels
from aisnav_spark.ports.mooring import mask_anchored
from aisnav_spark.ports.outlines import build_outline, subtract_outlines
from aisnav_spark.ports.port import Port, stack_sites

_SITE_CELL_M = 400
_MAX_LINK_M = 2500  # between neighbouring ships at anchor
_MAX_DIAMETER_M = 20_000
_MAX_SITE_RADIUS_M = 1000  # a later ship may anchor this far from any earlier one
_MIN_SITE_RADIUS_M = 300  # about the circle in which a ship swings
_MIN_LONG_STAY_S = 3 * 3600  # fishing and work at sea also scatter, but seldom for as long


def find_anchorages(halts: np.ndarray, berths: Sequence[Port]) -> list[Port]:
    """Cluster the stays at anchor. A cluster is an anchorage if three vessels stayed long. It overlaps no berth."""
    stays = halts[mask_anchored(halts)]
    berth_tree = KDTree(stack_sites(berths))
    berth_radius_m = max((berth.site_radius_m for berth in berths), default=0)

    def compute_clearance_m(xyz: np.ndarray) -> np.ndarray:
        return berth_tree.query(xyz)[0] - berth_radius_m

    stays = stays[compute_clearance_m(stays["xyz"]) >= _MIN_SITE_RADIUS_M]
    if not len(stays):
        return []
    cells = bin_points(stays["xyz"], _SITE_CELL_M)
    labels = cluster_within_diameter(cells.xyz, _MAX_LINK_M, _MAX_DIAMETER_M)
    anchorages = []
    for cell_indexes, stay_indexes in zip(
        group_indexes(labels), group_indexes(labels[cells.cell_of_point]), strict=True
    ):
        cluster = stays[stay_indexes]
        if count_vessels(cluster[cluster["duration_s"] >= _MIN_LONG_STAY_S]) < MIN_VESSEL_COUNT:
            continue
        sites = sphere.project_to_surface(cells.xyz[cell_indexes])
        outline = build_outline(cluster["xyz"], _MIN_SITE_RADIUS_M, _MAX_LINK_M)
        anchorage = Port(
            kind="anchorage",
            centre=find_central_point(cluster["xyz"]),
            sites=sites,
            site_radius_m=round(min(compute_clearance_m(sites).min(), _MAX_SITE_RADIUS_M)),
            outline=subtract_outlines(outline, [berth.outline for berth in berths if berth.outline]),
        )
        anchorages.append(anchorage)
    return anchorages
