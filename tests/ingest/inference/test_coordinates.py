import pyarrow as pa
import pytest
import shapely

from aisnav_spark.ingest.inference.coordinates import parse_coordinates
from tests.ingest.reader import InvalidFileError, load_content


def load_positions(header, *rows):
    lines = [f"219000001;2024-03-01 10:0{minute};{row}" for minute, row in enumerate(rows)]
    return load_content("\n".join([f"mmsi;time;{header}", *lines]))


def make_hex_wkb(srid, **options):
    return shapely.to_wkb(shapely.set_srid(shapely.Point(-11.25, 56.5), srid), hex=True, include_srid=True, **options)


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("lat;lon", "56°30.0000'N;011°15.0000'W", (-11.25, 56.5)),
        ("lat;lon", "S 56° 30,0';E 11° 15,0'", (11.25, -56.5)),
        ("lat;lon", "56°30'36\"S;11°15'18\"W", (-11.255, -56.51)),
        ("lat;lon", "56-30-36N;11:15:18 e", (11.255, 56.51)),
        ("lat;lon", "56°30'.6N;11°15'.3E", (11.255, 56.51)),
        ("lat;lon", "-0 30.0;-0°15'", (-0.25, -0.5)),
        ("lat;lon", "56.5° S;11.25W", (-11.25, -56.5)),
        ("lat;lon", "南纬56度30分;东经11度15分", (11.25, -56.5)),
        ("lat;lon", "5630.600N;01115.300W", (-11.255, 56.51)),
        ("lat;lon", "(56.5);11.25-", (-11.25, -56.5)),
        ("lat;N/S;lon;E/W", "56.5;S;11.25;W", (-11.25, -56.5)),
        ("lat;N/S;lon;E/W", "-56.5;S;-11.25;E", (-11.25, -56.5)),
        ("lat;hemisphere;lon;hemisphere", "56.5;South;11.25;West", (-11.25, -56.5)),
        ("lat;lat_dir;lon;lon_dir", "5630.6;N;15.3;W", (-0.255, 56.51)),
        ("lat;N/S;lon;E/W", "0030.600;S;00115.300;E", (1.255, -0.51)),
        ("lat_deg;lat_min;N/S;lon_deg;lon_min;E/W", "56;30.6;N;0;15.3;W", (-0.255, 56.51)),
        ("lat;lat_min;lon;lon_min", "56;55;11;10", (11, 56)),
        ("lat;lon;ns", "56.5;11.25;123456", (11.25, 56.5)),
        ("position", "56°30'N, 11°15'W", (-11.25, 56.5)),
        ("position", "N56 30.0 W11 15.0", (-11.25, 56.5)),
        ("geom", "POINT Z (-11.25 56.5 0)", (-11.25, 56.5)),
        ("geom", '"SRID=4326;POINT(-11.25 56.5)"', (-11.25, 56.5)),
        ("geom", make_hex_wkb(0), (-11.25, 56.5)),
        ("geom", make_hex_wkb(4326, byte_order=0), (-11.25, 56.5)),
        ("the_geom", "\\x" + make_hex_wkb(4326).lower(), (-11.25, 56.5)),
    ],
)
def test_each_notation_gives_decimal_degrees(header, row, expected):
    assert load_positions(header, row).get_rows("lon", "lat") == [pytest.approx(expected, abs=1e-9)]


@pytest.mark.parametrize("row", ["56°61'N;11°15'E", "11°15'E;56°30'N", "56°30'N;11°15'O", "5675.0N;01115.0E"])
def test_an_invalid_or_ambiguous_angle_rejects_its_row(row):
    assert load_positions("lat;lon", "56.5;11.25", row).row_status_counts == {"position": 1, "no_position": 1}


@pytest.mark.parametrize("cell", [make_hex_wkb(3857), '"SRID=32632;POINT(11.25 56.5)"'])
def test_a_projected_geometry_is_not_read_as_degrees(cell):
    with pytest.raises(InvalidFileError, match="convert them to WGS84"):
        load_positions("geom", cell)


def test_one_projected_geometry_rejects_only_its_row():
    result = load_positions("geom", make_hex_wkb(4326), make_hex_wkb(3857), make_hex_wkb(4326))
    assert result.row_status_counts == {"position": 2, "position_out_of_range": 1}


def test_binary_geometry_is_parsed_only_if_it_is_a_point():
    empty_curve = bytes.fromhex("010800000000000000")
    point = shapely.to_wkb(shapely.Point(11.25, 56.5, 3), flavor="iso")
    lon, _ = parse_coordinates({"geometry": pa.array([point, empty_curve, None])}, row_count=3)
    assert lon.tolist() == pytest.approx([11.25, float("nan"), float("nan")], nan_ok=True)


def test_not_available_is_rejected_among_longitudes_from_0_to_360():
    result = load_positions("lon;lat", "200.5;50", "200.6;50", "181;91", "200.7;50")
    assert result["lon"] == [-159.5, -159.4, -159.3]
    assert [reject["reason"] for reject in result.rejects] == ["no_position"]
