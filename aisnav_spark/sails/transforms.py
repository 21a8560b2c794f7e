"""Spark transforms from positions to fragments, and from fragments to sails."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import find_group_bounds, get_array
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.lake.scans import TableScan, group_by_day, group_by_vessel
from aisnav_spark.lake.schemas import DROPPED, FRAGMENTS, SAILS
from aisnav_spark.sails.cleaning import compute_max_step_m
from aisnav_spark.sails.fragments import MARGIN_US, cut_day
from aisnav_spark.sails.linking import link_tracks
from aisnav_spark.sails.points import MIN_DISTANCE_M, STATES
from aisnav_spark.sails.track import sort_fragments
from aisnav_spark.spark.frames import compute_distance_m
from aisnav_spark.spark.streams import TaskStream

SEGMENTATION_COLUMNS = [name for name in FRAGMENTS.names if name not in ("points", "day", "status")]
TRACK_COLUMNS = [name for name in FRAGMENTS.names if name not in ("fragment_id", "omitted", "day")]
_DROPPED_NAMES = {"start_time": "time", "start_lon": "lon", "start_lat": "lat", "state": "reason"}
_MM_PER_M = 1000


def cut_fragments(
    positions: TableScan, rows_by_day: Mapping[int, int], settings: Sails, cuts_us: Sequence[int] = ()
) -> TaskStream[Mapping[str, pa.Table]]:
    """Stream the rows of `fragments` and `dropped` for some days.

    Args:
        positions: The positions of those days and of the adjacent days.
        rows_by_day: The number of positions on each day to cut, by day number.
        cuts_us: Ascending times that no fragment may span.
    """

    def cut_group(group: tuple[int, pa.Table]) -> Mapping[str, pa.Table]:
        rows = cut_day(*group, settings, cuts_us)
        is_fragment = pc.is_in(rows["state"], pa.array(STATES))
        dropped = rows.filter(pc.invert(is_fragment)).rename_columns(_DROPPED_NAMES)
        return {"fragments": rows.filter(is_fragment), "dropped": dropped.select(DROPPED.names)}

    return group_by_day(positions, rows_by_day, MARGIN_US).map_items(cut_group)


def group_track_fragments(fragments: TableScan) -> TaskStream[pa.Table]:
    """Stream tables of whole vessels' fragments, sorted by vessel and time."""
    return group_by_vessel(fragments).map_items(lambda tables: sort_fragments(*tables))


def segment_sails(scan: TableScan, settings: Sails) -> DataFrame:
    """Group each track's consecutive fragments into sails.

    A sail ends at a gap of more than `max_gap_s`, at a jump, and at a stop of at least `min_stop_s`. It must have
    `min_points` fixes and a length of `MIN_DISTANCE_M`. The paper's method applies only `max_gap_s` and `min_points`.
    """
    is_clean_method = settings.method == "clean"
    fragments = _add_track_numbers(scan.filter_rows(_drop_omitted), settings.max_speed_kn)
    fragments = _add_steps(fragments)
    fragments = _mark_breaks_and_stillness(fragments, settings)
    fragments = _mark_stops(fragments, settings)
    sails = _aggregate_sails(_add_sail_numbers(fragments).where(~F.col("is_stop")))

    has_enough_points = F.col("n_points") >= settings.min_points
    is_long_enough = F.col("distance_m") >= (MIN_DISTANCE_M if is_clean_method else 0)
    return sails.where(has_enough_points & is_long_enough).select(SAILS.names)


def _make_track_window() -> WindowSpec:
    return Window.partitionBy("vessel_id", "track").orderBy("start_time", "end_time", "fragment_id")


def _get_previous_value(column_name: str) -> Column:
    return F.lag(column_name).over(_make_track_window())


def _count_starts(is_start: Column) -> Column:
    """Return the running count of starts in a track. Null, as at the track's first fragment, counts as a start."""
    running_window = _make_track_window().rowsBetween(Window.unboundedPreceding, Window.currentRow)
    return F.sum(F.coalesce(is_start, F.lit(True)).cast("int")).over(running_window)


def _compute_duration_s(start: Column, end: Column) -> Column:
    return (F.unix_micros(end) - F.unix_micros(start)) / SECOND_US


def _drop_omitted(fragments: pa.Table) -> pa.Table:
    return fragments.filter(fragments["omitted"].is_null())


def _add_track_numbers(fragments: TableScan, max_speed_kn: float) -> DataFrame:
    """Add `track`, which is 0 unless several vessels share the ID."""

    def link_vessel_tracks(tables: list[pa.Table]) -> pa.Table:
        rows = tables[0].sort_by([(name, "ascending") for name in ("vessel_id", "start_time", "day_track")])
        tracks = np.zeros(len(rows), np.int32)
        bounds = find_group_bounds(rows, ["vessel_id"])
        is_shared_id = np.maximum.reduceat(get_array(rows, "day_track"), bounds[:-1]) > 0
        for start, end in zip(bounds[:-1][is_shared_id], bounds[1:][is_shared_id], strict=True):
            tracks[start:end] = link_tracks(rows[start:end], max_speed_kn)
        return rows.append_column("track", [tracks])

    schema = fragments.schema.append(pa.field("track", pa.int32()))
    return group_by_vessel(fragments).map_items(link_vessel_tracks).to_frame(schema)


def _add_steps(fragments: DataFrame) -> DataFrame:
    """Add `step_s` and `step_m` from the track's previous fragment, and `next_step_s` to its next one."""
    previous_end_time = _get_previous_value("end_time")
    previous_end_lon = _get_previous_value("end_lon")
    previous_end_lat = _get_previous_value("end_lat")
    next_start_time = F.lead("start_time").over(_make_track_window())
    return fragments.withColumns(
        {
            "step_s": _compute_duration_s(previous_end_time, F.col("start_time")),
            "next_step_s": _compute_duration_s(F.col("end_time"), next_start_time),
            "step_m": compute_distance_m(previous_end_lon, previous_end_lat, F.col("start_lon"), F.col("start_lat")),
        }
    )


def _mark_breaks_and_stillness(fragments: DataFrame, settings: Sails) -> DataFrame:
    """Add `is_still`, and `is_after_break` for a gap or a jump. The paper's method recognises only gaps."""
    is_clean_method = F.lit(settings.method == "clean")
    is_still = (F.col("state") == "still") & is_clean_method
    is_after_gap = F.col("step_s") > settings.max_gap_s
    is_after_jump = (F.col("step_m") > compute_max_step_m(settings.max_speed_kn, F.col("step_s"))) & is_clean_method
    return fragments.withColumns({"is_still": is_still, "is_after_break": is_after_gap | is_after_jump})


def _mark_stops(fragments: DataFrame, settings: Sails) -> DataFrame:
    """Add `is_stop` for the unbroken runs of still fragments that last at least `min_stop_s`.

    A fragment's duration includes half of each adjacent step that is not a gap, or no sparse track would ever stop.
    """

    def compute_half_step_s(column_name: str) -> Column:
        step_s = F.col(column_name)
        return F.when(step_s <= settings.max_gap_s, step_s / 2).otherwise(0)

    has_stillness_changed = F.col("is_still") != _get_previous_value("is_still")
    run_number = _count_starts(F.col("is_after_break") | has_stillness_changed)
    run_window = Window.partitionBy("vessel_id", "track", "run").rowsBetween(
        Window.unboundedPreceding, Window.unboundedFollowing
    )
    span_s = _compute_duration_s(F.col("start_time"), F.col("end_time"))
    duration_s = span_s + compute_half_step_s("step_s") + compute_half_step_s("next_step_s")
    is_stop = F.col("is_still") & (F.sum(duration_s).over(run_window) >= settings.min_stop_s)
    return fragments.withColumn("run", run_number).withColumn("is_stop", is_stop)


def _add_sail_numbers(fragments: DataFrame) -> DataFrame:
    """Add `is_sail_start`, and `sail`, which numbers the sails of a track."""
    is_sail_start = F.coalesce(F.col("is_after_break") | _get_previous_value("is_stop"), F.lit(True))
    fragments = fragments.withColumn("is_sail_start", is_sail_start)
    return fragments.withColumn("sail", _count_starts(F.col("is_sail_start")))


def _aggregate_sails(fragments: DataFrame) -> DataFrame:
    within_fragment_m = F.when(F.col("is_still"), 0).otherwise(F.col("distance_m"))
    from_previous_m = F.when(F.col("is_sail_start"), 0).otherwise(F.col("step_m"))
    # A sum of integers does not depend on the order of the rows.
    distance_mm = F.round((within_fragment_m + from_previous_m) * _MM_PER_M).cast("long")
    sort_key = F.struct("start_time", "fragment_id")
    return fragments.groupBy("vessel_id", "track", "sail").agg(
        F.min(sort_key)["fragment_id"].alias("sail_id"),
        F.min("start_time").alias("start_time"),
        F.max("end_time").alias("end_time"),
        F.sum("n_points").alias("n_points"),
        (F.sum(distance_mm) / _MM_PER_M).alias("distance_m"),
        F.min_by("start_lon", "start_time").alias("start_lon"),
        F.min_by("start_lat", "start_time").alias("start_lat"),
        F.max_by("end_lon", "start_time").alias("end_lon"),
        F.max_by("end_lat", "start_time").alias("end_lat"),
        F.sort_array(F.collect_list(sort_key))["fragment_id"].alias("fragment_ids"),
    )
