"""Counts on real traffic against a brute-force count on the raw reports, which shares no code with the kernels."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import shapely

from aisnav_spark.core.arrow import build_table
from aisnav_spark.lake.schemas import POSITIONS
from harness.kernels import cut_fragments
from harness.zones import find_zone_events
from tests.traffic.zone_builders import make_zone

JITTER_M = 50
MAX_GAP_S = 7500
MAX_SPEED_M_S = 30


def read_reports(directory, pattern, box):
    west, south, east, north = box
    is_in_box = [("lon", ">", west), ("lon", "<", east), ("lat", ">", south), ("lat", "<", north)]
    reports = pd.concat(pd.read_parquet(file, filters=is_in_box) for file in directory.glob(pattern))
    reports = reports.assign(time_us=reports["time_utc"].dt.as_unit("us").astype("int64"))
    return reports.sort_values(["mmsi", "time_us"]).drop_duplicates(["mmsi", "time_us"]).reset_index()


def list_raw_steps(reports):
    steps = reports.join(reports.groupby("mmsi")[["time_us", "lon", "lat"]].shift(-1), rsuffix="_next")
    duration_s = (steps["time_us_next"] - steps["time_us"]) / 1e6
    east_deg = (steps["lon_next"] - steps["lon"]) * np.cos(np.radians(steps["lat"]))
    distance_m = 111_195 * np.hypot(east_deg, steps["lat_next"] - steps["lat"])
    steps = steps[(duration_s <= MAX_GAP_S) & (distance_m <= MAX_SPEED_M_S * duration_s)]
    lines = shapely.linestrings(steps[["lon", "lat", "lon_next", "lat_next"]].to_numpy().reshape(-1, 2, 2))
    return steps, lines


@pytest.mark.parametrize(
    ("pattern", "box", "gate", "site"),
    [
        pytest.param(
            "antwerp-2026/2026-10-2[789].parquet",
            (3.4, 51.37, 4.0, 51.5),
            shapely.LineString([(3.55, 51.39), (3.55, 51.46)]),
            shapely.box(3.88, 51.375, 3.93, 51.44),
            id="Antwerp",
        ),
        pytest.param(
            "new-england-2009/*.parquet",
            (-70.75, 42.1, -70.0, 42.7),
            shapely.LineString([(-70.4, 42.2), (-70.4, 42.5)]),
            shapely.box(-70.55, 42.15, -70.1, 42.6),
            id="New England",
        ),
    ],
)
def test_counts_agree_with_a_brute_force_count(shared, pattern, box, gate, site):
    reports = read_reports(shared / "data/commercial", pattern, box)
    columns = {
        "vessel_id": reports["mmsi"].astype(str).tolist(),
        "time": reports["time_us"].to_numpy(),
        **{name: reports[name].to_numpy() for name in ("lon", "lat")},
        "sog_kn": reports["sog"].to_numpy() if "sog" in reports else None,
    }
    fragments, _ = cut_fragments(build_table(POSITIONS, columns))
    events = find_zone_events(fragments, [make_zone(gate, "gate"), make_zone(site, "site")]).to_pandas()

    # A fix within `JITTER_M` of the gate, which follows a meridian, is on neither side.
    offset_m = 111_195 * np.cos(np.radians(reports["lat"])) * (reports["lon"] - gate.coords[0][0])
    steps, lines = list_raw_steps(reports[offset_m.abs() > JITTER_M])
    crossings = steps[shapely.intersects(gate, lines)]
    expected_counts = Counter(np.where(crossings["lon_next"] > crossings["lon"], "eastbound", "westbound").tolist())
    assert min(expected_counts.values()) > 80
    assert events["direction"].value_counts().to_dict() == pytest.approx(dict(expected_counts), rel=0.01)

    steps, lines = list_raw_steps(reports)
    stays = events[events["kind"] == "stay"]
    is_inside = shapely.contains_xy(site, reports["lon"], reports["lat"])
    expected_ids = {*steps["mmsi"][shapely.intersects(site, lines)], *reports["mmsi"][is_inside]}
    assert len(set(stays["vessel_id"].astype(int)) ^ expected_ids) <= 0.01 * len(expected_ids)
    is_touching = shapely.intersects(site, lines)
    with np.errstate(invalid="ignore"):  # a step of no length is wholly inside
        shares = shapely.length(shapely.intersection(site, lines[is_touching])) / shapely.length(lines[is_touching])
    expected_s = (np.nan_to_num(shares, nan=1) * (steps["time_us_next"] - steps["time_us"])[is_touching]).sum() / 1e6
    assert (stays["exit_time"] - stays["entry_time"]).sum().total_seconds() == pytest.approx(expected_s, rel=0.02)
