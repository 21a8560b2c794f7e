"""The rule for berths: piers where vessels call briefly and often, and quays where they lie moored."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from aisnav_spark.geo import coastline, sphere
from aisnav_spark.geo.clusters import (
    bin_points,
    cluster_within_diameter,
    compute_median_point,
    count_points_within,
    find_central_point,
    find_peaks,
    group_indexes,
)
from aisnav_spark.ports.candidates import MIN_EVENT_COUNT, MIN_VESSEL_COUNT, count_vessels
from aisnav_spark.ports.mooring import mask_anchored, mask_moored
from aisnav_spark.ports.outlines import build_outline
from aisnav_spark.ports.port import Port

# Sites: the peaks of the density of halts.
_CELL_SIZE_M = 30  # halts are binned, so that the cost does not grow with their number at one position
_CORE_RADIUS_M = 100  # the density is the number of halts within this radius
_INNER_CORE_RADIUS_M = 50  # halts within this radius add to the density again, which centres the peak
_INNER_CORE_WEIGHT = 0.5
_MIN_SITE_SEPARATION_M = 320  # piers this far apart remain separate sites
_SITE_RADIUS_M = 250  # a halt belongs to the nearest site within this distance
_SHORE_DISTANCE_M = 400  # a site within this distance of land is on the shore
_OUTLINE_MARGIN_M = 60  # around the positions of antennas, so that it covers the ships

# Piers: sites whose core stands out from its surroundings.
_SURROUNDINGS_RADIUS_M = 260
_CHANNEL_CORE_SHARE = _CORE_RADIUS_M / _SURROUNDINGS_RADIUS_M  # expected of halts spread evenly along a channel
_MIN_CORE_SHARE = 0.55  # of the halts in the surroundings: well above a channel's share
_MIN_CORE_Z_SCORE = 2.5  # binomial standard deviations above a channel's share
_MIN_CONFIRMED_SHARE = 0.3  # of the halts in the surroundings; vessels that only decelerate make no pier
_MIN_PIER_HALT_COUNT = 2 * MIN_EVENT_COUNT  # enough for the scatter to be evidence
_MAX_PIER_SCATTER_M = 50
_MAX_BRIEF_CALL_S = 1200  # where the median halt is shorter, a call may show only as a dip in speed

# Quays: groups of sites where vessels stay.
_MIN_STAY_S = 7200
_MIN_SILENT_STAY_COUNT = 3  # with AIS switched off, since one such stay does not show that the vessel was moored
_MAX_QUAY_LINK_M = 700  # a ship's berth is up to 400 m long, and the next one may be empty
_MAX_QUAY_LENGTH_M = 1500  # about one terminal
_MIN_QUAY_CALL_S = 300  # vessels slow down and turn beside a quay

# Locks: many vessels moor for a while, and go on in the direction in which they came.
_MIN_LOCK_WAIT_S = 600  # longer than a river ferry calls
_MIN_LOCK_VESSEL_COUNT = 8
_MIN_LOCK_WAIT_SHARE = 0.2  # of the halts
_MIN_THROUGH_SHARE = 0.7
_MAX_LOCK_STAY_SHARE = 0.15

# In open water, vessels also hold their position over wrecks and at wind turbines.
_MAX_OFFSHORE_SCATTER_M = 10  # only a structure fixes the position of several vessels this well
_MIN_JETTY_STAY_SHARE = 0.75  # of the halts, which are long and moored


@dataclass(frozen=True, kw_only=True)
class _Site:
    xyz: np.ndarray
    halts: np.ndarray  # the confirmed halts that belong to it
    is_prominent: bool
    is_on_shore: bool


def find_berths(halts: np.ndarray) -> list[Port]:
    """Find the berths among `halts`, which are `EVENT` records of kind `HALT`, confirmed or not.

    Sites are the density peaks of the confirmed halts, and `_is_berth` judges each by its own halts. A site with brief
    calls is a berth by itself. The others are grouped into quays.
    """
    confirmed_halts = halts[halts["is_confirmed"]]
    if not len(confirmed_halts):
        return []
    sites = _find_sites(confirmed_halts, halts)
    sites = [site for site in sites if _is_berth(site)]
    piers = [site for site in sites if _has_brief_calls(site)]
    quay_sites = [site for site in sites if not _has_brief_calls(site)]
    labels = cluster_within_diameter(
        np.array([site.xyz for site in quay_sites]).reshape(-1, 3), _MAX_QUAY_LINK_M, _MAX_QUAY_LENGTH_M
    )
    return [
        *(_build_berth([pier], min_call_s=0) for pier in piers),
        *(
            _build_berth([quay_sites[index] for index in indexes], _MIN_QUAY_CALL_S)
            for indexes in group_indexes(labels)
        ),
    ]


def _find_sites(confirmed_halts: np.ndarray, all_halts: np.ndarray) -> list[_Site]:
    """Find the density peaks of `confirmed_halts`, and then those of the stays that lie between the peaks."""
    peaks = _find_density_peaks(confirmed_halts)
    is_unassigned = KDTree(peaks).query(confirmed_halts["xyz"])[0] > _SITE_RADIUS_M
    if len(remaining_stays := confirmed_halts[is_unassigned & (confirmed_halts["duration_s"] >= _MIN_STAY_S)]):
        peaks = np.vstack([peaks, _find_density_peaks(remaining_stays)])

    distances_m, nearest_peaks = KDTree(peaks).query(confirmed_halts["xyz"])
    halt_groups = group_indexes(np.where(distances_m <= _SITE_RADIUS_M, nearest_peaks, -1), len(peaks))
    is_prominent = _mask_prominent_peaks(peaks, np.array([len(group) for group in halt_groups]), all_halts)
    is_near_shore, is_on_land = coastline.classify_shore_proximity(*sphere.to_lonlat(peaks), _SHORE_DISTANCE_M)
    return [
        _Site(
            xyz=peaks[index],
            halts=confirmed_halts[halt_indexes],
            is_prominent=is_prominent[index],
            is_on_shore=is_near_shore[index] or is_on_land[index],
        )
        for index, halt_indexes in enumerate(halt_groups)
        if len(halt_indexes)
    ]


def _find_density_peaks(halts: np.ndarray) -> np.ndarray:
    cells = bin_points(halts["xyz"], _CELL_SIZE_M)
    density = count_points_within(cells, cells.xyz, _CORE_RADIUS_M)
    density = density + _INNER_CORE_WEIGHT * count_points_within(cells, cells.xyz, _INNER_CORE_RADIUS_M)
    return cells.xyz[find_peaks(cells.xyz, density, _MIN_SITE_SEPARATION_M)]


def _mask_prominent_peaks(peaks: np.ndarray, confirmed_counts: np.ndarray, all_halts: np.ndarray) -> np.ndarray:
    """Test each peak against halts spread evenly along a channel.

    Of n such halts in the surroundings, the number in the core is binomial with p = `_CHANNEL_CORE_SHARE`.
    """
    cells = bin_points(all_halts["xyz"], _CELL_SIZE_M)
    core_counts = count_points_within(cells, peaks, _CORE_RADIUS_M)
    surrounding_counts = count_points_within(cells, peaks, _SURROUNDINGS_RADIUS_M)
    excess_counts = core_counts - _CHANNEL_CORE_SHARE * surrounding_counts
    standard_deviations = np.sqrt(_CHANNEL_CORE_SHARE * (1 - _CHANNEL_CORE_SHARE) * surrounding_counts)

    is_concentrated = core_counts > _MIN_CORE_SHARE * surrounding_counts
    is_significant = excess_counts > _MIN_CORE_Z_SCORE * standard_deviations
    has_enough_confirmed = confirmed_counts >= np.maximum(
        _MIN_PIER_HALT_COUNT, _MIN_CONFIRMED_SHARE * surrounding_counts
    )
    return is_concentrated & is_significant & has_enough_confirmed


def _is_berth(site: _Site) -> bool:
    """On the shore, a tight peak of halts or one long moored stay makes a berth. Open water needs several vessels."""
    halts = site.halts
    is_stay = halts["duration_s"] >= _MIN_STAY_S
    if not site.is_prominent and not is_stay.any():
        return False
    is_moored = mask_moored(halts)
    is_anchored = mask_anchored(halts)
    is_silent = np.isnan(halts["swing_m"]) & ~is_anchored
    is_anchorage = halts["duration_s"][is_anchored].sum() > halts["duration_s"][is_moored | is_silent].sum()
    if is_anchorage or _is_lock(halts):
        return False
    scatter_m = _compute_scatter_m(halts) if site.is_prominent else np.inf
    is_moored_stay = is_stay & is_moored
    if site.is_on_shore:
        has_silent_stays = (is_stay & is_silent).sum() >= _MIN_SILENT_STAY_COUNT
        return bool(scatter_m <= _MAX_PIER_SCATTER_M or is_moored_stay.any() or has_silent_stays)
    is_landing = scatter_m <= _MAX_OFFSHORE_SCATTER_M and count_vessels(halts) >= MIN_VESSEL_COUNT
    is_jetty = (
        is_moored_stay.mean() >= _MIN_JETTY_STAY_SHARE and count_vessels(halts[is_moored_stay]) >= MIN_VESSEL_COUNT
    )
    return bool(is_landing or is_jetty)


def _is_lock(halts: np.ndarray) -> bool:
    waits = halts[halts["duration_s"] >= _MIN_LOCK_WAIT_S]
    return bool(
        count_vessels(waits) >= _MIN_LOCK_VESSEL_COUNT
        and len(waits) >= _MIN_LOCK_WAIT_SHARE * len(halts)
        and waits["is_through"].mean() >= _MIN_THROUGH_SHARE
        and np.mean(waits["duration_s"] >= _MIN_STAY_S) <= _MAX_LOCK_STAY_SHARE
    )


def _has_brief_calls(site: _Site) -> bool:
    return bool(site.is_prominent and np.median(site.halts["duration_s"]) < _MAX_BRIEF_CALL_S)


def _build_berth(sites: list[_Site], min_call_s: float) -> Port:
    """The centre is the median halt of the site with a majority of the halts, or else the most central halt."""
    halts = np.concatenate([site.halts for site in sites])
    busiest_site_halts = max((site.halts for site in sites), key=len)
    has_majority = len(busiest_site_halts) > len(halts) / 2
    site_xyz = sphere.project_to_surface(np.array([site.xyz for site in sites]))
    is_alongside = mask_moored(halts) | (KDTree(site_xyz).query(halts["xyz"])[0] <= _INNER_CORE_RADIUS_M)
    return Port(
        kind="berth",
        centre=compute_median_point(busiest_site_halts["xyz"]) if has_majority else find_central_point(halts["xyz"]),
        sites=site_xyz,
        site_radius_m=_SITE_RADIUS_M,
        outline=build_outline(np.vstack([site_xyz, halts["xyz"][is_alongside]]), _OUTLINE_MARGIN_M, _SITE_RADIUS_M),
        min_call_s=min_call_s,
    )


def _compute_scatter_m(halts: np.ndarray) -> float:
    """Return the median distance of `halts` from their median point."""
    return float(np.median(sphere.compute_norm(halts["xyz"] - compute_median_point(halts["xyz"]))))
