import numpy as np
import pytest

from aisnav_spark.core.arrow import get_array
from aisnav_spark.sails.cleaning import MAX_OPEN_TRACKS
from aisnav_spark.sails.points import unpack_points
from aisnav_spark.sails.track import iter_track_batches
from harness.kernels import SETTINGS, cut_fragments, make_positions

FIX_COUNT = 60
TIMES_S = 60 * np.arange(FIX_COUNT)
EASTWARD_DEG = 0.003 * np.arange(FIX_COUNT)  # 10.8 knots


@pytest.mark.parametrize("spike_indexes", [[0], [30], [30, 31], [59]], ids=["first", "middle", "two", "last"])
@pytest.mark.parametrize("offset_deg", [0.03, 20])
def test_spikes_are_dropped_and_recorded(spike_indexes, offset_deg):
    lat = np.zeros(FIX_COUNT)
    lat[spike_indexes] = offset_deg
    fragments, dropped = cut_fragments(make_positions(TIMES_S, 5 + EASTWARD_DEG, lat))
    points, _ = unpack_points(fragments["points"])
    assert dropped["state"].to_pylist() == ["spike"] * len(spike_indexes)
    assert get_array(fragments, "n_points").sum() == FIX_COUNT - len(spike_indexes)
    assert not points["lat"].any()


def test_two_vessels_with_one_mmsi_are_separate_tracks():
    eastbound = make_positions(TIMES_S, 5 + EASTWARD_DEG)
    westbound = make_positions(TIMES_S + 20, 9 - EASTWARD_DEG, 3)
    fragments, dropped = cut_fragments(eastbound, westbound)
    assert len(dropped) == 0
    assert fragments.select(["day_track", "start_lat", "end_lat", "n_points"]).to_pydict() == {
        "day_track": [0, 1],
        "start_lat": [0, 3],
        "end_lat": [0, 3],
        "n_points": [FIX_COUNT, FIX_COUNT],
    }


def test_reported_speed_separates_two_vessels_that_report_hourly():
    hours = np.arange(12)
    southern = make_positions(3600 * hours, 0.2 * hours, 0, sog_kn=12.0)
    northern = make_positions(3600 * hours + 1800, 0.2 * hours, 0.45, sog_kn=12.0)
    fragments, dropped = cut_fragments(southern, northern)
    assert len(dropped) == 0
    tracks = {(row["day_track"], row["start_lat"], row["end_lat"]) for row in fragments.to_pylist()}
    assert tracks == {(0, 0, 0), (1, 0.45, 0.45)}


def make_placeholder_fleet(vessel_count, fix_count):
    """Eastbound vessels on one ID, each at least 0.5° from the others."""
    vessel, index = np.divmod(np.arange(vessel_count * fix_count), fix_count)
    row, column = np.divmod(vessel, 40)
    return make_positions(60 * index + vessel % 59 + 1, column + 0.003 * index, row / 2, sog_kn=10.8)


@pytest.mark.parametrize("vessel_count", [49, 500, MAX_OPEN_TRACKS + 100])
def test_a_placeholder_id_keeps_the_vessels_that_can_be_separated(vessel_count):
    fragments, dropped = cut_fragments(make_placeholder_fleet(vessel_count, 20))
    kept_count = min(vessel_count, MAX_OPEN_TRACKS)
    assert fragments["n_points"].to_pylist() == [20] * kept_count
    assert fragments["start_lat"] == fragments["end_lat"]
    assert dropped["state"].to_pylist() == ["placeholder_id"] * 20 * (vessel_count - kept_count)


def test_scattered_fixes_of_a_placeholder_id_are_not_called_spikes():
    lon, lat = np.random.default_rng(0).uniform(-60, 60, (2, 200))
    fragments, dropped = cut_fragments(make_positions(10 * np.arange(200), lon, lat))
    assert len(fragments) == 0
    assert set(dropped["state"].to_pylist()) == {"placeholder_id"}


def test_a_placeholder_id_is_assembled_in_several_batches_of_whole_tracks():
    fragments, _ = cut_fragments(make_placeholder_fleet(100, 1500))  # crosses midnight
    batches = list(iter_track_batches(fragments, SETTINGS))
    assert len(batches) > 1
    assert [len(track.points) for batch in batches for track in batch.split_tracks()] == [1500] * 100
