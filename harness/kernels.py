"""Builders of small tracks, and the pipeline's kernels chained without Spark."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from aisnav_spark.config import Routes, Sails
from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.blocks import pack_with_margins, unpack_blocks
from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.lake.schemas import POSITIONS
from aisnav_spark.ports.discovery import discover_ports
from aisnav_spark.ports.events import extract_evidence
from aisnav_spark.ports.names import complete_ports
from aisnav_spark.ports.port import PortIndex, assign_port_ids, build_ports_table
from aisnav_spark.routes.endpoints import RouteIndex, get_harbour_ids
from aisnav_spark.routes.fitting import score_leg_table
from aisnav_spark.routes.groups import fit_group_routes, select_fit_sample
from aisnav_spark.routes.legs import find_visits_and_legs
from aisnav_spark.sails.fragments import MARGIN_US, POSITION_COLUMNS, cut_day
from aisnav_spark.sails.points import STATES
from aisnav_spark.sails.track import iter_track_batches
from aisnav_spark.traffic.density import compute_density

START = datetime(2024, 3, 1, tzinfo=UTC)
SETTINGS = Sails()


def make_positions(seconds, lon, lat=0.0, vessel="219000001", **other_columns):
    """Build rows of `positions` at `seconds` after `START`. At the equator, 0.001° a minute is 3.6 knots."""
    seconds, lon, lat = np.broadcast_arrays(seconds, np.asarray(lon, float), np.asarray(lat, float))
    time_us = ((START.timestamp() + seconds) * SECOND_US).astype(np.int64)
    columns = {
        "vessel_id": vessel,
        "time": time_us,
        "lon": (lon + 180) % 360 - 180,
        "lat": lat.copy(),
        **other_columns,
        "day": (time_us // DAY_US).astype(np.int32),
    }
    return build_table(POSITIONS, columns, len(time_us))


def cut_fragments(*position_tables, settings=SETTINGS):
    """Return two tables: the fragments, and the dropped points."""
    positions = pa.concat_tables(position_tables).select(POSITION_COLUMNS)
    days = set((get_array(positions, "time") // DAY_US).tolist())
    blocks = pack_with_margins(positions, days, 1, MARGIN_US)
    day_tables = [cut_day(day, day_positions, settings) for day, day_positions in unpack_blocks(blocks.to_batches())]
    sort_keys = [(name, "ascending") for name in ("vessel_id", "start_time", "day_track")]
    rows = pa.concat_tables(day_tables).sort_by(sort_keys)
    is_fragment = np.isin(get_array(rows, "state"), STATES)
    return rows.filter(is_fragment), rows.filter(~is_fragment)


def compute_density_by_day(fragments, grid, settings=SETTINGS):
    """Return the rows of `density`, in order of day."""
    days = get_array(fragments, "start_time") // DAY_US
    return pa.concat_tables(
        compute_density(fragments.filter(np.abs(days - day) <= 1), day * DAY_US, (day + 1) * DAY_US, grid, settings)
        for day in np.unique(days).tolist()
    )


def find_ports(fragments):
    batches = iter_track_batches(fragments, SETTINGS)
    events = np.concatenate([extract_evidence(tracks) for tracks in batches])
    return assign_port_ids(discover_ports(events), previous_ports=[])


def find_visits(fragments, ports):
    """Return rows of `visits`, as dictionaries."""
    return find_visits_and_legs(fragments, PortIndex(ports), SETTINGS)["visits"].to_pylist()


def find_legs(fragments, ports):
    """Return rows of `UNSCORED_LEG_SCHEMA`, as dictionaries."""
    return find_visits_and_legs(fragments, PortIndex(ports), SETTINGS)["legs"].to_pylist()


def find_routes(fragments, ports=None):
    """Return the tables `ports`, `legs` and `routes` by name. By default, the ports are discovered."""
    ports = complete_ports(ports or find_ports(fragments))
    settings = Routes()
    harbour_ids = get_harbour_ids(ports)
    unscored_legs = find_visits_and_legs(fragments, PortIndex(ports), SETTINGS)["legs"].sort_by("leg_id")
    sample, groups = select_fit_sample(unscored_legs.to_pandas().query("~has_unlisted_call"), harbour_ids, settings)
    route_rows = [
        row | {"route_id": hash_content(row["centreline"])}
        for group_index, group_legs in sample.groupby("group_index")
        for row in fit_group_routes(group_legs, groups[group_index], settings)
    ]
    return {
        "ports": build_ports_table(ports),
        "legs": score_leg_table(unscored_legs, RouteIndex(route_rows, harbour_ids)),
        "routes": pa.Table.from_pylist(route_rows),
    }
