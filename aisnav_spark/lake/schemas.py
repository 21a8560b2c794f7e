"""Every table's columns. docs/tables.md says what they mean."""

import pyarrow as pa

from aisnav_spark.core.arrow import TIMESTAMP

STRING = pa.string()
INT = pa.int32()
LONG = pa.int64()
DOUBLE = pa.float64()
BINARY = pa.binary()
DAY = pa.date32()
DOUBLES = pa.list_(DOUBLE)

_REPORTED_COLUMNS = {"sog_kn": DOUBLE, "cog_deg": DOUBLE, "heading_deg": DOUBLE, "status": INT, "file_id": LONG}
_TIME_RANGE = {"start_time": TIMESTAMP, "end_time": TIMESTAMP}
_POSITION = {"lon": DOUBLE, "lat": DOUBLE}
_ENDPOINTS = {"start_lon": DOUBLE, "start_lat": DOUBLE, "end_lon": DOUBLE, "end_lat": DOUBLE}
_IDENTITY = {
    "name": STRING,
    "type": STRING,
    "type_code": INT,
    "length_m": DOUBLE,
    "width_m": DOUBLE,
    "call_sign": STRING,
    "imo": STRING,
}
_PORT_PAIR = {"origin_id": STRING, "destination_id": STRING}

POSITIONS = pa.schema(
    {
        "vessel_id": STRING,
        "time": TIMESTAMP,
        **_POSITION,
        **_REPORTED_COLUMNS,
        "copies": pa.list_(pa.struct(_REPORTED_COLUMNS)),
        "day": DAY,
    }
)
REJECTS = pa.schema({"file": STRING, "member": STRING, "line": LONG, "reason": STRING, "text": STRING})
FILES = pa.schema(
    {
        "file": STRING,
        "rows_read": LONG,
        "rows_kept": LONG,
        "rows_duplicate": LONG,
        "rows_rejected": LONG,
        "rows_outside": LONG,
        "rows_other": LONG,
        "reject_reasons": pa.map_(STRING, LONG),
        "kept_by_day": pa.map_(DAY, LONG),
        **_TIME_RANGE,
        "file_id": LONG,
        "size_bytes": LONG,
        "stamp": STRING,
        "read_with": STRING,
        "content_hash": STRING,  # null for a file that release 0.1.0 loaded
    }
)
VESSEL_HISTORY = pa.schema(
    {"vessel_id": STRING, **_TIME_RANGE, **_IDENTITY, "draught_m": DOUBLE, "destination": STRING, "file_id": LONG}
)
VESSELS = pa.schema({"vessel_id": STRING, **_IDENTITY})
FRAGMENTS = pa.schema(
    {
        "fragment_id": STRING,
        "vessel_id": STRING,
        "day_track": INT,
        "state": STRING,
        "omitted": STRING,
        **_TIME_RANGE,
        **_ENDPOINTS,
        "n_points": LONG,
        "distance_m": DOUBLE,
        "points": BINARY,
        "day": DAY,
        "status": INT,
    }
)
DROPPED = pa.schema({"vessel_id": STRING, "time": TIMESTAMP, **_POSITION, "reason": STRING, "day": DAY})
SAILS = pa.schema(
    {
        "sail_id": STRING,
        "vessel_id": STRING,
        "track": INT,
        **_TIME_RANGE,
        "n_points": LONG,
        "distance_m": DOUBLE,
        **_ENDPOINTS,
        "fragment_ids": pa.list_(STRING),
    }
)
CODEBOOK = pa.schema(
    {"code": INT, **_POSITION, "course_deg": DOUBLE, "speed_kn": DOUBLE, "centre": DOUBLES, "scale": DOUBLES}
)
TOPICS = pa.schema(
    {
        "topic": INT,
        "description": STRING,
        "share": DOUBLE,
        **_ENDPOINTS,
        "course_deg": DOUBLE,
        "speed_kn": DOUBLE,
        "vessel_types": pa.list_(STRING),
        "busy_from_hour": INT,
        "example_sail_ids": pa.list_(STRING),
        "concentration": DOUBLE,
        "weights": DOUBLES,
        # Null in a lake that release 0.1.0 fitted.
        "trip_share": DOUBLE,
        "hourly_shares": DOUBLES,
    }
)
PATTERNS = pa.schema(
    {"topic": INT, "rank": INT, "code": INT, "weight": DOUBLE, **_POSITION, "course_deg": DOUBLE, "speed_kn": DOUBLE}
)
SAIL_TOPICS = pa.schema(
    {
        "sail_id": STRING,
        "topics": DOUBLES,
        "unexplained": DOUBLE,
        # Null with raw features, and in a lake that release 0.1.0 fitted.
        "main_topics": pa.list_(INT),
        "main_shares": DOUBLES,
        "codes": pa.list_(INT),
        "code_counts": pa.list_(INT),
        "cells": pa.list_(LONG),
    }
)
PORTS = pa.schema(
    {
        "port_id": STRING,
        "name": STRING,
        "kind": STRING,
        **_POSITION,
        "radius_m": DOUBLE,
        "sites": pa.list_(pa.struct(_POSITION)),
        "site_radius_m": DOUBLE,
        "area": BINARY,
        # Null in a lake that release 0.1.0 fitted.
        "min_call_s": DOUBLE,
        "outline": BINARY,
        "harbour_id": STRING,
        "harbour_name": STRING,
        "locode": STRING,
    }
)
VISITS = pa.schema(
    {
        "vessel_id": STRING,
        "port_id": STRING,
        "arrival_time": TIMESTAMP,
        "departure_time": TIMESTAMP,
        # Null where the track does not show them, and in a lake that release 0.1.0 fitted.
        "course_in_deg": DOUBLE,
        "course_out_deg": DOUBLE,
    }
)
LEGS = pa.schema(
    {
        "leg_id": STRING,
        "vessel_id": STRING,
        **_PORT_PAIR,
        **_TIME_RANGE,
        "distance_m": DOUBLE,
        "wait_s": DOUBLE,
        "route_id": STRING,
        "is_outlier": pa.bool_(),
        "depth": DOUBLE,
        "deviation_m": DOUBLE,
        "deviation_lon": DOUBLE,
        "deviation_lat": DOUBLE,
        "geometry": BINARY,
        # Null in a lake that release 0.1.0 fitted.
        "deviation_kind": STRING,
        "backtrack_m": DOUBLE,
    }
)
ROUTES = pa.schema(
    {
        "route_id": STRING,
        **_PORT_PAIR,
        "n_legs": LONG,
        "n_outliers": LONG,
        "length_m": DOUBLE,
        "transit_p10_s": DOUBLE,
        "transit_p50_s": DOUBLE,
        "transit_p90_s": DOUBLE,
        "vessel_mix": pa.map_(STRING, LONG),
        "centreline": BINARY,
        "corridor": BINARY,
        "corridor_50": BINARY,
        "speed_profile_kn": DOUBLES,
        "fence_left_m": DOUBLES,
        "fence_right_m": DOUBLES,
        "offset_quantiles_m": DOUBLES,
        "end_zones_m": DOUBLES,
        "remaining_s": DOUBLES,
        "axis_deg": DOUBLE,
        # Null where the route ends at one port, and in a lake that release 0.1.0 fitted.
        "origin_harbour_id": STRING,
        "destination_harbour_id": STRING,
    }
)
LANES = pa.schema(
    {
        "lane_id": STRING,
        "name": STRING,
        "from_node_id": STRING,
        "to_node_id": STRING,
        "centreline": BINARY,
        "corridor_50": BINARY,
        "corridor_90": BINARY,
        "width_90_m": DOUBLE,
        "length_m": DOUBLE,
        # The distances from each point of the centreline.
        "left_90_m": DOUBLES,
        "right_90_m": DOUBLES,
        "fence_left_m": DOUBLES,
        "fence_right_m": DOUBLES,
        # Of the vessels that pass a cross-section: see `lanes.statistics`.
        "passage_count": LONG,
        "passages_per_day": DOUBLE,
        "vessel_count": LONG,
        "speed_p10_kn": DOUBLE,
        "speed_p50_kn": DOUBLE,
        "speed_p90_kn": DOUBLE,
        "vessel_mix": pa.map_(STRING, LONG),
        "length_mix": pa.map_(STRING, LONG),
        "offset_mean_m": DOUBLE,
        "offset_std_m": DOUBLE,
        "offset_quantiles_m": DOUBLES,
    }
)
LANE_PASSAGES = pa.schema(
    {
        "lane_id": STRING,
        "vessel_id": STRING,
        "entry_time": TIMESTAMP,
        "exit_time": TIMESTAMP,
        "entry_along_m": DOUBLE,
        "exit_along_m": DOUBLE,
        "distance_m": DOUBLE,
        "speed_kn": DOUBLE,
        "offset_m": DOUBLE,  # this and the position are at the middle of the passage's time
        **_POSITION,
    }
)
PATH_EDGES = pa.schema(
    {
        "node": LONG,
        "next_node": LONG,  # equals `node` where tracks end
        "type": STRING,
        "passage_count": LONG,
        # Of those passages, within `node`.
        "fix_count": LONG,
        **_POSITION,
        "course_deg": DOUBLE,
        "speed_kn": DOUBLE,
        "log_speed_std": DOUBLE,
    }
)

DENSITY = pa.schema(
    {"vessel_id": STRING, "cell_m": DOUBLE, "cell_x": INT, "cell_y": INT, "hours": DOUBLE, "transits": INT, "day": DAY}
)
# A vessel's distance under way, on and off lanes, in the steps that start on one UTC day.
DAILY_DISTANCES = pa.schema({"vessel_id": STRING, **_TIME_RANGE, "distance_m": DOUBLE})

PORT_CALLS = pa.schema(
    {
        "vessel_id": STRING,
        "harbour_id": STRING,
        "harbour_name": STRING,
        "arrival_time": TIMESTAMP,
        "departure_time": TIMESTAMP,
        "berth_s": DOUBLE,
        "anchor_s": DOUBLE,
        "draught_in_m": DOUBLE,
        "draught_out_m": DOUBLE,
        "previous_harbour_id": STRING,
        "previous_harbour_name": STRING,
        "next_harbour_id": STRING,
        "next_harbour_name": STRING,
        "is_truncated": pa.bool_(),  # at either end
        "is_arrival_truncated": pa.bool_(),
        "is_departure_truncated": pa.bool_(),
        "is_wait_truncated": pa.bool_(),
    }
)

ZONES = pa.schema(
    {
        "zone_id": STRING,
        "name": STRING,
        "kind": STRING,  # line or area
        "alert": pa.bool_(),
        "max_speed_kn": DOUBLE,
        "geometry": BINARY,
    }
)
ZONE_EVENTS = pa.schema(
    {
        "zone_id": STRING,
        "zone_name": STRING,
        "vessel_id": STRING,
        "kind": STRING,  # crossing or stay
        "entry_time": TIMESTAMP,
        "exit_time": TIMESTAMP,  # a crossing's equals its `entry_time`
        **_POSITION,
        "direction": STRING,  # of a crossing: northbound, southbound, eastbound, westbound, inbound or outbound
        "speed_kn": DOUBLE,
        "along_m": DOUBLE,  # of a crossing
        "course_deg": DOUBLE,
        "peak_speed_kn": DOUBLE,  # of a stay
        "entry_step_s": DOUBLE,  # between the two fixes that `entry_time` is interpolated from
        "is_truncated": pa.bool_(),  # the track begins or ends during the stay
        "is_entry_truncated": pa.bool_(),  # it begins during the stay
    }
)
# What one day's steps contribute to `zone_events`: see `traffic.zone_contacts`.
ZONE_CONTACTS = pa.schema(
    {
        "vessel_id": STRING,
        "zone_id": STRING,
        "part": INT,
        **_TIME_RANGE,
        **_ENDPOINTS,
        "is_start_open": pa.bool_(),
        "is_end_open": pa.bool_(),
        "is_start_moored": pa.bool_(),
        "is_end_moored": pa.bool_(),
        "net_crossings": INT,
        "entry_time": TIMESTAMP,
        "exit_time": TIMESTAMP,
        **_POSITION,
        "speed_kn": DOUBLE,
        "along_m": DOUBLE,
        "course_deg": DOUBLE,
        "peak_speed_kn": DOUBLE,
        "entry_step_s": DOUBLE,
        "day": DAY,
    }
)

BASELINE = pa.schema({"name": STRING, "width": INT, "values": DOUBLES})
ANOMALIES = pa.schema(
    {
        "anomaly_id": STRING,
        "vessel_id": STRING,
        **_TIME_RANGE,
        "kind": STRING,
        "score": DOUBLE,
        "explanation": STRING,
        **_POSITION,
        "route_id": STRING,
        "geometry": BINARY,
        "other_vessel_id": STRING,  # of an encounter
    }
)
# See `anomalies.spans`.
ANOMALY_SPANS = pa.schema(
    {
        "vessel_id": STRING,
        "subject_id": STRING,  # a zone or another vessel
        "rule": STRING,
        **_TIME_RANGE,  # by which spans merge; that of an entry includes the zone's margin
        "first_time": TIMESTAMP,  # null if the vessel was only in the margin
        "last_time": TIMESTAMP,
        **_POSITION,  # at `first_time`
        "step_s": DOUBLE,  # between the two fixes around `first_time`
        "speed_kn": DOUBLE,  # the highest
        "distance_m": DOUBLE,  # the least, between two vessels
        "day": DAY,
    }
)
RUNS = pa.schema(
    {
        "run": LONG,
        "command": STRING,
        **_TIME_RANGE,
        "failure": STRING,
        "skipped_files": pa.map_(STRING, STRING),
        "format_version": INT,
        "aisnav_version": STRING,
        "settings": STRING,
        "versions": pa.map_(STRING, LONG),
        "row_counts": pa.map_(STRING, LONG),
        "stages": STRING,
    }
)

TABLES = {
    "positions": POSITIONS,
    "rejects": REJECTS,
    "files": FILES,
    "vessel_history": VESSEL_HISTORY,
    "vessels": VESSELS,
    "fragments": FRAGMENTS,
    "dropped": DROPPED,
    "sails": SAILS,
    "density": DENSITY,
    "codebook": CODEBOOK,
    "topics": TOPICS,
    "patterns": PATTERNS,
    "sail_topics": SAIL_TOPICS,
    "ports": PORTS,
    "visits": VISITS,
    "legs": LEGS,
    "routes": ROUTES,
    "zones": ZONES,
    "zone_contacts": ZONE_CONTACTS,
    "zone_events": ZONE_EVENTS,
    "lanes": LANES,
    "lane_passages": LANE_PASSAGES,
    "port_calls": PORT_CALLS,
    "daily_distances": DAILY_DISTANCES,
    "path_edges": PATH_EDGES,
    "baseline": BASELINE,
    "anomalies": ANOMALIES,
    "encounter_spans": ANOMALY_SPANS,
    "zone_entry_spans": ANOMALY_SPANS,
}
# `watch` appends to these outside any transaction, so no run lists their versions.
LIVE_TABLES = {
    "live_positions": pa.schema(field for field in POSITIONS if field.name not in ("file_id", "copies")),
    "live_anomalies": ANOMALIES,
    # `update` reads this as a table of static reports. `ship_type` is the type's code if it has one, or else its name.
    "live_vessels": pa.schema(
        {"vessel_id": STRING, "time": TIMESTAMP, "ship_type": STRING}
        | {name: data_type for name, data_type in _IDENTITY.items() if name not in ("type", "type_code")}
        | {"draught_m": DOUBLE, "destination": STRING}
    ),
    "live_rejects": pa.schema([("time", TIMESTAMP), *REJECTS]),
}
LIVE_INPUTS = ("live_positions", "live_vessels")  # `run` and `update` load these
ALL_SCHEMAS = TABLES | LIVE_TABLES | {"runs": RUNS}
# The columns that identify a row, in the tables that are repaired in place.
PRIMARY_KEYS = {
    "sails": ("sail_id",),
    "sail_topics": ("sail_id",),
    "visits": ("vessel_id", "port_id", "arrival_time"),
    "legs": ("leg_id",),
    "lane_passages": ("vessel_id", "lane_id", "entry_time", "entry_along_m"),  # vessels can share an ID
    "port_calls": ("vessel_id", "harbour_id", "arrival_time"),
    "anomalies": ("anomaly_id",),
}


def get_time_range_columns(table_name: str) -> tuple[str, str]:
    """Return the columns with the first and last time of a row that is a time range."""
    return ("entry_time", "exit_time") if "entry_time" in TABLES[table_name].names else ("start_time", "end_time")
