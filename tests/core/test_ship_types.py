import pytest

from aisnav_spark.core.ship_types import classify_ship_type

DESCRIPTIONS_BY_TYPE = {
    "tanker": ["Crude Oil Carrier", "GAS_CARRIER", "Chemical Carrier", "Ore/Oil Carrier", "VLCC", "油轮", "84"],
    "cargo": ["Bulk Carrier", "CAR_CARRIER", "ROLL_ON_ROLL_OFF", "RoRo", "Cargo, marine pollutants", "Frachtschiff"],
    "fishing": ["Fishing", "tuna_purse_seines", "drifting_longlines", "squid_jigger", "dredge_fishing", "어선"],
    "passenger": ["Ro-Ro/Passenger Ship", "RoPax", "Cruise Ship"],
    "service": ["Fishery Patrol Vessel", "SAR", "LawEnforcement", "Oil Recovery Vessel", "DIVE_VESSEL"],
    "military": ["Aircraft Carrier", "MILITARY_OPS"],
    "tug": ["Towing long/wide", "Pusher Tug"],
    "high_speed": ["HIGH_SPEED_CRAFT", "HSC"],
    "pleasure": ["Yacht", "Cabin Cruiser"],
    "sailing": ["Sailing Vessel"],
    "other": ["NON_FISHING", "NonFishing", "not fishing", "Fishery Research Vessel", "Gasket", "90", "7" * 5000],
    None: ["Not available (default)", "Unspecified", "Feature", "-"],
}


@pytest.mark.parametrize(("expected", "descriptions"), DESCRIPTIONS_BY_TYPE.items())
def test_descriptions_give_their_type(expected, descriptions):
    assert {text: classify_ship_type(text) for text in descriptions} == dict.fromkeys(descriptions, expected)
