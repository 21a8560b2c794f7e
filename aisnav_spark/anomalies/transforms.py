"""Spark transforms from positions to a sample of fixes, and to anomalies."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from aisnav_spark.anomalies.baseline import Baseline
from aisnav_spark.anomalies.coverage import compute_coverage_keys, compute_required_coverage
from aisnav_spark.anomalies.episodes import compute_silence_s, detect_silences
from aisnav_spark.anomalies.events import detect_candidates, to_anomaly_rows
from aisnav_spark.anomalies.fixes import FIX_SCHEMA, Fixes, thin_adjacent_positions
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.reception import GAP, find_gaps
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.blocks import (
    deserialise_tables,
    hash_vessel_ids,
    serialise_table,
)
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.lake.scans import TableScan, group_by_vessel, scan_frame
from aisnav_spark.lake.schemas import ANOMALIES
from aisnav_spark.ports.events import sample_by_hash
from aisnav_spark.spark.frames import PAYLOAD_SCHEMA
from aisnav_spark.spark.streams import cache_outputs

_REQUIRED_COVERAGE = pa.field("required_coverage", pa.list_(pa.int64()))  # null except for silences
_CANDIDATE_SCHEMA = ANOMALIES.append(_REQUIRED_COVERAGE)
_COVERAGE_SCHEMA = pa.schema({"coverage_key": pa.int64()})
_FIX_COUNT_SCHEMA = pa.schema({"fix_count": pa.int64()})
_DAY_BITS = 20
_MINUTE_US = 60 * SECOND_US


def estimate_fix_count(fragments: TableScan) -> int:
    """Count one fix for each minute of a fragment, and at most one for each of its points."""

    def count_fixes(rows: pa.Table) -> pa.Table:
        minute_counts = get_array(rows, "end_time") // _MINUTE_US - get_array(rows, "start_time") // _MINUTE_US + 1
        return pa.table({"fix_count": [np.minimum(get_array(rows, "n_points"), minute_counts).sum()]})

    counts = fragments.stream_tables().map_items(count_fixes).collect_table(_FIX_COUNT_SCHEMA)
    return int(get_array(counts, "fix_count").sum())


def collect_sample(positions: TableScan, fraction: float, seed: int) -> pa.Table:
    """Collect the fixes of `fraction` of the vessel-days, chosen by a hash of the vessel, the day and `seed`."""

    def sample_positions(rows: pa.Table) -> pa.Table:
        if fraction < 1 and len(rows):
            vessel_day_keys = hash_vessel_ids(rows) << _DAY_BITS | get_array(rows, "time") // DAY_US
            rows = rows.filter(sample_by_hash(vessel_day_keys, seed, fraction))
        return pa.table({"payload": [serialise_table(thin_adjacent_positions(rows))]})

    payloads = positions.stream_tables().map_items(sample_positions).collect_table(PAYLOAD_SCHEMA)["payload"]
    return deserialise_tables(payloads) if len(payloads) else FIX_SCHEMA.empty_table()


def collect_gaps(
    positions: TableScan, vessel_share: float, seed: int, end_of_data_s: float, ports_and_routes: PortsAndRoutes
) -> np.ndarray:
    """Collect the sorted `GAP` records of `vessel_share` of the vessels, chosen by a hash of the vessel and `seed`."""
    models = positions.spark.sparkContext.broadcast(ports_and_routes)
    schema = positions.schema

    def sample_positions(rows: pa.Table) -> pa.Table:
        if vessel_share < 1 and len(rows):
            rows = rows.filter(sample_by_hash(hash_vessel_ids(rows), seed, vessel_share))
        return thin_adjacent_positions(rows).cast(schema)

    def find_gaps_in_group(tables: list[pa.Table]) -> pa.Table:
        fixes = Fixes.from_positions(tables[0].cast(FIX_SCHEMA), models.value.settings)
        gaps = find_gaps(detect_silences(fixes, models.value, compute_silence_s(fixes, end_of_data_s)))
        return pa.table({"payload": [gaps.tobytes()]})

    groups = group_by_vessel(positions.filter_rows(sample_positions))
    payloads = groups.map_items(find_gaps_in_group).collect_table(PAYLOAD_SCHEMA)["payload"]
    return np.sort(np.frombuffer(b"".join(payloads.to_pylist()), GAP), order=["hour", "xyz"])


@contextmanager
def detect_anomalies(
    positions: TableScan, end_of_data_s: float, ports_and_routes: PortsAndRoutes, baseline: Baseline
) -> Iterator[TableScan]:
    """Give the rows of `anomalies`, from results that are cached until the block ends.

    The join is the distributed form of `filter_by_receiver_coverage`: other groups' vessels provide coverage too.
    """
    models = positions.spark.sparkContext.broadcast((ports_and_routes, baseline))
    schema = positions.schema

    def detect_in_group(tables: list[pa.Table]) -> Mapping[str, pa.Table]:
        ports_and_routes, baseline = models.value
        fixes = Fixes.from_positions(tables[0].cast(FIX_SCHEMA), ports_and_routes.settings)
        candidates = detect_candidates(fixes, end_of_data_s, ports_and_routes, baseline)
        required_keys = pa.array(compute_required_coverage(candidates, baseline.thresholds), _REQUIRED_COVERAGE.type)
        rows = to_anomaly_rows(candidates, fixes, ports_and_routes, baseline)
        return {
            "candidates": rows.append_column(_REQUIRED_COVERAGE, required_keys),
            "coverage": pa.table({"coverage_key": compute_coverage_keys(fixes.table)}),
        }

    thinned_positions = positions.filter_rows(lambda rows: thin_adjacent_positions(rows).cast(schema))
    with cache_outputs(group_by_vessel(thinned_positions).map_items(detect_in_group)) as get_stream:
        candidates = get_stream("candidates").to_frame(_CANDIDATE_SCHEMA)
        coverage = get_stream("coverage").to_frame(_COVERAGE_SCHEMA)
        required_keys = candidates.select("anomaly_id", F.explode("required_coverage").alias("coverage_key"))
        covered_keys = required_keys.join(coverage, "coverage_key", "left_semi")
        covered_silences = candidates.join(covered_keys, "anomaly_id", "left_semi")
        other_kinds = candidates.where(F.isnull("required_coverage"))
        yield scan_frame(other_kinds.unionByName(covered_silences), ANOMALIES)
