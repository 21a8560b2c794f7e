from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.arrivals.broadcasts import BroadcastIndex, find_broadcast_texts
from aisnav_spark.core.timestamps import to_us
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import VESSEL_HISTORY
from harness.kernels import START


def test_the_text_is_the_last_one_reported_by_then():
    spans = [("1", 1, 9, "GENT"), ("1", 4, 6, "BEANR"), ("1", 10, 12, None), ("2", 0, 20, "NLRTM")]
    rows = [
        {
            "vessel_id": vessel_id,
            "start_time": START + timedelta(hours=start_hour),
            "end_time": START + timedelta(hours=end_hour),
            "destination": text,
        }
        for vessel_id, start_hour, end_hour, text in spans
    ]
    time_us = np.array([to_us(START + timedelta(hours=hour)) for hour in (11, 0, 3, 5, 5)])
    texts = find_broadcast_texts(pa.Table.from_pylist(rows, VESSEL_HISTORY), pa.chunked_array([[*"11113"]]), time_us)
    assert texts.to_pylist() == ["GENT", None, "GENT", "BEANR", None]


def test_names_and_codes_of_one_port_match():
    texts = ["BEANR", "be anr", "ANTWERPEN KANAALDOK", "NLRTM>BEANR", "BEANR>NLRTM", "FOR ORDERS", "???", None]
    broadcast = BroadcastIndex(texts, set()).parse_text("BEANR", sphere.to_xyz(3.0, 51.4))
    assert broadcast.is_same_location.tolist() == [True] * 4 + [False] * 4
    assert np.flatnonzero(broadcast.is_same_text).tolist() == [0, 3]


@pytest.mark.parametrize(("lon", "lat"), [(-70.0, 43.5), (-124.0, 46.0)])
def test_a_shared_name_means_the_nearest_harbour(lon, lat):
    location = BroadcastIndex(["PORTLAND"], set()).parse_text("PORTLAND", sphere.to_xyz(lon, lat)).location
    assert location.lon == pytest.approx(lon, abs=2)
