"""Events against the labelled ocean voyages, and the simple rule that the watch list must beat."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from aisnav_spark.core.ids import hash_content
from aisnav_spark.geo import sphere
from harness.scores import FlagCount

MOVEMENT_KINDS = ("off_route", "unusual_movement", "stopped_at_sea", "course_reversal", "loitering")
_TOLERANCE = pd.Timedelta(hours=1)
_HALF_DAY_S = 12 * 3600
_STEP_INTERVAL = "10min"
_MIN_HALF_DAY_M = 25_000  # a vessel that makes less, before or after a step, has no direction of travel
_MIN_STEP_M = 100
_MAX_STEP_SEPARATION_S = 1800


class VoyageScores(NamedTuple):
    anomalies: FlagCount
    normal_voyages: FlagCount


def read_labels(path: Path) -> pd.DataFrame:
    """Add `is_held_out`, which is true for half of the vessels. The rules were developed on the other half."""
    time_columns = ["voyage_start", "voyage_end", "start_time", "end_time"]
    labels = pd.read_csv(path, dtype={"mmsi": str}, parse_dates=time_columns).rename(columns={"mmsi": "vessel_id"})
    return labels.assign(is_held_out=[int(hash_content(vessel_id), 16) % 2 == 1 for vessel_id in labels["vessel_id"]])


def score_voyages(events: pd.DataFrame, labels: pd.DataFrame) -> VoyageScores:
    """Count the anomalies within `_TOLERANCE` of an event of `MOVEMENT_KINDS`, and the normal voyages with one."""
    spans = labels[["vessel_id", "is_anomaly"]].assign(
        label_start=(labels["start_time"] - _TOLERANCE).where(labels["is_anomaly"], labels["voyage_start"]),
        label_end=(labels["end_time"] + _TOLERANCE).where(labels["is_anomaly"], labels["voyage_end"]),
    )
    pairs = spans.reset_index().merge(events[events["kind"].isin(MOVEMENT_KINDS)], on="vessel_id")
    overlaps = (pairs["start_time"] <= pairs["label_end"]) & (pairs["end_time"] >= pairs["label_start"])
    is_flagged = labels.index.isin(pairs["index"][overlaps])
    is_anomaly = labels["is_anomaly"].to_numpy()
    return VoyageScores(
        anomalies=FlagCount(flagged=int(is_flagged[is_anomaly].sum()), total=int(is_anomaly.sum())),
        normal_voyages=FlagCount(flagged=int(is_flagged[~is_anomaly].sum()), total=int((~is_anomaly).sum())),
    )


def detect_backward_steps(positions: pd.DataFrame) -> pd.DataFrame:
    """Return an event for each two steps in half an hour that run against the direction of the 24 hours around them."""
    events = []
    for vessel_id, all_fixes in positions.sort_values("time").groupby("vessel_id"):
        track = all_fixes[~all_fixes["time"].dt.floor(_STEP_INTERVAL).duplicated()]
        time_s = (track["time"] - track["time"].iloc[0]).dt.total_seconds().to_numpy()
        xyz = sphere.to_xyz(track["lon"].to_numpy(), track["lat"].to_numpy())
        before = xyz - xyz[np.searchsorted(time_s, time_s - _HALF_DAY_S)]
        after = xyz[np.searchsorted(time_s, time_s + _HALF_DAY_S, "right") - 1] - xyz
        is_travelling = np.minimum(sphere.compute_norm(before), sphere.compute_norm(after)) > _MIN_HALF_DAY_M
        steps = np.diff(xyz, axis=0, prepend=xyz[:1])
        is_backward = (np.vecdot(steps, before + after) < 0) & (sphere.compute_norm(steps) > _MIN_STEP_M)
        backward = np.flatnonzero(is_travelling & is_backward)
        times = track["time"].iloc[backward[1:][np.diff(time_s[backward]) <= _MAX_STEP_SEPARATION_S]]
        events.append(pd.DataFrame({"vessel_id": vessel_id, "start_time": times, "end_time": times}))
    return pd.concat(events).assign(kind="course_reversal")
