"""Arrival forecasts on real traffic, with the ports and routes fitted on the first part of each set."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from aisnav_spark.cli import SAMPLE_FILE
from aisnav_spark.lake.lake import Lake
from benchmarks.inputs import DATA_DIRECTORY, NEW_ENGLAND_DIRECTORY
from benchmarks.measure import Rows, run_in_process
from harness.arrival_scores import CONFIDENT_PROBABILITY, score_routed_legs, score_ships
from harness.lakes import SPARSE_ENGINE_ARGUMENTS

NEW_YORK_SCORING_START = datetime(2020, 12, 6, tzinfo=UTC)
# The last day is left for the ships to arrive in. Neither period divides a day, or a tide.
_ANTWERP_TIMES = pd.date_range("2026-11-02", "2026-11-08", freq="7h", tz=UTC)
_NEW_ENGLAND_TIMES = pd.date_range("2009-04-01", "2009-04-30", freq="17h", tz=UTC)
_CALIBRATION_BOUNDS = (0, 0.4, 0.6, 0.8, 0.9, 1)


def _build_lake(fitting_files: Sequence[Path], scored_files: Sequence[Path], lake_path: Path) -> Lake:
    run_in_process("ingest", *fitting_files, "--lake", lake_path)
    run_in_process("routes", "--lake", lake_path)
    run_in_process("update", *scored_files, "--lake", lake_path, *SPARSE_ENGINE_ARGUMENTS)  # which refits nothing
    return Lake(lake_path)


def _measure_ships(source: Path, times: pd.DatetimeIndex, lake_path: Path) -> dict[str, str]:
    files = sorted(source.glob("*.parquet"))
    scores = score_ships(_build_lake(files[: len(files) // 2], files[len(files) // 2 :], lake_path), times)
    confident = scores[scores["probability"] >= CONFIDENT_PROBABILITY]
    cells = {
        "Questions": f"{len(scores):,}",
        "Given a guess": f"{scores['probability'].notna().mean():.1%}",
        "First destination right": f"{scores['is_correct'].mean():.1%}",
        "Median error": f"{scores['error_s'].median() / 60:.0f} min",
        "Inside the 80% interval": f"{scores['is_in_interval'].mean():.1%}",
        "Given a guess of 0.8 or more": f"{len(confident) / len(scores):.1%}",
        "… which is right": f"{confident['is_correct'].mean():.1%}",
        "… and inside the interval": f"{confident['is_in_interval'].mean():.1%}",
    }
    for bounds, group in scores.groupby(pd.cut(scores["harbour_probability"], _CALIBRATION_BOUNDS), observed=False):
        shares = f"{group['harbour_probability'].mean():.0%}, {group['is_correct'].mean():.0%}"
        cells[f"`harbour_probability` {bounds.left:g}-{bounds.right:g}: mean, right"] = shares
    return cells


def _measure_new_york(directory: Path) -> dict[str, str]:
    week = pd.read_csv(SAMPLE_FILE, dtype=str)
    fitting_file = directory / "five-days.csv"
    week[week["BaseDateTime"] < NEW_YORK_SCORING_START.date().isoformat()].to_csv(fitting_file, index=False)
    scores = score_routed_legs(
        _build_lake([fitting_file], [SAMPLE_FILE], directory / "new-york"), NEW_YORK_SCORING_START
    )
    return {
        "Questions": f"{scores.leg_count:,}",
        "Given a guess": f"{scores.predicted_share:.1%}",
        "First destination right": f"{scores.correct_destination_share:.1%}",
        "Median error": f"{scores.median_error_s:.0f} s; by straight line {scores.median_straight_line_error_s:.0f} s",
        "Inside the 80% interval": f"{scores.in_interval_share:.1%}",
    }


def generate_rows(directory: Path) -> Rows:
    cells_by_set = {
        "Antwerp": _measure_ships(DATA_DIRECTORY / "commercial/antwerp-2026", _ANTWERP_TIMES, directory / "antwerp"),
        "New England": _measure_ships(NEW_ENGLAND_DIRECTORY, _NEW_ENGLAND_TIMES, directory / "new-england"),
        "New York": _measure_new_york(directory),
    }
    yield "", *cells_by_set
    for label in cells_by_set["Antwerp"]:
        yield label, *(cells.get(label, "") for cells in cells_by_set.values())
