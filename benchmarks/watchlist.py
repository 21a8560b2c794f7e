"""The detection of planted anomalies and of labelled real ones, and the false alarms."""

from datetime import UTC, datetime
from pathlib import Path

from aisnav_spark.lake.lake import Lake
from aisnav_spark.simulate.planted import PLANTED_KINDS
from aisnav_spark.simulate.scoring import Truth
from benchmarks.inputs import DATA_DIRECTORY, SEED, simulate_sea
from benchmarks.measure import Rows, run_in_process
from harness.scores import FlagCount, score_anomalies
from harness.voyage_scores import detect_backward_steps, read_labels, score_voyages

_FITTING_DAYS = 7
_EVALUATION_START = datetime(2025, 6, 1 + _FITTING_DAYS, tzinfo=UTC)  # simulations start on 1 June


def _format_count(count: FlagCount) -> str:
    return f"{count.flagged} of {count.total} ({count.flagged / count.total:.0%})"


def _score_planted_anomalies(directory: Path) -> Rows:
    sea_directory = directory / "sea"
    lake_path = directory / "simulated"
    day_files = simulate_sea(sea_directory, row_count=600_000, day_count=21, seed=SEED, first_anomaly_day=_FITTING_DAYS)
    run_in_process("update", *day_files[:_FITTING_DAYS], "--lake", lake_path)
    run_in_process("update", sea_directory, "--lake", lake_path)
    lake = Lake(lake_path)
    scores = score_anomalies(
        anomalies=lake.collect_table("anomalies").to_pandas(),
        sails=lake.collect_table("sails").to_pandas(),
        truth=Truth.from_directory(sea_directory),
        evaluation_start=_EVALUATION_START,
    )
    for kind in PLANTED_KINDS:
        yield "Simulated", f"`{kind}`", _format_count(scores.planted_by_kind[kind]), ""
    yield "Simulated", "Any kind", "", _format_count(scores.normal_sails)


def _score_labelled_voyages(directory: Path) -> Rows:
    run_in_process("update", DATA_DIRECTORY / "commercial/ocean-2024", "--lake", directory / "ocean")
    lake = Lake(directory / "ocean")
    positions = lake.collect_table("positions", ["vessel_id", "time", "lon", "lat"]).to_pandas()
    events_by_detector = {
        "aisnav": lake.collect_table("anomalies").to_pandas(),
        "Two backward steps": detect_backward_steps(positions),
    }
    for is_held_out, labels in read_labels(DATA_DIRECTORY / "commercial/ocean-2024-labels.csv").groupby("is_held_out"):
        for detector, events in events_by_detector.items():
            half = "held-out" if is_held_out else "development"
            yield f"Ocean, {half} half", detector, *map(_format_count, score_voyages(events, labels))


def generate_rows(directory: Path) -> Rows:
    yield "Data", "Detector", "Anomalies found", "Normal sails or voyages flagged"
    yield from _score_planted_anomalies(directory)
    yield from _score_labelled_voyages(directory)
