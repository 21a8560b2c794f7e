"""Scores of `eta`: for the ships under way at given times, and in the middle of the legs on routes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from aisnav_spark.arrivals.voyage import POINT_COUNT
from aisnav_spark.config import Settings
from aisnav_spark.core import timestamps
from aisnav_spark.geo import sphere
from aisnav_spark.lake.lake import Lake
from aisnav_spark.ports.port import parse_ports_table
from aisnav_spark.queries.eta import load_forecaster, predict_voyage_arrivals, read_last_steps, read_voyages
from aisnav_spark.sails.track import iter_tracks, sort_fragments

CONFIDENT_PROBABILITY = 0.8
_SHIP_TYPES = ("cargo", "tanker")
_MIN_SPEED_M_S = 1e-3  # avoids a division by zero for a stationary vessel


def _compare_times(forecast: dict[str, Any], arrival_time: datetime) -> dict[str, Any]:
    return {
        "is_in_interval": forecast["eta_low"] <= arrival_time <= forecast["eta_high"],
        "error_s": abs((forecast["eta"] - arrival_time).total_seconds()),
    }


def _iter_ship_scores(lake: Lake, times: Iterable[datetime]) -> Iterator[dict[str, Any]]:
    ports = parse_ports_table(lake.collect_table("ports"))
    harbour_keys = {port.port_id: port.harbour_id or port.port_id for port in ports if port.kind != "anchorage"}
    visits = lake.collect_table("visits").to_pandas().sort_values("arrival_time")
    visits_by_vessel = dict(list(visits[visits["port_id"].isin(harbour_keys)].groupby("vessel_id")))
    for now in times:
        voyages = read_voyages(lake, ports, read_last_steps(lake, Settings(), now), now)
        ships = [voyage for voyage in voyages if voyage.vessel_type in _SHIP_TYPES]
        for ship, forecasts in zip(ships, predict_voyage_arrivals(lake, Settings(), ports, ships, now), strict=True):
            ship_visits = visits_by_vessel.get(ship.vessel_id, visits[:0])
            next_visits = ship_visits[ship_visits["arrival_time"] >= timestamps.to_datetime(ship.time_us)]
            visit = next(next_visits.itertuples(), None)
            if visit and visit.arrival_time < now and not forecasts:  # rightly taken to have left the data
                continue
            score: dict[str, Any] = {"is_correct": False}
            if forecasts:
                likeliest = forecasts[0]
                score |= {"probability": likeliest.probability, "harbour_probability": likeliest.harbour_probability}
                if visit and harbour_keys.get(likeliest.destination_id) == harbour_keys[visit.port_id]:
                    score |= {"is_correct": True, **_compare_times(likeliest._asdict(), visit.arrival_time)}
            yield score


def score_ships(lake: Lake, times: Iterable[datetime]) -> pd.DataFrame:
    """Score the first forecast for each cargo ship and tanker that is under way at each of `times`.

    The truth is the ship's next visit to a berth or gate, so a ship that has none is forecast wrongly.

    Returns:
        `is_correct`, of the harbour or gate. `probability` and `harbour_probability`, or NaN without a forecast.
        `is_in_interval` and `error_s`, or NaN unless `is_correct`.
    """
    columns = ["is_correct", "probability", "harbour_probability", "is_in_interval", "error_s"]
    return pd.DataFrame(_iter_ship_scores(lake, times), columns=columns).astype({"is_in_interval": float})


@dataclass(frozen=True)
class LegScores:
    """Of each leg's first forecast. A leg without one counts as wrong."""

    leg_count: int
    predicted_share: float
    correct_destination_share: float  # of the port, and not only its harbour
    in_interval_share: float
    median_error_s: float
    median_straight_line_error_s: float  # heading for the true destination, at the speed of the last step


def score_routed_legs(lake: Lake, start_time: datetime) -> LegScores:
    """Forecast at the last fix before the middle of each leg on a route from `start_time` on.

    The analogues are the legs before `start_time`. A vessel's habits include its later ones.
    """
    ports = parse_ports_table(lake.collect_table("ports"))
    centres = {port.port_id: port.centre for port in ports}
    tracks = iter_tracks(sort_fragments(lake.collect_table("fragments")), Settings().sails)
    points_by_vessel = {track.vessel_id: track.points for track in tracks}
    legs = []
    steps = []
    for leg in lake.collect_table(
        "legs", where=[("start_time", ">=", start_time), ("route_id", "!=", None)]
    ).to_pylist():
        points = points_by_vessel[leg["vessel_id"]]
        start_us = timestamps.to_us(leg["start_time"])
        end_index = np.searchsorted(points["time_us"], (start_us + timestamps.to_us(leg["end_time"])) // 2)
        if end_index >= POINT_COUNT:
            legs.append(leg)
            steps.append((leg["vessel_id"], points[end_index - POINT_COUNT : end_index]))
    voyages = read_voyages(lake, ports, steps, max(leg["end_time"] for leg in legs))
    forecaster = load_forecaster(lake, ports, voyages, start_time)
    assert forecaster, f"No leg ends before {start_time}."

    rows = []
    for leg, voyage in zip(legs, voyages, strict=True):
        remaining_s = (timestamps.to_us(leg["end_time"]) - voyage.time_us) / timestamps.SECOND_US
        distance_m = sphere.compute_norm(centres[leg["destination_id"]] - voyage.xyz)
        row = {"has_forecast": False, "is_correct": False, "is_in_interval": False, "error_s": np.inf}
        if forecasts := forecaster.predict_arrivals(voyage):
            row = {"has_forecast": True, "is_correct": forecasts[0].destination_id == leg["destination_id"]}
            row |= _compare_times(forecasts[0]._asdict(), leg["end_time"])
        rows.append(row | {"baseline_error_s": abs(distance_m / max(voyage.speed_m_s, _MIN_SPEED_M_S) - remaining_s)})
    scores = pd.DataFrame(rows)
    return LegScores(
        leg_count=len(scores),
        predicted_share=scores["has_forecast"].mean(),
        correct_destination_share=scores["is_correct"].mean(),
        in_interval_share=scores["is_in_interval"].mean(),
        median_error_s=scores["error_s"].median(),
        median_straight_line_error_s=scores["baseline_error_s"].median(),
    )
