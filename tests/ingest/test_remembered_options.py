import pytest

from aisnav_spark.core.blocks import deserialise_tables
from aisnav_spark.core.timestamps import to_datetime
from aisnav_spark.ingest.file_validation import ReadFailure, read_and_validate
from aisnav_spark.ingest.limits import InvalidFileError
from aisnav_spark.ingest.remembered_options import OptionMemory, OptionSearch, record_layouts
from aisnav_spark.ingest.task_output import OutputKind, filter_output
from tests.ingest.reader import load_content, make_source, scan_content

NOON_S = 1673611200  # 2023-01-13 12:00 UTC
NMEA = f"!AIVDM,1,1,,B,15M67FC000G?ufbE`FepT@3n00Sa,0*5C,{NOON_S}"
OSLO = {"input.timezone": "Europe/Oslo"}
MILLISECONDS = {"input.time_format": "epoch_ms"}
NUMBERED = {"columns.vessel_id": 1, "columns.time": 2, "columns.lon": 3, "columns.lat": 4}


def make_csv(time="2023-01-13 12:00", header="mmsi,time,lon,lat,sog"):
    return f"{header}\n219000001,{time},5.5,50.5,9.5{',x' * (header.count(',') - 4)}\n"


def read_source(text, source):
    def read_sources(sources):
        try:
            yield scan_content(text.encode(), sources[0])
        except InvalidFileError as error:
            yield ReadFailure(sources[0], str(error))

    (outcome,) = read_and_validate([source], read_sources)
    return outcome


@pytest.mark.parametrize("later_name", ["in/later.csv", "other/later.csv"], ids=["neighbour", "elsewhere"])
@pytest.mark.parametrize(
    ("settings", "first_text", "later_text", "expected_hour"),
    [
        pytest.param(OSLO, make_csv(), make_csv(), 11, id="same layout"),
        pytest.param(OSLO, make_csv(), make_csv(header="MMSI,Time,Lon,Lat,SOG,note"), 11, id="added column"),
        pytest.param(OSLO, make_csv(), make_csv(header="MMSI,BaseDateTime,LON,LAT,SOG"), 12, id="another source"),
        pytest.param(MILLISECONDS, make_csv(1000 * NOON_S), make_csv(NOON_S), 12, id="seconds after milliseconds"),
        pytest.param(NUMBERED | OSLO, make_csv(header=""), make_csv(header=""), 11, id="no header"),
        pytest.param(NUMBERED | OSLO, make_csv(header=""), make_csv(), 12, id="header after none"),
        pytest.param(NUMBERED, make_csv(header=""), NMEA, 12, id="NMEA after numbered columns"),
    ],
)
def test_a_remembered_setting_applies_only_to_its_layout(settings, first_text, later_text, expected_hour, later_name):
    layouts = record_layouts([], read_source(first_text, make_source("in/first.csv", settings)).files)
    source = make_source(later_name, settings)
    search = OptionSearch(source, OptionMemory(layouts=layouts, requested=source.read_options, overridden_keys=()))
    outcome = read_source(later_text, search.source)
    while search.plan_next_attempt(outcome.reason if isinstance(outcome, ReadFailure) else outcome.files[0]):
        outcome = read_source(later_text, search.source)
    (time_us,) = deserialise_tables(filter_output(outcome.output, OutputKind.POSITIONS)["payload"])["time"].to_pylist()
    assert f"{to_datetime(time_us):%Y-%m-%d %H}" == f"2023-01-13 {expected_hour}"


def test_reading_a_layout_with_the_defaults_forgets_its_settings():
    layouts = record_layouts([], read_source(make_csv(), make_source(settings=OSLO)).files)
    assert len(layouts) == 1
    assert record_layouts(layouts, read_source(make_csv(), make_source()).files) == []


def test_a_time_column_that_is_named_utc_outweighs_the_time_zone():
    assert load_content(make_csv(header="mmsi,time_utc,lon,lat,sog"), OSLO)["time"][0].hour == 12


def test_tables_without_a_header_are_one_layout_only_if_they_have_as_many_columns():
    first, wider = (
        read_source(text, make_source(settings=NUMBERED)).files[0].find_signature()
        for text in (make_csv(header=""), make_csv(header="").replace("9.5", "9.5,1"))
    )
    assert not first.matches_layout(wider)
