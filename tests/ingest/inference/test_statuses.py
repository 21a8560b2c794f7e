import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.ingest.inference.statuses import parse_navigational_statuses

DESCRIPTIONS_BY_CODE = {
    0: ["Under way", "UNDERWAY_USING_ENGINE", "UnderWay", "0.0", "在航(主机推动)"],
    1: ["At anchor", "ANCHORED", "锚泊"],
    2: ["NOT_UNDER_COMMAND", "NotUnderCommand", "not-under-command", "NUC"],
    3: ["Restricted manoeuvrability", "Underway, restricted maneuverability"],
    4: ["Constrained by her draught", "Restricted by draft"],
    5: ["Moored", "5 - Moored", "Moored (5)", "05", "Amarré"],
    6: ["Aground"],
    7: ["ENGAGED_IN_FISHING"],
    8: ["Under way sailing", "Under way by sail"],
    11: ["Power-driven vessel towing astern"],
    12: ["Power-driven vessel pushing ahead or towing alongside"],
    14: ["AIS-SART is active"],
    None: ["", "Not defined", "Unknown value", "NOT_FISHING", "not under way", "-1", "16736222450000001", "9" * 5000],
}


@pytest.mark.parametrize(("code", "descriptions"), DESCRIPTIONS_BY_CODE.items())
def test_descriptions_give_their_code(code, descriptions):
    codes = parse_navigational_statuses({"status": pa.array(descriptions)}, len(descriptions))
    np.testing.assert_array_equal(codes, np.nan if code is None else code)
