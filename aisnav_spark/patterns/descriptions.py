"""The `topics` table: each topic's trip, speed, vessel types and hours, and a sentence that states them.

All are measured on the topic's own sails, which are those that have it as the largest part of their mix. A topic
that has none is measured on the sail with the largest share of it, and states no trip.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from aisnav_spark.core import timestamps
from aisnav_spark.core.arrow import build_table, get_array, to_list_array
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import TOPICS
from aisnav_spark.patterns.codebook import get_positions, get_speeds_kn
from aisnav_spark.patterns.topics import TopicModel
from aisnav_spark.patterns.trips import find_main_trip

# Takes a position as xyz, and the greatest distance in metres at which a port's name may be used for it.
type LocationNamer = Callable[[np.ndarray, float], str]

_MAX_TRACED_SAILS = 100  # for each topic, which estimates `trip_share` to about 0.05
_MIN_TRIP_SHARE = 0.35  # of the sails, for a description to state a trip: more than one sail of three
_MIN_REVERSE_RATIO = 0.5  # of the sails that make a trip; if as many make it in reverse, it is two-way
_PORT_NAME_RADIUS = 0.2  # of a trip's length

_EXAMPLE_COUNT = 3
_MAX_VESSEL_TYPES = 2
_MIN_VESSEL_TYPE_SHARE = 0.15

_BUSY_WINDOW_HOURS = 6
_MIN_BUSY_SHARE = 0.45  # of the traffic in the window, which holds 0.25 of uniform traffic
_MAX_QUIET_SHARE = 0.1 / 24  # of the traffic in one hour: a tenth of uniform traffic


def _mask_topic_samples(model: TopicModel, topic: int, mix: np.ndarray, sample_codes: np.ndarray) -> np.ndarray:
    """Mark the samples of a sail for which the probability of `topic` is at least half of its maximum."""
    likelihoods = model.exp_log_beta[sample_codes]
    probabilities = mix[topic] * likelihoods[:, topic] / (likelihoods @ mix.astype(np.float32))
    return probabilities >= probabilities.max() / 2


def _summarise_movement(sails: pa.Table, samples: list[np.ndarray], masks: list[np.ndarray]) -> dict[str, Any]:
    """Return a topic's main trip, course and speed. `masks` mark which of the `samples` of `sails` are in the topic."""
    starts = sphere.to_xyz(get_array(sails, "start_lon"), get_array(sails, "start_lat"))
    ends = sphere.to_xyz(get_array(sails, "end_lon"), get_array(sails, "end_lat"))
    trip = find_main_trip(
        paths=list(map(np.vstack, zip(starts, map(get_positions, samples), ends, strict=True))),
        masks=[np.concatenate([mask[:1], mask, mask[-1:]]) for mask in masks],
    )
    speeds_kn = get_speeds_kn(np.vstack(samples))[np.concatenate(masks)]
    trip_ends = np.array([trip.start_xyz, trip.end_xyz])
    (start_lon, end_lon), (start_lat, end_lat) = np.round(sphere.to_lonlat(trip_ends), 5).tolist()
    course_deg = round(float(sphere.to_course_deg(trip.start_xyz, trip.end_xyz - trip.start_xyz)))
    is_one_way = trip.reverse_share < _MIN_REVERSE_RATIO * trip.share
    return {
        "start_lon": start_lon,
        "start_lat": start_lat,
        "end_lon": end_lon,
        "end_lat": end_lat,
        "trip_share": round(trip.share, 3),
        "course_deg": course_deg if is_one_way else None,
        "speed_kn": round(speeds_kn.mean(), 1),
    }


def _compute_hourly_shares(sails: pa.Table) -> np.ndarray:
    """Return the share of the total duration of `sails` that is in each UTC hour of the day."""

    def sum_time_since_epoch_us(times_us: np.ndarray) -> np.ndarray:
        days, time_of_day_us = np.divmod(times_us[:, None], timestamps.DAY_US)
        return days * timestamps.HOUR_US + np.clip(
            time_of_day_us - np.arange(24) * timestamps.HOUR_US, 0, timestamps.HOUR_US
        )

    start_us = get_array(sails, "start_time")
    end_us = np.maximum(get_array(sails, "end_time"), start_us + 1)  # a sail of one point has no duration
    durations_us = (sum_time_since_epoch_us(end_us) - sum_time_since_epoch_us(start_us)).sum(axis=0)
    return durations_us / durations_us.sum()


def _summarise_hours(sails: pa.Table) -> dict[str, Any]:
    """`busy_from_hour` starts the busiest window, and is None if that has under `_MIN_BUSY_SHARE` of the traffic."""
    hourly_shares = _compute_hourly_shares(sails)
    two_days = np.tile(hourly_shares, 2)  # a window may span midnight
    share_by_window = np.convolve(two_days, np.ones(_BUSY_WINDOW_HOURS), "valid")[:24]
    return {
        "hourly_shares": hourly_shares.round(4).tolist(),
        "busy_from_hour": int(share_by_window.argmax()) if share_by_window.max() >= _MIN_BUSY_SHARE else None,
    }


def _find_main_vessel_types(sails: pa.Table) -> list[str]:
    counts = Counter(sorted(sails["type"].drop_null().to_pylist()))
    min_count = _MIN_VESSEL_TYPE_SHARE * len(sails)
    return [name for name, count in counts.most_common(_MAX_VESSEL_TYPES) if count >= min_count]


def _choose_example_sails(membership: np.ndarray, sails: pa.Table) -> list[str]:
    """Rank by membership and by length: a short sail is often pure, but shows little of the pattern."""
    scores = membership**4 * np.log1p(get_array(sails, "distance_m") / 100)
    return sails["sail_id"].take(np.argsort(-scores, kind="stable")[:_EXAMPLE_COUNT]).to_pylist()


def summarise_topics(
    model: TopicModel, sails: pa.Table, samples: list[np.ndarray], documents: pa.Table, mixes: np.ndarray
) -> pa.Table:
    """Build the rows of `topics`, with null descriptions.

    Args:
        model: The fitted model, whose parameters the table stores.
        sails: A sample of `sails` in order of `sail_id`, which is a hash, with each one's vessel `type`.
        samples: Those sails' samples.
        documents: Their documents.
        mixes: Their mixes (sails × topics).
    """
    sample_codes = documents["sample_codes"].to_numpy()
    dominant_topics = mixes.argmax(axis=1)
    rows = []
    for topic, membership in enumerate(mixes.T):
        is_dominant = dominant_topics == topic
        member_indexes = np.flatnonzero(is_dominant) if is_dominant.any() else np.array([membership.argmax()])
        member_sails = sails.take(member_indexes)
        traced_indexes = member_indexes[:_MAX_TRACED_SAILS]
        masks = [_mask_topic_samples(model, topic, mixes[index], sample_codes[index]) for index in traced_indexes]
        movement = _summarise_movement(member_sails[: len(masks)], [samples[index] for index in traced_indexes], masks)
        if not is_dominant.any():
            movement["trip_share"] = 0
        rows.append(
            {
                **movement,
                **_summarise_hours(member_sails),
                "vessel_types": _find_main_vessel_types(member_sails),
                "example_sail_ids": _choose_example_sails(membership[member_indexes], member_sails),
            }
        )
    model_columns = {
        "topic": np.arange(len(rows)),
        "share": model.compute_shares(documents),
        "concentration": model.concentration,
        "weights": to_list_array(model.weights),
    }
    summary_columns = {name: [row[name] for row in rows] for name in rows[0]}
    return build_table(TOPICS, model_columns | summary_columns)


def _describe_movement(row: dict[str, Any], name_location: LocationNamer) -> str:
    start_xyz = sphere.to_xyz(row["start_lon"], row["start_lat"])
    end_xyz = sphere.to_xyz(row["end_lon"], row["end_lat"])
    port_radius_m = _PORT_NAME_RADIUS * float(sphere.compute_norm(end_xyz - start_xyz))
    start_name = name_location(start_xyz, port_radius_m)
    end_name = name_location(end_xyz, port_radius_m)
    speed = f"at {row['speed_kn']:.0f} kn"
    if start_name == end_name:
        return f"Around {start_name}, {speed}"
    if (row["trip_share"] or 0) < _MIN_TRIP_SHARE:
        return f"Various trips in the waters of {start_name} and {end_name}, {speed}"
    if row["course_deg"] is None:
        return f"Between {start_name} and {end_name}, both ways {speed}"
    return f"From {start_name} to {end_name}, heading {sphere.to_compass_point(row['course_deg'])} {speed}"


def _format_hours(start_hour: int, hour_count: int) -> str:
    return f"{start_hour:02}:00–{(start_hour + hour_count) % 24:02}:00 UTC"


def _describe_hours(row: dict[str, Any]) -> list[str]:
    """State the busiest window, or else the longest run of quiet hours, or else that there is none."""
    if row["busy_from_hour"] is not None:
        return [f"busiest {_format_hours(row['busy_from_hour'], _BUSY_WINDOW_HOURS)}"]
    if row["hourly_shares"] is None:
        return []
    active_hours = np.flatnonzero(np.array(row["hourly_shares"]) > _MAX_QUIET_SHARE)
    quiet_hour_counts = np.diff(active_hours, append=active_hours[0] + 24) - 1  # after each active hour
    if not quiet_hour_counts.any():
        return ["at all hours"]
    start_hour = (active_hours[quiet_hour_counts.argmax()] + 1) % 24
    return [f"quiet {_format_hours(start_hour, quiet_hour_counts.max())}"]


def _describe_topic(row: dict[str, Any], name_location: LocationNamer) -> str:
    clauses = [_describe_movement(row, name_location)]
    if vessel_types := " and ".join(row["vessel_types"]).replace("_", "-"):
        clauses.append(f"mostly {vessel_types} vessels")
    share = f"{row['share']:.1%}" if row["share"] >= 0.001 else "under 0.1%"
    return "; ".join([*clauses, *_describe_hours(row), f"{share} of traffic."])


def describe_topics(topics: pa.Table, name_location: LocationNamer) -> pa.Table:
    """Return `topics` with its `description` column generated from the other columns."""
    sentences = [_describe_topic(row, name_location) for row in topics.drop_columns("weights").to_pylist()]
    return topics.set_column(TOPICS.get_field_index("description"), "description", pa.array(sentences, pa.string()))
