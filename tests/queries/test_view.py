"""The filters of a lake view, through the Python API."""

from aisnav_spark import Aisnav


def test_the_type_filter_ignores_case(updated):
    assert set(Aisnav(updated).geo("sails", types=["Tanker"])["vessel_type"]) == {"tanker"}


def test_the_vessel_filter_matches_a_name_in_any_case(updated):
    assert set(Aisnav(updated).geo("legs", vessels=["simulated 41"])["vessel_id"]) == {"219000042"}


def test_the_time_filter_keeps_only_rows_that_overlap_the_range(updated):
    sails = Aisnav(updated).geo("sails", start="2025-06-03", end="2025-06-04")
    assert len(sails) > 0
    assert (sails["end_time"] >= "2025-06-03").all()
    assert (sails["start_time"] < "2025-06-04").all()
