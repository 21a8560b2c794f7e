import numpy as np
import pytest
import shapely

from aisnav_spark.geo.geometry import split_lines_at_antimeridian


@pytest.mark.parametrize(
    "longitudes", [[179, -179], [-179, 179], [179, 180, -180, -179], [179, -179, 179], [180, -179], [179, -180]]
)
def test_split_line_keeps_its_length_and_never_spans_the_map(longitudes):
    line = shapely.linestrings(longitudes, np.zeros(len(longitudes)))
    (split_line,) = split_lines_at_antimeridian(np.array([line]))
    assert split_line.length == pytest.approx(np.abs(np.diff(np.unwrap(longitudes, period=360))).sum())
