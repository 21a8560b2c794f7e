"""The kinds of anomaly, and the scale of scores that they share.

A kind's index in `KINDS` is its code in the table `baseline` and in stream checkpoints, so a new kind is appended.
It also needs an entry in `explanations.EXPLAINERS` if its events are built from episodes.
"""

import math
from dataclasses import dataclass

import numpy as np

from aisnav_spark.core.timestamps import HOUR_S


@dataclass(frozen=True, kw_only=True)
class Neighbourhood:
    """Where the baseline looks for evidence that an episode is rare. Each radius is from the episode's start."""

    min_radius_m: float
    max_radius_m: float
    traffic_radius_m: float = math.inf  # if finite, only other vessels' sails within it count
    prior_sail_count: int = 5  # the rarity is a half where only this many sails pass
    max_sail_count: float = math.inf  # with a limit, a few similar episodes make it normal in any amount of traffic
    needs_traffic_ahead: bool = False  # sails count only if as many were received further along the vessel's course
    is_rare_in_open_sea: bool = False  # there it needs no passing traffic as evidence
    is_normal_at_shore: bool = False  # there may be a quay that too few vessels use for it to be a port


@dataclass(frozen=True, kw_only=True)
class Kind:
    name: str
    priority: float  # what each doubling of an event's size adds to its score
    min_threshold: float = 0.0  # of the magnitude times the rarity, at any false-alarm rate
    max_magnitude: float = 1.0  # a higher one is no likelier to be reported
    is_calibrated: bool = False  # `anomalies.false_alarm_rate` raises its threshold
    neighbourhood: Neighbourhood | None = None  # None if it is anomalous anywhere, for any vessel
    is_routine_for_work_boats: bool = False  # halves their scores above 1
    max_merge_gap_s: float = 600  # between two episodes of one event


KIND_DEFINITIONS = (
    Kind(
        name="off_route",
        priority=1.0,
        is_routine_for_work_boats=True,
        min_threshold=150,  # metres beyond the fence
        max_magnitude=1000,  # a vessel bound elsewhere must not outrank one that strays from its route
        is_calibrated=True,
        neighbourhood=Neighbourhood(min_radius_m=750, max_radius_m=10_000),
    ),
    Kind(
        name="unusual_movement",
        priority=1.0,
        min_threshold=5,  # spreads of the best-fitting code
        max_magnitude=12,
        is_calibrated=True,
        neighbourhood=Neighbourhood(min_radius_m=750, max_radius_m=10_000),
    ),
    Kind(
        name="stopped_at_sea",
        priority=1.5,
        is_routine_for_work_boats=True,
        min_threshold=0.75,
        max_merge_gap_s=240,  # bridges a position spike, but not a move to another position
        max_magnitude=2,  # multiples of the shortest stop
        is_calibrated=True,
        neighbourhood=Neighbourhood(
            min_radius_m=1500, max_radius_m=5000, traffic_radius_m=500, max_sail_count=60, is_normal_at_shore=True
        ),
    ),
    Kind(
        name="silence",
        priority=1.0,
        min_threshold=1,
        max_magnitude=6,
        is_calibrated=True,
        # The last fixes before one reception gap scatter by the distance between two reports.
        neighbourhood=Neighbourhood(min_radius_m=2000, max_radius_m=20_000, needs_traffic_ahead=True),
        max_merge_gap_s=-1e-3,  # a fix ends a silence, so two silences must overlap to merge
    ),
    Kind(name="shared_id", priority=1.5),
    Kind(
        name="course_reversal",
        priority=1.5,
        is_routine_for_work_boats=True,
        min_threshold=0.5,
        neighbourhood=Neighbourhood(
            min_radius_m=3000, max_radius_m=5000, prior_sail_count=20, max_sail_count=30, is_rare_in_open_sea=True
        ),
        max_merge_gap_s=HOUR_S,
    ),
    Kind(
        name="loitering",
        priority=1.5,
        is_routine_for_work_boats=True,
        min_threshold=0.5,
        neighbourhood=Neighbourhood(
            min_radius_m=10_000, max_radius_m=10_000, prior_sail_count=20, max_sail_count=30, is_rare_in_open_sea=True
        ),
        max_merge_gap_s=HOUR_S,
    ),
    Kind(name="status_alert", priority=2.0, max_merge_gap_s=3 * HOUR_S),
    Kind(name="encounter", priority=2.0),
    Kind(name="zone_entry", priority=1.5),
)
KINDS = tuple(kind.name for kind in KIND_DEFINITIONS)
OFF_ROUTE = KINDS.index("off_route")
UNUSUAL_MOVEMENT = KINDS.index("unusual_movement")
STOPPED_AT_SEA = KINDS.index("stopped_at_sea")
SILENCE = KINDS.index("silence")
SHARED_ID = KINDS.index("shared_id")
COURSE_REVERSAL = KINDS.index("course_reversal")
LOITERING = KINDS.index("loitering")
STATUS_ALERT = KINDS.index("status_alert")
ENCOUNTER = KINDS.index("encounter")
ZONE_ENTRY = KINDS.index("zone_entry")
SPAN_KINDS = (KINDS[ENCOUNTER], KINDS[ZONE_ENTRY])  # built from `spans`, each by a stage of its own

MIN_THRESHOLDS = np.array([kind.min_threshold for kind in KIND_DEFINITIONS], float)

_SCORE_DECIMALS = 3
_MIN_SCORE = 1.001  # still above 1 after rounding
_TYPICAL_LENGTH_M = 50
_LENGTH_FACTOR_RANGE = (0.4, 1.5)


def compute_score(
    kind: int, size: float, rarity: float = 1.0, length_m: float = math.nan, is_work_boat: bool = False
) -> float:
    """Return `1 + priority * rarity * length_factor * log2(1 + size)` for an event that has passed its threshold.

    Args:
        kind: An index into `KINDS`.
        size: The event's duration or distance, over that of a modest event of its kind.
        rarity: From 0 to 1, where no other sail has such an event.
        length_m: The vessel's. `length_factor` is the square root of its ratio to `_TYPICAL_LENGTH_M`, within
            `_LENGTH_FACTOR_RANGE`, and is 1 for NaN.
        is_work_boat: Halves the priority of a kind with `is_routine_for_work_boats`.

    >>> compute_score(STATUS_ALERT, size=3)
    5.0
    """
    length_factor = np.clip(math.sqrt(length_m / _TYPICAL_LENGTH_M), *_LENGTH_FACTOR_RANGE) if length_m > 0 else 1
    definition = KIND_DEFINITIONS[kind]
    priority = definition.priority / 2 if is_work_boat and definition.is_routine_for_work_boats else definition.priority
    score = 1 + priority * rarity * float(length_factor) * math.log2(1 + size)
    return max(round(score, _SCORE_DECIMALS), _MIN_SCORE)
