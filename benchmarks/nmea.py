"""The decoders alone, on one core: bytes of NMEA in, decoded messages out."""

from collections.abc import Callable
from pathlib import Path

import aiscat
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.config import Input
from aisnav_spark.ingest.formats.nmea import decode_messages
from aisnav_spark.ingest.reports import POSITION_TYPES, ROW_STATUS_CODES
from benchmarks.inputs import DATA_DIRECTORY, simulate_sea
from benchmarks.measure import Rows, Timed, time_call

_BATCH_LINES = 65_536
_CHUNK_BYTES = 65_536
_TRIAL_COUNT = 3
_SAMPLE_REPETITIONS = 4000


def _count_positions_with_aisnav(log: bytes) -> int:
    lines = pc.split_pattern(pa.array([log], pa.large_binary()), "\n").flatten().view(pa.large_string())
    position_count = 0
    for offset in range(0, len(lines), _BATCH_LINES):
        reports = decode_messages(lines[offset : offset + _BATCH_LINES], Input())[0]
        is_position = reports.row_status == ROW_STATUS_CODES["position"]
        position_count += int(np.isin(reports.message_type[is_position], POSITION_TYPES).sum())
    return position_count


def _count_positions_with_aiscat(log: bytes) -> int:
    decoder = aiscat.Decoder()
    position_count = 0
    for offset in range(0, len(log), _CHUNK_BYTES):
        decoder.feed(log[offset : offset + _CHUNK_BYTES])
        position_count += sum(message["type"] in POSITION_TYPES for message in iter(decoder.next, None))
    return position_count


def _time_fastest_trial(count_positions: Callable[[bytes], int], log: bytes) -> Timed[int]:
    return min(time_call(count_positions, log) for _ in range(_TRIAL_COUNT))


def generate_rows(directory: Path) -> Rows:
    day_files = simulate_sea(directory / "sea", "nmea", row_count=2_000_000)
    logs = {
        "Simulated, with tag blocks": b"".join(file.read_bytes() for file in day_files),
        "Kystverket's sample, repeated": (DATA_DIRECTORY / "nmea/kystverket.nmea").read_bytes() * _SAMPLE_REPETITIONS,
    }
    yield "Log", "aisnav", "aiscat", "Ratio", "Position reports found by each"
    for label, log in logs.items():
        aisnav_trial = _time_fastest_trial(_count_positions_with_aisnav, log)
        peer_trial = _time_fastest_trial(_count_positions_with_aiscat, log)
        line_count = log.count(b"!")
        yield (
            label,
            *(f"{line_count / trial.seconds / 1e6:.2f}M lines/s" for trial in (aisnav_trial, peer_trial)),
            f"{peer_trial.seconds / aisnav_trial.seconds:.1f} times as fast",
            f"{aisnav_trial.result:,} and {peer_trial.result:,}",
        )
