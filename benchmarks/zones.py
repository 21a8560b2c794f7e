"""Line counts with ten zones and with 1,000, against GeoPandas and MovingPandas on fewer rows."""

import shutil
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely

from aisnav_spark.geo import sphere
from aisnav_spark.lake.lake import Lake
from aisnav_spark.simulate.sea import project_to_sphere
from benchmarks.commands import measure_ingest_and_sails, measure_load
from benchmarks.inputs import LARGE_ROW_COUNT, MEDIUM_ROW_COUNT, SEA_CENTRE, SEED, simulate_week_csv
from benchmarks.measure import HEAP_4_GB, Rows, format_millions, measure_aisnav, time_call

_FEW_ZONE_COUNT = 10
_MANY_ZONE_COUNT = 1000
_HALF_WIDTH_M = 25_000  # of the square that holds the simulated ports, but for the one overseas
_LINE_LENGTHS_M = (1000, 4000)
_MAX_GAP = pd.Timedelta(seconds=7500)
_MAX_SPEED_KN = 60  # a faster step is a spike, or joins two vessels that share an ID
_MOVING_PANDAS_ROW_COUNT = 100_000


def _build_lines(count: int) -> geopandas.GeoDataFrame:
    """The first lines are the same for any `count`."""
    east, north, length, turn = np.random.default_rng(SEED).random((count, 4)).T
    start_m = _HALF_WIDTH_M * (2 * np.column_stack([east, north]) - 1)
    direction = np.column_stack([np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)])
    end_m = start_m + np.interp(length, (0, 1), _LINE_LENGTHS_M)[:, None] * direction
    ends = [np.column_stack(sphere.to_lonlat(project_to_sphere(points_m, SEA_CENTRE))) for points_m in (start_m, end_m)]
    return geopandas.GeoDataFrame(geometry=shapely.linestrings(np.stack(ends, axis=1)), crs=4326)


def _read_reports(csv_file: Path) -> pd.DataFrame:
    reports = pd.read_csv(csv_file, usecols=["MMSI", "BaseDateTime", "LON", "LAT"], engine="pyarrow")
    return reports.assign(BaseDateTime=pd.to_datetime(reports["BaseDateTime"])).sort_values(["MMSI", "BaseDateTime"])


def count_with_geopandas(reports: pd.DataFrame, lines: geopandas.GeoDataFrame) -> int:
    next_reports = reports.groupby("MMSI").shift(-1)
    durations = next_reports["BaseDateTime"] - reports["BaseDateTime"]
    east_deg = (next_reports["LON"] - reports["LON"]) * np.cos(np.radians(reports["LAT"]))
    distance_nmi = 60 * np.hypot(east_deg, next_reports["LAT"] - reports["LAT"])
    is_step = (durations <= _MAX_GAP) & (distance_nmi <= _MAX_SPEED_KN * (durations / pd.Timedelta(hours=1)))
    ends = np.stack([reports[["LON", "LAT"]][is_step], next_reports[["LON", "LAT"]][is_step]], axis=1)
    return len(geopandas.GeoDataFrame(geometry=shapely.linestrings(ends), crs=4326).sjoin(lines))


def count_with_moving_pandas(reports: pd.DataFrame, lines: geopandas.GeoDataFrame) -> int:
    import movingpandas

    tracks = movingpandas.TrajectoryCollection(reports, "MMSI", t="BaseDateTime", x="LON", y="LAT")
    trips = movingpandas.ObservationGapSplitter(tracks).split(gap=_MAX_GAP)
    steps = trips.add_speed(name="speed_kn", units=("nm", "h")).to_line_gdf()
    return len(steps[steps["speed_kn"] <= _MAX_SPEED_KN].sjoin(lines))


def generate_rows(directory: Path, row_count: int = LARGE_ROW_COUNT, peer_row_count: int = MEDIUM_ROW_COUNT) -> Rows:
    csv_file = simulate_week_csv(row_count)
    measure_ingest_and_sails(csv_file)
    lake_path = shutil.copytree(measure_load("ingest", csv_file).lake_path, directory / "lake")
    stored_row_count = Lake(lake_path).count_rows("positions")
    yield "Work", "Rows", "Zones", "Time", "Crossings", "Time a row, over aisnav's with ten zones"
    row_times_s = []
    for zone_count in (_FEW_ZONE_COUNT, _MANY_ZONE_COUNT):
        zones_file = directory / f"{zone_count}.geojson"
        _build_lines(zone_count).to_file(zones_file)
        arguments = ("zones", "--lake", lake_path, "--set", f"zones.file={zones_file}")
        measurement = measure_aisnav(*arguments, spark_properties=HEAP_4_GB)
        row_times_s.append(measurement.seconds / stored_row_count)
        crossings = f"{Lake(lake_path).count_rows('zone_events'):,}"
        ratio = f"{row_times_s[-1] / row_times_s[0]:.2f}"
        yield "`zones`", format_millions(stored_row_count), f"{zone_count:,}", measurement, crossings, ratio

    lines = _build_lines(_FEW_ZONE_COUNT)
    reports = _read_reports(simulate_week_csv(peer_row_count))
    first_vessels = reports[:_MOVING_PANDAS_ROW_COUNT]
    peers = (
        ("GeoPandas", len(reports), time_call(count_with_geopandas, reports, lines)),
        ("MovingPandas", len(first_vessels), time_call(count_with_moving_pandas, first_vessels, lines)),
    )
    for name, peer_rows, (seconds, crossing_count) in peers:
        ratio = f"{seconds / peer_rows / row_times_s[0]:.1f}"
        yield name, format_millions(peer_rows), _FEW_ZONE_COUNT, f"{seconds:.1f} s", f"{crossing_count:,}", ratio
