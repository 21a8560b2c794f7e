"""Each figure of `aisnav stats` against a count in plain Python, on a lake of random events."""

import csv
import json
import subprocess
import sys
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
import shapely
from scipy.stats import CensoredData, ecdf

from aisnav_spark import Aisnav, UserError
from aisnav_spark.core.timestamps import to_day_number, to_midnight
from aisnav_spark.lake import arrow_backend
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import TABLES
from aisnav_spark.lake.stages import CALLS_STAGE, StageState
from aisnav_spark.queries import stats
from aisnav_spark.queries.stats_periods import build_periods

ALL_DAYS = [date(2024, 2, 23) + timedelta(offset) for offset in range(13)]  # from a Friday
MISSING_DAY = date(2024, 2, 27)
DATA_DAYS = [day for day in ALL_DAYS if day != MISSING_DAY]
HARBOUR_NAMES = {"a": "Alpha", "b": "=1+1", "c": "<r>神戸\x1b</r>", "d": "007"}  # the last has no call
VESSEL_CLASSES = [
    ("cargo", 200, "200-250 m"),
    ("cargo", 199, "150-200 m"),
    ("tug", 24, "0-25 m"),
    (None, None, "unknown"),
]
VESSELS = {str(number): VESSEL_CLASSES[number % len(VESSEL_CLASSES)] for number in range(20)}
LANE_LENGTHS_M = {"long": 9000, "short": 2000, "unused": 500}
ZONE_GEOMETRIES = {
    "gate": shapely.MultiLineString([[(0, 0), (1, 0)]]),
    "quiet": shapely.MultiLineString([[(0, 0), (0, 1)]]),
    "site": shapely.box(0, 0, 1, 1),
}


def make_rows():
    random = np.random.default_rng(0)

    def choose_value(*values):
        return values[random.integers(len(values))]

    def make_event(time_column):
        time = to_midnight(choose_value(*DATA_DAYS)) + timedelta(seconds=int(random.integers(86_400)))
        return {"vessel_id": choose_value(*VESSELS), time_column: time}

    rows = defaultdict(list)
    for _ in range(300):
        call = make_event("arrival_time")
        call |= {
            "harbour_id": choose_value("a", "a", "a", "b", "c"),
            "departure_time": call["arrival_time"] + timedelta(2),
            "berth_s": random.uniform(0, 1e5),
            "anchor_s": choose_value(0, random.uniform(0, 1e5)),
            "is_arrival_truncated": choose_value(True, False, False),
            "is_departure_truncated": choose_value(True, False, False),
            "is_wait_truncated": choose_value(True, False, False),
        }
        call["is_truncated"] = call["is_arrival_truncated"] or call["is_departure_truncated"]
        rows["port_calls"].append(call)
        event = make_event("entry_time") | {"zone_id": choose_value("gate", "site")}
        is_stay = event["zone_id"] == "site"
        event |= {
            "exit_time": event["entry_time"] + is_stay * timedelta(seconds=int(random.integers(100_000))),
            "direction": None if is_stay else choose_value("northbound", "southbound"),
            "is_truncated": is_stay and choose_value(True, False, False),
        }
        event["is_entry_truncated"] = event["is_truncated"] and choose_value(True, False)
        rows["zone_events"].append(event)
        passage = make_event("entry_time") | {
            "lane_id": choose_value("long", "short"),
            "entry_along_m": choose_value(0, 700),
        }
        passage |= {"exit_time": passage["entry_time"], "exit_along_m": LANE_LENGTHS_M[passage["lane_id"]]}
        rows["lane_passages"].append(passage)
    return rows | {
        "positions": [{"day": day} for day in DATA_DAYS],
        "vessels": [{"vessel_id": key, "type": value[0], "length_m": value[1]} for key, value in VESSELS.items()],
        "ports": [
            {"kind": "gate"},
            *({"kind": "berth", "harbour_id": key, "harbour_name": name} for key, name in HARBOUR_NAMES.items()),
            {"kind": "berth", "harbour_id": "a", "harbour_name": "Alpha"},
        ],
        "zones": [
            {"zone_id": key, "name": key, "kind": "area" if key == "site" else "line", "geometry": geometry.wkb}
            for key, geometry in ZONE_GEOMETRIES.items()
        ],
        "lanes": [{"lane_id": key, "name": key, "length_m": length_m} for key, length_m in LANE_LENGTHS_M.items()],
    }


ROWS = make_rows()


def write_lake(path, rows_by_table):
    lake = Lake(path)
    with lake.open_transaction("run"):
        for name, rows in rows_by_table.items():
            lake.write_table(name, pa.Table.from_pylist(rows, TABLES[name]))
    return path


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return write_lake(tmp_path_factory.mktemp("stats"), ROWS)


def compute_quantiles(name, seconds, lower_bounds_s=()):
    if lower_bounds_s:
        cdf = ecdf(CensoredData(seconds, right=lower_bounds_s)).cdf
        median_h, p90_h = (
            min(cdf.quantiles[cdf.probabilities.round(9) >= level] / 3600, default=None) for level in (0.5, 0.9)
        )
    else:
        median_h, p90_h = np.percentile(seconds, [50, 90]) / 3600 if seconds else (None, None)
    return {f"{name}_median_h": median_h, f"{name}_p90_h": p90_h}


def count_calls(harbour_id, all_calls, day_count):
    calls = [call for call in all_calls if not call["is_arrival_truncated"]]
    berth_times_s = [call["berth_s"] for call in calls if not call["is_truncated"]]
    lower_bounds_s = [call["berth_s"] for call in calls if call["is_truncated"]]
    waits_s = [call["anchor_s"] for call in calls if not call["is_wait_truncated"]]
    return {
        "calls": len(calls),
        "calls_per_day": len(calls) / day_count,
        "truncated_calls": len(lower_bounds_s),
        "anchored_calls": sum(call["anchor_s"] > 0 for call in calls),
        "already_in_harbour": len(all_calls) - len(calls),
        "vessels": len({call["vessel_id"] for call in calls}),
        **compute_quantiles("berth", berth_times_s, lower_bounds_s),
        **compute_quantiles("anchor", waits_s),
        **compute_quantiles("anchored", list(filter(None, waits_s))),
    }


def count_zone_events(zone_id, events, day_count):
    if zone_id == "site":
        entries = [event for event in events if not event["is_entry_truncated"]]
        durations_s = {False: [], True: []}  # by `is_truncated`
        for entry in entries:
            durations_s[entry["is_truncated"]].append((entry["exit_time"] - entry["entry_time"]).total_seconds())
        return {
            "stays": len(events),
            "stays_per_day": len(events) / day_count,
            "entries": len(entries),
            "entries_per_day": len(entries) / day_count,
            "truncated_stays": sum(event["is_truncated"] for event in events),
            **compute_quantiles("stay", durations_s[False], durations_s[True]),
        }
    directions = ("northbound", "southbound") if zone_id == "gate" else ("eastbound", "westbound")
    return {
        "crossings": len(events),
        "crossings_per_day": len(events) / day_count,
        **{direction: sum(event["direction"] == direction for event in events) for direction in directions},
    }


def count_passages(lane_id, passages, day_count):
    count = sum(passage["exit_along_m"] - passage["entry_along_m"] for passage in passages) / LANE_LENGTHS_M[lane_id]
    return {"passages": count, "passages_per_day": count / day_count, "entries": len(passages)}


SUBJECTS = {
    "harbours": ("port_calls", "harbour_id", "arrival_time", HARBOUR_NAMES, count_calls),
    "zones": ("zone_events", "zone_id", "entry_time", ZONE_GEOMETRIES, count_zone_events),
    "lanes": ("lane_passages", "lane_id", "entry_time", LANE_LENGTHS_M, count_passages),
}


def find_first_day(day, period):
    first_days = {"day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}
    return first_days[period].isoformat() if period else None


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize(
    ("period", "vessel_class", "is_filtered"),
    [
        (None, None, False),
        ("day", None, False),
        ("week", "type", False),
        ("month", "length", True),
        (None, "type", True),
    ],
)
def test_each_figure_equals_a_brute_force_count(lake, aisnav, monkeypatch, subject, period, vessel_class, is_filtered):
    monkeypatch.setattr(arrow_backend, "_SCAN_BATCH_ROWS", 100)
    monkeypatch.setattr(stats, "_MIN_MERGE_ROW_COUNT", 0)
    table_name, id_column, time_column, feature_ids, count_events = SUBJECTS[subject]
    arguments = [f"--by={name}" for name in (period, vessel_class) if name]
    events = ROWS[table_name]
    days = ALL_DAYS
    if is_filtered:
        arguments += ["--type=cargo", "--start=2024-02-25T12:00", "--end=2024-03-04"]
        days = [day for day in days if date(2024, 2, 25) <= day < date(2024, 3, 4)]
        start, end = datetime(2024, 2, 25, 12, tzinfo=UTC), datetime(2024, 3, 4, tzinfo=UTC)
        events = [e for e in events if start <= e[time_column] < end and VESSELS[e["vessel_id"]][0] == "cargo"]

    def get_class(event):
        vessel_type, _, length_class = VESSELS[event["vessel_id"]]
        return {"type": vessel_type or "unknown", "length": length_class}.get(vessel_class)

    expected = {}
    for feature_id in feature_ids:
        feature_events = [event for event in events if event[id_column] == feature_id]
        for first_day in {find_first_day(day, period) for day in days}:
            data_days = [day for day in days if day != MISSING_DAY and find_first_day(day, period) == first_day]
            for label in set(map(get_class, feature_events)) or {None}:
                group = [e for e in feature_events if e[time_column].date() in data_days and get_class(e) == label]
                figures = {"days_with_data": len(data_days)}
                if data_days:
                    figures["vessels"] = len({event["vessel_id"] for event in group})
                    figures |= count_events(feature_id, group, len(data_days))
                expected[feature_id, first_day, label] = figures

    rows = json.loads(aisnav("stats", subject, "--lake", lake, "--json", *arguments).out)
    assert len(rows) == len(expected)
    for row in rows:
        figures = expected.pop((row[id_column], row.get(period), row.get(vessel_class)))
        names = list(row)[list(row).index("days_with_data") :]
        assert {name: row[name] for name in names} == pytest.approx(dict.fromkeys(names) | figures, abs=1e-4)


def test_every_output_has_the_same_values_and_names_stay_text(lake, aisnav, tmp_path):
    arguments = ["stats", "harbours", "--lake", lake, "--by", "day"]
    rows = json.loads(aisnav(*arguments, "--json").out)
    assert rows[0]["harbour_name"] == "Alpha" and rows[-1]["calls"] == 0
    frame = Aisnav(lake).get_statistics("harbours", by="day")
    assert frame["day"].dt.strftime("%Y-%m-%d").tolist() == [row["day"] for row in rows]
    assert frame["calls"].isna().sum() == len(HARBOUR_NAMES)
    assert frame[["calls", "already_in_harbour"]].to_numpy(na_value=0).sum() == len(ROWS["port_calls"])

    assert aisnav(*arguments, "--out", tmp_path / "calls.csv").status == 0
    csv_rows = list(csv.DictReader((tmp_path / "calls.csv").read_text().splitlines()))
    assert [row["calls"] for row in csv_rows] == ["" if row["calls"] is None else str(row["calls"]) for row in rows]
    assert "'=1+1" in {row["harbour_name"] for row in csv_rows}

    assert aisnav(*arguments, "--out", tmp_path / "calls.XLSX").status == 0
    header, *sheet_rows = openpyxl.load_workbook(tmp_path / "calls.XLSX")["harbours"].rows
    assert [cell.value for cell in header] == list(rows[0])
    for (_, name, day, *figures), row in zip(sheet_rows, rows, strict=True):
        assert (name.data_type, name.value.replace("_x001B_", "\x1b")) == ("s", row["harbour_name"])
        assert day.value == datetime.fromisoformat(row["day"])
        assert [cell.value for cell in figures] == list(row.values())[3:]

    lines = aisnav(*arguments, "--name", "007", "--name", "c", "--start", "2024-02-27", "--end", "2024-02-29").out
    assert "\x1b" not in lines
    assert [line.split() for line in lines.splitlines()[-2:]] == [
        ["007", "2024-02-27", "no", "data"],
        ["007", "2024-02-28", "1", "0", "0.0", "0", "0", "0", "0"],
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "day", "--by", "week"], "one period"),
        (["--name", "alpa"], "Did you mean Alpha?"),
        (["--out", "calls.pdf"], ".csv or .xlsx"),
    ],
)
def test_invalid_arguments_are_explained(lake, aisnav, arguments, message):
    result = aisnav("stats", "harbours", "--lake", lake, *arguments)
    assert result.status == 2 and message in result.err


def test_empty_and_missing_tables(tmp_path, aisnav):
    path = write_lake(tmp_path, {"positions": ROWS["positions"], "port_calls": []})
    assert Aisnav(path).get_statistics("harbours", by=["week", "type"]).empty
    assert "no harbours" in aisnav("stats", "harbours", "--lake", path).out
    for subject, message in [("zones", "zones.file"), ("lanes", "aisnav run"), ("berths", "Choose one of")]:
        with pytest.raises(UserError, match=message):
            Aisnav(path).get_statistics(subject)


def test_days_outside_the_data_or_awaiting_an_update_have_no_data(tmp_path):
    lake = Lake(write_lake(tmp_path, ROWS))
    with lake.open_transaction("ingest"):
        CALLS_STAGE.write_state(lake, StageState(pending_days=[DATA_DAYS[-1]]))
    frame = Aisnav(tmp_path).get_statistics("harbours", "day", names="alpha", start="2024-03-05", end="2024-03-08")
    assert frame["days_with_data"].tolist() == [1, 0, 0]
    assert Aisnav(tmp_path).get_statistics("harbours", start="2030")["calls"].isna().all()


@pytest.mark.parametrize(
    ("hours", "expected_day_count"), [([0.1, 23.9], 0), ([23.9] * 30, 1), ([12], 1)], ids=["strays", "many", "at noon"]
)
def test_a_few_positions_around_midnight_do_not_fill_a_missing_day(tmp_path, hours, expected_day_count):
    positions = [{"day": MISSING_DAY, "time": to_midnight(MISSING_DAY) + timedelta(hours=hour)} for hour in hours]
    path = write_lake(tmp_path, ROWS | {"positions": 300 * ROWS["positions"] + positions})
    frame = Aisnav(path).get_statistics("harbours", names="alpha")
    assert frame["days_with_data"].tolist() == [len(DATA_DAYS) + expected_day_count]


def test_a_stray_date_adds_one_period():
    days = np.array([to_day_number(day) for day in (date(1980, 1, 6), *DATA_DAYS)])
    assert len(build_periods(days, None, None, "day").first_days) == 1 + len(ALL_DAYS)


def test_statistics_do_not_import_spark(lake):
    program = (
        "import os, sys; from aisnav_spark import Aisnav; Aisnav(sys.argv[1]).get_statistics('harbours');"
        "os._exit('pyspark' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, lake]).returncode == 0
