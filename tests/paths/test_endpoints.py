"""Endpoints by coordinates and by name."""

import pyarrow as pa
import pytest

from aisnav_spark.core.errors import UserError
from aisnav_spark.paths.endpoints import PORT_COLUMNS, EndpointIndex

ROWS = [
    ("a1", "Göteborg", "berth", 11.80, 57.7, "h1", "Göteborg", "SEGOT"),
    ("a2", "Göteborg (2)", "berth", 11.85, 57.7, "h1", "Göteborg", "SEGOT"),
    ("a3", "Skandiahamnen", "berth", 11.95, 57.7, "h1", "Göteborg", "SEGOT"),
    ("a4", "Rivö", "anchorage", 11.87, 57.7, "h1", "Göteborg", "SEGOT"),
    ("e1", "Vlissingen", "berth", 3.60, 51.44, "h4", "Vlissingen", "NLVLI"),
    ("e2", "Middelburg", "berth", 3.62, 51.50, "h4", "Vlissingen", "NLVLI"),
    ("e3", "Veere", "berth", 3.67, 51.55, "h4", "Vlissingen", "NLVLI"),
    ("f1", "Oostende anchorage", "anchorage", 2.61, 51.41, "h5", "Oostende", "BEOST"),
    ("g1", "Uddevik", "berth", 11.1, 58.1, "h6", "Uddevik", None),
    ("g2", "Uddevik (2)", "berth", 11.2, 58.1, "h6", "Uddevik", None),
    ("g3", "Uddevik (3)", "berth", 11.4, 58.1, "h6", "Uddevik", None),
    ("b1", "Portland", "berth", -70.25, 43.65, "h2", "Portland", None),
    ("c1", "Portland (2)", "berth", -2.43, 50.57, "h3", "Portland", None),
    ("d1", "North\x1b gate", "gate", 11.0, 58.0, None, None, None),
]
INDEX = EndpointIndex(pa.Table.from_pylist([dict(zip(PORT_COLUMNS, row, strict=True)) for row in ROWS]))


@pytest.mark.parametrize(
    ("endpoint", "expected"),
    [
        ("-74.5,-40", (-74.5, -40)),
        (" -74.5, +.5 ", (-74.5, 0.5)),
        ([180, 90], (180, 90)),
        ("goteborg", (11.95, 57.7)),
        ("SE GOT", (11.95, 57.7)),
        ("Vlissingen", (3.60, 51.44)),
        ("Flushing", (3.60, 51.44)),
        ("Oostende", pytest.approx((2.92, 51.23), abs=0.01)),
        ("Uddevik", (11.2, 58.1)),
        ("Göteborg (2)", (11.85, 57.7)),
        ("SKANDIAHAMNEN", (11.95, 57.7)),
        ("a1", (11.80, 57.7)),
        ("Portland (2)", (-2.43, 50.57)),
    ],
)
def test_endpoint_is_located(endpoint, expected):
    assert INDEX.locate_endpoint(endpoint) == expected


@pytest.mark.parametrize(
    ("endpoint", "message"),
    [
        ("Portland", r"2 ports or harbours .* -70.25000,43.65000 or -2.43000,50.57000"),
        ("Gotenborg", 'Did you mean "Göteborg"'),
        ("north", r'Did you mean "North\\x1b gate"'),
        ("Rotterdam", r"Did you mean 4\.48\d+,51\.90+ \(Rotterdam, "),
        ("", "no port or harbour"),
        ("40,-120", "longitude first"),
        ((float("nan"), 0), "out of range"),
        ((1, 2, 3), "neither"),
        (None, "neither"),
    ],
)
def test_bad_endpoint_is_explained(endpoint, message):
    with pytest.raises(UserError, match=message):
        INDEX.locate_endpoint(endpoint)
