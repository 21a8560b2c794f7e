"""Antwerp's calls by large ships against their reported status, and the time of `stats` on many calls."""

from pathlib import Path

import pyarrow as pa

from aisnav_spark import Aisnav
from aisnav_spark.lake.lake import Lake
from benchmarks.inputs import DATA_DIRECTORY
from benchmarks.measure import Rows, run_in_process, time_call
from harness.call_scores import MIN_LENGTH_M, measure_moored_periods_s, read_large_ships_reports

_ANTWERP_DIRECTORY = DATA_DIRECTORY / "commercial/antwerp-2026"
_COPY_COUNT = 500


def generate_rows(directory: Path) -> Rows:
    yield "Measure", "Result"
    run_in_process("ingest", _ANTWERP_DIRECTORY, "--lake", directory)
    run_in_process("calls", "--lake", directory)
    yield from _measure_lake(directory)


def _measure_lake(directory: Path) -> Rows:
    aisnav = Aisnav(directory)
    calls = aisnav.geo("port_calls")
    large_calls = calls[(calls["harbour_name"] == "Antwerpen") & (calls["vessel_length_m"] >= MIN_LENGTH_M)]
    periods_s = measure_moored_periods_s(read_large_ships_reports(_ANTWERP_DIRECTORY))
    yield f"Calls by ships of {MIN_LENGTH_M} m or more", f"{len(large_calls)}; by their status, {len(periods_s)}"
    berth_h = large_calls["berth_s"].median() / 3600
    yield "Their median time at berth", f"{berth_h:.1f} h; by their status, {periods_s.median() / 3600:.1f} h"
    yield "Truncated, of all vessels' calls", f"{calls['is_truncated'].mean():.0%} of {len(calls):,}"

    lake = Lake(directory)
    with lake.open_transaction("run"):
        lake.write_table("port_calls", pa.concat_tables([lake.collect_table("port_calls")] * _COPY_COUNT))
    seconds = time_call(aisnav.get_statistics, "harbours", by=["day", "type"]).seconds
    yield f"Statistics by day and type, of {_COPY_COUNT} copies of those calls", f"{seconds:.1f} s"
