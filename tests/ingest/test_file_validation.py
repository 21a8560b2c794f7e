from aisnav_spark.ingest.file_validation import ReadFailure, ReadResult, read_and_validate
from aisnav_spark.ingest.task_output import collect_output
from tests.ingest.reader import make_source, scan_content

HEADER = "mmsi,time,lon,lat\n"
CONTENTS = {
    "valid": HEADER + "219000001,2023-01-13 12:00,5.5,50.5\n" * 2,
    "no_position": HEADER + "219000001,2023-01-13 12:00,181,91\n" * 2,
    # The two splits disagree on the order of day and month, until the first is read again.
    "retried": HEADER + "219000001,01/02/2023 12:00,5.5,50.5\n219000001,01/13/2023 12:00,5.5,50.5\n",
}


def read_together(sources):
    results = [scan_content(CONTENTS[source.file].encode(), source, split_starts=[2]) for source in sources]
    files = [file for result in results for file in result.files]
    yield ReadResult(files=files, output=collect_output(result.output for result in results))


def test_each_file_is_accepted_or_failed_once_and_its_other_output_is_discarded():
    sources = [make_source(name, file_id=index) for index, name in enumerate(CONTENTS)]
    failure, first_read, retry = read_and_validate(sources, read_together)
    assert failure.source.file == "no_position"
    assert "2 rows are rejected as no_position" in failure.reason
    assert [file.source.file for file in first_read.files] == ["valid"]
    assert first_read.discarded_file_ids == [1, 2]
    assert [file.source.file for file in retry.files] == ["retried"]
    assert [split.applied_encoding.day_first for split in retry.files[0].splits] == [False, False]


def test_a_stream_or_an_increment_may_hold_no_position():
    (batch,) = read_and_validate([make_source("no_position")], read_together, require_positions=False)
    (increment,) = read_and_validate([make_source("no_position", new_files=("a.parquet",))], read_together)
    assert not isinstance(batch, ReadFailure)
    assert not isinstance(increment, ReadFailure)
