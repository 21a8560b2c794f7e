"""The density kernel, on tiny tracks and against a brute-force count of real traffic."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj
import pytest

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import build_table
from aisnav_spark.core.timestamps import SECOND_US, to_us
from aisnav_spark.lake.schemas import POSITIONS
from aisnav_spark.traffic.density import compute_density
from aisnav_spark.traffic.density_grid import CRS, DensityGrid, choose_cell_size_m
from harness.kernels import START, compute_density_by_day, cut_fragments, make_positions

GRID = DensityGrid(1000)
CELL_DEG = 360 / GRID.column_count
LAT = 0.004  # in the row `cell_y` = 0
DAY_S = 86_400
SAMPLES_PER_STEP = 64


def compute_rows(*position_tables):
    fragments, _ = cut_fragments(*position_tables)
    return compute_density_by_day(fragments, GRID).to_pandas().sort_values(["day", "cell_x"])


def make_passage(seconds, start_x=0.5, **columns):
    """Sail east at one cell in 200 s."""
    seconds = np.asarray(seconds)
    return make_positions(seconds, (start_x + (seconds - seconds[0]) / 200) * CELL_DEG, LAT, **columns)


def list_cells(rows):
    return [(row.cell_x, round(3600 * row.hours, 3), row.transits) for row in rows.itertuples()]


def test_projection_equals_proj():
    lon, lat = np.random.default_rng(0).uniform([-180, -85], [180, 85], (500, 2)).T
    x, y = GRID.project_points(lon, lat)
    assert np.allclose(np.array([x, y]) * GRID.side_m, pyproj.Proj(CRS)(lon, lat), rtol=0, atol=1e-3)
    assert np.allclose([GRID.to_longitudes(x), GRID.to_latitudes(y)], [lon, lat], rtol=0, atol=1e-6)


def test_step_shares_its_duration_among_cells_without_a_fix():
    assert list_cells(compute_rows(make_passage([0, 300, 600]))) == [(0, 100, 1), (1, 200, 1), (2, 200, 1), (3, 100, 1)]


def test_diagonal_step_that_starts_on_a_corner_counts_only_the_cells_that_it_enters():
    lat = GRID.to_latitudes(np.array([0, -0.75]))
    rows = compute_rows(make_positions([0, 300], [0, -1.5 * CELL_DEG], lat))
    assert list_cells(rows) == [(-2, 100, 1), (-1, 200, 1)]
    assert rows["cell_y"].tolist() == [-1, -1]


def test_step_across_midnight_and_the_antimeridian_is_shared_exactly():
    east_x = GRID.column_count // 2
    rows = compute_rows(make_passage(DAY_S + np.array([-150, 150]), start_x=east_x - 0.5))
    assert list_cells(rows) == [(-east_x, 50, 1), (east_x - 1, 100, 1), (-east_x, 150, 0)]
    assert [day.day for day in rows["day"]] == [1, 1, 2]


def test_hole_under_way_counts_for_nothing():
    rows = compute_rows(make_passage([*range(0, 601, 60), *range(3000, 3601, 60)]))
    assert rows["cell_x"].tolist() == [0, 1, 2, 3, 15, 16, 17, 18]
    assert rows["hours"].sum() == pytest.approx(1200 / 3600)


@pytest.mark.parametrize(("silence_s", "expected_s"), [(7500, 7740), (7501, 240)])
def test_stationary_vessel_counts_across_silences_up_to_the_maximum_gap(silence_s, expected_s):
    seconds = DAY_S - 3000 + np.array([0, 60, 120, *(120 + silence_s + np.array([0, 60, 120]))])
    rows = compute_rows(make_positions(seconds, CELL_DEG / 2, LAT, sog_kn=0.0))
    assert rows["hours"].sum() == pytest.approx(expected_s / 3600)
    assert rows["transits"].sum() == 0


def test_silence_between_distant_stops_counts_for_nothing():
    lon = np.repeat([0.5, 8.5], 11) * CELL_DEG
    rows = compute_rows(make_positions([*range(0, 601, 60), *range(3600, 4201, 60)], lon, LAT, sog_kn=0.0))
    assert list_cells(rows) == [(0, 600, 0), (8, 600, 0)]


def test_jitter_across_a_boundary_is_no_transit():
    rows = compute_rows(make_positions(300 * np.arange(101), 1e-5 * (-1) ** np.arange(101), LAT, sog_kn=0.0))
    assert list_cells(rows) == [(-1, 15_000, 0), (0, 15_000, 0)]


def test_vessels_that_share_an_id_are_not_joined():
    seconds = np.arange(DAY_S - 600, DAY_S + 601, 60)
    rows = compute_rows(make_passage(seconds), make_passage(seconds + 7, start_x=500.5))
    assert sorted(set(rows["cell_x"])) == [*range(7), *range(500, 507)]
    assert rows["transits"].sum() == 14


def test_periods_add_up_to_the_day():
    positions = make_passage(np.arange(0, 3000, 70))
    fragments, _ = cut_fragments(positions)
    bounds_us = to_us(START) + SECOND_US * np.array([0, 100, 777, 1400, DAY_S])  # at 100 s it enters a cell
    periods = [compute_density(fragments, *bounds_us[i : i + 2].tolist(), GRID, Sails()) for i in range(4)]
    sums = pa.concat_tables(periods).to_pandas().groupby("cell_x", as_index=False)[["hours", "transits"]].sum()
    assert list_cells(sums) == list_cells(compute_rows(positions))


@pytest.mark.parametrize(
    ("sail_km", "step_m", "expected_m"), [(15, 100, 50), (150, 300, 500), (6000, 2000, 20_000), (150, 20_000, 2000)]
)
def test_default_cell_size_follows_the_sails_and_their_sampling(sail_km, step_m, expected_m):
    distance_m = np.array([1000.0 * sail_km] * 10 + [200] * 30)  # shifts along a quay are many, but short
    assert choose_cell_size_m(distance_m, distance_m / step_m) == expected_m


def count_by_brute_force(reports, side_m):
    """Sample every step of the raw reports evenly in time, and return hours and transits by cell."""
    ends = reports.groupby("mmsi").shift(-1).add_prefix("end_")
    steps = reports.join(ends).dropna(subset="end_lon")
    steps["seconds"] = (steps["end_time_utc"] - steps["time_utc"]).dt.total_seconds()
    *_, steps["metres"] = pyproj.Geod(ellps="WGS84").inv(steps["lon"], steps["lat"], steps["end_lon"], steps["end_lat"])
    steps["knots"] = steps["metres"] / steps["seconds"] * 3600 / 1852
    steps["is_stationary"] = (steps["knots"] < 0.5) & (steps["metres"] < 500)
    vessel_days = [steps["mmsi"], steps["time_utc"].dt.date]
    interval_s = steps["seconds"].where(~steps["is_stationary"]).groupby(vessel_days).transform("median")
    is_continuous = steps["seconds"] <= np.fmax(4 * interval_s, 400)
    steps = steps[(steps["is_stationary"] | is_continuous) & (steps["seconds"] <= 7500) & (steps["knots"] < 60)]

    samples = steps.loc[steps.index.repeat(SAMPLES_PER_STEP)]
    fractions = np.tile((np.arange(SAMPLES_PER_STEP) + 0.5) / SAMPLES_PER_STEP, len(steps))
    lon, lat = (samples[name] + fractions * (samples[f"end_{name}"] - samples[name]) for name in ("lon", "lat"))
    x, y = np.floor(np.array(pyproj.Proj("EPSG:6933")(lon, lat)) / side_m).astype(int)
    cells = pd.DataFrame({"mmsi": samples["mmsi"].to_numpy(), "cell_x": x, "cell_y": y})
    cells["transits"] = (cells != cells.shift()).any(axis=1) & ~samples["is_stationary"].to_numpy()
    cells["hours"] = samples["seconds"].to_numpy() / 3600 / SAMPLES_PER_STEP
    return cells.groupby(["cell_x", "cell_y"])[["hours", "transits"]].sum()


@pytest.mark.parametrize(
    ("pattern", "vessel_divisor"), [("antwerp-2026/2026-10-2[78].parquet", 8), ("new-england-2009/2009-03.parquet", 40)]
)
def test_real_traffic_agrees_with_a_brute_force_count(shared, pattern, vessel_divisor):
    reports = pd.concat(map(pd.read_parquet, (shared / "data/commercial").glob(pattern)), ignore_index=True)
    reports = reports[reports["mmsi"] // 1000 % vessel_divisor == 0].dropna(subset=["lon", "lat"])
    reports = reports.sort_values(["mmsi", "time_utc"]).drop_duplicates(["mmsi", "time_utc"])
    columns = {
        "vessel_id": reports["mmsi"].astype(str).tolist(),
        "time": reports["time_utc"].dt.as_unit("us").astype("int64").to_numpy(),
        "lon": reports["lon"].to_numpy(),
        "lat": reports["lat"].to_numpy(),
        "sog_kn": reports["sog"].to_numpy() if "sog" in reports else None,
    }
    fragments, _ = cut_fragments(build_table(POSITIONS, columns))

    rows = compute_density_by_day(fragments, GRID).to_pandas()
    actual = rows.groupby(["cell_x", "cell_y"])[["hours", "transits"]].sum()
    expected = count_by_brute_force(reports[["mmsi", "time_utc", "lon", "lat"]], GRID.side_m)
    misplaced_shares = actual.sub(expected, fill_value=0).abs().sum() / expected.sum()
    assert actual["hours"].sum() == pytest.approx(expected["hours"].sum(), rel=0.01)
    assert actual["transits"].sum() == pytest.approx(expected["transits"].sum(), rel=0.02)
    assert misplaced_shares["hours"] < 0.02
    assert misplaced_shares["transits"] < 0.05
