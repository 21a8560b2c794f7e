"""What the default settings find in real data, where nautical charts give the answer."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aisnav_spark.geo import sphere
from aisnav_spark.lake.lake import Lake
from benchmarks.inputs import DATA_DIRECTORY, LOS_ANGELES_DIRECTORY
from benchmarks.measure import Rows, run_in_process

NEW_YORK_PIERS = {
    "St George": (-74.0716, 40.6445),
    "Whitehall": (-74.0133, 40.7004),
    "Paulus Hook": (-74.0319, 40.7139),
    "Hoboken": (-74.0264, 40.7349),
    "Brookfield": (-74.0179, 40.7147),
}
_NEW_YORK_CROSSINGS = (("St George", "Whitehall"), ("Paulus Hook", "Brookfield"), ("Hoboken", "Brookfield"))
_LOS_ANGELES_HOME_PORTS = {
    "Marina del Rey": (-118.4466, 33.9719),
    "Rainbow Harbor": (-118.1959, 33.7615),
    "Dana Point": (-117.6919, 33.4597),
}
_MIN_TRANSIT_LATITUDE_DEG = 1  # a route that spans more latitude than this passes through the Suez Canal


class NearestPort(NamedTuple):
    port_id: str
    distance_m: float


def find_nearest_port(lake: Lake, lonlat: tuple[float, float]) -> NearestPort:
    ports = lake.collect_table("ports").to_pandas()
    ports_xyz = sphere.to_xyz(ports["lon"].to_numpy(), ports["lat"].to_numpy())
    distance_m = sphere.compute_norm(ports_xyz - sphere.to_xyz(*np.array(lonlat)))
    return NearestPort(port_id=ports["port_id"][distance_m.argmin()], distance_m=distance_m.min())


def find_busiest_route(lake: Lake, origin_pier: str, destination_pier: str) -> dict[str, Any]:
    """Return the row of `routes` with the most legs between the ports nearest to two of `NEW_YORK_PIERS`."""
    port_ids = tuple(find_nearest_port(lake, NEW_YORK_PIERS[pier]).port_id for pier in (origin_pier, destination_pier))
    routes = lake.collect_table("routes").to_pylist()
    candidates = [route for route in routes if (route["origin_id"], route["destination_id"]) == port_ids]
    return max(candidates, key=lambda route: route["n_legs"])


def _build_lake(source: Path, lake_path: Path) -> Lake:
    run_in_process("ingest", source, "--lake", lake_path)
    run_in_process("routes", "--lake", lake_path)
    return Lake(lake_path)


def _describe_new_york(lake: Lake) -> Rows:
    for origin, destination in _NEW_YORK_CROSSINGS:
        routes = (find_busiest_route(lake, origin, destination), find_busiest_route(lake, destination, origin))
        counts = " and ".join(f"{route['n_legs']} legs ({route['n_outliers']} flagged)" for route in routes)
        error_m = max(find_nearest_port(lake, NEW_YORK_PIERS[pier]).distance_m for pier in (origin, destination))
        yield "New York", f"{origin} to {destination}, and back", f"{counts}; ports within {error_m:.0f} m"


def _describe_suez(lake: Lake) -> Rows:
    port_lat = {port["port_id"]: port["lat"] for port in lake.collect_table("ports", ["port_id", "lat"]).to_pylist()}
    for direction, sign in (("Northbound", 1), ("Southbound", -1)):
        leg_counts = [
            str(route["n_legs"])
            for route in lake.collect_table("routes").to_pylist()
            if sign * (port_lat[route["destination_id"]] - port_lat[route["origin_id"]]) > _MIN_TRANSIT_LATITUDE_DEG
        ]
        yield "Suez", f"{direction} transits", f"routes of {' and '.join(leg_counts)} legs"


def _describe_los_angeles(lake: Lake) -> Rows:
    for name, lonlat in _LOS_ANGELES_HOME_PORTS.items():
        yield "Los Angeles", name, f"a port {find_nearest_port(lake, lonlat).distance_m:.0f} m away"


def generate_rows(directory: Path) -> Rows:
    yield "Data", "Looked for", "Found"
    yield from _describe_new_york(
        _build_lake(DATA_DIRECTORY / "noaa/new-york-2020-12-week.csv.gz", directory / "new-york")
    )
    yield from _describe_suez(_build_lake(DATA_DIRECTORY / "other/suez.csv", directory / "suez"))
    yield from _describe_los_angeles(_build_lake(LOS_ANGELES_DIRECTORY, directory / "los-angeles"))
