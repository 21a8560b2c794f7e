"""The time of the encounter kernels, in one process, as the fleet grows in a sea of constant size."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.inputs import SEED
from benchmarks.measure import Rows, format_millions, time_call
from harness.kernels import make_positions
from harness.span_events import detect_encounters

_VESSEL_COUNTS = (1000, 3000, 10_000, 30_000)
_FIX_SECONDS = np.arange(0, 6 * 3600, 120)
_SEA_CORNER = np.array([-30.0, -12.0])  # in the open Atlantic
_SEA_WIDTH_DEG = 8
_DRIFT_DEG_PER_S = 0.5 / 60 / 3600  # 0.5 kn along each axis at most
_PAIR_SHARE = 0.005  # the planted pairs, over the vessels
_PAIR_OFFSET_DEG = 0.001


def _simulate_drifting_fleet(vessel_count: int) -> tuple[pa.Table, set[tuple[str, str]]]:
    """Return the positions and the planted pairs. Every vessel is slow and at sea, which is the most costly case."""
    rng = np.random.default_rng(SEED)
    vessel_ids = (219_000_000 + np.arange(vessel_count)).astype(str)
    starts = _SEA_CORNER + rng.uniform(0, _SEA_WIDTH_DEG, (vessel_count, 2))
    velocities = rng.uniform(-_DRIFT_DEG_PER_S, _DRIFT_DEG_PER_S, (vessel_count, 2))
    firsts = 2 * np.arange(round(_PAIR_SHARE * vessel_count))
    starts[firsts + 1] = starts[firsts] + _PAIR_OFFSET_DEG
    velocities[firsts + 1] = velocities[firsts]
    seconds = _FIX_SECONDS + rng.uniform(0, _FIX_SECONDS[1], (vessel_count, 1))
    lon, lat = (starts[:, None] + velocities[:, None] * seconds[..., None]).reshape(-1, 2).T
    positions = make_positions(seconds.ravel(), lon, lat, np.repeat(vessel_ids, len(_FIX_SECONDS)))
    return positions, set(zip(vessel_ids[firsts].tolist(), vessel_ids[firsts + 1].tolist(), strict=True))


def generate_rows(directory: Path, vessel_counts: tuple[int, ...] = _VESSEL_COUNTS) -> Rows:
    detect_encounters(_simulate_drifting_fleet(vessel_counts[0])[0])  # loads the kernels and the gazetteer
    yield "Vessels", "Fixes", "Time", "Time a fix", "Planted pairs found", "Chance encounters"
    for vessel_count in vessel_counts:
        positions, planted_pairs = _simulate_drifting_fleet(vessel_count)
        seconds, events = time_call(detect_encounters, positions)
        pairs = set(zip(events["vessel_id"].to_pylist(), events["other_vessel_id"].to_pylist(), strict=True))
        yield (
            f"{vessel_count:,}",
            format_millions(len(positions)),
            f"{seconds:.1f} s",
            f"{1e6 * seconds / len(positions):.2f} µs",
            f"{len(pairs & planted_pairs)} of {len(planted_pairs)}",
            len(pairs - planted_pairs),
        )
