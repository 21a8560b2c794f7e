"""The page of lanes: a table of the busiest, and a map of the lanes around those."""

import pyarrow as pa
import shapely
from matplotlib.figure import Figure

from aisnav_spark.core.arrow import get_array
from aisnav_spark.report.pdf import layout
from aisnav_spark.report.pdf.layout import CONTENT_WIDTH, LEFT_EDGE, Column
from aisnav_spark.report.pdf.maps import create_panels, draw_ranked_lines, load_regions
from aisnav_spark.report.tables import decode_geometries

_MAP_RECTANGLE = (LEFT_EDGE, 0.435, CONTENT_WIDTH, 0.49)
_LISTED_LANE_COUNT = 20
_TABLE_Y = 0.41
_COLUMNS = (
    Column("", 0.03, "name"),
    Column("Lane", 0.53, "sentence"),
    Column("Passages", 0.08),
    Column("A day", 0.07),
    Column("Length", 0.09),
    Column("Width", 0.08),
)
_NOTE = (
    "A lane has one direction, and a wider line has more passages. A passage along part of a lane counts as that part. "
    "The width holds 90% of the traffic."
)


def draw_lanes(figure: Figure, lanes: pa.Table, day_count: int) -> None:
    """`lanes` is in descending order of `passage_count`."""
    centrelines = decode_geometries(lanes, "centreline")
    regions = load_regions(shapely.get_coordinates(centrelines[:_LISTED_LANE_COUNT]))
    for panel in create_panels(figure, _MAP_RECTANGLE, regions):
        draw_ranked_lines(panel, centrelines, get_array(lanes, "passage_count"), _LISTED_LANE_COUNT)
    rows = [
        (
            str(rank),
            lane["name"],
            f"{lane['passage_count']:,}",
            f"{lane['passage_count'] / max(day_count, 1):,.1f}",
            f"{lane['length_m'] / 1000:,.1f} km",
            f"{lane['width_90_m']:,.0f} m",
        )
        for rank, lane in enumerate(lanes[:_LISTED_LANE_COUNT].to_pylist(), start=1)
    ]
    layout.draw_note(figure, layout.draw_table(figure, _TABLE_Y, _COLUMNS, rows), _NOTE)
