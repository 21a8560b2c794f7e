import numpy as np
import pytest

from aisnav_spark.ingest.limits import InvalidFileError
from tests.ingest.reader import load_content

HEADER = "mmsi,time,lon,lat,speed,course"
START_EPOCH_S = 1_710_842_400
MINUTES_PER_DEGREE = 60


def make_track(speed, course, *, true_speed_kn, true_course_deg=None, interval_s=120, fix_count=8, mmsi=219000001):
    """Return the rows of a vessel on the equator that reports `speed` and `course`, whatever its true motion."""
    angle = np.radians(course if true_course_deg is None else true_course_deg)
    step_deg = true_speed_kn * interval_s / 3600 / MINUTES_PER_DEGREE
    return [
        f"{mmsi},{START_EPOCH_S + index * interval_s},{5 + index * step_deg * np.sin(angle):.6f},"
        f"{index * step_deg * np.cos(angle):.6f},{speed},{course}"
        for index in range(fix_count)
    ]


def make_snapshot(speeds, courses=None, suffix=""):
    courses = courses or [47] * len(speeds)
    return [
        f"{219000001 + index},{START_EPOCH_S},5.{index},50,{speed},{course}{suffix}"
        for index, (speed, course) in enumerate(zip(speeds, courses, strict=True))
    ]


def load_rows(rows, header=HEADER, **options):
    return load_content("\n".join([header, *rows]), **options)


@pytest.mark.parametrize("interval_s", [30, 120, 3600, 86_400])
@pytest.mark.parametrize(
    ("speed", "true_speed_kn"),
    [(12, 12), (12, 1.2), (41, 4.1), (45, 45), (125, 12.5), (12.5, 12.5), (18.52, 10), (37, 19.978), (5.144, 10)],
)
def test_speed_unit_follows_the_positions(speed, true_speed_kn, interval_s):
    rows = make_track(
        speed, 90, true_speed_kn=true_speed_kn, interval_s=interval_s, fix_count=30 if interval_s < 60 else 8
    )
    assert load_rows(rows)["sog_kn"] == pytest.approx([true_speed_kn] * len(rows), abs=0.01)


def test_sparse_fixes_of_vessels_that_turn_stay_in_knots():
    net_speeds_kn = [0.3, 0.8, 1.5, 4.3, 6, 7.5]
    tracks = [
        make_track(8, 90, true_speed_kn=speed_kn, interval_s=7200, mmsi=219000001 + index)
        for index, speed_kn in enumerate(net_speeds_kn)
    ]
    assert set(load_rows(row for track in tracks for row in track)["sog_kn"]) == {8}


def test_one_moving_vessel_decides_for_a_moored_fleet():
    moored_rows = [row for index in range(200) for row in make_track(1, 0, true_speed_kn=0, mmsi=211000000 + index)]
    assert set(load_rows(moored_rows + make_track(32, 90, true_speed_kn=3.2))["sog_kn"]) == {0.1, 3.2}


def test_speeds_of_vessels_that_do_not_move_are_tenths():
    assert set(load_rows(make_track(2, 0, true_speed_kn=0))["sog_kn"]) == {0.2}


@pytest.mark.parametrize("course_sentinel", [360, 511, 999, 1023, 3600])
@pytest.mark.parametrize("speed_sentinel", [102, 102.3, 999, 1023])
def test_sentinels_are_null_and_do_not_change_the_units(speed_sentinel, course_sentinel):
    speeds = [12, 8, 15, 0, 11, 9]
    courses = [47, 120, 355, 10, 200, 90]
    result = load_rows(make_snapshot(speeds + [speed_sentinel] * 3, courses + [course_sentinel] * 3))
    assert result["sog_kn"] == speeds + [None] * 3
    assert result["cog_deg"] == courses + [None] * 3


@pytest.mark.parametrize(
    ("speeds", "expected_speeds_kn"),
    [
        pytest.param([0, 0, 0], [0, 0, 0], id="moored"),
        pytest.param([0, 1, 12, 22, 36], [0, 1, 12, 22, 36], id="whole knots"),
        pytest.param([0] * 30 + [1] * 30 + [124, 999], [0] * 30 + [0.1] * 30 + [12.4, None], id="beyond knots"),
    ],
)
def test_snapshot_speeds_follow_their_range(speeds, expected_speeds_kn):
    assert load_rows(make_snapshot(speeds))["sog_kn"] == expected_speeds_kn


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        pytest.param(HEADER, make_snapshot([0] * 50 + [1] * 50 + [41, 62]), id="slow in tenths or fast in knots"),
        pytest.param(HEADER + ",status", make_snapshot([0, 1, 2, 1, 3], suffix=",5"), id="moored with a speed"),
        pytest.param(
            "MMSI,TIMESTAMP,LON,LAT,SPEED,COURSE,STATUS", make_snapshot([0, 12], suffix=",0"), id="common header"
        ),
    ],
)
def test_ambiguous_snapshot_requires_units_per_knot(header, rows):
    with pytest.raises(InvalidFileError, match=r"input\.units_per_knot"):
        load_rows(rows, header)
    speeds = [int(row.split(",")[4]) for row in rows]
    assert load_rows(rows, header, settings={"input.units_per_knot": 10})["sog_kn"] == [speed / 10 for speed in speeds]


def test_marinetraffic_header_means_tenths_unless_the_positions_disagree():
    header = "MMSI,TIMESTAMP,LON,LAT,SPEED,COURSE,SHIP_ID"
    assert load_rows(make_snapshot([0, 12], suffix=",7"), header).get_rows("sog_kn", "cog_deg") == [(0, 47), (1.2, 47)]
    rows_in_knots = [f"{row},7" for row in make_track(12, 90, true_speed_kn=12)]
    assert set(load_rows(rows_in_knots, header)["sog_kn"]) == {12}


@pytest.mark.parametrize(
    ("speed", "course", "true_course_deg"),
    [(106, 215, 21.5), (106, 215, 215), (106, 25, 25), (106, 25, 2.5), (10.6, 215, 21.5), (106, 2150, 215)],
)
def test_course_unit_follows_the_positions(speed, course, true_course_deg):
    rows = make_track(speed, course, true_speed_kn=10.6, true_course_deg=true_course_deg)
    assert set(load_rows(rows).get_rows("sog_kn", "cog_deg")) == {(10.6, true_course_deg)}


def test_heading_shows_the_course_unit_of_a_snapshot():
    rows = make_snapshot([120, 135], [215, 190], suffix=",20")
    assert load_rows(rows, HEADER + ",heading")["cog_deg"] == [21.5, 19]


def test_whole_knots_beside_a_course_in_tenths():
    rows = make_track(12, 2150, true_speed_kn=12, true_course_deg=215)
    assert set(load_rows(rows).get_rows("sog_kn", "cog_deg")) == {(12, 215)}


@pytest.mark.parametrize(
    ("draughts", "length_m", "expected_draughts_m"),
    [
        ([48, 255, 12], "", [4.8, 25.5, 1.2]),
        ([5, 12, 9], "", [5, 12, 9]),
        ([5, 12, 255], 200, [5, 12, None]),
        ([18, 22], 20, [1.8, 2.2]),
        ([6.4, 12, 255], "", [6.4, 12, None]),
    ],
)
def test_draught_unit_follows_its_range_and_the_length(draughts, length_m, expected_draughts_m):
    rows = [f"{219000001 + index},{START_EPOCH_S},5,50,{length_m},{draught}" for index, draught in enumerate(draughts)]
    history = load_rows(rows, "mmsi,time,lon,lat,length,draught").history
    assert [row["draught_m"] for row in sorted(history, key=lambda row: row["vessel_id"])] == expected_draughts_m


def test_units_do_not_depend_on_splits_or_row_order():
    tracks = [
        make_track(32, 215, true_speed_kn=3.2, true_course_deg=21.5, mmsi=211000000 + index) for index in range(3)
    ]
    rows = np.random.default_rng(0).permutation(np.concatenate(tracks)).tolist()
    result = load_rows(rows, split_starts=range(2, len(rows) + 1))  # one row in each split
    assert set(result.get_rows("sog_kn", "cog_deg")) == {(3.2, 21.5)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", ["1e308", "-1e308", "1e-320", "", "x"])
@pytest.mark.parametrize("column_index", range(9))
def test_extreme_cell_does_not_change_the_other_rows(column_index, value):
    rows = [f"{row},90,48,70".split(",") for row in make_track(32, 90, true_speed_kn=3.2, fix_count=12)]
    rows[3][column_index] = value
    result = load_rows(map(",".join, rows), HEADER + ",heading,draught,type")
    assert result["sog_kn"].count(3.2) >= len(rows) - 1
