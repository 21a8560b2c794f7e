"""Estimate destinations and arrival times for the vessels under way at the end of the data, without Spark."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark import config
from aisnav_spark.arrivals.analogues import AnchorageWait, drop_empty_legs, sample_legs
from aisnav_spark.arrivals.broadcasts import BROADCAST_COLUMNS, find_broadcast_texts
from aisnav_spark.arrivals.forecast import Forecast, Forecaster
from aisnav_spark.arrivals.voyage import POINT_COUNT, Voyage
from aisnav_spark.core.arrow import TIMESTAMP, get_array, split_groups
from aisnav_spark.core.timestamps import SECOND_US, to_datetime, to_us
from aisnav_spark.geo import sphere
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake
from aisnav_spark.ports.port import Port, parse_ports_table
from aisnav_spark.queries.models import find_end_of_data
from aisnav_spark.queries.selection import match_selected_vessels
from aisnav_spark.queries.vessel_names import read_vessel_names
from aisnav_spark.routes.endpoints import PORT_PAIR_COLUMNS, PortPair
from aisnav_spark.sails.points import STILL, find_holes
from aisnav_spark.sails.track import Track, iter_tracks, make_track

_HISTORY_WINDOW = timedelta(days=30)  # the legs, visits and broadcasts that inform a forecast
_TRACK_WINDOW_GAPS = 2  # times `sails.max_gap_s`, which bounds both the last fix's age and the step before it
_LEG_COLUMNS = ("leg_id", "vessel_id", *PORT_PAIR_COLUMNS, "start_time", "end_time")
_MAX_EARLIER_LEG_COUNT = 200  # of one vessel; a ferry's older legs add nothing
_POSITION_DECIMALS = 5  # about 1 m


type LastStep = tuple[str, np.ndarray]  # a vessel's ID, and its last `POINT_COUNT` points


def _read_moving_tracks(lake: Lake, settings: config.Settings, now: datetime) -> list[Track]:
    """Return the selected vessels' recent tracks up to `now`, if they have a step and were not still at its end."""
    window_start = now - timedelta(seconds=_TRACK_WINDOW_GAPS * settings.sails.max_gap_s)
    conditions: list[Condition] = [
        ("day", ">=", window_start.date()),
        ("end_time", ">=", window_start),
        ("start_time", "<", now),
    ]
    if settings.select.vessel_types:
        selection = match_selected_vessels(lake, settings.select)
        selected_ids = [vessel_id for vessel_id, is_selected in selection.items() if is_selected]
        conditions.append(("vessel_id", "in", pa.array(selected_ids, pa.string())))
    fragments = lake.collect_table("fragments", where=conditions)
    fragments = fragments.sort_by([("vessel_id", "ascending"), ("start_time", "ascending")])
    tracks = []
    for track in iter_tracks(fragments, settings.sails):
        is_past = track.points["time_us"] < to_us(now)
        if is_past.sum() >= POINT_COUNT and track.state[is_past][-1] != STILL:
            tracks.append(make_track(track.vessel_id, track.points[is_past], track.state[is_past], settings.sails))
    return tracks


def read_last_steps(lake: Lake, settings: config.Settings, now: datetime) -> list[LastStep]:
    """Return the last step of each vessel under way: it was moving, and the time since then is too short for a hole."""
    tracks = _read_moving_tracks(lake, settings, now)
    ages_s = np.array([to_us(now) - track.points["time_us"][-1] for track in tracks]) / SECOND_US
    intervals_s = np.array([track.interval_s[-1] for track in tracks])
    is_silent = find_holes(ages_s, settings.sails.max_gap_s, intervals_s)
    return [(track.vessel_id, track.points[-POINT_COUNT:]) for track in compress(tracks, ~is_silent)]


def _select_window(column: str, now: datetime) -> list[Condition]:
    return [(column, ">=", now - _HISTORY_WINDOW), (column, "<", now)]


def _read_broadcast_texts(lake: Lake, vessel_ids: pa.ChunkedArray, time_us: np.ndarray, now: datetime) -> pa.Array:
    conditions: list[Condition] = [("vessel_id", "in", vessel_ids.unique()), ("destination", "!=", None)]
    history = lake.collect_table("vessel_history", BROADCAST_COLUMNS, conditions + _select_window("start_time", now))
    return find_broadcast_texts(history, vessel_ids, time_us)


def _read_vessel_details(lake: Lake, vessel_ids: pa.ChunkedArray) -> pa.Table:
    """Return the `type` and `length_m` of each of `vessel_ids`."""
    vessels = lake.collect_table(
        "vessels", ["vessel_id", "type", "length_m"], [("vessel_id", "in", vessel_ids.unique())]
    )
    return vessels.take(pc.index_in(vessel_ids, vessels["vessel_id"])).drop_columns("vessel_id")


def _group_earlier_rows(rows: pa.Table, time_column: str, fixes: pa.Table) -> dict[int, pa.Table]:
    """Return, by the `index` of each of `fixes` that has some, its vessel's `rows` before it, oldest first."""
    pairs = fixes.join(rows, "vessel_id", join_type="inner").filter(pc.field(time_column) < pc.field("fix_time"))
    groups = split_groups(pairs.sort_by([("index", "ascending"), (time_column, "ascending")]), ["index"])
    return {group["index"][0].as_py(): group for group in groups}


def _read_origin_ids(lake: Lake, ports: Sequence[Port], fixes: pa.Table, now: datetime) -> dict[int, str]:
    """Return, by the `index` of each of `fixes`, the vessel's last berth or gate."""
    conditions: list[Condition] = [
        ("vessel_id", "in", fixes["vessel_id"].unique()),
        ("port_id", "in", pa.array([port.port_id for port in ports if port.kind != "anchorage"], pa.string())),
        ("departure_time", ">=", now - _HISTORY_WINDOW),
    ]
    visits = lake.collect_table("visits", ["vessel_id", "port_id", "arrival_time"], conditions)
    groups = _group_earlier_rows(visits, "arrival_time", fixes)
    return {index: group["port_id"][-1].as_py() for index, group in groups.items()}


def _read_earlier_legs(lake: Lake, fixes: pa.Table, now: datetime) -> dict[int, list[PortPair]]:
    """Return, by the `index` of each of `fixes`, the origin and destination of the vessel's legs, oldest first."""
    conditions: list[Condition] = [("vessel_id", "in", fixes["vessel_id"].unique()), *_select_window("end_time", now)]
    legs = lake.collect_table("legs", ["vessel_id", *PORT_PAIR_COLUMNS, "end_time"], conditions)
    return {
        index: list(
            zip(*(group[name][-_MAX_EARLIER_LEG_COUNT:].to_pylist() for name in PORT_PAIR_COLUMNS), strict=True)
        )
        for index, group in _group_earlier_rows(legs, "end_time", fixes).items()
    }


def read_voyages(lake: Lake, ports: Sequence[Port], steps: Sequence[LastStep], now: datetime) -> list[Voyage]:
    """Return a voyage for each of `steps`, from what was known at its end, which is before `now`."""
    fix_time_us = np.array([points["time_us"][-1] for _, points in steps], np.int64)
    fixes = pa.table(
        {
            "index": np.arange(len(steps)),
            "vessel_id": pa.array([vessel_id for vessel_id, _ in steps], pa.string()),
            "fix_time": pa.array(fix_time_us, TIMESTAMP),
        }
    )
    origin_ids = _read_origin_ids(lake, ports, fixes, now)
    earlier_legs = _read_earlier_legs(lake, fixes, now)
    texts = _read_broadcast_texts(lake, fixes["vessel_id"], fix_time_us, now).to_pylist()
    details = _read_vessel_details(lake, fixes["vessel_id"]).to_pylist()
    return [
        Voyage(
            vessel_id=vessel_id,
            points=points,
            origin_id=origin_ids.get(index),
            earlier_legs=earlier_legs.get(index, ()),
            broadcast_text=texts[index],
            vessel_type=details[index]["type"],
            length_m=details[index]["length_m"],
        )
        for index, (vessel_id, points) in enumerate(steps)
    ]


def _read_leg_sample(lake: Lake, end_time: datetime) -> pa.Table:
    """Return the sample of the legs before `end_time`, with their geometry, broadcasts and vessels' details."""
    window = _select_window("end_time", end_time)
    legs = sample_legs(lake.collect_table("legs", _LEG_COLUMNS, window))
    is_sampled: Condition = ("leg_id", "in", legs["leg_id"].combine_chunks())
    lines = lake.collect_table("legs", ["leg_id", "geometry"], [is_sampled, *window])
    # A crew may set the destination only after departure, and set the next one before arrival.
    midpoint_us = (get_array(legs, "start_time") + get_array(legs, "end_time")) // 2
    details = _read_vessel_details(lake, legs["vessel_id"])
    return pa.table(
        {
            **{name: legs[name] for name in legs.column_names},
            "geometry": lines["geometry"].take(pc.index_in(legs["leg_id"], lines["leg_id"])),
            "broadcast_text": _read_broadcast_texts(lake, legs["vessel_id"], midpoint_us, end_time),
            "type": details["type"],
            "length_m": details["length_m"],
        }
    )


def _read_anchorage_waits(lake: Lake, ports: Sequence[Port], legs: pa.Table) -> list[AnchorageWait]:
    anchorages = {port.port_id: port for port in ports if port.kind == "anchorage"}
    conditions: list[Condition] = [
        ("port_id", "in", pa.array(list(anchorages), pa.string())),
        ("arrival_time", ">=", pc.min(legs["start_time"]).as_py()),
    ]
    spans = legs.select(["vessel_id", "start_time", "end_time"]).append_column("index", pa.array(np.arange(len(legs))))
    is_within_leg = (pc.field("arrival_time") > pc.field("start_time")) & (
        pc.field("departure_time") < pc.field("end_time")
    )
    visits = lake.collect_table("visits", where=conditions).join(spans, "vessel_id", join_type="inner")
    return [
        AnchorageWait(
            leg_index=visit["index"],
            centre=anchorages[visit["port_id"]].centre,
            radius_m=anchorages[visit["port_id"]].radius_m,
            duration_s=(visit["departure_time"] - visit["arrival_time"]).total_seconds(),
        )
        for visit in visits.filter(is_within_leg).sort_by("arrival_time").to_pylist()
    ]


def load_forecaster(
    lake: Lake, ports: Sequence[Port], voyages: Sequence[Voyage], end_time: datetime
) -> Forecaster | None:
    """Return a forecaster for `voyages` from the legs that ended before `end_time`, or None if there are none."""
    legs = drop_empty_legs(_read_leg_sample(lake, end_time))
    if not len(legs):
        return None
    waits = _read_anchorage_waits(lake, ports, legs)
    return Forecaster(ports, legs, waits, [voyage.broadcast_text for voyage in voyages])


def predict_voyage_arrivals(
    lake: Lake, settings: config.Settings, ports: Sequence[Port], voyages: Sequence[Voyage], now: datetime
) -> list[list[Forecast]]:
    """Return each voyage's forecasts. A vessel that has probably left through a gate by `now` has none."""
    # A leg that ended later could be the present one, whose arrival only the data after `now` confirm.
    legs_end_time = now - timedelta(seconds=settings.sails.max_gap_s)
    if not voyages or not (forecaster := load_forecaster(lake, ports, voyages, legs_end_time)):
        return [[] for _ in voyages]

    def has_left_data(forecasts: Sequence[Forecast]) -> bool:
        return bool(forecasts) and forecasts[0].destination_kind == "gate" and forecasts[0].eta < now

    return [[] if has_left_data(forecasts) else forecasts for forecasts in map(forecaster.predict_arrivals, voyages)]


def _describe_voyage(voyage: Voyage, now: datetime) -> dict[str, Any]:
    last_point = voyage.points[-1]
    speed_kn = float(last_point["speed_kn"])
    return {
        "lon": round(float(last_point["lon"]), _POSITION_DECIMALS),
        "lat": round(float(last_point["lat"]), _POSITION_DECIMALS),
        "speed_kn": round(voyage.speed_m_s / sphere.KNOT_M_S if np.isnan(speed_kn) else speed_kn, 1),
        "broadcast_destination": voyage.broadcast_text,
        "position_time": to_datetime(voyage.time_us),
        "forecast_time": now,
    }


def estimate_arrivals(lake: Lake, overrides: config.FlatSettings) -> list[dict[str, Any]]:
    """Return a row for each likely destination of each vessel under way, as of the end of the data."""
    lake.require_results("routes")
    settings = config.resolve_settings(lake.settings, overrides)
    if not lake.count_rows("legs") or not lake.count_rows("fragments"):
        return []
    now = find_end_of_data(lake, settings)
    ports = parse_ports_table(lake.collect_table("ports"))
    voyages = read_voyages(lake, ports, read_last_steps(lake, settings, now), now)
    vessel_names = read_vessel_names(lake, pa.array([voyage.vessel_id for voyage in voyages], pa.string()))
    rows = []
    for voyage, forecasts in zip(voyages, predict_voyage_arrivals(lake, settings, ports, voyages, now), strict=True):
        identity = {"vessel_id": voyage.vessel_id, "name": vessel_names.get(voyage.vessel_id)}
        description = _describe_voyage(voyage, now)
        rows += [identity | forecast._asdict() | description for forecast in forecasts]
    return rows
