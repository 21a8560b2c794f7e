"""The anomalies stage: `positions`, patterns and routes to `baseline` and `anomalies`."""

from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.anomalies import transforms
from aisnav_spark.anomalies.baseline import Baseline
from aisnav_spark.anomalies.calibration import fit_baseline
from aisnav_spark.anomalies.coverage import compute_coverage_keys, filter_by_receiver_coverage
from aisnav_spark.anomalies.episodes import compute_silence_s
from aisnav_spark.anomalies.events import detect_candidates, to_anomaly_rows
from aisnav_spark.anomalies.fixes import FIX_SCHEMA, MAX_LOOKBACK_S, Fixes
from aisnav_spark.anomalies.fleet import FLEET_COLUMNS, Fleet
from aisnav_spark.anomalies.kinds import SPAN_KINDS
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.recurrence import Recurrences, find_occurrences
from aisnav_spark.anomalies.surprise import CodeStatistics
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import DAY_S, add_adjacent_days, to_midnight
from aisnav_spark.geo import sphere
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import (
    ANOMALIES_STAGE,
    ENCOUNTERS_STAGE,
    ZONE_ENTRIES_STAGE,
    StageState,
    invalidate_stages,
)
from aisnav_spark.patterns.codebook import build_feature_vectors
from aisnav_spark.patterns.topics import TopicModel
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.repair import RepairScope, build_span_windows, find_day_runs, mask_days
from aisnav_spark.pipeline.repair_scopes import collect_crossing_rows, open_scope_scan
from aisnav_spark.pipeline.repair_state import read_repair_state, update_repair_state
from aisnav_spark.pipeline.stages import StageImplementation
from aisnav_spark.queries.models import find_end_of_data, load_ports_and_routes

_MAX_SAMPLE_FIXES = 600_000  # the baseline is fitted on the driver
_RECURRENCE_SAMPLE_RATIO = 10  # the executors find `Recurrences` in this many times as many fixes
_CONTEXT_DAYS = 1  # a rule reads at most two lookbacks before an event, and a silence lasts at most one


def build_tables(job: Job, changed_days: set[date]) -> StageState:
    """Fit the baseline on a sample of vessel-days, and detect the anomalies of all days."""
    lake = job.lake
    settings = job.settings
    invalidate_stages(lake, [ENCOUNTERS_STAGE, ZONE_ENTRIES_STAGE])  # their rows of `anomalies` are overwritten
    if not lake.count_rows("topics") or not lake.count_rows("fragments"):
        lake.clear_tables("baseline", "anomalies")
        return StageState()

    positions = job.filter_time_range(job.open_scan("positions", FIX_SCHEMA.names))
    end_of_data = find_end_of_data(lake, settings)
    end_of_data_s = end_of_data.timestamp()
    update_repair_state(lake, end_of_data=end_of_data, route_count=lake.count_rows("routes"))
    sample_fraction = 1.0
    if lake.count_rows("positions") > _MAX_SAMPLE_FIXES:
        fragments = job.open_scan("fragments", ["start_time", "end_time", "n_points"])
        fix_count = transforms.estimate_fix_count(fragments.filter_rows(job.time_selection.filter_rows))
        sample_fraction = _MAX_SAMPLE_FIXES / fix_count
    fixes = Fixes.from_positions(transforms.collect_sample(positions, sample_fraction, settings.seed), settings.sails)
    is_sample_complete = sample_fraction >= 1
    silence_s = compute_silence_s(fixes, end_of_data_s)
    ports_and_routes = load_ports_and_routes(lake, settings)
    if is_sample_complete:
        recurrences = Recurrences(find_occurrences(fixes, ports_and_routes, silence_s))
    else:
        # A silence ends at midnight, since the vessel's next day may not be in the sample.
        silence_s = np.minimum(silence_s, DAY_S - fixes.time_s % DAY_S)
        vessel_share = min(_RECURRENCE_SAMPLE_RATIO * sample_fraction, 1)
        occurrences = transforms.collect_occurrences(
            positions, vessel_share, settings.seed, end_of_data_s, ports_and_routes
        )
        recurrences = Recurrences(occurrences, weight=sample_fraction / vessel_share)

    baseline = _fit_baseline_on_sample(job, fixes, silence_s, ports_and_routes, recurrences)
    lake.write_table("baseline", baseline.to_table())

    if is_sample_complete and not settings.select.vessel_types:  # the driver already holds every fix
        episodes = filter_by_receiver_coverage(
            detect_candidates(fixes, end_of_data_s, ports_and_routes, baseline),
            compute_coverage_keys(fixes.table),
            baseline.thresholds,
        )
        lake.write_table("anomalies", to_anomaly_rows(episodes, fixes, ports_and_routes, baseline))
    else:
        with transforms.detect_anomalies(positions, end_of_data_s, ports_and_routes, baseline) as anomalies:
            lake.write_stream("anomalies", anomalies.filter_rows(job.selection.filter_rows).stream_tables())
    return StageState()


def repair_tables(job: Job, changed_days: set[date]) -> StageState:
    """Detect again with the stored baseline: all vessels on `changed_days`, and each event that extends beyond them.

    On other days only the vessels of those events are read.
    """
    lake = job.lake
    if not lake.count_rows("fragments"):
        lake.clear_tables("anomalies")
        return ANOMALIES_STAGE.read_state(lake)

    end_of_data = find_end_of_data(lake, job.settings)
    replaced_days = changed_days | _find_outdated_days(lake, changed_days, end_of_data)
    update_repair_state(lake, end_of_data=end_of_data, route_count=lake.count_rows("routes"))
    crossing_events = collect_crossing_rows(lake, "anomalies", find_day_runs(replaced_days), ["anomaly_id", "kind"])
    crossing_events = _drop_span_kinds(crossing_events)
    crossing_ids = crossing_events["anomaly_id"].combine_chunks()
    event_scope = RepairScope.from_windows(build_span_windows(crossing_events, _CONTEXT_DAYS))
    whole_days = add_adjacent_days(replaced_days)

    def filter_positions(rows: pa.Table) -> pa.Table:
        return rows.filter(mask_days(rows, "time", whole_days) | event_scope.mask_inputs(rows, "time"))

    def filter_replaced(rows: pa.Table) -> pa.Table:
        is_crossing = pc.is_in(rows["anomaly_id"], crossing_ids).to_numpy()
        return rows.filter(mask_days(rows, "start_time", replaced_days) | is_crossing)

    positions = open_scope_scan(job, "positions", FIX_SCHEMA.names, event_scope, whole_days)
    with transforms.detect_anomalies(
        job.filter_time_range(positions.filter_rows(filter_positions)),
        end_of_data_s=end_of_data.timestamp(),
        ports_and_routes=load_ports_and_routes(lake, job.settings),
        baseline=Baseline.from_table(lake.collect_table("baseline")),
    ) as anomalies:
        old_rows = job.open_scan("anomalies").filter_rows(_drop_span_kinds).filter_rows(filter_replaced)
        new_rows = anomalies.filter_rows(job.selection.filter_rows).filter_rows(filter_replaced)
        lake.replace_rows("anomalies", old_rows.to_frame(), new_rows.to_frame())
    return ANOMALIES_STAGE.read_state(lake)


def _drop_span_kinds(events: pa.Table) -> pa.Table:
    return events.filter(~pc.field("kind").isin(SPAN_KINDS))


def _find_outdated_days(lake: Lake, changed_days: set[date], end_of_data: datetime) -> set[date]:
    """Return the days whose events can change although their positions have not.

    A vessel's last silence lasts until the end of the data. A route that has lost all its legs is gone on every day.
    """
    state = read_repair_state(lake)
    stored_days = set(lake.count_rows_by_day("positions"))
    if state.route_count not in (None, lake.count_rows("routes")):
        return stored_days
    if state.end_of_data == end_of_data:
        return set()
    last_unchanged_day = max((day for day in stored_days - changed_days if day <= end_of_data.date()), default=date.max)
    previous_end = state.end_of_data or min(to_midnight(last_unchanged_day), end_of_data)
    first_day = (min(previous_end, end_of_data) - timedelta(seconds=MAX_LOOKBACK_S)).date()
    last_day = max(previous_end, end_of_data).date()
    return {day for day in stored_days if first_day <= day <= last_day}


def _fit_baseline_on_sample(
    job: Job, fixes: Fixes, silence_s: np.ndarray, ports_and_routes: PortsAndRoutes, recurrences: Recurrences
) -> Baseline:
    is_sampled_vessel: Condition = ("vessel_id", "in", pc.unique(fixes.table["vessel_id"]))

    def collect_spans(table_name: str, id_column: str, *conditions: Condition) -> pa.Table:
        columns = [id_column, "vessel_id", "start_time", "end_time"]
        return job.lake.collect_table(table_name, columns, [is_sampled_vessel, *conditions]).sort_by(id_column)

    return fit_baseline(
        fixes,
        silence_s,
        sails=collect_spans("sails", "sail_id"),
        outlier_legs=collect_spans("legs", "leg_id", ("is_outlier", "==", True)),
        ports_and_routes=ports_and_routes,
        codes=_load_code_statistics(job.lake),
        fleet=Fleet.from_vessels(job.lake.collect_table("vessels", FLEET_COLUMNS)),
        recurrences=recurrences,
        false_alarm_rate=job.settings.anomalies.false_alarm_rate,
    )


def _load_code_statistics(lake: Lake) -> CodeStatistics:
    codebook = lake.collect_table("codebook", ["code", "lon", "lat", "course_deg", "speed_kn"]).sort_by("code")
    topics = lake.collect_table("topics", ["topic", "share", "concentration", "weights"]).sort_by("topic")
    xyz = sphere.to_xyz(get_array(codebook, "lon"), get_array(codebook, "lat"))
    centres = build_feature_vectors(xyz, get_array(codebook, "course_deg"), get_array(codebook, "speed_kn"))
    code_probability = get_array(topics, "share") @ TopicModel.from_table(topics).probability
    return CodeStatistics.from_codebook(centres, code_probability)


IMPLEMENTATION = StageImplementation(build=build_tables, repair=repair_tables)
