"""Real tables, compared with what pandas reads when it is given each one's columns, delimiter and time format."""

import gzip
from dataclasses import dataclass, field

import pandas as pd
import pytest

from tests.ingest.reader import load_content


@dataclass(frozen=True)
class TableFormat:
    key_columns: tuple[str, str, str, str]  # vessel ID, time, longitude, latitude
    read_csv_options: dict = field(default_factory=dict)
    to_datetime_options: dict = field(default_factory=dict)
    units_per_degree: int = 1
    settings: dict | None = None  # for aisnav, which needs them only if the file has no header


NOAA_FORMAT = TableFormat(key_columns=("MMSI", "BaseDateTime", "LON", "LAT"))
DANISH_FORMAT = TableFormat(
    key_columns=("MMSI", "# Timestamp", "Longitude", "Latitude"), to_datetime_options={"dayfirst": True}
)
FORMATS_BY_FILE = {
    "noaa/new-york-2020-12-week.csv.gz": NOAA_FORMAT,
    "noaa/new-york-2020-06-30-hour.csv": NOAA_FORMAT,
    "noaa/2023-01-11.csv": NOAA_FORMAT,
    "brest/nari_dynamic_sample.csv": TableFormat(
        key_columns=("sourcemmsi", "t", "lon", "lat"), to_datetime_options={"unit": "s"}
    ),
    "denmark/2018-06-01.csv": DANISH_FORMAT,
    "denmark/2026-04-26.csv": DANISH_FORMAT,
    "other/gibraltar.csv": TableFormat(
        key_columns=("MMSI", "TIMESTAMP_UTC", "LON", "LAT"), read_csv_options={"sep": ";"}
    ),
    "other/suez.csv": TableFormat(
        key_columns=("ID", "ais_pos_timestamp", "longitude", "latitude"), to_datetime_options={"dayfirst": True}
    ),
    "other/norway.csv": TableFormat(key_columns=("mmsi", "date_time_utc", "lon", "lat"), read_csv_options={"sep": ";"}),
    "other/tanker.csv": TableFormat(
        key_columns=("mmsi", "timeStamp", "longitude", "latitude"), units_per_degree=600_000
    ),
    "other/aegean.csv": TableFormat(
        key_columns=("id", "t", "x", "y"),
        read_csv_options={"sep": " ", "names": ["id", "x", "y", "t"]},
        to_datetime_options={"unit": "s"},
        settings={"columns.vessel_id": 1, "columns.lon": 2, "columns.lat": 3, "columns.time": 4},
    ),
    "other/liverpool-bus.csv": TableFormat(key_columns=("vehicle_id", "timestamp", "longitude", "latitude")),
}


def read_file(path, settings=None):
    data = path.read_bytes()
    return load_content(gzip.decompress(data) if path.suffix == ".gz" else data, settings)


def compute_expected_positions(table, table_format):
    """Return the set of (vessel ID, time, lon, lat) of the rows that are a vessel's position."""
    vessel_id, raw_time, raw_lon, raw_lat = (table[column] for column in table_format.key_columns)
    time = pd.to_datetime(raw_time, utc=True, **table_format.to_datetime_options)
    lon = raw_lon / table_format.units_per_degree
    lat = raw_lat / table_format.units_per_degree
    if "Type of mobile" in table:
        is_vessel = table["Type of mobile"].isin(["Class A", "Class B"])
    else:
        is_coast_station = vessel_id.between(2_000_000, 7_999_999)
        is_beacon_or_aid = vessel_id >= 970_000_000
        is_vessel = ~is_coast_station & ~is_beacon_or_aid
    has_position = lat < 91
    positions = pd.concat([vessel_id, time, lon, lat], axis=1)[is_vessel & has_position]
    return set(positions.itertuples(index=False, name=None))


@pytest.mark.parametrize(("file_name", "table_format"), FORMATS_BY_FILE.items(), ids=FORMATS_BY_FILE)
def test_positions_match_pandas(shared, file_name, table_format):
    path = shared / "data" / file_name
    table = pd.read_csv(path, float_precision="round_trip", **table_format.read_csv_options)
    expected = compute_expected_positions(table, table_format)

    result = read_file(path, table_format.settings)
    assert result.row_status_counts.total() == len(table)
    assert len(result.positions) == len(expected)
    rows = result.get_rows("vessel_id", "time", "lon", "lat")
    assert {(int(vessel_id), time, lon, lat) for vessel_id, time, lon, lat in rows} == expected


@pytest.mark.parametrize(
    ("file_name", "speed_column"), [("gibraltar.csv", "SPEED_KNOTSx10"), ("tanker.csv", "speed_over_ground")]
)
def test_speeds_in_tenths_are_converted_to_knots(shared, file_name, speed_column):
    path = shared / "data/other" / file_name
    speed_tenths = pd.read_csv(path, sep=None, engine="python")[speed_column]
    is_available = speed_tenths < 1023
    assert max(filter(None, read_file(path)["sog_kn"])) == speed_tenths[is_available].max() / 10


def test_brest_static_file_gives_vessel_details(shared):
    result = read_file(shared / "data/brest/nari_static_sample.csv")
    assert result.row_status_counts == {"details": 3553}
    assert ("HC JETTE-MARIT", "cargo", 160) in {(row["name"], row["type"], row["length_m"]) for row in result.history}
