"""Ports, events and tracks for the tests of ports and legs."""

import numpy as np

from aisnav_spark.geo import sphere
from aisnav_spark.ports.events import EVENT, HALT
from aisnav_spark.ports.port import Port
from harness.kernels import cut_fragments, make_positions


def make_port(lon, lat, port_id="", kind="berth"):
    centre = sphere.to_xyz(lon, lat)
    return Port(kind=kind, centre=centre, sites=centre[None], site_radius_m=250, port_id=port_id)


def make_halts(count, lon, half_width_deg):
    """Halts of 40 minutes, each by another vessel, scattered uniformly over a square on the equator."""
    lon_offsets, lats = np.random.default_rng(0).uniform(-half_width_deg, half_width_deg, (2, count))
    halts = np.zeros(count, EVENT)
    halts["kind"] = HALT
    halts["vessel_hash"] = range(count)
    halts["xyz"] = sphere.to_xyz(lon + lon_offsets, lats)
    halts["is_confirmed"] = True
    halts["duration_s"] = 2400
    halts["swing_m"] = 20
    return halts


def make_crossing(reported_minutes=slice(None), midway_halt_minutes=0):
    """The fragments of a vessel at 0.5°N that lies 20 minutes at 5°E, sails to 5.3°E, and lies 20 minutes there."""
    first_half, second_half = np.split(np.linspace(5, 5.3, 101), [51])
    lon = np.concatenate([[5.0] * 20, first_half, [5.15] * midway_halt_minutes, second_half, [5.3] * 20])
    seconds = 60 * np.arange(len(lon))
    fragments, _ = cut_fragments(make_positions(seconds[reported_minutes], lon[reported_minutes], 0.5))
    return fragments


def make_stays(lon, lat, duration_s, swing_m, is_through=False):
    """One halt for each position, each by another vessel."""
    lon, lat = np.broadcast_arrays(np.asarray(lon, float), np.asarray(lat, float))
    stays = make_halts(len(lon), lon=0, half_width_deg=0)
    stays["xyz"] = sphere.to_xyz(lon, lat)
    stays["duration_s"] = duration_s
    stays["swing_m"] = swing_m
    stays["is_through"] = is_through
    return stays
