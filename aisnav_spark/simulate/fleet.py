"""The simulated vessels: their lanes, IDs and start times, and the reports of each."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from aisnav_spark.core.timestamps import DAY_S
from aisnav_spark.simulate.planted import PLANTED_KINDS, make_parallel_voyage, plant_anomaly
from aisnav_spark.simulate.reception import ReportColumns, simulate_reports
from aisnav_spark.simulate.sea import (
    APPROACH_LANE,
    FERRY_LANE,
    HAIRPIN_LANE,
    ISLAND_NORTH_LANE,
    ISLAND_SOUTH_LANE,
    LANES,
    Lane,
)
from aisnav_spark.simulate.voyages import Trip, simulate_fishing_voyage, simulate_lane_voyage

_START_S = int(datetime(2025, 6, 1, tzinfo=UTC).timestamp())
_FIRST_MMSI = 219_000_001

# The default fleet.
_TRIPS_PER_DIRECTION = 40  # on each lane
_FISHING_BOAT_COUNT = 6
_DEFAULT_REPORT_COUNT = 125_000  # about what those trips and boats produce

_FISHING_INTERVAL_S = 30
_FISHING_SHIP_TYPE = 30  # the AIS code
_SHARED_MMSI_STRIDE = 4  # every fourth ferry uses a coaster's MMSI
_SHARED_MMSI_DELAY_S = 3600  # and starts this long after that coaster, so that both sail at once
_PLANTED_LANES = (HAIRPIN_LANE, ISLAND_NORTH_LANE, ISLAND_SOUTH_LANE, APPROACH_LANE)
_PLANTING_PROBABILITY = 0.5


@dataclass(frozen=True, kw_only=True)
class Vessel:
    number: int
    mmsi: int
    lane: Lane | None  # None for a fishing boat
    start_s: float
    is_held_out: bool  # it starts after the fitting period, and either keeps to its lane or has a planted anomaly

    @property
    def ship_type(self) -> int:
        return self.lane.ship_type if self.lane else _FISHING_SHIP_TYPE


def build_fleet(row_count: int | None, day_count: int, plant_from: int | None, seed: int) -> list[Vessel]:
    """Return the vessels in order of start time. The parameters are those of `simulate_traffic`."""
    scale = row_count / _DEFAULT_REPORT_COUNT if row_count else 1
    lanes: list[Lane | None] = []
    for lane in LANES:
        vessel_count = round(scale * 2 * _TRIPS_PER_DIRECTION / lane.trips_per_vessel)
        lanes += [lane] * max(vessel_count, 1)
    lanes += [None] * round(scale * _FISHING_BOAT_COUNT)
    start_s = _START_S + np.random.default_rng(seed).uniform(0, day_count * DAY_S, len(lanes))
    mmsi = _FIRST_MMSI + np.arange(len(lanes))
    held_out_from_s = np.inf if plant_from is None else _START_S + DAY_S * plant_from

    # Some ferries and coasters, on lanes over 10 km apart, share an MMSI during the fitting period.
    ferries = [number for number, lane in enumerate(lanes) if lane is FERRY_LANE]
    coasters = [number for number, lane in enumerate(lanes) if lane is ISLAND_SOUTH_LANE]
    early_coasters = [number for number in coasters if start_s[number] < held_out_from_s - DAY_S]
    for ferry, coaster in zip(ferries[::_SHARED_MMSI_STRIDE], early_coasters, strict=False):
        mmsi[ferry] = mmsi[coaster]
        start_s[ferry] = start_s[coaster] + _SHARED_MMSI_DELAY_S

    fleet = [
        Vessel(
            number=number,
            mmsi=int(mmsi[number]),
            lane=lane,
            start_s=start_s[number],
            is_held_out=start_s[number] >= held_out_from_s,
        )
        for number, lane in enumerate(lanes)
    ]
    return sorted(fleet, key=lambda vessel: vessel.start_s)


def simulate_vessel(vessel: Vessel, centre: tuple[float, float], seed: int) -> tuple[list[Trip], ReportColumns]:
    """Return a vessel's true trips and its reports. Each vessel has an independent random stream."""
    rng = np.random.default_rng([seed, vessel.number])
    lane = vessel.lane
    if lane is None:
        voyage = simulate_fishing_voyage(vessel.start_s, rng)
        return voyage.trips, simulate_reports(voyage, _FISHING_INTERVAL_S, centre, rng)

    voyage = simulate_lane_voyage(lane, vessel.start_s, rng, allow_detours=not vessel.is_held_out)
    interval_s = int(rng.choice(lane.report_intervals_s))
    has_anomaly = vessel.is_held_out and lane in _PLANTED_LANES and rng.random() < _PLANTING_PROBABILITY
    if not has_anomaly:
        return voyage.trips, simulate_reports(voyage, interval_s, centre, rng)

    anomaly = plant_anomaly(voyage, lane, PLANTED_KINDS[vessel.number % len(PLANTED_KINDS)], rng)
    reports = simulate_reports(voyage, interval_s, centre, rng)
    if anomaly.kind == "silence":
        is_received = (reports["time_s"] < anomaly.start_s) | (reports["time_s"] > anomaly.end_s)
        reports = {name: values[is_received] for name, values in reports.items()}
    elif anomaly.kind == "shared_id":
        second_voyage = make_parallel_voyage(voyage, anomaly.start_s, anomaly.end_s)
        second_reports = simulate_reports(second_voyage, interval_s, centre, rng)
        reports = {name: np.append(values, second_reports[name]) for name, values in reports.items()}
    return voyage.trips, reports
