from itertools import permutations

import numpy as np
import pyarrow as pa

from aisnav_spark.ingest.duplicates import POSITION_RECORD_SCHEMA, PurgeFilter, resolve_duplicates, to_position_records
from aisnav_spark.ingest.task_output import OutputKind, filter_output
from tests.ingest.reader import load_content, make_source, scan_content

FILE_RANKS = {1: 0, 2: 1, 3: 2}


def make_record(file_id, **values):
    missing_values = dict.fromkeys(("sog_kn", "cog_deg", "heading_deg"), np.nan)
    defaults = {"vessel_id": "a", "time": 10, "lon": 5.0, "lat": 50.0, "is_new": True}
    return defaults | missing_values | values | {"file_id": file_id}


def resolve_records(records):
    return resolve_duplicates(0, pa.Table.from_pylist(list(records), POSITION_RECORD_SCHEMA), FILE_RANKS)


def test_the_survivor_has_the_most_values_then_the_lowest_values_then_the_lowest_file_rank():
    records = [
        make_record(1, sog_kn=1.0),
        make_record(2, sog_kn=9.0, cog_deg=90.0),
        make_record(2, sog_kn=8.0, cog_deg=90.0),
        make_record(3, sog_kn=8.0, cog_deg=90.0),
    ]
    for permutation in permutations(records):
        (position,) = resolve_records(permutation).to_pylist()
        assert (position["file_id"], position["sog_kn"]) == (2, 8.0)
        assert [copy["file_id"] for copy in position["copies"]] == [3, 1]


def test_a_new_record_replaces_only_the_stored_record_of_its_file():
    records = [make_record(1, is_new=False), make_record(2, is_new=False), make_record(1, lon=6.0)]
    assert resolve_records(records).select(["file_id", "lon", "copies"]).to_pylist() == [
        {"file_id": 2, "lon": 5.0, "copies": None},
        {"file_id": 1, "lon": 6.0, "copies": None},
    ]


def test_purging_a_file_keeps_its_later_records_and_the_copies_of_other_files():
    positions = resolve_records([make_record(1), make_record(2), make_record(1, time=11)])
    records = to_position_records(positions, PurgeFilter(time_ranges_us={1: (0, 10)}))
    assert records.select(["file_id", "time"]).to_pylist() == [{"file_id": 1, "time": 11}, {"file_id": 2, "time": 10}]


def test_several_buckets_give_the_same_positions_as_one():
    """Each of 20 vessels reports on two days, and each report has a duplicate in the other split."""
    rows = [
        f"2190000{vessel:02},2023-01-{day} 12:00:00,5.5,50.5,{speed_kn}"
        for speed_kn in (9.5, 8.5)
        for day in (13, 14)
        for vessel in range(20)
    ]
    text = "\n".join(["mmsi,time,lon,lat,sog", *rows])
    blocks = filter_output(scan_content(text.encode(), make_source(), bucket_count=4).output, OutputKind.POSITIONS)
    assert set(blocks["bucket"].to_pylist()) == {0, 1, 2, 3}

    expected = load_content(text)
    actual = load_content(text, split_starts=[41], bucket_count=4)
    assert expected["sog_kn"] == [8.5] * 40
    sort_keys = [("vessel_id", "ascending"), ("time", "ascending")]
    assert actual.positions.sort_by(sort_keys) == expected.positions.sort_by(sort_keys)
