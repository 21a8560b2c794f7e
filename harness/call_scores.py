"""Antwerp's calls as ships' own navigational status shows them. This shares no code with `port_calls`."""

from pathlib import Path

import pandas as pd

from harness.harbour_scores import WATERFRONTS

MIN_LENGTH_M = 200  # smaller vessels often leave their status unchanged
_MOORED_STATUS = 5
_RIVER_MOUTH_LON = 4.0  # a ship west of this has left Antwerp


def read_large_ships_reports(directory: Path) -> pd.DataFrame:
    """Read Antwerp's raw reports of the ships of at least `MIN_LENGTH_M`, in order of ship and time."""
    files = directory.glob("*.parquet")
    reports = pd.concat(pd.read_parquet(file, filters=[("length", ">=", MIN_LENGTH_M)]) for file in files)
    return reports.dropna(subset=["lon", "lat"]).sort_values(["mmsi", "time_utc"], ignore_index=True)


def measure_moored_periods_s(reports: pd.DataFrame) -> pd.Series:
    """Return the time from the first to the last "moored" in the docks, for each voyage up the river that has one."""
    west, south, east, north = WATERFRONTS["Antwerpen"]
    is_in_docks = reports["lon"].between(west, east) & reports["lat"].between(south, north)
    voyage_numbers = (reports["lon"] < _RIVER_MOUTH_LON).cumsum()
    moored_reports = reports[is_in_docks & (reports["nav_status"] == _MOORED_STATUS)]
    times = moored_reports.groupby(["mmsi", voyage_numbers])["time_utc"]
    return (times.max() - times.min()).dt.total_seconds()
