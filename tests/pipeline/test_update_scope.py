"""What an update reads on a long lake, and that it equals a backfill when days are added or positions removed."""

import os
import shutil
from collections import defaultdict
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from aisnav_spark import Aisnav
from aisnav_spark.anomalies.baseline import Baseline
from aisnav_spark.anomalies.coverage import compute_coverage_keys, filter_by_receiver_coverage
from aisnav_spark.anomalies.events import detect_candidates, to_anomaly_rows
from aisnav_spark.anomalies.fixes import FIX_SCHEMA, Fixes
from aisnav_spark.config import Settings
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import DAY_US, to_date, to_datetime
from aisnav_spark.lake import scans
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import VISITS
from aisnav_spark.lake.stages import record_load
from aisnav_spark.lanes.passages import PassageFinder
from aisnav_spark.pipeline.repair import mask_days
from aisnav_spark.ports.port import PortIndex
from aisnav_spark.queries.models import find_end_of_data, load_ports_and_routes
from aisnav_spark.routes.legs import find_visits_and_legs
from aisnav_spark.sails.fragments import MARGIN_US, POSITION_COLUMNS, cut_day
from aisnav_spark.sails.points import STATES
from aisnav_spark.sails.track import sort_fragments
from aisnav_spark.sails.transforms import SEGMENTATION_COLUMNS, segment_sails
from aisnav_spark.traffic.port_calls import find_port_calls
from harness.lakes import read_table, sort_rows

NEW_DAY = 20_100  # the day number of the update, which follows 100 days
STRAY_DAYS = (3_700, 47_200)  # in 1980 and 2099
DAY_MINUTES = 1440
FERRY_IDS = ("219000001", "219000002", "219000003")
MOORED_ID = "219000004"  # at a berth for 60 days
LAID_UP_ID = "219000005"  # far from all ports and traffic for 60 days
STOPPED_ID = "219000006"  # in the ferries' lane for 20 days
VISITOR_ID = "219000007"  # crosses on one day
SHARED_ID = "219000008"  # crosses on three days, and has a second transmitter on one
MAX_CLEAN_DAY_COUNT = 6  # on any lake: the new day, and back to the margin of a ferry's second port call before it


def build_reports(vessel_id, minutes, lon, lat, sog_kn=0.0):
    columns = np.broadcast_arrays(vessel_id, np.asarray(minutes, np.int64) * 60, lon, lat, sog_kn)
    return pa.table(columns, names=["mmsi", "time", "lon", "lat", "sog"])


def build_fleet(first_day):
    """Each ferry crosses once a day, in an hour. The other vessels are still from the day that their IDs give."""
    minutes = np.arange(first_day * DAY_MINUTES, (NEW_DAY + 1) * DAY_MINUTES, 5)
    tables = []
    for index, vessel_id in enumerate(FERRY_IDS):
        progress = ((minutes % DAY_MINUTES - 600 - 120 * index) / 60).clip(0, 1)
        lon = 5 + 0.3 * np.where(minutes // DAY_MINUTES % 2, progress, 1 - progress)
        tables.append(build_reports(vessel_id, minutes, lon, 50 + index / 5000, 11.6 * (progress % 1 > 0)))
    for vessel_id, day_count, lon, lat in [
        (MOORED_ID, 60, 5, 50),
        (LAID_UP_ID, 60, 40, 40),
        (STOPPED_ID, 20, 5.15, 50),
    ]:
        still_minutes = minutes[minutes >= (NEW_DAY - day_count) * DAY_MINUTES]
        tables.append(build_reports(vessel_id, still_minutes, float(lon), float(lat)))
    for vessel_id, ages in [(VISITOR_ID, [10]), (SHARED_ID, [80, 60, 10])]:
        crossings = select_days(tables[0], [NEW_DAY - age for age in ages])
        tables.append(crossings.set_column(0, "mmsi", pa.repeat(vessel_id, len(crossings))))
    twin_minutes = minutes[minutes // DAY_MINUTES == NEW_DAY - 60]
    tables.append(build_reports(SHARED_ID, twin_minutes - 1, 7.0, 52.0))
    return pa.concat_tables(tables)


def write_reports(path, reports):
    pq.write_table(reports, path)
    return path


def select_days(reports, days):
    return reports.filter(np.isin(get_array(reports, "time") // 86_400, days))


@pytest.fixture(scope="module")
def long_lake(spark, tmp_path_factory):
    """The 100 days before `NEW_DAY`, except one, and a ferry's stray report on each of `STRAY_DAYS`."""
    directory = tmp_path_factory.mktemp("long")
    ports_file = directory / "ports.csv"
    ports_file.write_text("name,lon,lat\nWest,5,50\nEast,5.3,50\n")
    days = [day for day in range(NEW_DAY - 100, NEW_DAY) if day != NEW_DAY - 80]
    files = [write_reports(directory / "days.parquet", select_days(build_fleet(days[0]), days))]
    for day in STRAY_DAYS:
        reports = build_reports(FERRY_IDS[0], [day * DAY_MINUTES + 600], 5.0, 50.0)
        times = pa.array([to_datetime(day * DAY_US) + timedelta(hours=10)])
        files.append(write_reports(directory / f"{day}.parquet", reports.set_column(1, "time", times)))
    settings = {"ports.file": str(ports_file), "patterns.engine": "sparse", "patterns.topics": 2}
    Aisnav(directory / "lake", spark, settings).run(*files)
    return directory / "lake"


def assert_equals_backfill(spark, lake_path):
    """Apply the kernels to all the positions at once, with the lake's models."""
    lake = Lake(lake_path)
    settings = Settings()
    positions = lake.collect_table("positions", POSITION_COLUMNS)
    time_us = get_array(positions, "time")
    cut_days = []
    for day in np.unique(time_us // DAY_US).tolist():
        is_near_day = (time_us >= day * DAY_US - MARGIN_US) & (time_us < (day + 1) * DAY_US + MARGIN_US)
        cut_days.append(cut_day(day, positions.filter(is_near_day), settings.sails))
    fragments = pa.concat_tables(cut_days).filter(pc.field("state").isin(STATES))

    models = load_ports_and_routes(lake, settings)
    baseline = Baseline.from_table(lake.collect_table("baseline"))
    fixes = Fixes.from_positions(positions.select(FIX_SCHEMA.names).cast(FIX_SCHEMA), settings.sails)
    candidates = detect_candidates(fixes, find_end_of_data(lake, settings).timestamp(), models, baseline)
    episodes = filter_by_receiver_coverage(candidates, compute_coverage_keys(fixes.table), baseline.thresholds)
    sails = segment_sails(lake.open_scan(spark, "fragments", SEGMENTATION_COLUMNS), settings.sails).toArrow()
    visits_and_legs = find_visits_and_legs(sort_fragments(fragments), PortIndex(models.ports), settings.sails)
    expected_tables = {
        "fragments": fragments,
        "sails": sails,
        "sail_topics": sails.select(["sail_id"]),
        "visits": visits_and_legs["visits"].cast(VISITS),
        "legs": visits_and_legs["legs"].drop_columns(["curve", "has_unlisted_call"]),
        "port_calls": find_port_calls(
            **visits_and_legs, history=lake.collect_table("vessel_history"), ports=models.ports
        ),
        **PassageFinder(lake.collect_table("lanes"), settings.sails).build_tables(sort_fragments(fragments)),
        "anomalies": to_anomaly_rows(episodes, fixes, models, baseline),
    }
    for name, expected in expected_tables.items():
        stored = lake.collect_table(name, expected.column_names)
        assert sort_rows(stored).to_pylist() == sort_rows(expected).to_pylist(), name


@pytest.fixture
def days_read(monkeypatch):
    """For each vessel, the days of `positions` and `fragments` whose rows reach a kernel."""
    days_by_vessel = defaultdict(set)
    can_read_directly = scans._can_read_directly  # every grouping of a scan calls it

    def record_rows(table_scans, bucket_count):
        for scan in table_scans:
            for file in filter(lambda file: file.day, scan.source):
                for rows in file.read_tables(scan.schema):
                    for vessel_id in scan.row_filter(rows)["vessel_id"].unique().to_pylist():
                        days_by_vessel[vessel_id].add(file.day)
        return can_read_directly(table_scans, bucket_count)

    monkeypatch.setattr(scans, "_can_read_directly", record_rows)
    return days_by_vessel


def test_a_days_update_of_a_long_lake_reads_only_recent_days_and_the_open_events_vessel(
    spark, long_lake, tmp_path, days_read
):
    lake_path = shutil.copytree(long_lake, tmp_path / "lake")
    [open_event] = read_table(lake_path, "anomalies").filter(pc.field("kind") == "stopped_at_sea").to_pylist()
    assert (open_event["vessel_id"], open_event["start_time"].date()) == (STOPPED_ID, to_date(NEW_DAY - 20))

    # Any reader fails on these files, whether on the driver, in the JVM or in a worker.
    first_needed_days = {"positions": NEW_DAY - 20, "fragments": NEW_DAY + 1 - MAX_CLEAN_DAY_COUNT}
    unneeded_files = [
        file
        for name, first_day in first_needed_days.items()
        for file in lake_path.glob(f"{name}/day=*/*.parquet")
        if file.parent.name < f"day={to_date(first_day)}"
    ]
    for file in unneeded_files:
        status = file.stat()
        file.write_bytes(bytes(status.st_size))
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))  # or the check for damage would read it
    Aisnav(lake_path, spark).update(write_reports(tmp_path / "new.parquet", build_fleet(NEW_DAY)))

    recent_days = {to_date(NEW_DAY - age) for age in range(MAX_CLEAN_DAY_COUNT)}
    assert days_read.pop(STOPPED_ID) == {to_date(NEW_DAY - age) for age in range(21)}
    assert days_read.pop(FERRY_IDS[0]) == recent_days | {to_date(STRAY_DAYS[1])}
    assert [days_read.pop(vessel_id) for vessel_id in FERRY_IDS[1:]] == [recent_days] * 2
    assert days_read == dict.fromkeys([MOORED_ID, LAID_UP_ID], recent_days)
    for file in unneeded_files:
        shutil.copy(long_lake / file.relative_to(lake_path), file)
    assert_equals_backfill(spark, lake_path)


def remove_positions(spark, lake_path, days, is_kept):
    """Keep only the positions on `days` for which `is_kept` returns true."""
    lake = Lake(lake_path)
    with lake.open_transaction("remove"):
        positions = lake.open_scan(spark, "positions", days=days).filter_rows(lambda rows: rows.filter(is_kept(rows)))
        lake.write_stream("positions", positions.stream_tables(), days)
        record_load(lake, set(days), seconds=0)


def test_distant_days_and_removed_positions_are_repaired_as_by_a_backfill(spark, long_lake, tmp_path, days_read):
    """The two newest days and the visitor's day vanish, a ferry loses a week, and a missing day arrives."""
    lake_path = shutil.copytree(long_lake, tmp_path / "lake")
    emptied_days = [to_date(NEW_DAY - age) for age in (1, 2, 10)]
    ferry_days = [to_date(NEW_DAY - age) for age in range(40, 47)]
    ferry_id = FERRY_IDS[1]

    def mask_kept(rows):
        return ~mask_days(rows, "time", emptied_days) & (get_array(rows, "vessel_id") != ferry_id)

    remove_positions(spark, lake_path, emptied_days + ferry_days, mask_kept)
    missing_day = select_days(build_fleet(NEW_DAY - 80), [NEW_DAY - 80])
    Aisnav(lake_path, spark).update(write_reports(tmp_path / "missing.parquet", missing_day))

    assert 1 in read_table(long_lake, "fragments")["day_track"].to_pylist()
    assert VISITOR_ID in read_table(long_lake, "legs")["vessel_id"].to_pylist()
    days_between_changes = {to_date(NEW_DAY - age) for age in (*range(20, 30), *range(55, 70))}
    assert not days_read[FERRY_IDS[2]] & days_between_changes
    assert_equals_backfill(spark, lake_path)


def test_a_later_file_of_details_alone_gives_the_calls_their_draughts(spark, long_lake, tmp_path):
    lake_path = shutil.copytree(long_lake, tmp_path / "lake")
    details_file = tmp_path / "details.csv"
    details_file.write_text(f"mmsi,time,name,draught\n{FERRY_IDS[0]},{(NEW_DAY - 30) * 86_400 + 3600},FERRY,4.5\n")
    Aisnav(lake_path, spark).update(details_file)
    calls = read_table(lake_path, "port_calls")
    assert calls["draught_in_m"].drop_null().to_pylist() == calls["draught_out_m"].drop_null().to_pylist() == [4.5]


def test_removing_every_position_empties_the_derived_tables(spark, long_lake, tmp_path):
    lake_path = shutil.copytree(long_lake, tmp_path / "lake")
    remove_positions(
        spark, lake_path, list(Lake(lake_path).count_rows_by_day("positions")), lambda rows: np.zeros(len(rows), bool)
    )
    aisnav = Aisnav(lake_path, spark)
    row_counts = aisnav.update()["tables"]
    derived_tables = [
        "fragments",
        "sails",
        "sail_topics",
        "visits",
        "legs",
        "routes",
        "lane_passages",
        "port_calls",
        "anomalies",
    ]
    assert {name: row_counts[name] for name in derived_tables} == dict.fromkeys(derived_tables, 0)
    assert aisnav.eta() == []
