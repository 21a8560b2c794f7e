"""Simulated seas, read and scored without Spark."""

from pathlib import Path

import pyarrow as pa
import pyarrow.dataset

from aisnav_spark.core.arrow import TIMESTAMP
from aisnav_spark.simulate.scoring import Truth
from aisnav_spark.simulate.traffic import simulate_traffic
from harness.kernels import cut_fragments, find_routes
from harness.scores import RouteScores, score_against_truth

_DAY_COUNT = 7
_NO_SAILS = pa.table({"vessel_id": [], "fragment_ids": []})  # linking fragments into sails needs Spark


def read_fragments(directory: Path, with_motion: bool = True) -> pa.Table:
    """Cut a simulation's Parquet files into fragments. Unless `with_motion`, reported speed and course are null."""
    reports = pyarrow.dataset.dataset(directory).to_table()
    nulls = pa.nulls(len(reports), "float64")
    positions = pa.table(
        {
            "vessel_id": reports["MMSI"].cast(pa.string()),
            "time": reports["BaseDateTime"].cast(TIMESTAMP),
            "lon": reports["LON"],
            "lat": reports["LAT"],
            "sog_kn": reports["SOG"] if with_motion else nulls,
            "cog_deg": reports["COG"] if with_motion else nulls,
            "heading_deg": nulls,
            "status": nulls,
        }
    )
    fragments, _ = cut_fragments(positions)
    return fragments


def score_simulated_sea(
    directory: Path, seed: int, centre: tuple[float, float], row_count: int | None = None, with_motion: bool = True
) -> RouteScores:
    simulate_traffic(directory, "parquet", row_count, _DAY_COUNT, centre, seed)
    fragments = read_fragments(directory, with_motion)
    tables = find_routes(fragments) | {"fragments": fragments, "sails": _NO_SAILS}
    return score_against_truth(tables, Truth.from_directory(directory))
