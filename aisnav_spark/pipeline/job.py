"""What the stages of one command share: the lake, the settings, Spark, and a logger."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial

from pyspark.sql import DataFrame, SparkSession

from aisnav_spark.config import Settings
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.scans import TableScan
from aisnav_spark.pipeline.launch_plan import LaunchPlan
from aisnav_spark.queries.selection import read_selection
from aisnav_spark.sails.selection import Selection
from aisnav_spark.spark.launcher import LaunchOptions
from aisnav_spark.spark.session import check_delta_available, clone_session, get_user_session

_DEFAULT_LAUNCH_PLAN = LaunchPlan(LaunchOptions())


@dataclass
class Job:
    lake: Lake
    settings: Settings
    stored_settings: Settings  # of the last committed run
    log_message: Callable[[str], None]
    launch_plan: LaunchPlan = _DEFAULT_LAUNCH_PLAN

    @cached_property
    def spark(self) -> SparkSession:
        spark = get_user_session(self.launch_plan.options)
        if self.launch_plan.needs_delta:
            check_delta_available(spark)
        return clone_session(spark)

    @cached_property
    def selection(self) -> Selection:
        """Read it only after ingest, which can change the vessels' types."""
        return read_selection(self.lake, self.settings.select)

    @property
    def time_selection(self) -> Selection:
        """Vessels of every type, since all of them show receiver coverage, where vessels stop, and whom others meet."""
        return Selection(start=self.settings.select.start, end=self.settings.select.end)

    def filter_time_range(self, positions: TableScan) -> TableScan:
        return positions.filter_rows(partial(self.time_selection.filter_rows, time_column="time"))

    def read_frame(self, name: str) -> DataFrame:
        return self.lake.read_frame(self.spark, name)

    def open_scan(self, name: str, columns: Sequence[str] = (), days: Collection[date] | None = None) -> TableScan:
        return self.lake.open_scan(self.spark, name, columns, days)

    def scan_selected_fragments(self, columns: Sequence[str]) -> TableScan:
        """Scan the fragments that match the `select.*` settings. `columns` include `vessel_id` and `start_time`."""
        return self.open_scan("fragments", columns).filter_rows(self.selection.filter_rows)
