"""The benchmarks' input: where the real files are, and simulations with seeds that nothing was tuned on."""

import hashlib
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset
from platformdirs import user_cache_path

from aisnav_spark.geo import sphere
from aisnav_spark.simulate.formats import Format
from aisnav_spark.simulate.sea import LANES, project_to_sphere
from aisnav_spark.simulate.traffic import simulate_traffic
from aisnav_spark.simulate.voyages import simulate_lane_voyage

SHARED_DIRECTORY = Path(__file__).parents[2] / "shared"
DATA_DIRECTORY = SHARED_DIRECTORY / "data"
LOS_ANGELES_DIRECTORY = DATA_DIRECTORY / "noaa/los-angeles-2025"
NEW_ENGLAND_DIRECTORY = DATA_DIRECTORY / "commercial/new-england-2009"

LARGE_ROW_COUNT = 24_000_000  # about 2 GB of CSV
MEDIUM_ROW_COUNT = LARGE_ROW_COUNT // 10
SEED = 7001
SEA_CENTRE = (-12, 48)  # longitude, latitude
_FIRST_MMSI = 219_000_001
_WEEK_CSV_SEED = 7101
_HASHED_ROW_COUNT = 50_000  # enough for every kind of vessel
_CACHE_DIRECTORY = user_cache_path("aisnav-benchmarks")

_MIN_UNDER_WAY_SPEED_KN = 1
# The first paper's largest case has 1.15M reports in 209 sails.
_LONG_SAIL_COUNT = 209
_REPORTS_PER_LONG_SAIL = 5500
_LONG_SAIL_LANES = LANES[:5]
_LONG_SAIL_START_S = 1.75e9
_LONG_SAIL_SPEED_KN = 12
_SPEED_NOISE_KN = 1
_COURSE_NOISE_DEG = 2


def simulate_sea(
    directory: Path,
    file_format: Format = "parquet",
    *,
    row_count: int | None = None,
    day_count: int = 7,
    centre: tuple[float, float] = SEA_CENTRE,
    seed: int = SEED,
    first_anomaly_day: int | None = None,
) -> list[Path]:
    """Call `simulate_traffic` with the benchmarks' defaults, and return its daily files in date order."""
    simulate_traffic(directory, file_format, row_count, day_count, centre, seed, first_anomaly_day)
    return sorted(directory.glob(f"*.{file_format}"))


@cache
def _hash_simulator_output() -> str:
    with tempfile.TemporaryDirectory() as directory:
        day_files = simulate_sea(Path(directory), "csv", row_count=_HASHED_ROW_COUNT, seed=_WEEK_CSV_SEED)
        return hashlib.blake2b(b"".join(file.read_bytes() for file in day_files), digest_size=4).hexdigest()


def _concatenate_csv_files(csv_files: list[Path], output_file: Path) -> None:
    with output_file.open("wb") as sink:
        for index, csv_file in enumerate(csv_files):
            with csv_file.open("rb") as source:
                if index > 0:
                    source.readline()  # the header
                shutil.copyfileobj(source, sink)


def simulate_week_csv(row_count: int) -> Path:
    """Return one CSV file of about `row_count` rows, in NOAA's layout.

    Simulating takes longer than loading, so the file is kept in the user's cache until the simulator's output changes.
    """
    week_file = _CACHE_DIRECTORY / f"week-{row_count}-{_hash_simulator_output()}.csv"
    if week_file.exists():
        return week_file
    _CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for outdated_file in _CACHE_DIRECTORY.glob(f"week-{row_count}-*.csv"):
        outdated_file.unlink()
    with tempfile.TemporaryDirectory(dir=_CACHE_DIRECTORY) as directory:
        day_files = simulate_sea(Path(directory, "days"), "csv", row_count=row_count, seed=_WEEK_CSV_SEED)
        partial_file = Path(directory, week_file.name)
        _concatenate_csv_files(day_files, partial_file)
        return partial_file.rename(week_file)


def count_csv_rows(csv_file: Path) -> int:
    """Count the lines after the header, since a simulation's size can be several percent off the requested one."""
    with csv_file.open("rb") as lines:
        return sum(1 for _ in lines) - 1


def simulate_feature_vectors(directory: Path, vector_count: int) -> np.ndarray:
    """Return (lon, lat, course, speed) of vessels under way, each scaled to zero mean and unit variance."""
    simulate_sea(directory / "vectors", row_count=2 * vector_count)
    reports = pyarrow.dataset.dataset(directory / "vectors").to_table(["LON", "LAT", "COG", "SOG"])
    is_under_way = reports["SOG"].to_numpy() > _MIN_UNDER_WAY_SPEED_KN
    vectors = np.random.default_rng(SEED).permutation(np.column_stack(reports.columns)[is_under_way])[:vector_count]
    return (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)


def _simulate_long_sail(index: int, rng: np.random.Generator) -> pa.Table:
    voyage = simulate_lane_voyage(_LONG_SAIL_LANES[index % len(_LONG_SAIL_LANES)], 0, rng)
    trip = voyage.trips[index % 2]  # outward and return trips alternate
    time_s = np.linspace(trip["start_s"], trip["end_s"], _REPORTS_PER_LONG_SAIL)
    voyage_times_s = np.concatenate(voyage.times_s)
    plane_m = np.column_stack([np.interp(time_s, voyage_times_s, axis) for axis in np.vstack(voyage.points_m).T])
    xyz = project_to_sphere(plane_m, SEA_CENTRE)
    lon, lat = np.round(sphere.to_lonlat(xyz), 6)
    course_deg = sphere.to_course_deg(xyz, np.gradient(xyz, axis=0)) + rng.normal(0, _COURSE_NOISE_DEG, len(time_s))
    speed_kn = rng.normal(_LONG_SAIL_SPEED_KN, _SPEED_NOISE_KN, len(time_s))
    return pa.table(
        {
            "mmsi": [_FIRST_MMSI + index] * len(time_s),
            "time": _LONG_SAIL_START_S + time_s,
            "lon": lon,
            "lat": lat,
            "sog": speed_kn.round(1),
            "heading": course_deg.round() % 360,
        }
    )


def simulate_long_sails(sail_count: int = _LONG_SAIL_COUNT) -> list[pa.Table]:
    """Return trips along the simulated lanes, each with as many reports as one of the first paper's sails."""
    rng = np.random.default_rng(SEED)
    return [_simulate_long_sail(index, rng) for index in range(sail_count)]
