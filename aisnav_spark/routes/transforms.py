"""Spark transforms from fragments to visits and legs, and from legs to routes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from aisnav_spark.config import Routes, Sails
from aisnav_spark.core.arrow import select_fields
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.lake.scans import TableScan
from aisnav_spark.lake.schemas import ROUTES
from aisnav_spark.ports.port import Port, PortIndex
from aisnav_spark.routes.endpoints import PORT_PAIR_COLUMNS, Endpoints, RouteIndex, get_harbour_ids
from aisnav_spark.routes.fitting import MAX_FIT_LEGS, score_leg_table
from aisnav_spark.routes.groups import fit_group_routes, select_fit_sample
from aisnav_spark.routes.legs import UNSCORED_LEG_SCHEMA, find_visits_and_legs
from aisnav_spark.routes.route import RouteRow
from aisnav_spark.sails.transforms import group_track_fragments
from aisnav_spark.spark.streams import TaskStream

_STATISTICS_COLUMNS = (
    "route_id",
    "n_legs",
    "n_outliers",
    "transit_p10_s",
    "transit_p50_s",
    "transit_p90_s",
    "vessel_mix",
)
_FIT_TASKS_PER_CORE = 3  # pairs differ in cost, and more tasks even that out
_CANDIDATE_SCHEMA = select_fields(UNSCORED_LEG_SCHEMA, ["leg_id", *PORT_PAIR_COLUMNS, "has_unlisted_call"])
_SAMPLE_SCHEMA = pa.schema(
    [
        *select_fields(UNSCORED_LEG_SCHEMA, [*PORT_PAIR_COLUMNS, "curve"]),
        pa.field("group_index", pa.int64()),
        pa.field("sample_rank", pa.int64()),
    ]
)
_SHAPE_SCHEMA = pa.schema(field for field in ROUTES if field.name not in _STATISTICS_COLUMNS)


def extract_visits_and_legs(
    fragments: TableScan,
    ports: Sequence[Port],
    settings: Sails,
    split_group: Callable[[pa.Table], list[pa.Table]] = lambda rows: [rows],
) -> TaskStream[Mapping[str, pa.Table]]:
    """Stream rows of `visits`, and as `legs` rows of `UNSCORED_LEG_SCHEMA`, from one pass over `fragments`.

    `split_group` divides a group of vessels' sorted fragments into tables that no visit or leg may span.
    """
    port_index = fragments.spark.sparkContext.broadcast(PortIndex(ports))

    def extract_from_tracks(vessel_fragments: pa.Table) -> Mapping[str, pa.Table]:
        return find_visits_and_legs(vessel_fragments, port_index.value, settings)

    return group_track_fragments(fragments).expand_items(split_group).map_items(extract_from_tracks)


def _sample_legs(
    unscored_legs: TaskStream[pa.Table], ports: Sequence[Port], settings: Routes, seed: int
) -> tuple[DataFrame, list[Endpoints]]:
    """Return the result of `select_fit_sample`, as rows of `_SAMPLE_SCHEMA`.

    Legs are ranked without their curves, which would be slow to sort. The driver holds only IDs, of at most
    `MAX_FIT_LEGS` legs of each pair of ports.
    """
    by_pair = Window.partitionBy(*PORT_PAIR_COLUMNS).orderBy("priority", "leg_id")
    candidates = (
        unscored_legs.to_frame(_CANDIDATE_SCHEMA)
        .where(~F.col("has_unlisted_call"))
        .withColumn("priority", F.xxhash64("leg_id", F.lit(seed)))
        .withColumn("pair_rank", F.row_number().over(by_pair))
        .where(F.col("pair_rank") <= MAX_FIT_LEGS)
        .select("leg_id", *PORT_PAIR_COLUMNS, "priority")
        .toArrow()
        .sort_by([("priority", "ascending"), ("leg_id", "ascending")])
    )
    sampled_legs, groups = select_fit_sample(candidates.to_pandas(), get_harbour_ids(ports), settings)
    sample = candidates.select(["leg_id"]).take(sampled_legs.index.to_numpy()).combine_chunks()
    for name in ("group_index", "sample_rank"):
        sample = sample.append_column(name, pa.array(sampled_legs[name], pa.int64()))

    def select_sample(legs: pa.Table) -> pa.Table:
        matches = sample.take(pc.index_in(legs["leg_id"], sample["leg_id"]))
        legs = legs.select([*PORT_PAIR_COLUMNS, "curve"])
        for name in ("group_index", "sample_rank"):
            legs = legs.append_column(name, matches[name])
        return legs.filter(matches["leg_id"].is_valid())

    return unscored_legs.map_items(select_sample).to_frame(_SAMPLE_SCHEMA), groups


def fit_route_shapes(
    unscored_legs: TaskStream[pa.Table], ports: Sequence[Port], settings: Routes, seed: int
) -> DataFrame:
    """Fit routes to a sample of each group of legs. The rows lack `route_id` and the statistics."""
    sample, groups = _sample_legs(unscored_legs, ports, settings, seed)
    # A fit costs far more than its input's size suggests, so Spark must not coalesce these partitions.
    task_count = _FIT_TASKS_PER_CORE * sample.sparkSession.sparkContext.defaultParallelism
    sample = sample.repartition(task_count, "group_index")

    def fit_group(legs: pd.DataFrame) -> pd.DataFrame:
        rows = fit_group_routes(legs, groups[legs["group_index"].iloc[0]], settings)
        return pd.DataFrame(rows, columns=_SHAPE_SCHEMA.names)

    return sample.groupBy("group_index").applyInPandas(fit_group, from_arrow_schema(_SHAPE_SCHEMA))


def score_legs_by_route(
    unscored_legs: TaskStream[pa.Table], route_rows: Iterable[RouteRow], ports: Sequence[Port]
) -> TaskStream[pa.Table]:
    """Return rows of `legs`, each scored against the routes between its ports or their harbours."""
    route_index = RouteIndex(route_rows, get_harbour_ids(ports))
    broadcast_routes = unscored_legs.frame.sparkSession.sparkContext.broadcast(route_index)

    def score_table(legs: pa.Table) -> Iterator[pa.Table]:
        if len(legs):
            yield score_leg_table(legs, broadcast_routes.value)

    return unscored_legs.expand_items(score_table)


def compute_route_statistics(legs: DataFrame, vessels: DataFrame) -> DataFrame:
    """Return the counts and vessel mix of all of each route's legs, and the transit times of its inliers."""
    routed_legs = legs.where(F.col("route_id").isNotNull())
    transit_s = (F.unix_micros("end_time") - F.unix_micros("start_time")) / SECOND_US
    inlier_transit_s = F.when(~F.col("is_outlier"), transit_s)
    counts_and_times = routed_legs.groupBy("route_id").agg(
        F.count("leg_id").alias("n_legs"),
        F.count_if("is_outlier").alias("n_outliers"),
        *(F.percentile(inlier_transit_s, percent / 100).alias(f"transit_p{percent}_s") for percent in (10, 50, 90)),
    )

    typed_legs = routed_legs.join(vessels.select("vessel_id", "type"), "vessel_id", "left").fillna({"type": "unknown"})
    type_counts = typed_legs.groupBy("route_id", "type").count()
    vessel_mix = F.map_from_entries(F.sort_array(F.collect_list(F.struct("type", "count"))))
    vessel_mixes = type_counts.groupBy("route_id").agg(vessel_mix.alias("vessel_mix"))
    return counts_and_times.join(vessel_mixes, "route_id", "inner").select(*_STATISTICS_COLUMNS)
