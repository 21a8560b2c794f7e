"""The least evidence that the rules for berths, anchorages and gates require."""

import numpy as np

MIN_EVENT_COUNT = 5  # fewer events at one position are no evidence of a port
MIN_VESSEL_COUNT = 3  # a port in open water is shared, unlike one vessel's habitual stop


def count_vessels(events: np.ndarray) -> int:
    return len(np.unique(events["vessel_hash"]))
