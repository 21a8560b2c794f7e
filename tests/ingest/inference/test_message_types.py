import json

import pytest

from tests.ingest.reader import load_content

SCALED_MESSAGES = [
    {"type": 1, "mmsi": 219000001, "lon": 11.25, "lat": 56.5, "speed": 1.2, "course": 4.7},
    {"type": 5, "mmsi": 219000001, "shipname": "ANNA", "shiptype": 70, "draught": 2.4},
    {"type": 4, "mmsi": 219000002, "lon": 11.5, "lat": 56.5},
    {"type": 9, "mmsi": 219000003, "lon": 11.5, "lat": 56.5, "speed": 140, "course": 90.0},
    {"type": 21, "mmsi": 219000004, "lon": 11.5, "lat": 56.5, "name": "BUOY"},
    {"type": 27, "mmsi": 219000005, "lon": -20.5, "lat": 40.25, "speed": 63, "course": 511},
    {"type": 27, "mmsi": 219000006, "lon": -20.5, "lat": 40.25, "speed": 14, "course": 270},
]


def to_raw_message(message):
    coordinate_factor = 600 if message["type"] == 27 else 600_000
    factors = {"lon": coordinate_factor, "lat": coordinate_factor, "draught": 10}
    if message["type"] != 27:
        factors |= {"course": 10, "speed": 1 if message["type"] == 9 else 10}
    return message | {key: round(message[key] * factor) for key, factor in factors.items() if key in message}


@pytest.mark.parametrize("split_starts", [(), range(1, len(SCALED_MESSAGES))], ids=["one split", "a split a row"])
@pytest.mark.parametrize(
    "messages",
    [
        pytest.param(SCALED_MESSAGES, id="no flag"),
        pytest.param([message | {"scaled": True} for message in SCALED_MESSAGES], id="scaled"),
        pytest.param([to_raw_message(message) | {"scaled": False} for message in SCALED_MESSAGES], id="unscaled"),
    ],
)
def test_type_is_the_message_type_in_decoded_messages(messages, split_starts):
    lines = [json.dumps(message | {"rxtime": "20240319100007"}) for message in messages]
    result = load_content("\n".join(lines), split_starts=split_starts)
    assert result.get_rows("vessel_id", "lon", "lat", "sog_kn", "cog_deg") == [
        ("219000001", 11.25, 56.5, 1.2, 4.7),
        ("219000005", -20.5, 40.25, None, None),
        ("219000006", -20.5, 40.25, 14, 270),
    ]
    assert result.row_status_counts == {"position": 3, "details": 1, "other": 3}
    details = {(row["name"], row["type_code"], row["draught_m"]) for row in result.history}
    assert details == {("ANNA", 70, 2.4), (None, None, None)}


@pytest.mark.parametrize(
    ("ship_types", "expected_codes"),
    [([70, 80, 30], {70, 80, 30}), ([7, 8, 3, 2], {7, 8, 3, 2}), ([9, 9], {9}), (["Cargo", "Tanker"], {None})],
)
def test_type_is_the_ship_type_if_it_cannot_be_the_message_type(ship_types, expected_codes):
    rows = [f"21900000{index},1710842400,5,50,7.5,{ship_type}" for index, ship_type in enumerate(ship_types)]
    result = load_content("\n".join(["mmsi,time,lon,lat,sog,type", *rows]))
    assert len(result.positions) == len(ship_types)
    assert {row["type_code"] for row in result.history} == expected_codes
    assert all(row["type"] for row in result.history)


def test_type_is_the_ship_type_beside_a_message_type_column():
    result = load_content("mmsi,time,lon,lat,msg_type,type\n219000001,1710842400,5,50,1,21")
    assert len(result.positions) == 1
    assert result.history[0]["type_code"] == 21


@pytest.mark.parametrize("text", ["position", "Class A"])
def test_type_that_names_no_ship_type_is_ignored(text):
    result = load_content(f"mmsi,time,lon,lat,type\n219000001,1710842400,5,50,{text}")
    assert len(result.positions) == 1
    assert result.history[0]["type"] is None
