"""Fixes to rows of `anomalies`, each with a score and an explanation."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from aisnav_spark.anomalies.baseline import Baseline
from aisnav_spark.anomalies.episodes import (
    PEAK_FEATURE_COLUMNS,
    compute_silence_s,
    detect_passage_violations,
    detect_rule_violations,
    detect_silences,
    detect_unusual_movement,
    merge_episodes,
)
from aisnav_spark.anomalies.explanations import EXPLAINERS, Event
from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.anomalies.kinds import KINDS, compute_score
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.core.arrow import get_array, rank_values
from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import ANOMALIES
from aisnav_spark.patterns.codebook import POSITION

_MAX_GEOMETRY_POINTS = 200
_GEOMETRY_MARGIN_S = 600


def detect_candidates(
    fixes: Fixes, end_of_data_s: float, ports_and_routes: PortsAndRoutes, baseline: Baseline
) -> pd.DataFrame:
    """Detect the episodes that exceed their threshold. The caller must still apply `filter_by_receiver_coverage`."""
    episodes = merge_episodes(
        detect_rule_violations(fixes, ports_and_routes, baseline.sail_counter),
        detect_passage_violations(fixes, ports_and_routes),
        detect_unusual_movement(fixes, ports_and_routes, baseline.codes),
        detect_silences(fixes, ports_and_routes, compute_silence_s(fixes, end_of_data_s)),
    )
    return baseline.select_anomalies(episodes)


def to_anomaly_rows(
    episodes: pd.DataFrame, fixes: Fixes, ports_and_routes: PortsAndRoutes, baseline: Baseline
) -> pa.Table:
    """Convert the result of `select_anomalies`. `geometry` has the fixes within `_GEOMETRY_MARGIN_S` of the episode."""
    if not len(episodes):
        return ANOMALIES.empty_table()
    fix_vessels, vessel_ids = rank_values(fixes.table["vessel_id"])
    vessel_ranks = {vessel_id: rank for rank, vessel_id in enumerate(vessel_ids.to_pylist())}
    lonlat = np.column_stack([get_array(fixes.table, "lon"), get_array(fixes.table, "lat")])

    def find_fixes(episode: Any, margin_s: float) -> slice:
        rank = vessel_ranks.get(episode.vessel_id, -1)  # the live job may have expired all of the vessel's fixes
        vessel_start, vessel_end = np.searchsorted(fix_vessels, [rank, rank + 1])
        time_s = fixes.time_s[vessel_start:vessel_end]
        return slice(
            vessel_start + np.searchsorted(time_s, episode.start_s - margin_s),
            vessel_start + np.searchsorted(time_s, episode.end_s + margin_s, "right"),
        )

    rows = []
    peak_samples = episodes[PEAK_FEATURE_COLUMNS].to_numpy()
    vessel_indexes = baseline.fleet.find_indexes(episodes["vessel_id"])
    lengths_m = baseline.fleet.get_lengths_m(vessel_indexes)
    is_work_boat = baseline.fleet.mask_work_boats(vessel_indexes)
    for index, (episode, peak_sample) in enumerate(zip(episodes.itertuples(), peak_samples, strict=True)):
        event_fixes = find_fixes(episode, margin_s=0)
        event = Event(
            episode=episode,
            peak_sample=peak_sample,
            time_s=fixes.time_s[event_fixes],
            xyz=fixes.xyz[event_fixes],
            speed_kn=fixes.speed_kn[event_fixes],
            ports_and_routes=ports_and_routes,
            codes=baseline.codes,
        )
        explanation = EXPLAINERS[episode.kind](event)
        score = compute_score(episode.kind, explanation.size, episode.rarity, lengths_m[index], is_work_boat[index])
        start_us = round(episode.start_s * SECOND_US)
        lon, lat = np.round(sphere.to_lonlat(peak_sample[POSITION]), 6).tolist()
        track = lonlat[find_fixes(episode, _GEOMETRY_MARGIN_S)]
        rows.append(
            {
                "anomaly_id": hash_content(episode.vessel_id, KINDS[episode.kind], start_us),
                "vessel_id": episode.vessel_id,
                "start_time": start_us,
                "end_time": round(episode.end_s * SECOND_US),
                "kind": KINDS[episode.kind],
                "score": score,
                "explanation": explanation.sentence,
                "lon": lon,
                "lat": lat,
                "route_id": episode.route_id or None,
                "geometry": shapely.MultiPoint(track[:: len(track) // _MAX_GEOMETRY_POINTS + 1]).wkb,
            }
        )
    return pa.Table.from_pylist(rows, ANOMALIES)
