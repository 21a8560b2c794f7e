import numpy as np
import pandas as pd
import pytest
import shapely

from aisnav_spark.geo import sphere
from aisnav_spark.studies.route_comparison import RouteSample, compare_centrelines
from tests.routes.test_fitting import PROGRESS, make_curve


def test_a_short_crossing_is_scored_on_held_out_legs():
    """The training legs, which are the even ones, lie 40 m north of the others."""
    curves = [make_curve(np.full(len(PROGRESS), north_m), 800 * PROGRESS) for north_m in [40, 0] * 10]
    legs = pd.DataFrame({"geometry": [shapely.linestrings(*sphere.to_lonlat(curve["xyz"])).wkb for curve in curves]})
    route = {"origin_id": "west", "destination_id": "east", "length_m": 800}
    rows = compare_centrelines([RouteSample(route=route, title="", legs=legs, true_lane=None)]).rows
    assert [row["mean_m_from_held_out_legs"] for row in rows] == pytest.approx([40] * 5, abs=16)
