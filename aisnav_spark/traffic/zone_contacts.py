"""Contacts between one day's steps and the zones.

A *contact* is a maximal part of a track that stays inside a shape or within its margin. However often the track crosses
the shape's edge in that time, a contact gives at most one event. An end of a contact is *open* if the day's steps end
there, so the contact may continue on the adjacent day: `traffic.zone_events` joins those.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import build_table
from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.geo.geometry import unwrap_longitudes
from aisnav_spark.lake.schemas import ZONE_CONTACTS
from aisnav_spark.traffic.zone_index import ZoneIndex
from aisnav_spark.traffic.zone_steps import Steps, iter_daily_steps

# Added to every fix, so that none lies exactly on an edge, even with round coordinates. It is about 0.1 mm.
_PERTURBATION_DEG = 1e-9 * np.array([1, np.sqrt(2)])


class _Samples(NamedTuple):
    """The points at which steps are tested against a shape, sorted by shape and then along the tracks."""

    shape: np.ndarray
    step: np.ndarray
    fraction: np.ndarray  # of the step
    sign: np.ndarray  # as in `Intersections`, or 0 for a point that is not on an edge
    along_m: np.ndarray

    def select_rows(self, indexes: np.ndarray) -> _Samples:
        return _Samples(*(values[indexes] for values in self))


def find_daily_contacts(
    fragments: pa.Table, day_numbers: Collection[int], index: ZoneIndex, settings: Sails
) -> pa.Table:
    """Return the contacts of `day_numbers` that touch their shape or have an open end, in order of day.

    `fragments` are as for `iter_daily_steps`.
    """
    is_needed = pc.field("entry_time").is_valid() | pc.field("is_start_open") | pc.field("is_end_open")
    tables = [
        find_contacts(steps, index, day).filter(is_needed)
        for day, steps in iter_daily_steps(fragments, day_numbers, settings)
    ]
    return pa.concat_tables([ZONE_CONTACTS.empty_table(), *tables])


def find_contacts(steps: Steps, index: ZoneIndex, day: int | None = None) -> pa.Table:
    """Return rows of `ZONE_CONTACTS`. A contact that does not touch its shape has a null `entry_time`."""
    start = steps.start + _PERTURBATION_DEG
    end = steps.end + _PERTURBATION_DEG
    end[:, 0] += 360 * np.round((start[:, 0] - end[:, 0]) / 360)
    samples = _sample_steps(steps, start, end, index)
    points = start[samples.step] + samples.fraction[:, None] * (end - start)[samples.step]
    is_touch = (samples.sign != 0) | index.mask_inside(samples.shape, points)
    is_near = is_touch.copy()
    is_near[~is_touch] = index.mask_within_margin(
        samples.shape[~is_touch], points[~is_touch], steps.is_under_way[samples.step[~is_touch]]
    )

    step_increase = np.diff(samples.step)
    is_same_run = (step_increase == 0) | ((step_increase == 1) & steps.is_continued[samples.step[:-1]])
    is_same_run &= np.diff(samples.shape) == 0
    is_run_start = np.append(True, ~is_same_run)[: len(is_near)]
    is_run_end = np.roll(is_run_start, -1)
    first = np.flatnonzero(is_near & (is_run_start | ~np.roll(is_near, 1)))
    last = np.flatnonzero(is_near & (is_run_end | ~np.roll(is_near, -1)))

    touches = np.flatnonzero(is_touch)
    first_touch = np.searchsorted(touches, first)
    touch_end = np.searchsorted(touches, last, side="right")
    has_touch = touch_end > first_touch
    shapes = [index.shapes[shape] for shape in samples.shape[first].tolist()]
    first_steps = samples.step[first]
    last_steps = samples.step[last]
    is_track_end = steps.end_us[last_steps] == steps.start_us[last_steps]
    columns = {
        "vessel_id": steps.vessel_ids.take(first_steps),
        "zone_id": [shape.zone.zone_id for shape in shapes],
        "part": [shape.part for shape in shapes],
        "start_time": steps.start_us[first_steps],
        "start_lon": steps.start[first_steps, 0],
        "start_lat": steps.start[first_steps, 1],
        "end_time": steps.end_us[last_steps],
        "end_lon": steps.end[last_steps, 0],
        "end_lat": steps.end[last_steps, 1],
        "is_start_open": is_run_start[first],
        "is_end_open": is_run_end[last],
        "is_start_moored": is_run_start[first] & ~steps.is_start_moving[first_steps],
        "is_end_moored": is_run_end[last] & is_track_end & ~steps.is_under_way[last_steps],
        "day": day,
    }
    touch_columns = _describe_touches(
        steps, samples.select_rows(touches), points[touches], first_touch[has_touch], index
    )
    touch_rows = pa.array(np.cumsum(has_touch) - 1, mask=~has_touch)
    columns |= {name: pa.array(values, from_pandas=True).take(touch_rows) for name, values in touch_columns.items()}
    return build_table(ZONE_CONTACTS, columns)


def _sample_steps(steps: Steps, start: np.ndarray, end: np.ndarray, index: ZoneIndex) -> _Samples:
    """Sample each nearby step at its ends, at each edge that it crosses, and midway between two such crossings."""
    shapes, nearby_steps = index.find_nearby_steps(start, end)
    # Most steps' ends need no sample, since the next step's start is the same point under the same margin.
    is_end_repeated = np.zeros(len(shapes), bool)
    is_end_repeated[:-1] = (np.diff(shapes) == 0) & (np.diff(nearby_steps) == 1)
    is_end_repeated[:-1] &= np.diff(steps.is_under_way[nearby_steps]) == 0
    is_end_repeated &= steps.is_continued[nearby_steps]

    tested_steps = np.flatnonzero(np.bincount(nearby_steps))
    hits = index.find_intersections(start[tested_steps], end[tested_steps])
    crossings = _Samples(hits.shape, tested_steps[hits.step], hits.fraction, hits.sign, hits.along_m)
    crossings = crossings.select_rows(np.lexsort((crossings.fraction, crossings.step, crossings.shape)))
    repeats = np.flatnonzero(~mark_run_starts(crossings.shape, crossings.step))
    middle_fractions = (crossings.fraction[repeats - 1] + crossings.fraction[repeats]) / 2

    def build_samples(shape: np.ndarray, step: np.ndarray, fraction: np.ndarray | float) -> _Samples:
        return _Samples(shape, step, np.broadcast_to(fraction, len(step)), np.zeros_like(step), np.zeros(len(step)))

    groups = (
        build_samples(shapes, nearby_steps, 0.0),
        crossings,
        build_samples(crossings.shape[repeats], crossings.step[repeats], middle_fractions),
        build_samples(shapes[~is_end_repeated], nearby_steps[~is_end_repeated], 1.0),
    )
    samples = _Samples(*map(np.concatenate, zip(*groups, strict=True)))
    # Complex numbers sort by real and then imaginary part, and this sort merges the groups, which are each sorted.
    sort_keys = samples.shape * len(start) + samples.step + 1j * samples.fraction
    return samples.select_rows(np.argsort(sort_keys, kind="stable"))


def _describe_touches(
    steps: Steps, touches: _Samples, points: np.ndarray, first: np.ndarray, index: ZoneIndex
) -> dict[str, np.ndarray]:
    """Return the columns that describe each contact's touches, which begin at the indexes `first`.

    The position and the motion are those of an area's first touch, and of a line's last, when the vessel leaves it.
    """
    last = np.append(first, len(touches.step))[1:] - 1
    entries = np.where(index.is_area[touches.shape[first]], first, last)
    step_us = (steps.end_us - steps.start_us)[touches.step]
    time_us = steps.start_us[touches.step] + np.round(touches.fraction * step_us).astype(np.int64)
    start_speed_kn = steps.start_speed_kn[touches.step]
    speed_kn = start_speed_kn + touches.fraction * (steps.end_speed_kn[touches.step] - start_speed_kn)
    entry_steps = touches.step[entries]
    start_xyz = sphere.to_xyz(*steps.start[entry_steps].T)
    course_deg = sphere.to_course_deg(start_xyz, sphere.to_xyz(*steps.end[entry_steps].T) - start_xyz)
    entry_points = points[entries] - _PERTURBATION_DEG
    return {
        "net_crossings": np.add.reduceat(touches.sign, first),
        "entry_time": time_us[first],
        "exit_time": time_us[last],
        "lon": unwrap_longitudes(entry_points[:, 0], 0),
        "lat": entry_points[:, 1],
        "speed_kn": speed_kn[entries].round(2),
        "along_m": touches.along_m[entries].round(1),
        "course_deg": np.where(steps.is_under_way[entry_steps], course_deg.round(1) % 360, np.nan),
        "peak_speed_kn": np.fmax.reduceat(speed_kn, first).round(2),
        "entry_step_s": step_us[entries] / SECOND_US,
    }
