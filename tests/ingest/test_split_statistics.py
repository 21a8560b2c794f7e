import pytest

from tests.ingest.reader import make_source, scan_content


def describe_unused_columns(text, settings=None, split_starts=()):
    source = make_source(settings=settings, size_bytes=len(text))
    return scan_content(text.encode(), source, split_starts).files[0].describe_unused_columns()


def test_unused_columns_are_named_if_a_field_is_missing():
    text = ",mmsi,time,lon,lat,rate,cog,category\n0,219000001,1710842400,5,50,7.5,90,70"
    assert describe_unused_columns(text) == (
        "No column was recognised as speed or ship type. Left unused: 'rate', 'category'. "
        "To use one, give --set columns.sog_kn=... or rename it to ship_type"
    )


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        pytest.param("mmsi,time,lon,lat\n219000001,1710842400,5,50", None, id="no other column"),
        pytest.param("mmsi,time,lon,lat,sog,cog,type,rot\n219000001,1710842400,5,50,7.5,90,70,0", None, id="complete"),
        pytest.param("mmsi,time,lon,lat,rate\n219000001,1710842400,5,50,7.5", {"columns.sog_kn": "rate"}, id="mapped"),
        pytest.param(
            "219000001,1710842400,5,50,7.5",
            {"columns.vessel_id": 1, "columns.time": 2, "columns.lon": 3, "columns.lat": 4},
            id="no header",
        ),
    ],
)
def test_no_message_without_a_missing_field_and_an_unused_name(text, settings):
    assert describe_unused_columns(text, settings) is None


def test_field_in_one_split_is_not_missing():
    lines = [
        '{"mmsi": 219000001, "time": 1710842400, "lon": 5, "lat": 50, "sog": 7.5, "cog": 90, "raim": false}',
        '{"mmsi": 219000001, "time": 1710842400, "shiptype": 70}',
    ]
    assert describe_unused_columns("\n".join(lines), split_starts=[1]) is None
