"""Port calls: vessels' stays in harbours.

A stay is a run of visits to the berths of one harbour, between which the vessel remains within the harbour's limits.
It is a call unless the vessel only paused on its way through, as at a lock. Each rule reads only the vessel's own rows
beside the stay, so a repair needs no more than the adjacent calls.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.core.timestamps import HOUR_US, SECOND_US
from aisnav_spark.lake.schemas import PORT_CALLS
from aisnav_spark.ports.port import Port
from aisnav_spark.traffic.call_reports import ReportIndex
from aisnav_spark.traffic.harbour_limits import HarbourLimits

LEG_COLUMNS = ("vessel_id", "start_time", "end_time", "geometry")

_MAX_UNOBSERVED_US = 6 * HOUR_US  # in a longer time without a leg or a report, the vessel may have left and returned
_MAX_TRANSIT_BERTH_S = 2 * 3600  # a queue at a lock and the passage through it
_FERRY_TYPES = ("passenger", "high_speed")  # these call for minutes, and go on in the same direction
_MAX_UNTYPED_FERRY_CALL_S = 600  # a lock takes longer
_MAX_APPROACH_US = 24 * HOUR_US  # from an anchorage to the next one or the berth; more is a voyage
_MANOEUVRE_US = HOUR_US // 2  # reports this near a visit may come from the berth
_DRAUGHT_DELAY_US = 2 * HOUR_US  # crews enter the draught by hand, often after they sail


def find_port_calls(visits: pa.Table, legs: pa.Table, history: pa.Table, ports: Sequence[Port]) -> pa.Table:
    """Return rows of `port_calls`, in order of vessel and time.

    Args:
        visits: Some vessels' rows of `visits`, in any order.
        legs: `LEG_COLUMNS` of their legs.
        history: `call_reports.HISTORY_COLUMNS` of their rows of `vessel_history`.
        ports: The ports of `visits`.
    """
    visit_rows = _join_ports_and_legs(visits, legs, ports)
    is_anchorage = visit_rows["kind"] == "anchorage"
    reports = ReportIndex(history)
    stays = _group_stays(visit_rows[~is_anchorage], HarbourLimits(ports))
    calls = stays[~_mask_transits(stays, reports)].reset_index(drop=True)
    if calls.empty:
        return PORT_CALLS.empty_table()

    by_vessel = calls.groupby("vessel_id")
    harbour_columns = {
        f"{prefix}{name}": by_vessel[name].shift(shift)
        for prefix, shift in (("", 0), ("previous_", 1), ("next_", -1))
        for name in ("harbour_id", "harbour_name")
    }
    waits = _sum_waits(calls, visit_rows[is_anchorage], reports)
    draught_in_m, draught_out_m = _find_draughts_m(calls, reports)
    is_arrival_truncated = ~_mask_observed_arrivals(calls, reports)
    is_departure_truncated = ~_mask_observed_departures(calls, reports)
    columns = {
        "vessel_id": calls["vessel_id"],
        **harbour_columns,
        "arrival_time": calls["arrival_us"],
        "departure_time": calls["departure_us"],
        "berth_s": calls["berth_us"] / SECOND_US,
        "anchor_s": waits["anchor_us"] / SECOND_US,
        "draught_in_m": draught_in_m,
        "draught_out_m": draught_out_m,
        "is_truncated": is_arrival_truncated | is_departure_truncated,
        "is_arrival_truncated": is_arrival_truncated,
        "is_departure_truncated": is_departure_truncated,
        "is_wait_truncated": waits["is_truncated"],
    }
    return build_table(PORT_CALLS, {name: column.to_numpy() for name, column in columns.items()})


def _join_ports_and_legs(visits: pa.Table, legs: pa.Table, ports: Sequence[Port]) -> pd.DataFrame:
    """Return the visits in order of vessel and time, with their ports' columns and the WKB of the legs in and out."""
    port_columns = ["port_id", "kind", "harbour_id", "harbour_name"]
    port_rows = pd.DataFrame([[getattr(port, name) for name in port_columns] for port in ports], columns=port_columns)
    rows = pd.DataFrame(
        {
            "vessel_id": get_array(visits, "vessel_id"),
            "port_id": get_array(visits, "port_id"),
            "arrival_us": get_array(visits, "arrival_time"),
            "departure_us": get_array(visits, "departure_time"),
            "course_in_deg": get_array(visits, "course_in_deg"),
            "course_out_deg": get_array(visits, "course_out_deg"),
        }
    )
    rows = rows.merge(port_rows, on="port_id").sort_values(["vessel_id", "arrival_us", "departure_us", "port_id"])
    rows["duration_us"] = rows["departure_us"] - rows["arrival_us"]

    # The tracks of a shared ID can have legs with equal times, so the choice among those must not depend on row order.
    leg_rows = pd.DataFrame({name: get_array(legs, name) for name in LEG_COLUMNS}).sort_values("geometry")
    for name, visit_time, leg_time in (("leg_in", "arrival_us", "end_time"), ("leg_out", "departure_us", "start_time")):
        keys = ["vessel_id", visit_time]
        adjacent_legs = leg_rows.rename(columns={leg_time: visit_time, "geometry": name}).drop_duplicates(keys)
        rows = rows.merge(adjacent_legs[[*keys, name]], on=keys, how="left")
        rows[name] = np.where(rows[name].isna(), None, rows[name])
    return rows


def _group_stays(visits: pd.DataFrame, limits: HarbourLimits) -> pd.DataFrame:
    """Return one row for each stay. `visits` are to berths and gates, and a gate ends a stay."""
    harbour_ids = visits["harbour_id"].fillna("").to_numpy()
    legs_in = visits["leg_in"].to_numpy()
    legs_out = visits["leg_out"].to_numpy()
    is_berth = harbour_ids != ""
    is_start = mark_run_starts(visits["vessel_id"].to_numpy(), harbour_ids)

    returns = np.flatnonzero(is_berth & ~is_start)  # the previous visit was to the same harbour
    has_leg = pd.notna(legs_in[returns]) & (legs_in[returns] == legs_out[returns - 1])
    absence_us = visits["arrival_us"].to_numpy()[returns] - visits["departure_us"].to_numpy()[returns - 1]
    other_legs_in = legs_in[returns]
    other_legs_in[has_leg] = None  # the leg out is the same one
    is_start[returns] = (
        (~has_leg & (absence_us > _MAX_UNOBSERVED_US))
        | limits.mask_exits(legs_out[returns - 1], harbour_ids[returns])
        | limits.mask_exits(other_legs_in, harbour_ids[returns])
    )

    berth_visits = visits[is_berth]
    starts = np.flatnonzero(is_start[is_berth])
    stays = berth_visits.iloc[starts][["vessel_id", "harbour_id", "harbour_name", "arrival_us", "course_in_deg"]]
    return stays.assign(
        departure_us=np.maximum.reduceat(berth_visits["departure_us"].to_numpy(), starts),
        berth_us=np.add.reduceat(berth_visits["duration_us"].to_numpy(), starts),
        course_out_deg=berth_visits["course_out_deg"].to_numpy()[np.roll(is_start[is_berth], -1)],
    )


def _mask_transits(stays: pd.DataFrame, reports: ReportIndex) -> np.ndarray:
    """Mask the short stays, other than a ferry's, after which the vessel goes on with a turn of less than 90°."""
    is_transit = stays["berth_us"].to_numpy() < _MAX_TRANSIT_BERTH_S * SECOND_US
    short_stays = stays[is_transit]
    is_through = np.cos(np.radians(short_stays["course_out_deg"] - short_stays["course_in_deg"])) > 0
    types = reports.find_latest_values(
        "type", short_stays["vessel_id"].to_numpy(), short_stays["departure_us"].to_numpy()
    )
    is_brief = short_stays["berth_us"].to_numpy() < _MAX_UNTYPED_FERRY_CALL_S * SECOND_US
    is_ferry = np.where(types.isna(), is_brief, types.isin(_FERRY_TYPES))
    is_transit[is_transit] = is_through & ~is_ferry
    return is_transit


def _sum_waits(calls: pd.DataFrame, anchorings: pd.DataFrame, reports: ReportIndex) -> pd.DataFrame:
    """Return each call's `anchor_us`, and whether that wait `is_truncated` by having begun unobserved.

    A wait is the run of visits to anchorages since the previous call, each within `_MAX_APPROACH_US` of the next one
    or of the call.
    """
    events = pd.concat([anchorings.assign(call=-1), calls.assign(call=calls.index, duration_us=0)], ignore_index=True)
    events = events.sort_values(["vessel_id", "arrival_us", "call"], kind="stable", ignore_index=True)
    vessel_ids = events["vessel_id"].to_numpy()
    is_call = events["call"].to_numpy() >= 0
    arrival_us = events["arrival_us"].to_numpy()
    # An anchorage within the limits can be visited during a call, which is no wait for the next one.
    call_end_us = events["departure_us"].where(is_call).groupby(vessel_ids).ffill().to_numpy()
    is_in_call = is_call | (arrival_us < call_end_us)
    is_start = mark_run_starts(vessel_ids)
    is_start[1:] |= is_in_call[:-1] | (arrival_us[1:] - events["departure_us"].to_numpy()[:-1] > _MAX_APPROACH_US)
    runs = np.cumsum(is_start)[is_call] - 1
    anchor_us = np.add.reduceat(events["duration_us"].to_numpy(), np.flatnonzero(is_start))[runs]
    is_observed = _mask_observed_arrivals(events[is_start].iloc[runs], reports).to_numpy()
    return pd.DataFrame({"anchor_us": anchor_us, "is_truncated": (anchor_us > 0) & ~is_observed})


def _mask_observed_arrivals(stays: pd.DataFrame, reports: ReportIndex) -> pd.Series:
    arrival_us = stays["arrival_us"].to_numpy()
    vessel_ids = stays["vessel_id"].to_numpy()
    has_reports = reports.mask_reported(vessel_ids, arrival_us - _MAX_UNOBSERVED_US, arrival_us - _MANOEUVRE_US)
    return stays["course_in_deg"].notna() | has_reports


def _mask_observed_departures(stays: pd.DataFrame, reports: ReportIndex) -> pd.Series:
    departure_us = stays["departure_us"].to_numpy()
    vessel_ids = stays["vessel_id"].to_numpy()
    has_reports = reports.mask_reported(vessel_ids, departure_us + _MANOEUVRE_US, departure_us + _MAX_UNOBSERVED_US)
    return stays["course_out_deg"].notna() | has_reports


def _find_draughts_m(calls: pd.DataFrame, reports: ReportIndex) -> tuple[pd.Series, pd.Series]:
    """Return the draught at each arrival, or soon after if none was reported yet, and that after each departure."""
    vessel_ids = calls["vessel_id"].to_numpy()
    arrival_us = calls["arrival_us"].to_numpy()
    departure_us = calls["departure_us"].to_numpy()
    is_last_call = np.roll(mark_run_starts(vessel_ids), -1)
    delayed_us = departure_us + _DRAUGHT_DELAY_US
    outbound_us = np.where(is_last_call, delayed_us, np.minimum(delayed_us, np.roll(arrival_us, -1)))
    at_arrival_m, after_arrival_m, outbound_m = (
        reports.find_latest_values("draught_m", vessel_ids, time_us)
        for time_us in (arrival_us, arrival_us + _MANOEUVRE_US, outbound_us)
    )
    return at_arrival_m.fillna(after_arrival_m), outbound_m
