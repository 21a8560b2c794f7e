from dataclasses import replace
from datetime import UTC, date, datetime

from aisnav_spark.config import Region
from aisnav_spark.core.timestamps import to_us
from aisnav_spark.ingest.file_record import FileRecord, decode_file_records, encode_file_records
from aisnav_spark.ingest.revisions import VersionComparison
from aisnav_spark.pipeline.load_plan import StoredInputs, is_revision_ambiguous, plan_load
from tests.ingest.reader import make_source, scan_content

DAY_1 = date(2023, 1, 1)
DAY_2 = date(2023, 1, 2)
DAY_9 = date(2023, 1, 9)
WORLD = Region()
OSLO_TIME = {"input.timezone": "Europe/Oslo"}


def scan_file(name="b.csv", day=DAY_2, file_id=1, **source_fields):
    """A file with one position, at 00:30 on `day`, and one rejected row."""
    text = f"mmsi,time,lon,lat\n219000001,{day} 00:30,5.5,50.5\nnonsense\n"
    return scan_content(text.encode(), make_source(name, file_id=file_id, **source_fields)).files[0]


def make_stored_record(**source_fields):
    return FileRecord.from_scan(scan_file(**source_fields)).update_kept_counts({DAY_2}, {DAY_2: 1})


def plan_files(files, stored_record, region=WORLD):
    """The lake holds the position of `stored_record`, and five more on DAY_9."""
    stored = StoredInputs(
        records={stored_record.file: stored_record}, row_counts_by_day={DAY_2: 1, DAY_9: 5}, region=WORLD
    )
    return plan_load(files, {}, stored, region)


def test_a_new_file_rewrites_only_its_days_and_deletes_nothing():
    plan = plan_files([scan_file("c.csv", DAY_1, file_id=3), scan_file("a.csv", file_id=2)], make_stored_record())
    assert plan.row_counts_by_day == {DAY_1: 1, DAY_2: 2}
    assert plan.merged_days == {DAY_2}
    assert plan.file_ranks == {2: 0, -3: 0, 1: 1, -2: 1, 3: 2, -4: 2}
    assert plan.has_rejects
    assert not plan.invalidates_stages
    assert plan.purge.time_ranges_us == {}
    assert plan.renamed_rejects == {}
    assert plan.history_file_ids == []


def test_new_options_purge_what_an_unchanged_file_gave_before():
    stored_record = make_stored_record()
    plan = plan_files([scan_file(settings=OSLO_TIME)], stored_record)
    stored_time_us = to_us(datetime(2023, 1, 2, 0, 30, tzinfo=UTC))
    assert plan.changed_days == {DAY_1, DAY_2}
    assert plan.purge.time_ranges_us == {1: (stored_time_us, stored_time_us)}
    assert plan.invalidates_stages
    assert plan.renamed_rejects == {"b.csv": None}
    assert plan.replaced_history == [stored_record]
    assert plan.messages == []


def test_new_options_purge_nothing_of_an_overwritten_file():
    plan = plan_files([scan_file(settings=OSLO_TIME, fingerprint="later")], make_stored_record())
    assert plan.changed_days == {DAY_1}
    assert plan.purge.time_ranges_us == {}
    assert not plan.invalidates_stages
    assert plan.replaced_history == []
    assert plan.succeeded_history == plan.file_records
    assert plan.messages[0].startswith("b.csv has changed")


def test_new_options_purge_nothing_of_a_file_that_was_overwritten_before_the_last_load():
    stored_record = replace(make_stored_record(), kept_by_day={DAY_2: 2})
    assert plan_files([scan_file(settings=OSLO_TIME)], stored_record).purge.time_ranges_us == {}
    assert is_revision_ambiguous(stored_record, VersionComparison(missing_count=2, added_count=2, relocated_count=2))


def test_a_new_region_rewrites_every_stored_day():
    plan = plan_files([], make_stored_record(), region=Region(bbox=(0, 0, 1, 1)))
    assert plan.changed_days == plan.merged_days == {DAY_2, DAY_9}
    assert plan.purge.bbox == (0, 0, 1, 1)
    assert plan.invalidates_stages


def test_an_increment_of_a_delta_table_adds_to_its_record():
    increment = scan_file(day=DAY_9, source_type="delta", fingerprint="id@1", new_files=("new.parquet",))
    plan = plan_files([increment], make_stored_record(source_type="delta", fingerprint="id@0"))
    (record,) = plan.file_records
    assert (record.rows_read, record.rows_kept, record.rows_duplicate, record.rows_rejected) == (4, 1, 1, 2)
    assert (record.start_time.date(), record.end_time.date(), record.fingerprint) == (DAY_2, DAY_9, "id@1")
    assert plan.renamed_rejects == {}

    recounted = record.update_kept_counts(plan.changed_days, {DAY_9: 1})
    assert (recounted.kept_by_day, recounted.rows_kept, recounted.rows_duplicate) == ({DAY_2: 1, DAY_9: 1}, 2, 0)
    assert decode_file_records(encode_file_records([recounted])) == {"b.csv": recounted}
