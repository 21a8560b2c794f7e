"""The kernels of the stages `encounters` and `zone_entries`, chained day by day without Spark."""

import pyarrow as pa

from aisnav_spark.anomalies.encounters import MAX_STEP_US, build_encounters, match_samples, sample_day
from aisnav_spark.anomalies.fixes import FIX_SCHEMA, MAX_LOOKBACK_S, Fixes
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.spans import concatenate_spans, merge_spans
from aisnav_spark.anomalies.zone_entries import AlertZones
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.blocks import pack_with_margins, unpack_blocks
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.lake.schemas import VESSELS
from harness.kernels import SETTINGS

NO_VESSELS = VESSELS.empty_table()


def iter_daily_fixes(positions: pa.Table, margin_us: int):
    positions = positions.select(FIX_SCHEMA.names).cast(FIX_SCHEMA)
    days = set((get_array(positions, "time") // DAY_US).tolist())
    for day, rows in unpack_blocks(pack_with_margins(positions, days, 1, margin_us).to_batches()):
        yield day, Fixes.from_positions(rows, SETTINGS)


def detect_encounters(positions, ports=(), vessels=NO_VESSELS):
    ports_and_routes = PortsAndRoutes(ports, [], SETTINGS)
    samples = (sample_day(day, fixes, ports_and_routes) for day, fixes in iter_daily_fixes(positions, MAX_STEP_US))
    return build_encounters(merge_spans(concatenate_spans(map(match_samples, samples))), vessels)


def detect_zone_entries(positions, zones, vessels=NO_VESSELS):
    alert_zones = AlertZones(zones)
    daily_fixes = iter_daily_fixes(positions, MAX_LOOKBACK_S * SECOND_US)
    spans = concatenate_spans(alert_zones.find_day_spans(day, fixes, SETTINGS) for day, fixes in daily_fixes)
    return alert_zones.build_events(merge_spans(spans), vessels)
