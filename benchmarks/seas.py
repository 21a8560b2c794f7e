"""Ports, legs and routes against the ground truth of simulated seas."""

from pathlib import Path

from aisnav_spark.lake.lake import Lake
from aisnav_spark.simulate.formats import Format
from aisnav_spark.simulate.scoring import Truth
from aisnav_spark.studies.compare import run_comparison
from benchmarks.inputs import SEA_CENTRE, SEED, simulate_sea
from benchmarks.measure import Rows, run_in_process
from harness.scores import SCORED_TABLES, score_against_truth

_CENTRE_AND_FORMAT_BY_SEA: dict[str, tuple[tuple[float, float], Format]] = {
    "48°N, CSV": (SEA_CENTRE, "csv"),
    "Across 180°, NMEA": ((180, -20), "nmea"),
    "78°N, Parquet": ((0, 78), "parquet"),
}
_TEMPLATE_BY_HEADING = {
    "Ports missed, false": "{ports_missed}, {ports_false}",
    "Routes missed, false": "{routes_missed}, {routes_false}",
    "Trips as one leg": "{trips_recovered} of {trips}",
    "Centreline error: mean, worst route": "{centreline_mean_m:.0f} m, {centreline_worst_m:.0f} m",
    "Detours flagged": "{detours_flagged} of {detours}",
    "Normal legs flagged": "{normal_flagged} of {normal_legs}",
    "Mixed sails": "{mixed_sails}",
    "Best density grid's error": "{density_error_m:.0f} m",
    "Outliers' F1: default, the paper's fence, Mahalanobis": "{f1_scores}",
}


def _score_lake(lake: Lake, truth: Truth) -> dict[str, object]:
    scores = score_against_truth({name: lake.collect_table(name) for name in SCORED_TABLES}, truth)
    comparison = run_comparison(lake, {}, None)
    density_grids = comparison["centrelines"][1:]  # the first row is aisnav's centreline
    return {
        **scores,
        "density_error_m": min(grid["mean_m_from_truth"] for grid in density_grids),
        "f1_scores": ", ".join(f"{method['f1']:.2f}" for method in comparison["outliers"]),
    }


def generate_rows(directory: Path) -> Rows:
    yield "Sea", *_TEMPLATE_BY_HEADING
    for seed, (label, (centre, file_format)) in enumerate(_CENTRE_AND_FORMAT_BY_SEA.items(), SEED):
        sea_directory = directory / f"sea-{seed}"
        lake_path = directory / f"lake-{seed}"
        simulate_sea(sea_directory, file_format, centre=centre, seed=seed)
        run_in_process("ingest", sea_directory, "--lake", lake_path)
        run_in_process("routes", "--lake", lake_path)
        scores = _score_lake(Lake(lake_path), Truth.from_directory(sea_directory))
        yield label, *(template.format(**scores) for template in _TEMPLATE_BY_HEADING.values())
