"""Ports, routes and patterns on real commercial traffic, with default settings."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aisnav_spark.lake.lake import Lake
from benchmarks.inputs import DATA_DIRECTORY, NEW_ENGLAND_DIRECTORY
from benchmarks.measure import Rows, run_in_process
from harness import pattern_scores, port_scores
from harness.harbour_scores import score_harbours
from harness.route_measures import measure_routes

_ANTWERP_DAY_COUNT = 7
_MIN_LARGE_SHIP_M = 150  # a smaller vessel's status is often left as it was
_SCORED_TABLES = ("ports", "visits", "legs", "routes", "sails", "fragments", "topics", "sail_topics")


def _measure_lake(source: Path, lake_path: Path) -> dict[str, object]:
    run_in_process("update", source, "--lake", lake_path)
    lake = Lake(lake_path)
    tables = {name: lake.collect_table(name) for name in _SCORED_TABLES}
    ports = tables["ports"].to_pandas()
    harbours = score_harbours(ports)
    paths = pattern_scores.read_paths(tables)
    is_true_trip = pattern_scores.compute_passing_shares(tables, paths) >= pattern_scores.MIN_PASSING_SHARE
    match_distances_m = pattern_scores.compute_match_distances_m(tables, paths)
    is_distant_match = match_distances_m > pattern_scores.MAX_MATCH_DISTANCE_M
    measures: dict[str, object] = {
        "Berths, anchorages, gates": ", ".join(str(sum(ports["kind"] == k)) for k in ("berth", "anchorage", "gate")),
        "Berths over 1.5 km from land": port_scores.count_open_sea_berths(ports),
        "Each one harbour, under its name": ", ".join(
            name if score.is_one_harbour else f"not {name}" for name, score in harbours.items()
        ),
        "Routes": len(tables["routes"]),
        "Patterns": len(tables["topics"]),
        '"From A to B" that a tenth of the sails do': f"{is_true_trip.sum()} of {len(is_true_trip)}",
        "Most similar sails that stay 5 km apart": f"{is_distant_match.mean():.1%}",
        "Sails with no similar sail": f"{np.isnan(match_distances_m).mean():.1%}",
    }
    if len(tables["routes"]):
        routes = measure_routes(tables)
        measures["Routes under 150 m"] = routes["short_routes"]
        measures["Legs' distance on a route"] = f"{routes['routed_distance_share']:.0%}"
        measures["Routed legs that are outliers"] = f"{routes['outlier_share']:.1%}"
    return measures


def _measure_antwerp(directory: Path) -> dict[str, object]:
    """Load a week without its status column, and score the visits against that column."""
    files = sorted((DATA_DIRECTORY / "commercial/antwerp-2026").glob("*.parquet"))[:_ANTWERP_DAY_COUNT]
    rows = pa.concat_tables(map(pq.read_table, files), promote_options="permissive")
    pq.write_table(rows, directory / "with-status.parquet")
    pq.write_table(rows.drop_columns("nav_status"), directory / "antwerp.parquet")
    measures = _measure_lake(directory / "antwerp.parquet", directory / "antwerp")
    run_in_process("ingest", directory / "with-status.parquet", "--lake", directory / "with-status")

    lake = Lake(directory / "antwerp")
    reports = Lake(directory / "with-status").collect_table("positions", ["vessel_id", "time", "sog_kn", "status"])
    located = port_scores.locate_reports(
        reports.to_pandas(), lake.collect_table("visits").to_pandas(), lake.collect_table("ports").to_pandas()
    )
    large_ships = lake.collect_table("vessels", ["vessel_id"], [("length_m", ">=", _MIN_LARGE_SHIP_M)])
    large_reports = located[located["vessel_id"].isin(large_ships["vessel_id"].to_pylist())]
    moored_share = port_scores.compute_time_share(large_reports, port_scores.MOORED_STATUS, "berth")
    anchored_share = port_scores.compute_time_share(large_reports, port_scores.AT_ANCHOR_STATUS, "anchorage")
    return {
        "Moored time in a berth visit": f"{moored_share:.1%}",
        "Anchored time in an anchorage visit": f"{anchored_share:.1%}",
        "Calls by ships that passed at 5 kn or more": f"{port_scores.compute_passing_share(located):.2%}",
    } | measures


def generate_rows(directory: Path) -> Rows:
    measures_by_set = {
        "Antwerp": _measure_antwerp(directory),
        "New England": _measure_lake(NEW_ENGLAND_DIRECTORY, directory / "new-england"),
        "Ocean voyages": _measure_lake(DATA_DIRECTORY / "commercial/ocean-2024", directory / "ocean"),
    }
    yield "", *measures_by_set
    for label in measures_by_set["Antwerp"]:
        yield label, *(measures.get(label, "") for measures in measures_by_set.values())
