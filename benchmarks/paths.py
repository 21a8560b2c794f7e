"""Paths between the ends of held-out passages, beside the straight line and searoute."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import searoute

from aisnav_spark.core.arrow import get_array, rank_values
from aisnav_spark.lake.lake import Lake
from aisnav_spark.paths.endpoints import LonLat
from aisnav_spark.paths.finder import PathFinder
from aisnav_spark.queries.path import describe_path
from benchmarks.inputs import DATA_DIRECTORY, NEW_ENGLAND_DIRECTORY
from benchmarks.measure import Rows, run_in_process
from harness.path_scores import build_edges, cut_passages, score_passages

_PASSAGE_COUNT = 300
_SCORED_TYPES = ("cargo", "tanker")
_NEW_ENGLAND_MIN_LAT = 39  # the rest of that set is near Puerto Rico


def _find_searoute(origin: LonLat, destination: LonLat) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):  # that two points have the same nearest node
        return searoute.searoute(list(origin), list(destination), append_orig_dest=True)["geometry"]


def _find_path(finder: PathFinder, origin: LonLat, destination: LonLat) -> dict[str, Any] | None:
    path = finder.find_path(origin, destination)
    return describe_path(path) if path else None


def _load_fragments(source: Path, lake_path: Path) -> tuple[pa.Table, dict[str, str | None]]:
    run_in_process("ingest", source, "--lake", lake_path)
    run_in_process("sails", "--lake", lake_path)
    lake = Lake(lake_path)
    vessels = lake.collect_table("vessels", ["vessel_id", "type"]).to_pylist()
    return lake.collect_table("fragments"), {row["vessel_id"]: row["type"] for row in vessels}


def score_set(
    name: str, fragments: pa.Table, types: dict[str, str | None], is_fitted: np.ndarray, durations_h: list[int]
) -> Iterator[tuple[object, ...]]:
    finder = PathFinder(build_edges(fragments.filter(is_fitted), types))
    finder.find_path((0, 0), (1, 0))  # loads the kernels
    held_out = fragments.filter(~is_fitted)
    if scored_ids := [vessel_id for vessel_id, vessel_type in types.items() if vessel_type in _SCORED_TYPES]:
        held_out = held_out.filter(pc.field("vessel_id").isin(scored_ids))
    for duration_h in durations_h:
        passages = cut_passages(held_out, 3600 * duration_h, _PASSAGE_COUNT)
        scores = score_passages(passages, partial(_find_path, finder))
        peer_scores = score_passages(passages, _find_searoute)
        means = scores.mean()
        yield (
            f"{name}, {duration_h} h",
            f"{scores['is_found'].sum()} of {len(scores)}",
            f"{means['straight_error_m']:,.0f} m",
            f"{means['error_m']:,.0f} m ({means['error_m'] / means['straight_error_m']:.2f})",
            f"{peer_scores['error_m'].mean():,.0f} m",
            f"{means['length_ratio']:.2f}, {peer_scores['length_ratio'].mean():.2f}",
            f"{means['is_in_interval']:.0%}",
            f"{1000 * scores['latency_s'].median():.0f} ms, {1000 * scores['latency_s'].quantile(0.95):.0f} ms",
        )


def generate_rows(directory: Path) -> Rows:
    yield (
        "Passages",
        "Paths found",
        "Straight line's error",
        "aisnav's (ratio)",
        "searoute's",
        "Length over the track's: aisnav, searoute",
        "Durations in the 80% interval",
        "Time: median, 95th percentile",
    )
    fragments, types = _load_fragments(DATA_DIRECTORY / "commercial/antwerp-2026", directory / "antwerp")
    yield from score_set("Antwerp", fragments, types, get_array(fragments, "day") < np.datetime64("2026-11-02"), [1, 3])

    fragments, types = _load_fragments(NEW_ENGLAND_DIRECTORY, directory / "new-england")
    fragments = fragments.filter(pc.field("start_lat") > _NEW_ENGLAND_MIN_LAT)
    is_march = get_array(fragments, "day") < np.datetime64("2009-04-01")
    yield from score_set("New England", fragments, types, is_march, [1, 4])

    fragments, types = _load_fragments(DATA_DIRECTORY / "commercial/ocean-2024", directory / "ocean")
    yield from score_set("Ocean", fragments, types, rank_values(fragments["vessel_id"])[0] % 2 == 0, [1, 24])
