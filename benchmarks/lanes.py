"""Lanes fitted on one part of each real set and scored on the other, in both orders, with default settings."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lanes.discovery import discover_lanes
from aisnav_spark.sails.track import sort_fragments
from benchmarks.inputs import DATA_DIRECTORY
from benchmarks.measure import Rows, run_in_process
from harness import lane_scores

_SCHELDT_APPROACH_LON = 3.3
_SCHELDT_APPROACH_LATS = (51.3, 51.5)
_MAX_SCHELDT_LANE_COUNT = 6


def _mask_first_week(fragments: pa.Table) -> np.ndarray:
    days = get_array(fragments, "start_time") // DAY_US
    return days < days.min() + 7


def _mask_march(fragments: pa.Table) -> np.ndarray:
    return pc.less(fragments["start_time"], datetime(2009, 4, 1, tzinfo=UTC)).to_numpy()


def _mask_half_of_vessels(fragments: pa.Table) -> np.ndarray:
    return np.array([int(hash_content(vessel_id), 16) % 2 == 0 for vessel_id in fragments["vessel_id"].to_pylist()])


def _describe_scheldt(lanes: pa.Table, steps: lane_scores.Steps) -> str:
    shares = lane_scores.compute_crossing_shares(lanes, steps, _SCHELDT_APPROACH_LON, _SCHELDT_APPROACH_LATS)
    return (
        f"At 3.3°E, {_MAX_SCHELDT_LANE_COUNT} of {len(shares)} lanes hold {sum(shares[:_MAX_SCHELDT_LANE_COUNT]):.0%}"
    )


def _describe_schemes(lanes: pa.Table, _steps: lane_scores.Steps) -> str:
    chains = lane_scores.NEW_ENGLAND_CHAINS.values()
    return f"{sum(lane_scores.has_unbroken_chain(lanes, chain) for chain in chains)} of {len(chains)} chains unbroken"


@dataclass(frozen=True, kw_only=True)
class _Split:
    directory_name: str
    part_names: tuple[str, str]
    mask_first_part: Callable[[pa.Table], np.ndarray]
    tolerance_m: float
    min_lat: float = -90
    describe: Callable[[pa.Table, lane_scores.Steps], str] = lambda lanes, steps: ""


_SPLITS = (
    _Split(
        directory_name="antwerp-2026",
        part_names=("Antwerp, week 1", "Antwerp, week 2"),
        mask_first_part=_mask_first_week,
        tolerance_m=300,
        describe=_describe_scheldt,
    ),
    _Split(
        directory_name="new-england-2009",
        part_names=("New England, March", "New England, April"),
        mask_first_part=_mask_march,
        tolerance_m=2000,
        min_lat=39,
        describe=_describe_schemes,
    ),
    _Split(
        directory_name="ocean-2024",
        part_names=("Ocean, half the vessels", "Ocean, the other half"),
        mask_first_part=_mask_half_of_vessels,
        tolerance_m=50_000,
    ),
)


def generate_rows(directory: Path) -> Rows:
    yield "Fitted on", "Tolerance", "Covered", "Lanes", "Width: ratio, error", "Structure"
    for split in _SPLITS:
        lake_path = directory / split.directory_name
        run_in_process("ingest", DATA_DIRECTORY / "commercial" / split.directory_name, "--lake", lake_path)
        run_in_process("sails", "--lake", lake_path)
        lake = Lake(lake_path)
        fragments = sort_fragments(lake.collect_table("fragments", where=[("start_lat", ">=", split.min_lat)]))
        ship_ids = lake.collect_table("vessels", ["vessel_id"], [("type", "in", pa.array(["cargo", "tanker"]))])
        is_ship = pc.is_in(fragments["vessel_id"], ship_ids["vessel_id"]).to_numpy() | (len(ship_ids) == 0)
        is_first_part = split.mask_first_part(fragments)
        for name, is_fitted in zip(split.part_names, (is_first_part, ~is_first_part), strict=True):
            lanes = discover_lanes(fragments.filter(is_fitted), Sails())
            steps = lane_scores.Steps.from_fragments(fragments.filter(is_ship & ~is_fitted))
            scores = lane_scores.score_lanes(lanes, steps, split.tolerance_m)
            yield (
                name,
                f"{split.tolerance_m / 1000:g} km",
                f"{scores.covered_share:.1%}",
                f"{len(lanes)}, {scores.length_km:,.0f} km",
                f"{scores.width_ratio:.2f}, {scores.width_error:.0%}",
                split.describe(lanes, steps),
            )
