"""Fitting the baseline, with thresholds that are calibrated by cross-validation over sails."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from aisnav_spark.anomalies.baseline import Baseline, limit_magnitudes
from aisnav_spark.anomalies.coverage import compute_coverage_keys, filter_by_receiver_coverage
from aisnav_spark.anomalies.episodes import (
    START_XYZ_COLUMNS,
    detect_passage_violations,
    detect_rule_violations,
    detect_silences,
    detect_unusual_movement,
    merge_episodes,
)
from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.anomalies.fleet import Fleet
from aisnav_spark.anomalies.kinds import KIND_DEFINITIONS, KINDS, MIN_THRESHOLDS, OFF_ROUTE, UNUSUAL_MOVEMENT
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.reception import ReceptionGaps
from aisnav_spark.anomalies.surprise import CodeStatistics, Deviation
from aisnav_spark.anomalies.traffic import TRAFFIC_POINT, TRAINING_EPISODE, SailCounter
from aisnav_spark.core.arrow import get_array, rank_values
from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.patterns.codebook import POSITION, build_feature_vectors

_IS_CALIBRATED = np.array([kind.is_calibrated for kind in KIND_DEFINITIONS])
_FOLD_COUNT = 5
_MAX_TRAFFIC_POINTS = 150_000
_SAMPLE_SPACING_M = 500
_MAX_SAMPLES_PER_STEP = 60
# A step is a gap, and is not interpolated, if it outlasts this multiple of the previous step plus the slack.
_MAX_STEP_RATIO = 4
_STEP_SLACK_S = 60
_VESSEL_KEY_STRIDE_S = 2**33  # exceeds any Unix time before the year 2242


def fit_baseline(
    fixes: Fixes,
    silence_s: np.ndarray,
    sails: pa.Table,
    outlier_legs: pa.Table,
    ports_and_routes: PortsAndRoutes,
    codes: CodeStatistics,
    fleet: Fleet,
    reception: ReceptionGaps,
    false_alarm_rate: float,
) -> Baseline:
    """Fit the codes' spreads, record where traffic and episodes occur, and calibrate the thresholds.

    The sails are split into `_FOLD_COUNT` folds by the hash of their ID, and each fold's episodes are weighted by a
    baseline of the other folds. A calibrated kind's threshold is the `1 - false_alarm_rate / 4` quantile of the
    sails' highest weighted magnitudes of that kind, and at least `MIN_THRESHOLDS`.

    Args:
        fixes: The training data.
        silence_s: The time without a report after each fix.
        sails: `sail_id`, `vessel_id`, `start_time` and `end_time`, sorted by `sail_id`.
        outlier_legs: `vessel_id`, `start_time` and `end_time`. A sail with such a leg is not an example of normal
            movement: it affects no spread, and no threshold for `off_route` or `unusual_movement`.
        ports_and_routes: Fitted on all sails.
        codes: From `CodeStatistics.from_codebook`.
        fleet: All the lake's vessels.
        reception: Its weight is relative to `fixes`.
        false_alarm_rate: The fraction of normal sails that may have an anomaly of a calibrated kind.
    """
    fix_sails, fix_legs = _assign_fixes_to_spans(fixes, sails, outlier_legs)
    has_sail = fix_sails >= 0
    # Index -1, for no leg or no sail, selects the appended value.
    leg_end_us = np.append(get_array(outlier_legs, "end_time"), 0)[fix_legs]
    sail_folds = [int(hash_content(sail_id), 16) % _FOLD_COUNT for sail_id in sails["sail_id"].to_pylist()]
    fix_folds = np.array([*sail_folds, -1])[fix_sails]
    is_on_outlier_leg = (fix_legs >= 0) & (get_array(fixes.table, "time") <= leg_end_us)
    is_normal = has_sail & ~np.isin(fix_sails, fix_sails[is_on_outlier_leg])

    samples, sample_fixes = _resample_steps(fixes, np.flatnonzero(fixes.is_under_way & has_sail))
    sample_codes = codes.find_nearest_codes(samples)[:, 0]
    deviations = codes.compute_deviations(samples, sample_codes)

    def fit_codes(is_training_fix: np.ndarray) -> CodeStatistics:
        is_used = is_training_fix[sample_fixes]
        used_deviations = Deviation(*(deviation[is_used] for deviation in deviations))
        return codes.fit_spreads(used_deviations, sample_codes[is_used], fix_sails[sample_fixes[is_used]])

    unusual_by_fold = [
        detect_unusual_movement(fixes, ports_and_routes, fit_codes(is_normal & (fix_folds != fold)), fix_folds == fold)
        for fold in range(_FOLD_COUNT)
    ]
    silences = filter_by_receiver_coverage(
        detect_silences(fixes, ports_and_routes, silence_s), compute_coverage_keys(fixes.table), MIN_THRESHOLDS
    )

    stride = len(samples) // _MAX_TRAFFIC_POINTS + 1
    point_fixes = sample_fixes[::stride]
    vessel_ranks, vessel_ids = rank_values(fixes.table["vessel_id"])
    fix_vessels = fleet.find_indexes(vessel_ids.to_pylist())[vessel_ranks]
    traffic_points = _build_traffic_points(samples[::stride], fix_sails[point_fixes], fix_vessels[point_fixes])
    traffic = SailCounter(traffic_points["xyz"], traffic_points["sail_index"])
    episodes = merge_episodes(
        detect_rule_violations(fixes, ports_and_routes, traffic),
        detect_passage_violations(fixes, ports_and_routes),
        silences,
        *unusual_by_fold,
    )
    baseline = Baseline(
        codes=fit_codes(is_normal),
        traffic_points=traffic_points,
        training_episodes=_build_training_episodes(episodes, fix_vessels),
        thresholds=MIN_THRESHOLDS,
        fleet=fleet,
        reception=reception,
    )

    episode_fixes = episodes["row"].to_numpy()
    episode_folds = fix_folds[episode_fixes]
    kinds = episodes["kind"].to_numpy()
    is_movement_kind = np.isin(kinds, (OFF_ROUTE, UNUSUAL_MOVEMENT))
    is_calibration_episode = _IS_CALIBRATED[kinds] & (is_normal[episode_fixes] | ~is_movement_kind)
    max_magnitudes = np.zeros((len(KINDS), max(len(sails), 1)))
    for fold in range(_FOLD_COUNT):
        other_folds = replace(
            baseline,
            traffic_points=baseline.traffic_points[fix_folds[point_fixes] != fold],
            training_episodes=baseline.training_episodes[episode_folds != fold],
        )
        is_held_out = is_calibration_episode & (episode_folds == fold)
        magnitudes = limit_magnitudes(episodes[is_held_out]) * other_folds.compute_rarity(episodes[is_held_out])
        np.maximum.at(max_magnitudes, (kinds[is_held_out], fix_sails[episode_fixes[is_held_out]]), magnitudes)

    sampled_sail_count = len(np.unique(fix_sails[has_sail]))
    return replace(baseline, thresholds=_choose_thresholds(max_magnitudes, sampled_sail_count, false_alarm_rate))


def _choose_thresholds(max_magnitudes: np.ndarray, sail_count: int, false_alarm_rate: float) -> np.ndarray:
    """`max_magnitudes` has a row for each kind and a column for each sail. The kinds share the rate equally."""
    rank_from_top = max(int((sail_count + 1) * false_alarm_rate / _IS_CALIBRATED.sum()), 1)
    return np.maximum(np.sort(max_magnitudes, axis=1)[:, -rank_from_top], MIN_THRESHOLDS)


def _assign_fixes_to_spans(fixes: Fixes, *span_tables: pa.Table) -> list[np.ndarray]:
    """For each table, find the row of each fix's vessel with the latest `start_time` up to the fix, or else -1."""
    tables = (fixes.table, *span_tables)
    vessel_ranks, _ = rank_values(pa.chunked_array([chunk for table in tables for chunk in table["vessel_id"].chunks]))
    fix_vessels, *vessels_by_table = np.split(vessel_ranks, np.cumsum([len(table) for table in tables])[:-1])
    fix_keys = fix_vessels * _VESSEL_KEY_STRIDE_S + fixes.time_s.astype(np.int64)
    assignments = []
    for spans, span_vessels in zip(span_tables, vessels_by_table, strict=True):
        # The sentinel -1 precedes every fix, and shifts the row indices by 1.
        span_keys = np.append(-1, span_vessels * _VESSEL_KEY_STRIDE_S + get_array(spans, "start_time") // SECOND_US)
        order = np.argsort(span_keys, kind="stable")
        latest = order[np.searchsorted(span_keys[order], fix_keys, "right") - 1]
        is_same_vessel = np.append(-1, span_vessels)[latest] == fix_vessels
        assignments.append(np.where(is_same_vessel, latest - 1, -1))
    return assignments


def _resample_steps(fixes: Fixes, end_fixes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sample the steps that end at `end_fixes` by distance, so that hourly reports are as dense as frequent ones.

    Returns:
        The samples' feature vectors, and the index of the fix that ends each sample's step.
    """
    step_s = np.diff(fixes.time_s, prepend=0)
    is_interpolated = step_s[end_fixes] <= _MAX_STEP_RATIO * step_s[end_fixes - 1] + _STEP_SLACK_S
    steps = np.where(is_interpolated[:, None], fixes.xyz[end_fixes] - fixes.xyz[end_fixes - 1], 0)
    sample_counts = np.clip(sphere.compute_norm(steps) // _SAMPLE_SPACING_M, 1, _MAX_SAMPLES_PER_STEP).astype(int)
    sample_steps = np.repeat(np.arange(len(end_fixes)), sample_counts)
    first_samples = np.cumsum(sample_counts) - sample_counts
    fraction_from_end = (np.arange(len(sample_steps)) - first_samples[sample_steps]) / sample_counts[sample_steps]
    sample_fixes = end_fixes[sample_steps]
    xyz = sphere.project_to_surface(fixes.xyz[sample_fixes] - steps[sample_steps] * fraction_from_end[:, None])
    return build_feature_vectors(xyz, fixes.course_deg[sample_fixes], fixes.speed_kn[sample_fixes]), sample_fixes


def _build_traffic_points(samples: np.ndarray, sail_indices: np.ndarray, vessel_indexes: np.ndarray) -> np.ndarray:
    points = np.empty(len(samples), TRAFFIC_POINT)
    points["xyz"] = samples[:, POSITION].round()
    points["sail_index"] = sail_indices
    points["vessel_index"] = vessel_indexes
    return points


def _build_training_episodes(episodes: pd.DataFrame, fix_vessels: np.ndarray) -> np.ndarray:
    records = np.empty(len(episodes), TRAINING_EPISODE)
    records["xyz"] = episodes[START_XYZ_COLUMNS].to_numpy()
    records["kind"] = episodes["kind"].to_numpy()
    records["start_s"] = episodes["start_s"].to_numpy()
    records["magnitude"] = limit_magnitudes(episodes)
    records["vessel_index"] = fix_vessels[episodes["row"].to_numpy()]
    return records
