import numpy as np
import pyarrow as pa
import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as F

from aisnav_spark.spark.frames import to_frame
from aisnav_spark.transforms import to_fragments, to_sails
from harness.kernels import make_positions

DAY_S = 86_400
STEPS = np.arange(20)
TIMES_S = 60 * STEPS
EASTWARD_DEG = 0.003 * STEPS  # 10.8 knots
STOP_LON = np.concatenate([EASTWARD_DEG, np.full(20, 0.06), 0.063 + EASTWARD_DEG])
# Each vessel ID names a case.
POSITION_TABLES = [
    make_positions(1800 * STEPS[:11], 179.5 + 0.1 * STEPS[:11], vessel="across 180"),
    make_positions(DAY_S - 1140 + 2 * TIMES_S, 2 * EASTWARD_DEG, vessel="midnight"),
    make_positions(TIMES_S, 1 + EASTWARD_DEG, vessel="long gap"),
    make_positions(DAY_S + 1200 + TIMES_S, 1 + EASTWARD_DEG, vessel="long gap"),
    make_positions(86_001 + TIMES_S, EASTWARD_DEG, 1, vessel="shared"),
    make_positions(86_030 + TIMES_S, EASTWARD_DEG, 30, vessel="shared"),
    make_positions(60 * np.arange(len(STOP_LON)), STOP_LON, 1, vessel="stop"),
    make_positions([0], 5, vessel="one point"),
    make_positions(TIMES_S, 5, vessel="moored"),
]


def build_sails(positions):
    return positions.transform(to_fragments).transform(to_sails).cache()


@pytest.fixture(scope="module")
def positions(spark):
    return to_frame(spark, pa.concat_tables(POSITION_TABLES))


@pytest.fixture(scope="module")
def sails(positions):
    return build_sails(positions)


def test_sails_end_only_at_gaps_and_stops(spark, sails):
    expected_counts = [("across 180", 1), ("midnight", 1), ("long gap", 2), ("shared", 2), ("stop", 2)]
    assert_df_equality(
        sails.groupBy("vessel_id").count(),
        spark.createDataFrame(expected_counts, "vessel_id string, count long"),
        ignore_row_order=True,
        ignore_nullable=True,
    )


def test_one_degree_across_the_antimeridian_is_111_km(sails):
    assert sails.where("vessel_id = 'across 180'").first().distance_m == pytest.approx(111_195, abs=5)


def test_two_vessels_with_one_mmsi_have_separate_sails(sails):
    shared_id_sails = sails.where("vessel_id = 'shared'").select("start_lat", "end_lat", "n_points").collect()
    assert sorted(shared_id_sails) == [(1, 1, 20), (30, 30, 20)]


def test_sails_do_not_depend_on_row_order_or_partitioning(positions, sails):
    shuffled_positions = positions.orderBy(F.rand(1)).repartition(5)
    assert_df_equality(build_sails(shuffled_positions), sails, ignore_row_order=True)
