import pyarrow as pa
import shapely

from aisnav_spark.lanes.names import name_lanes


def name_lines(*lines):
    return name_lanes(pa.table({"centreline": [shapely.LineString(line).wkb for line in lines]}))


def test_name_gives_the_ends_and_the_direction():
    assert name_lines([(3.1, 51.4), (3.57, 51.44)], [(179, 40), (-170, 40)]) == [
        "Zeebrugge 10 km NW to Vlissingen, eastbound",
        "40.00°N 179.00°E to 40.00°N 170.00°W, eastbound",
    ]


def test_repeated_name_is_numbered_from_north_to_south():
    southern = [(3.57, 51.44), (3.575, 51.44)]
    northern = [(3.57, 51.441), (3.575, 51.441)]
    assert name_lines(southern, northern) == ["Vlissingen, eastbound (2)", "Vlissingen, eastbound"]


def test_loop_is_named_by_its_sense_of_rotation():
    square = [(-30, 40), (-30, 40.1), (-29.9, 40.1), (-29.9, 40), (-30, 40)]
    assert name_lines(square, square[::-1]) == [
        "40.00°N 30.00°W, clockwise",
        "40.00°N 30.00°W, anticlockwise",
    ]
