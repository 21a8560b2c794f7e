import numpy as np

from aisnav_spark.ports.events import find_events
from aisnav_spark.ports.mooring import mask_anchored, mask_moored
from aisnav_spark.sails.track import iter_track_batches
from harness.kernels import SETTINGS, cut_fragments, make_positions

DEGREE_M = 111_195


def classify_stay(radius_m, status=None, shift_m=0):
    """Twelve hours on a circle of `radius_m`, of which the last three are `shift_m` further east."""
    minutes = np.arange(0, 720, 3)
    angle = 2 * np.pi * minutes / 720
    east_m = radius_m * np.cos(angle) + shift_m * (minutes >= 540)
    positions = make_positions(60 * minutes, 5 + east_m / DEGREE_M, radius_m * np.sin(angle) / DEGREE_M, status=status)
    (tracks,) = iter_track_batches(cut_fragments(positions)[0], SETTINGS)
    halts = find_events(tracks)
    return mask_moored(halts).tolist(), mask_anchored(halts).tolist()


MOORED = ([True], [False])
ANCHORED = ([False], [True])


def test_swing_tells_a_mooring_from_an_anchorage_despite_a_shift_along_the_quay():
    assert classify_stay(radius_m=2) == classify_stay(radius_m=2, shift_m=150) == MOORED
    assert classify_stay(radius_m=120) == ANCHORED


def test_a_reported_status_decides_only_where_the_swing_is_unclear():
    assert classify_stay(radius_m=12, status=1) == classify_stay(radius_m=120, status=5) == ANCHORED
    assert classify_stay(radius_m=22, status=5) == classify_stay(radius_m=2, status=1) == MOORED
