"""Match a lake's ports, legs and sails to a simulation's ground truth."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from aisnav_spark.geo import sphere
from aisnav_spark.simulate.sea import TERMINAL
from aisnav_spark.simulate.traffic import CHART_FILE, TRIPS_FILE, TRUTH_DIRECTORY

_MATCH_RADIUS_BY_KIND_M = {"berth": 200, "anchorage": 1500, "gate": 1500}
_TERMINAL_MATCH_RADIUS_M = 600  # its berths are up to 525 m from its position
_MIN_LEG_OVERLAP = 0.6  # as a fraction of the leg's or the trip's duration, whichever is longer
_MIN_SAIL_OVERLAP = 0.7  # as a fraction of the sail's duration; above a half, so at most one trip matches


class TruePort(NamedTuple):
    kind: str
    xyz: np.ndarray


class TrueLane(NamedTuple):
    origin: str
    destination: str
    xyz: np.ndarray


@dataclass(frozen=True)
class Truth:
    """A simulation's ports and lanes, by name, and the rows of `trips.csv`."""

    ports: dict[str, TruePort]
    lanes: dict[str, TrueLane]
    trips: pd.DataFrame

    @classmethod
    def from_directory(cls, simulation_directory: Path) -> Truth:
        truth_directory = simulation_directory / TRUTH_DIRECTORY
        ports = {}
        lanes = {}
        for feature in json.loads((truth_directory / CHART_FILE).read_text())["features"]:
            properties = feature["properties"]
            name = properties["name"]
            xyz = sphere.to_xyz(*np.array(feature["geometry"]["coordinates"]).T)
            if "kind" in properties:
                ports[name] = TruePort(kind=properties["kind"], xyz=xyz)
            else:
                lanes[name] = TrueLane(origin=properties["origin"], destination=properties["destination"], xyz=xyz)
        trips = pd.read_csv(truth_directory / TRIPS_FILE, dtype={"mmsi": str}, keep_default_na=False)
        return cls(ports=ports, lanes=lanes, trips=trips)


def compute_distance_to_line_m(xyz: np.ndarray, line_xyz: np.ndarray) -> np.ndarray:
    """Return each point's distance from a densely sampled line, perpendicular to the segment at the nearest vertex."""
    _, nearest_vertex = KDTree(line_xyz).query(xyz)
    segment = np.minimum(nearest_vertex, len(line_xyz) - 2)
    tangent = sphere.to_unit_vector(line_xyz[segment + 1] - line_xyz[segment])
    return sphere.compute_norm(np.cross(xyz - line_xyz[segment], tangent))


def to_epoch_s(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def match_true_ports(ports: pd.DataFrame, truth: Truth) -> dict[str, str]:
    """Return true names by `port_id`. A true port matches the nearest port of its kind within the match radius."""
    xyz = sphere.to_xyz(ports["lon"].to_numpy(), ports["lat"].to_numpy())
    true_names = {}
    for name, true_port in truth.ports.items():
        distance_m = np.where(ports["kind"] == true_port.kind, sphere.compute_norm(xyz - true_port.xyz), np.inf)
        radius_m = _TERMINAL_MATCH_RADIUS_M if name == TERMINAL else _MATCH_RADIUS_BY_KIND_M[true_port.kind]
        if distance_m.min(initial=np.inf) <= radius_m:
            true_names[ports["port_id"][distance_m.argmin()]] = name
    return true_names


def match_true_trips(legs: pd.DataFrame, truth: Truth, true_names: Mapping[str, str]) -> pd.DataFrame:
    """Return the true trips that exactly one leg matches in vessel, ports and time, with that leg's columns.

    `true_names` is the result of `match_true_ports`.
    """
    legs = legs.assign(origin=legs["origin_id"].map(true_names), destination=legs["destination_id"].map(true_names))
    legs = legs.rename(columns={"vessel_id": "mmsi", "wait_s": "leg_wait_s"})
    pairs = truth.trips.reset_index().merge(legs, on=["mmsi", "origin", "destination"], how="inner")
    longer_duration_s = np.maximum(_compute_duration_s(pairs), pairs["end_s"] - pairs["start_s"])
    is_match = _compute_overlap_s(pairs) > _MIN_LEG_OVERLAP * longer_duration_s
    return pairs[is_match].drop_duplicates("index", keep=False)


def match_true_lanes(sails: pd.DataFrame, truth: Truth) -> np.ndarray:
    """Return "<lane> from <origin>" for each sail that is mostly within one trip along a lane, and otherwise "".

    The sails of an MMSI that several vessels share match no trip.
    """
    lane_trips = truth.trips[truth.trips["lane"] != ""]
    pairs = sails.reset_index().merge(lane_trips, left_on="vessel_id", right_on="mmsi", how="inner")
    is_within_trip = _compute_overlap_s(pairs) > _MIN_SAIL_OVERLAP * _compute_duration_s(pairs)
    is_shared_mmsi = pairs["mmsi"].map(truth.trips.groupby("mmsi")["vessel"].nunique()) > 1
    matches = pairs[is_within_trip & ~is_shared_mmsi].set_index("index")
    return (matches["lane"] + " from " + matches["origin"]).reindex(sails.index, fill_value="").to_numpy()


def _compute_duration_s(pairs: pd.DataFrame) -> pd.Series:
    """Return the duration of each pair's leg or sail."""
    return to_epoch_s(pairs["end_time"]) - to_epoch_s(pairs["start_time"])


def _compute_overlap_s(pairs: pd.DataFrame) -> pd.Series:
    """Return the time that each pair's leg or sail shares with its trip, which is negative if they are disjoint."""
    start_s = np.maximum(to_epoch_s(pairs["start_time"]), pairs["start_s"])
    end_s = np.minimum(to_epoch_s(pairs["end_time"]), pairs["end_s"])
    return end_s - start_s
