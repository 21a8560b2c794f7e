"""The encounters stage: `positions` and `ports` to `encounter_spans`, and to the kind `encounter` in `anomalies`."""

from collections.abc import Collection
from datetime import date

import pyarrow as pa

from aisnav_spark.anomalies.encounters import MAX_STEP_US, build_encounters, match_samples, sample_day
from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.anomalies.kinds import ENCOUNTER
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.blocks import BLOCK_SCHEMA, pack_blocks
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.lake.stages import StageState
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.span_events import count_positions_by_day, replace_events, stream_daily_fixes
from aisnav_spark.pipeline.stages import StageImplementation
from aisnav_spark.ports.port import parse_ports_table
from aisnav_spark.spark.streams import shuffle_blocks

_PERIOD_US = DAY_US // 4  # one task pairs all the samples of a period: 3.6M if 50,000 vessels lie slow at sea
_POSITIONS_PER_SAMPLE = 10  # an estimate, which only sets the number of tasks


def build_tables(job: Job, changed_days: set[date]) -> StageState:
    return _write_tables(job, days=None)


def _write_tables(job: Job, days: Collection[date] | None) -> StageState:
    """Replace `days`, or all days if it is None, in `encounter_spans`, and merge all the spans into events."""
    lake = job.lake
    if not lake.count_rows("positions"):
        lake.clear_tables("encounter_spans")
    else:
        ports = PortsAndRoutes(parse_ports_table(lake.collect_table("ports")), [], job.settings.sails)

        def pack_samples(group: tuple[int, Fixes]) -> pa.Table:
            samples = sample_day(*group, ports)
            return pack_blocks(samples, get_array(samples, "time") // _PERIOD_US, bucket_count=1)

        position_counts = count_positions_by_day(job, days)
        blocks = stream_daily_fixes(job, position_counts, MAX_STEP_US).map_items(pack_samples).to_frame(BLOCK_SCHEMA)
        periods = shuffle_blocks(blocks, [count // _POSITIONS_PER_SAMPLE for count in position_counts.values()])
        lake.write_stream("encounter_spans", periods.map_items(lambda period: match_samples(period[1])), days)
    replace_events(job, ENCOUNTER, "encounter_spans", build_encounters)
    return StageState()


IMPLEMENTATION = StageImplementation(build=build_tables, repair=_write_tables)
