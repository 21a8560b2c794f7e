"""A fork on the equator: from West, one branch leads to the berths of Northport and one to South Gate."""

import numpy as np
import pyarrow as pa
import shapely

from aisnav_spark.arrivals.analogues import sample_legs
from aisnav_spark.arrivals.forecast import Forecaster
from aisnav_spark.arrivals.voyage import Voyage
from aisnav_spark.core.timestamps import SECOND_US, to_datetime, to_us
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import LEGS
from aisnav_spark.ports.port import Port
from aisnav_spark.sails.points import POINT
from harness.kernels import START

NOW_US = to_us(START)
HOUR_S = 3600
LEG_DURATION_S = 2 * HOUR_S  # the fork is at half of it
FORK = (0.2, 0.0)
POSITIONS = {
    "West": (0.0, 0.0),
    "North Quay": (0.34, 0.14),
    "North Dock": (0.35, 0.13),
    "North Pier": (0.33, 0.15),
    "South Gate": (0.34, -0.14),
}
_LEG_SCHEMA = pa.schema([*LEGS, ("broadcast_text", pa.string()), ("type", pa.string()), ("length_m", pa.float64())])


class Sea:
    def __init__(self, west_lon=0.0, west_lat=0.0, north_harbour="Northport"):
        self._offset = np.array([west_lon, west_lat])
        self._rows = []
        self._harbour_names = {"West": "Westport"} | {name: north_harbour for name in POSITIONS if "North" in name}

    def _translate_positions(self, positions):
        lon, lat = (np.asarray(positions) + self._offset).T
        return (lon + 180) % 360 - 180, lat

    def add_legs(self, leg_count, destination, *, text=None, vessel_type=None, length_m=None):
        """Add legs from West, each by another vessel."""
        positions = np.vstack([np.linspace((0, 0), FORK, 11)[:-1], np.linspace(FORK, POSITIONS[destination], 11)])
        for _ in range(leg_count):
            end_us = NOW_US - (len(self._rows) + 3) * 5000 * SECOND_US
            self._rows.append(
                {
                    "vessel_id": str(len(self._rows)),
                    "origin_id": "West",
                    "destination_id": destination,
                    "start_time": to_datetime(end_us - LEG_DURATION_S * SECOND_US),
                    "end_time": to_datetime(end_us),
                    "geometry": shapely.linestrings(*self._translate_positions(positions)).wkb,
                    "broadcast_text": text,
                    "type": vessel_type,
                    "length_m": length_m,
                }
            )
        return self

    def build_legs(self):
        return sample_legs(pa.Table.from_pylist(self._rows, _LEG_SCHEMA))

    def _build_port(self, name):
        centre = sphere.to_xyz(*self._translate_positions(POSITIONS[name]))
        harbour_name = self._harbour_names.get(name)
        return Port(
            kind="berth" if harbour_name else "gate",
            centre=centre,
            sites=centre[None],
            site_radius_m=200,
            port_id=name,
            name=name,
            harbour_id=harbour_name,
            harbour_name=harbour_name,
        )

    def predict_arrivals(self, step=((0.08, 0), (0.1, 0)), **details):
        """Forecast for a vessel from West that sailed `step` in the last 6 minutes."""
        points = np.zeros(2, POINT)
        points["lon"], points["lat"] = self._translate_positions(step)
        points["time_us"] = NOW_US - 360 * SECOND_US, NOW_US
        voyage = Voyage(vessel_id="new", points=points, origin_id="West", **details)
        ports = [self._build_port(name) for name in POSITIONS]
        return Forecaster(ports, self.build_legs(), [], [voyage.broadcast_text]).predict_arrivals(voyage)
