"""Vessel-hours and transits by cell, against an overlay in GeoPandas on a part of the vessels."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from aisnav_spark.config import Sails
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import DENSITY_STAGE
from aisnav_spark.queries.density import read_density_grid
from aisnav_spark.traffic.density_grid import CRS
from benchmarks.commands import measure_ingest_and_sails, measure_load
from benchmarks.inputs import LARGE_ROW_COUNT, simulate_week_csv
from benchmarks.measure import HEAP_4_GB, Rows, format_millions, measure_aisnav, measure_disk_mb, time_call

_PEER_VESSEL_STRIDE = 100
_MIN_STEP_M = 1e-3  # an overlay drops a line of zero length


def _build_steps(positions: pd.DataFrame) -> geopandas.GeoDataFrame:
    positions = positions.sort_values(["vessel_id", "time"])
    points = geopandas.points_from_xy(positions["lon"], positions["lat"], crs=4326).to_crs(CRS)
    coordinates = shapely.get_coordinates(points)
    step_s = -positions.groupby("vessel_id")["time"].diff(-1).dt.total_seconds().to_numpy()
    starts = np.flatnonzero(step_s <= Sails().max_gap_s)
    lines = shapely.linestrings(np.stack([coordinates[starts], coordinates[starts + 1] + _MIN_STEP_M], axis=1))
    columns = {
        "vessel_id": positions["vessel_id"].to_numpy()[starts],
        "day": positions["day"].to_numpy()[starts],
        "step": starts,
        "hours_per_m": step_s[starts] / 3600 / shapely.length(lines),
    }
    steps = geopandas.GeoDataFrame(columns, geometry=lines, crs=CRS)
    return steps[steps.length <= step_s[starts] * Sails().max_speed_kn * 1852 / 3600]


def _build_cells(steps: geopandas.GeoDataFrame, side_m: float) -> geopandas.GeoDataFrame:
    """Return the cells in the steps' bounding boxes, since a full grid would be mostly empty."""
    boxes = np.unique(np.floor(steps.bounds.to_numpy() / side_m).astype(int), axis=0).tolist()
    cells = {
        (x, y) for west, south, east, north in boxes for x in range(west, east + 1) for y in range(south, north + 1)
    }
    x, y = side_m * np.array(list(cells)).T
    return geopandas.GeoDataFrame({"cell": range(len(x))}, geometry=shapely.box(x, y, x + side_m, y + side_m), crs=CRS)


def count_with_geopandas(positions: pd.DataFrame, side_m: float) -> pd.DataFrame:
    """Return hours and transits by day, vessel and cell. It neither finds holes nor splits steps at midnight."""
    steps = _build_steps(positions)
    pieces = steps.overlay(_build_cells(steps, side_m)).sort_values(["cell", "step"])
    pieces["hours"] = pieces["hours_per_m"] * pieces.length
    pieces["transits"] = (pieces["step"].diff() != 1) | (pieces["cell"].diff() != 0)
    return pieces.groupby(["day", "vessel_id", "cell"])[["hours", "transits"]].sum()


def generate_rows(directory: Path) -> Rows:
    source = simulate_week_csv(LARGE_ROW_COUNT)
    measure_ingest_and_sails(source)
    lake_path = measure_load("ingest", source).lake_path
    command = measure_aisnav("density", "--lake", lake_path, spark_properties=HEAP_4_GB)
    export = measure_aisnav("export", "density", "--out", directory / "density.tif", "--lake", lake_path)
    lake = Lake(lake_path)
    grid = read_density_grid(lake)
    row_count = lake.count_rows("positions")

    vessel_ids = pa.array(sorted(lake.collect_table("vessels")["vessel_id"].to_pylist())[::_PEER_VESSEL_STRIDE])
    is_peer_vessel = ("vessel_id", "in", vessel_ids)
    positions = lake.collect_table("positions", ["vessel_id", "time", "lon", "lat", "day"], [is_peer_vessel])
    peer_s, peer_rows = time_call(count_with_geopandas, positions.to_pandas(), grid.side_m)
    stored_hours = lake.collect_table("density", ["hours"], [is_peer_vessel])["hours"].to_numpy().sum()
    ratio = (peer_s / len(positions)) / (command.seconds / row_count)

    stage_note = (
        f"{DENSITY_STAGE.read_state(lake).seconds} s in the stage; cells of {grid.cell_m:,g} m; "
        f"{format_millions(lake.count_rows('density'))} rows in {measure_disk_mb(lake_path / 'density'):,.0f} MB"
    )
    peer_note = f"{peer_rows['hours'].sum() / stored_hours:.3f} times aisnav's hours for those vessels"
    yield "Work", "Rows", "Time and memory", "Time a row, over aisnav's", "Result"
    yield "`density`", format_millions(row_count), command, "", stage_note
    yield "GeoPandas, in memory", format_millions(len(positions)), f"{peer_s:.1f} s", f"{ratio:.1f}", peer_note
    yield "`export density`", "", export, "", f"A GeoTIFF of {measure_disk_mb(directory / 'density.tif'):.2f} MB"
