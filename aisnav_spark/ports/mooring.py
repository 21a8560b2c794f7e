"""What a vessel did in one halt: it lay moored, it swung at anchor, or the halt does not show."""

import numpy as np

_MAX_MOORED_SWING_M = 15  # GPS noise and slack lines; a ship at anchor yaws by more even in a steady stream
_MAX_ANCHORED_SWING_M = 500  # a long cable and a long ship; beyond it the vessel drifts
_MIN_MOORED_S = 600  # a shorter halt does not show its swing
_MIN_ANCHORED_S = 3600  # a vessel that waits or manoeuvres for less also scatters
# Where the swing is within these limits, or unknown, a reported status decides. Elsewhere the positions outrank it.
_UNCLEAR_SWING_RANGE_M = (8, 30)
_AT_ANCHOR_STATUS = 1
_MOORED_STATUS = 5


def mask_moored(halts: np.ndarray) -> np.ndarray:
    is_fixed = np.where(
        _mask_decided_by_status(halts), halts["status"] == _MOORED_STATUS, halts["swing_m"] < _MAX_MOORED_SWING_M
    )
    return is_fixed & (halts["duration_s"] >= _MIN_MOORED_S)


def mask_anchored(halts: np.ndarray) -> np.ndarray:
    has_swing = (halts["swing_m"] >= _MAX_MOORED_SWING_M) & (halts["swing_m"] < _MAX_ANCHORED_SWING_M)
    is_swinging = np.where(_mask_decided_by_status(halts), halts["status"] == _AT_ANCHOR_STATUS, has_swing)
    return is_swinging & (halts["duration_s"] >= _MIN_ANCHORED_S)


def _mask_decided_by_status(halts: np.ndarray) -> np.ndarray:
    min_swing_m, max_swing_m = _UNCLEAR_SWING_RANGE_M
    is_clear = (halts["swing_m"] < min_swing_m) | (halts["swing_m"] > max_swing_m)
    return ~is_clear & np.isin(halts["status"], (_AT_ANCHOR_STATUS, _MOORED_STATUS))
